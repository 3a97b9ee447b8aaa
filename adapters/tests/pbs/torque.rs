//! The Torque adapter, against captures, and replies written from its manual and source.

use crate::{replay::*, submitting::*, support::*};
use expect_test::expect;
use rmproxy_protocol::Condition;

fn job(id: &str, state: &str, more: &str) -> String {
    format!(
        "<Job><Job_Id>{id}.head</Job_Id><Job_Owner>alice@login</Job_Owner><job_state>{state}</job_state>{more}</Job>"
    )
}

#[test]
fn fields_become_directives() {
    let specs = [
        "name: relax 1/12, time: 2h, queue: batch, account: p1, qos: high, reservation: r.1, exclusive: true",
        "nodes: 3, tasks: 7, memory: 1G, gpus_per_node: 2, gpu_type: k80, constraint: 'big:new', interconnect: ib",
        "tasks: 8, memory_per_cpu: 1G",
        "tasks: 8, cpus_per_task: 2",
        "array: '1-3,10-14:2%2'",
        "array: '1-9999:2'",
        "interconnect: any",
        "account: 'a;b'",
    ];
    let torque = Cluster::torque("interconnects: {ib: {}, myri: {}}", "alice");
    let by_vmem = differences(&Cluster::torque("torque: {virtual_memory: true}", "alice"), &["memory: 1G"]);
    assert!(by_vmem.contains("#PBS -l vmem=1024mb"), "{by_vmem}");
    expect![[r##"
        #PBS -N a
        #PBS -o /dev/null
        #PBS -j oe
        #PBS -r n
        ["qsub", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001"]
        name: relax 1/12, time: 2h, queue: batch, account: p1, qos: high, reservation: r.1, exclusive: true
            #PBS -n
            #PBS -q batch
            #PBS -l qos=high
            #PBS -l advres=r.1
            #PBS -A p1
            #PBS -N relax_1_12
            #PBS -l walltime=02:00:00
        nodes: 3, tasks: 7, memory: 1G, gpus_per_node: 2, gpu_type: k80, constraint: 'big:new', interconnect: ib
            #PBS -l nodes=1:ppn=3:gpus=2:big:new:k80:ib+2:ppn=2:gpus=2:big:new:k80:ib
            #PBS -l mem=3072mb
        tasks: 8, memory_per_cpu: 1G
            #PBS -l procs=8
            #PBS -l pmem=1024mb
        tasks: 8, cpus_per_task: 2
            #PBS -l nodes=8:ppn=2
            ranks_packed: an Open MPI that was built for Torque puts a rank on each CPU, and so crowds the first nodes: set `tasks_per_node`
        array: '1-3,10-14:2%2'
            #PBS -t 1-3,10,12,14%2
            #PBS -r y
        array: '1-9999:2'
            InvalidSpec: `array`: it makes -t 24444 bytes long, and qsub takes 4000 [shorten it, or split the job]
        interconnect: any
            #PBS -l nodes=1:ppn=1:ib
            interconnect_chosen: Torque cannot choose among just these interconnects, so the job asks for ib, which has the most room now
        account: 'a;b'
            InvalidSpec: `account`: Torque's qsub cannot take the ';' in "a;b" [change it, or leave it out]
    "##]].assert_eq(&differences(&torque, &specs));
}

#[test]
fn scripts_and_dependencies() {
    let torque = Cluster::torque("", "alice");
    let after = [parent("1", true, None, Condition::Any), parent("2", true, Some(3), Condition::Success)];
    let cases = [
        ("script_args: [a, -b]", "#PBS -l nodes=2:ppn=8,walltime=100:00:00\n#PBS -t 1-9\n", &after[..]),
        ("array: 1-2, stdout: 'log-{index}'", "#PBS -k e\n", &[]),
        ("array: 1-2, stdout: out.log", "", &[]),
        ("script_args: [a b]", "", &[]),
        ("memory: 1G", "#PBS -l nodes=2\n", &[]),
        ("", "#PBS -j oe -o logs/$PBS_JOBNAME.${PBS_JOBID}.out\n", &[]),
        ("tasks: 6", "#PBS -k oe -l nodes=2:ppn=8:big\n", &[]),
        ("memory_per_cpu: 1G", "#PBS -k oe -l nodes=2:ppn=2,mem=1gb\n", &[]),
        ("env: {A: 'x,y'}", "", &[]),
    ];
    let show = |(spec, script, after)| {
        torque.show(Job { spec, script: Some(script), env: &[("HOME", "/home")], after, ..Job::default() })
    };
    expect![[r#"
        ["qsub", "-W", "depend=afteranyarray:1[],afterok:2[3]", "-F", "a -b", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array Some("1-9"), files Some(["/run/job.sh.o{id}-{index}", "/run/job.sh.e{id}-{index}"])
        scheduler_option_as_argument: "-b" goes to the script as an argument, and the scheduler does not see it
        output_spooled: the output may appear only when the job ends; `#PBS -k oe` writes it to your home folder as it comes
        ["qsub", "-t", "1-2", "-o", "/run/log", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array Some("1-2"), files Some(["/run/log-{index}", "/home/job.sh.e{id}-{index}"])
        Unsupported: `stdout`: Torque puts the index at the end of a script's files [end the path in -{index}]
        InvalidSpec: `script_args`: Torque cannot pass "a b" to a script as it is [put it into the script]
        ["qsub", "-l", "mem=2048mb", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        output_spooled: the output may appear only when the job ends; `#PBS -k oe` writes it to your home folder as it comes
        ["qsub", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/logs/job.sh.{id}.head.example.out", "/run/logs/job.sh.{id}.head.example.out"])
        output_spooled: the output may appear only when the job ends; `#PBS -k oe` writes it to your home folder as it comes
        ["qsub", "-l", "nodes=2:ppn=3:big", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/home/job.sh.o{id}", "/home/job.sh.e{id}"])
        ["qsub", "-l", "mem=4096mb", "-l", "pmem=1024mb", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/home/job.sh.o{id}", "/home/job.sh.e{id}"])
        InvalidSpec: `env`: qsub would change the ',' in the value of A [set the variable in the script]
    "#]].assert_eq(&cases.map(show).concat());
}

#[test]
fn replies() {
    let replies = [
        says("12[].head.example\n"),
        says("Connection to server timed out. Trying again13.head.example\n"),
        fails(1, "Connection to server timed out. Trying again", "qsub: submit error (Unknown queue)\n"),
        fails(172, "", "qsub: submit error (Unknown queue MSG=requested queue not found)\n"),
        fails(1, "", &text("torque_qsub_filter.stderr.txt")),
        fails(111, "", "qsub: cannot connect to server head (errno=111) Connection refused\n"),
    ];
    let torque = Cluster::torque("", "alice");
    expect![[r#"
        Accepted { id: "12", diagnostics: [] }
        Accepted { id: "13", diagnostics: [] }
        Unclear("qsub: submit error (Unknown queue)")
        SchedulerRefused: Torque refused the job: submit error (Unknown queue MSG=requested queue not found) [`proxyctl queues` lists the queues; choose one with `queue`]
        SchedulerRefused: Torque refused the job: Your project timed out. 1. Open the portal; Your job has been administratively rejected by the queueing system. []
        SchedulerUnavailable: qsub: cannot connect to server head (errno=111) Connection refused [no job was queued: try again when Torque answers]
    "#]].assert_eq(&replies.map(|reply| outcome(&torque, reply)).concat());
}

#[test]
fn states_and_outcomes() {
    let over = "<resources_used><walltime>00:01:05</walltime></resources_used>\
        <Resource_List><walltime>00:01:00</walltime></Resource_List><exit_status>271</exit_status>";
    let jobs = [
        job(
            "1",
            "R",
            "<Variable_List>A=a<b && c>d</Variable_List><submit_args>-v RMPROXY_TOKEN=rmproxy:k:00000001</submit_args>",
        ),
        job("2", "R", "").replace("alice", "alice2"),
        job("3", "H", "<Hold_Types>s</Hold_Types><depend>afterok:1.head</depend>"),
        job("4", "C", "<exit_status>3</exit_status><comp_time>1522939194</comp_time>"),
        job("5", "C", "<exit_status>-11</exit_status>"),
        job("6", "C", over),
        job("7", "C", "<exit_status>271</exit_status>"),
        job("8", "C", "<exit_status>267</exit_status>"),
        job("9", "C", "<Job_Name>a&amp;b</Job_Name>"),
        job("10", "C", "<start_time>1522939183</start_time>"),
        job("12[1]", "H", "<Hold_Types></Hold_Types>"),
        job("13[1]", "H", "<Hold_Types>l</Hold_Types>"),
        job("13[2]", "H", "<Hold_Types>ul</Hold_Types>"),
        job("11[1]", "Q", "<Job_Name>sweep-1</Job_Name>"),
        job("11[2]", "Q", "<Job_Name>sweep-2</Job_Name>"),
    ];
    expect![[r#"
        $ qstat -t -x
        1 "" rmproxy:k:00000001 {state:running,native_state:R}
        3 "" Hidden {state:queued,native_state:H,reason:Dependency}
        4 "" Hidden {state:failed,native_state:C,exit_code:3,ended_at:2018-04-05T14:39:54Z}
        5 "" Hidden {state:timeout,native_state:C,reason:it exceeded its walltime}
        6 "" Hidden {state:timeout,native_state:C,reason:it exceeded its walltime}
        7 "" Hidden {state:cancelled,native_state:C,reason:it was deleted,signal:15}
        8 "" Hidden {state:failed,native_state:C,signal:11}
        9 "a&b" Hidden {state:cancelled,native_state:C,reason:it was deleted}
        12[1] "" Hidden {state:queued,native_state:H,reason:the array's limit on running elements}
        13[1] "" Hidden {state:queued,native_state:H,reason:the array's limit on running elements}
        13[2] "" Hidden {state:held,native_state:H}
        11[1-2] "sweep" Hidden {state:queued,native_state:Q}
    "#]]
    .assert_eq(&Cluster::torque("", "alice").poll([says(format!("<Data>{}</Data>\n", jobs.concat()))]));
}

#[test]
fn elements_that_wait_for_their_turn_are_queued() {
    expect![[r#"
        $ qstat -t -x
        10[1] "sleep" rmproxy:arr:53509da6 {state:running,native_state:R,started_at:2026-12-29T22:33:23Z,node_list:tq1}
        10[2-3] "sleep" rmproxy:arr:53509da6 {state:queued,native_state:H,reason:the array's limit on running elements}
    "#]]
    .assert_eq(&Cluster::torque("", "alice").poll([says(capture("torque_qstat-tx_throttled.xml"))]));
}

#[test]
fn nothing_is_no_jobs_but_a_part_is_an_error() {
    let replies = [
        says(""),
        says("<?xml version=\"1.0\"?>\n<Data></Data>\n"),
        says(format!("<Data>{}", job("1", "R", ""))),
        fails(111, "", "qstat: cannot connect to server head (errno=111) Connection refused\n"),
    ];
    let torque = Cluster::torque("", "alice");
    expect![[r#"
        $ qstat -t -x
        $ qstat -t -x
        $ qstat -t -x
        SchedulerUnavailable: the reply of qstat is cut short, or is not XML []
        $ qstat -t -x
        SchedulerUnavailable: qstat: cannot connect to server head (errno=111) Connection refused []
    "#]]
    .assert_eq(&replies.map(|reply| torque.poll([reply])).concat());
}

#[test]
fn a_job_that_a_poll_missed_is_gone_only_if_the_server_says_so() {
    let [stdout, stderr] = ["xml", "stderr.txt"].map(|end| text(&format!("torque_qstat-tx_some-unknown.{end}")));
    let refused = "qstat: cannot connect to server head (errno=111) Connection refused\n";
    let replies = [
        fails(153, &stdout, &stderr),
        fails(153, "", &stderr),
        says(""),
        fails(111, "", &format!("{refused}{stderr}")),
    ];
    let torque = Cluster::torque("", "alice");
    let found = replies.map(|reply| {
        let query = torque.scheduler.history(vec![wanted("999", false), wanted("0", false), wanted("998", true)]);
        let (commands, rows) = ask(query, [reply]);
        assert_eq!(commands, "$ qstat -t -x 999 0 998[]\n");
        rows.ok().map(|rows| rows.into_iter().map(|row| row.id).collect::<String>())
    });
    assert_eq!(found, [Some("0".into()), Some(String::new()), None, None]);
}
