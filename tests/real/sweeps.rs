//! Arrays past Slurm's limit, which is 1001 here as it is by default.

use crate::{
    site::{GATE, Site, with_and_without_accounting},
    support::until,
};
use serde_json::json;

with_and_without_accounting!(five_thousand_rows_are_one_job);
fn five_thousand_rows_are_one_job(site: Site) {
    site.write("t.csv", (1..=5000).fold("\u{feff}n;text\r\n".to_owned(), |rows, n| format!("{rows}{n};$x {n}\r\n")));
    let code =
        "echo $RMPROXY_JOB_ID $RMPROXY_ARRAY_INDEX $text; case $n in 2001) exit 3 ;; ?500) exec sleep 600 ;; esac";
    let id = site.ok(&format!("submit --key a --hold --parameters t.csv -- sh -c '{code}'"));
    let counts = || site.result("status a")["array"]["counts"].take();
    assert_eq!((counts(), site.sh("squeue -h | wc -l")), (json!({"held": 5000}), "5".into()));

    for index in [1, 1000, 1001, 2001, 3777, 5000] {
        site.ok(&format!("release '{id}[{index}]'"));
        assert_eq!(site.typed(&format!("wait 'a[{index}]'")).code, if index == 2001 { 3 } else { 0 });
        assert_eq!(site.ok(&format!("logs 'a[{index}]'")), format!("{id} {index} $x {index}"));
    }
    assert_eq!(site.sh("ls -A | grep -e sh- -e .rmproxy-"), "sh-1.err\nsh-1.out");
    assert!(site.ok("explain a").contains("[2001]"));
    assert_eq!(site.result("status")["jobs"].as_array().unwrap().len(), 1);

    for element in ["a[1500]", "a[3500]", "a[4500]"] {
        site.json(&["release", element]);
        site.reaches(element, "running");
    }
    let copied = site.sh("squeue -h -t R -o %i | sort | tail -1");
    assert_eq!(site.json(&["status", &copied])["id"], format!("{id}[4500]"));
    until("its program runs", || site.typed("logs 'a[4500]'").stdout.contains("$x 4500"));
    site.ok("signal -s USR1 'a[4500]'");
    site.reaches("a[4500]", "failed");
    site.ok("requeue a");
    assert_eq!(["a[1500]", "a[3500]"].map(|element| site.reaches(element, "queued")["attempt"].take()), [2, 2]);
    site.await_clean_up();
    site.ok("hold a");
    site.kill_daemon();
    assert_eq!(counts(), json!({"held": 4993, "completed": 5, "failed": 2}));
    site.ok("cancel 'a[2222]'");
    site.reaches("a[2222]", "cancelled");
    assert_eq!(site.result("status 'a[2223]'")["state"], "held");
    site.ok("cancel a");
    assert_eq!(site.reaches("a", "failed")["array"]["counts"], json!({"cancelled": 4993, "completed": 5, "failed": 2}));
    assert_eq!(site.sh("squeue -h"), "");
    // A part has a log for each node, and an element goes to n2 while n1 cleans up after another.
    let files = site.sh("cd .local/state/rmproxy; find inbox jobs ! -type d | sed 's/,n[1-4][.]log$//' | sort -u");
    assert_eq!(files.lines().count(), 8, "{files}");
}

#[test]
fn dependencies_and_the_limit_on_running_elements_span_the_parts() {
    let site = Site::up(&["slurm"]);
    site.bed.sh("sed -i 's/^SchedulerParameters=/&max_array_tasks=2,/' $SLURM_CONF; scontrol reconfigure");
    let code = format!(
        "mkdir alone || exit; [ $RMPROXY_ARRAY_INDEX != 40 ] || {GATE}; echo $RMPROXY_ARRAY_INDEX >>ran; rmdir alone"
    );
    site.ok(&format!("submit --key a -a 0-40:10%1 --hold -- sh -c '{code}'"));
    site.ok("submit --key whole --after a -- cat ran");
    site.ok("submit --key element --after 'a[20]' -- grep -c 20 ran");
    assert!(site.refused("submit --after a:failure -- true").contains("use `on: any`"));
    site.ok("release a");
    site.reaches("element", "completed");
    site.reaches("a[40]", "running");
    site.ok("submit --key rescue --after a:failure -- true");
    assert_eq!(site.result("status whole")["state"], "queued");
    site.write("go", "");
    assert_eq!(site.ok("logs -f whole"), "0\n10\n20\n30\n40");
    site.reaches("rescue", "cancelled");

    site.ok("submit --key b -a 1-4 --hold -- sh -c 'test $RMPROXY_ARRAY_INDEX != 4'");
    site.ok("submit --key never --after b -- true");
    site.ok("submit --key anyhow --after b:any -- true");
    site.ok("release b");
    site.reaches("never", "cancelled");
    site.reaches("anyhow", "completed");
}

#[test]
fn slurms_own_messages_reach_the_log_of_an_element_in_a_part() {
    let site = Site::up(&["slurm"]);
    site.ok("submit --key a -a 70000 -- sleep 600");
    until("it has started", || site.path("sleep-1_70000.out").exists());
    site.sh("scancel 1");
    site.reaches("a", "cancelled");
    assert!(site.typed("logs 'a[70000]'").stderr.contains("CANCELLED AT"));
    site.write("job.sh", "#!/bin/sh\n#SBATCH -a 1-5000\n");
    assert!(site.refused("submit job.sh").contains("give a `command`"));
}
