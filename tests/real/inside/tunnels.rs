//! Real servers behind `--forward`.

use super::Laptop;
use crate::support::free_port;

fn talk(laptop: &Laptop, arguments: &str) -> String {
    laptop.write("talk.py", include_str!("../../programs/talk_to_servers.py"));
    laptop.sh(&format!("timeout 140 /usr/bin/python3 talk.py {arguments}"))
}

#[test]
fn jupyter_runs_a_cell_before_and_after_a_dropped_link() {
    let (laptop, port) = (Laptop::up("slurm"), free_port());
    let mut running = laptop.start(&format!("run --forward 0:{port} -- jupyter-server --ip 127.0.0.1 --port {port}"));
    let url = loop {
        let line = running.line_with("open http://127.0.0.1:");
        if line.contains("?token=") {
            break line.rsplit(' ').next().unwrap().to_owned();
        }
    };
    assert!(!url.contains(&format!(":{port}/")), "{url}");
    assert_eq!(talk(&laptop, &format!("jupyter '{url}'")), "('n1', 42)");
    laptop.bed.link().cut();
    assert_eq!(talk(&laptop, &format!("jupyter '{url}'")), "('n1', 42)");
}

#[test]
fn debugpy_stops_a_program_on_a_node() {
    let (laptop, port, here) = (Laptop::up("slurm"), free_port(), free_port());
    // It waits, since the job's end would close the tunnel with debugpy's last reply in it.
    let model = "import debugpy, os, time\nanswer = 6 * 7\ndebugpy.breakpoint()\n\
        while not os.path.exists('go'): time.sleep(0.1)\nprint('went on')\n";
    laptop.write("model.py", model);
    let debugpy = format!("/usr/bin/python3 -m debugpy --listen 127.0.0.1:{port} --wait-for-client model.py");
    let mut running = laptop.start(&format!("run --forward {here}:{port} -- {debugpy}"));
    assert_eq!(
        talk(
            &laptop,
            &format!("debugpy {}", running.line_with("open http").rsplit(':').next().unwrap().trim_end_matches('/'))
        ),
        "42"
    );
    laptop.write("go", "");
    running.line_with("went on");
    assert_eq!(running.code(), 0);
}
