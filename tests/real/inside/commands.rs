//! `exec`, `shell` and `top`.

use super::Laptop;
use crate::{
    site::{GATE, sorted},
    support::{eventually, is_alive, pid_in, send_signal, until},
};
use rustix::process::Signal;
use serde_json::Value;

/// A job on two nodes from plain sbatch, whose script starts a step once the gate is open.
fn plain_job(laptop: &Laptop) -> String {
    laptop
        .write("job.sh", format!("#!/bin/bash\nexport SOLVER=gmres\nsh -c 'touch up; {GATE}'\nsrun hostname >ranks\n"));
    let id = laptop.sh("sbatch --parsable -N 2 -n 8 --gpus-per-node 1 job.sh");
    until("the job runs", || laptop.path("up").exists());
    id
}

fn places(sample: &Value) -> String {
    let place = |rank: &Value| {
        format!("{} {} {}", rank["rank"], rank["host"].as_str().unwrap(), rank["program"].as_str().unwrap())
    };
    sample["ranks"].as_array().unwrap().iter().map(place).collect::<Vec<_>>().join(", ")
}

#[test]
fn exec_reaches_every_node_of_a_plain_job_through_one_step_and_one_login() {
    let laptop = Laptop::up("slurm");
    let (id, logins) = (plain_job(&laptop), laptop.logins());
    let all = laptop.ok(&format!(
        "exec {id} --all-nodes -- sh -c 'echo $(hostname) $SOLVER $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'"
    ));
    assert_eq!(sorted(&all), ["n1: n1 gmres n1 0", "n2: n2 gmres n2 0"]);
    laptop.sh("head -c 5000000 /dev/urandom >noise");
    laptop.ok(&format!("exec {id} --node n2 -- cat <noise >copy"));
    laptop.sh("cmp noise copy");
    assert_eq!(laptop.typed(&format!("exec {id} --all-nodes -- sh -c 'test $(hostname) = n1 || exit 9'")).code, 9);
    assert_eq!(laptop.sh("squeue -h -s -o %j | grep -v batch"), "rmproxy-agent");
    assert!(laptop.logins() <= logins + 1);
    laptop.sh("echo 'echo >>~/sessions' >>$TESTBED_WORK/../home/.bashrc");
    laptop.sh(&format!("for n in 1 2 3 4; do {} exec {id} -- true; done", laptop.binary.display()));
    let sessions = std::fs::read(laptop.bed.path("home/sessions")).map_or(0, |lines| lines.len());
    assert!(sessions < 4, "each exec of a loop has opened an SSH session");
    until("the hub has ended", || laptop.sh("find run -name 'hub-*'").is_empty());
    // The tunnels of other tests do listen, so ours are told by where their binaries are.
    let listening = laptop.bed.sh("ss -Hltnp | grep -oP 'pid=\\K[0-9]+' | xargs -I@ readlink /proc/@/exe || true");
    let homes = [laptop.home.clone(), laptop.bed.path("home")];
    assert!(!homes.iter().any(|home| listening.contains(home.to_str().unwrap())), "{listening}");

    // The agent takes nothing from the job's own steps, and does not keep the job alive.
    laptop.write("go", "");
    laptop.reaches(&id, "completed");
    assert_eq!(laptop.read("ranks").lines().count(), 8);
}

#[test]
fn killing_the_agent_its_step_or_the_daemon_leaves_the_job_and_nothing_else() {
    let laptop = Laptop::up("slurm");
    let id = plain_job(&laptop);
    for victim in ["agent", "srun", "daemon"] {
        let code = format!("trap \"\" HUP TERM; echo $PPID >{victim}.agent; echo $$ >{victim}.pid; exec sleep 600");
        let mut running = laptop.start(&format!("exec {id} --node n2 -- sh -c '{code}'"));
        let (pid, agent) = (pid_in(&laptop, &format!("{victim}.pid")), pid_in(&laptop, &format!("{victim}.agent")));
        let daemon = laptop.result("rpc daemon.info")["pid"].as_u64().unwrap() as u32;
        let srun =
            laptop.sh(&format!("ps -o pid=,comm= --ppid {daemon} | awk '$2 == \"srun\" {{ print $1 }}' | tail -1"));
        let chosen = match victim {
            "agent" => agent,
            "srun" => srun.parse().unwrap(),
            _ => daemon,
        };
        send_signal(chosen, Signal::KILL);
        assert_eq!(running.code(), 125, "{victim}");
        until("nothing is left", || !is_alive(pid) && !is_alive(agent) && laptop.sh("squeue -h -s -o %j") == "batch");
    }
    laptop.write("go", "");
    laptop.reaches(&id, "completed");
}

#[test]
fn a_shell_on_a_new_node_runs_vim_and_outlasts_a_dropped_link() {
    let laptop = Laptop::up("slurm");
    let terminal = laptop.shell("-N 1 --gpus-per-node 1 -t 1h");
    terminal.enter(&format!("cd {}", laptop.home.display()));
    terminal.enter("echo on $(hostname) with $CUDA_VISIBLE_DEVICES; vim.tiny -u NONE -N note");
    until("vim has the screen", || terminal.is_full_screen());
    terminal.press("iwritten on a node\x1b:wq\r");
    terminal.shows("on n1 with 0");
    terminal.prompts("node>");
    assert_eq!(laptop.read("note"), "written on a node\n");

    terminal.enter(&format!("kept=yes; touch waits; {GATE}; echo missed $((6 * 7)); touch said"));
    until("the shell waits", || laptop.path("waits").exists());
    laptop.bed.link().stall();
    laptop.write("go", "");
    until("the shell has spoken", || laptop.path("said").exists());
    laptop.bed.link().cut();
    laptop.bed.link().resume();
    assert_eq!(terminal.shows("missed 42").matches("missed 42").count(), 1);
    until("the terminal is raw again", || !terminal.is_cooked());
    terminal.enter("echo kept: $kept; exit 6");
    assert!(terminal.shows("left with 6").contains("kept: yes") && terminal.is_cooked());
    until("the node is given back", || laptop.sh("squeue -h").is_empty());
}

#[test]
fn top_finds_the_ranks_of_every_launcher() {
    let laptop = Laptop::up("slurm");
    for launcher in ["srun", "openmpi", "hydra"] {
        laptop.ok(&format!(
            "submit --key {launcher} -N 2 --tasks-per-node 2 --memory 1G --launcher {launcher} -- sleep 600"
        ));
        let nodes = laptop.reaches(launcher, "running")["id"]
            .as_str()
            .map(|id| laptop.sh(&format!("scontrol show hostnames $(squeue -h -j {id} -o %N)")));
        let (first, second) = nodes.as_deref().unwrap().split_once('\n').unwrap();
        let expected = format!("0 {first} sleep, 1 {first} sleep, 2 {second} sleep, 3 {second} sleep");
        let sample = eventually(&expected, || {
            Some(laptop.result(&format!("top --once {launcher}"))).filter(|it| places(it) == expected)
        });
        assert!(sample["nodes"][1]["cpus"] == 2 && sample["nodes"][1]["memory_limit_bytes"] == 1 << 30, "{sample:#}");
        assert!(laptop.ok(&format!("explain {launcher}")).contains("of 4 cores are idle"));
        laptop.ok(&format!("cancel {launcher}"));
    }
}

#[test]
fn grid_engine_is_entered_through_ssh_and_a_closed_way_is_named() {
    let laptop = Laptop::up("sge");
    let profile = laptop.read("profile");
    let way = |options: &str| {
        format!(
            "{profile}inside: {{enter: [ssh, -F, {}, {options} '{{host}}', '{{line}}']}}\n",
            laptop.env["TESTBED_SSH_CONFIG"]
        )
    };
    laptop.write("job.sh", format!("#!/bin/sh\nexport SOLVER=gmres\nsh -c 'touch up; {GATE}'\n"));
    let id = laptop.sh("qsub -terse -cwd job.sh");
    until("the job runs", || laptop.path("up").exists());

    laptop.profile_there(&way("-l, nobody,"));
    let refusal = laptop.refused(&format!("exec {id} -- true"));
    assert!(refusal.contains("Permission denied") && refusal.contains("`inside.enter`"), "{refusal}");
    laptop.profile_there(&way(""));
    until("the way is open", || {
        laptop.typed(&format!("exec {id} -- sh -c 'echo $SOLVER $JOB_ID'")).stdout == format!("gmres {id}\n")
    });
    assert_eq!(laptop.result(&format!("top --once {id}"))["ranks"].as_array().unwrap().len(), 1);

    laptop.build_hello_mpi(&laptop.home);
    laptop.ok("alloc --key dev -n 3 --inherit-env");
    assert_eq!(laptop.ok("run --in dev -n 3 -- ./hello_mpi").matches("of 3").count(), 3);
    let mut running = laptop.start(&format!("exec {id} -- sh -c 'echo $$ >pid; exec sleep 600'"));
    let pid = pid_in(&laptop, "pid");
    laptop.write("go", "");
    assert_eq!(running.code(), 125);
    until("the program ends with its job", || !is_alive(pid));
}

#[test]
fn a_signal_reaches_the_job_and_spares_those_who_look_at_it() {
    let laptop = Laptop::up("slurm");
    laptop.write("job.sh", "#!/bin/bash\ntrap 'touch got' USR1\ntouch up\nwhile :; do sleep 1 & wait; done\n");
    let id = laptop.sh("sbatch --parsable job.sh");
    until("the job runs", || laptop.path("up").exists());
    let mut running = laptop.start(&format!("exec {id} -- sh -c 'echo in; {GATE}'"));
    running.line_with("in");
    laptop.ok(&format!("signal -s USR1 {id}"));
    until("the job has the signal", || laptop.path("got").exists());
    laptop.write("go", "");
    assert_eq!(running.code(), 0);
}
