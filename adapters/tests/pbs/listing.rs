//! What the PBS adapter reads from a real OpenPBS.

use crate::{replay::*, support::*};
use expect_test::expect;
use rmproxy_adapters::scheduler::{Control, HistoryQuery, SchedulerKind, Site};
use rmproxy_protocol::{State, Verb};

#[test]
fn the_three_qsubs_are_told_apart() {
    let who = |reply: rmproxy_adapters::Output| {
        let is_it = |name: &&str| ask(name.parse::<SchedulerKind>().unwrap().recognise(), [reply.clone()]).1.unwrap();
        ["pbs", "torque"].into_iter().filter(is_it).collect::<Vec<_>>()
    };
    assert_eq!(who(says(capture("qstat-version.txt"))), ["pbs"]);
    assert_eq!(who(fails(0, "", "Version: 6.1.2\nCommit: 661e092\n")), ["torque"]);
    assert_eq!(who(fails(1, "SGE 8.1.9\nusage: qstat [options]\n", "error: unknown option\n")), [""; 0]);
}

#[test]
fn withheld_settings_are_told_from_an_outage() {
    let (denied, version) = (|| fails(159, "", "qstat: Unauthorized Request"), || says(capture("qstat-version.txt")));
    let pbs = Cluster::open("scheduler: pbs", "alice", [version(), denied(), says(""), denied()]);
    let no_history = fails(0, "", &text("history-off_qstat-Ex-json.stderr.txt"));
    let replies = [no_history, says(capture("qstat-json_k-oed.json"))];
    assert!(ask(pbs.scheduler.locate_output("32", None), replies).1.is_ok());

    let down = || fails(255, "", &text("server-down_qstat.stderr.txt"));
    let open = pbs.profile.scheduler.open(&Site { profile: &pbs.profile, user: "alice" });
    assert!(ask(open, [version(), down(), down()]).1.is_err());

    let torque = "scheduler: torque\ntorque: {procs: true}";
    let back = Cluster::open(torque, "alice", [down(), says(""), says("Server: s\n    pbs_version = 6\n")]);
    assert_eq!(back.scheduler.version().unwrap(), "6");
    assert_eq!(Cluster::open(torque, "alice", [denied(), says(""), denied()]).scheduler.version(), None);
}

#[test]
fn a_poll_is_two_commands() {
    let pbs = Cluster::pbs("");
    let poll = |name| pbs.poll([says(capture("qselect-u.txt")), says(capture(name))]);
    let names = ["qstat-json_all.json", "qstat-t-json_array-running.json", "qstat-json_exiting.json"];
    expect![[r#"
        $ qselect -u alice
        $ qstat -E -t -f -F json 0.pbs1 1.pbs1 2.pbs1 3.pbs1 4[].pbs1
        0 "running" Unmarked {state:running,native_state:R,started_at:2026-12-25T16:47:28Z,node_list:pbs1}
        1 "held" Unmarked {state:held,native_state:H}
        2 "queued" Unmarked {state:queued,native_state:Q,reason:Can Never Run: Insufficient amount of resource: ncpus (R: 999 A: 16 T: 16)}
        3 "dep" Unmarked {state:queued,native_state:H,reason:Dependency}
        4[1-5] "arr" Unmarked {native_state:B}
        $ qselect -u alice
        $ qstat -E -t -f -F json 0.pbs1 1.pbs1 2.pbs1 3.pbs1 4[].pbs1
        4[1] "arr" Unmarked {state:completed,native_state:X,exit_code:0,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:28Z,node_list:pbs1}
        4[2] "arr" Unmarked {state:failed,native_state:X,exit_code:3,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:28Z,node_list:pbs1}
        4[3-5] "arr" Unmarked {state:running,native_state:R,started_at:2026-12-25T16:47:28Z,node_list:pbs1}
        $ qselect -u alice
        $ qstat -E -t -f -F json 0.pbs1 1.pbs1 2.pbs1 3.pbs1 4[].pbs1
        15 "exiting" Unmarked {native_state:E}
        $ qselect -u alice
    "#]].assert_eq(&(names.map(poll).concat() + &pbs.poll([says("")])));

    let replies = [says("0.pbs1"), says(capture("qstat-json_all.json"))];
    let row = ask(pbs.scheduler.poll(Vec::new()), replies).1.unwrap().remove(0);
    let details = (row.submitted_at, row.queue, row.nodes, row.time_limit_seconds, row.cwd);
    expect![[r#"(Some(2026-12-25T16:47:28Z), Some("workq"), Some(1), Some(1200), Some("/home/alice/pbsw"))"#]]
        .assert_eq(&format!("{details:?}"));
}

#[test]
fn history_gives_outcomes() {
    let pbs = Cluster::pbs("");
    let cases = [
        ("5", "qstat-x-json_finished-ok.json"),
        ("6", "qstat-x-json_finished-exit3.json"),
        ("0", "qstat-x-json_deleted-running.json"),
        ("2", "qstat-x-json_deleted-queued.json"),
        ("3", "qstat-x-json_depend-failed.json"),
        ("19", "qstat-x-json_walltime-exit0-on-term.json"),
        ("98", "qstat-x-json_after-qsig-usr1.json"),
        ("35", "qstat-x-json_output-dir-missing-k-oed.json"),
        ("17", "qstat-json_being-deleted.json"),
        ("14", "qstat-xt-json_array-finished.json"),
        // Elements 1 and 2 had exited with 0 and 3, which PBS no longer says.
        ("4", "qstat-xt-json_array-deleted.json"),
    ];
    let history = |(id, name): (&str, &str)| {
        let query = pbs.scheduler.history(vec![wanted(id, name.contains("array"))]);
        let (commands, rows) = ask(query, [says(capture(name))]);
        commands + &show_jobs(&rows.unwrap())
    };
    expect![[r#"
        $ qstat -E -t -x -f -F json 5
        5 "ok" Unmarked {state:completed,native_state:F,exit_code:0,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:28Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 6
        6 "exit3" Unmarked {state:failed,native_state:F,exit_code:3,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:28Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 0
        0 "running" Unmarked {state:cancelled,native_state:F,reason:terminated by alice@pbs1,signal:15,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:57Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 2
        2 "queued" Unmarked {state:cancelled,native_state:F,reason:it was deleted,ended_at:2026-12-25T16:47:46Z}
        $ qstat -E -t -x -f -F json 3
        3 "dep" Unmarked {state:cancelled,native_state:F,reason:a dependency can never be satisfied,ended_at:2026-12-25T16:47:57Z}
        $ qstat -E -t -x -f -F json 19
        19 "wall0" Unmarked {state:timeout,native_state:F,reason:it exceeded its walltime,started_at:2026-12-25T16:48:51Z,ended_at:2026-12-25T16:49:25Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 98
        98 "STDIN" Unmarked {state:failed,native_state:F,signal:10,started_at:2026-12-25T16:51:19Z,ended_at:2026-12-25T16:51:24Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 35
        35 "nodir" Unmarked {state:held,native_state:H,reason:job held, too many failed attempts to run}
        $ qstat -E -t -x -f -F json 17
        17 "sigdel" Unmarked {state:running,native_state:R,started_at:2026-12-25T16:48:51Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 14[]
        14[1] "arrdone" Unmarked {state:completed,native_state:F,exit_code:0,started_at:2026-12-25T16:47:58Z,ended_at:2026-12-25T16:47:58Z,node_list:pbs1}
        14[2] "arrdone" Unmarked {state:failed,native_state:F,exit_code:3,started_at:2026-12-25T16:47:58Z,ended_at:2026-12-25T16:47:58Z,node_list:pbs1}
        14[3] "arrdone" Unmarked {state:completed,native_state:F,exit_code:0,started_at:2026-12-25T16:47:58Z,ended_at:2026-12-25T16:47:58Z,node_list:pbs1}
        $ qstat -E -t -x -f -F json 4[]
        4[3] "arr" Unmarked {state:cancelled,native_state:F,reason:terminated by alice@pbs1,signal:15,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:39Z,node_list:pbs1}
        4[4] "arr" Unmarked {state:cancelled,native_state:F,reason:terminated by alice@pbs1,signal:15,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:40Z,node_list:pbs1}
        4[5] "arr" Unmarked {state:cancelled,native_state:F,reason:terminated by alice@pbs1,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:46Z,node_list:pbs1}
    "#]].assert_eq(&cases.map(history).concat());
}

#[test]
fn a_reply_that_may_be_incomplete_is_an_error() {
    let pbs = Cluster::pbs("");
    let whole = text("release_qstat-json_env-numbers.json");
    let polls = [
        pbs.poll([fails(162, "", &text("server-down_qselect.stderr.txt"))]),
        pbs.poll([says("1.pbs1"), fails(255, &text("server-down_qstat.json"), &text("server-down_qstat.stderr.txt"))]),
        pbs.poll([says("1.pbs1"), says(&whole[..whole.len() / 2])]),
        pbs.poll([says("1.pbs1"), says("")]),
    ];
    expect![[r#"
        $ qselect -u alice
        SchedulerUnavailable: qselect: cannot connect to server pbs1 (errno=15010) []
        $ qselect -u alice
        $ qstat -E -t -f -F json 1.pbs1
        SchedulerUnavailable: qstat: cannot connect to server pbs1 (errno=15010) []
        $ qselect -u alice
        $ qstat -E -t -f -F json 1.pbs1
        SchedulerUnavailable: the reply of qstat is cut short, or is not JSON []
        $ qselect -u alice
        $ qstat -E -t -f -F json 1.pbs1
        SchedulerUnavailable: the reply of qstat is cut short, or is not JSON []
    "#]]
    .assert_eq(&polls.concat());
}

#[test]
fn a_job_that_has_just_finished_is_no_error() {
    let [stdout, stderr] =
        ["json", "stderr.txt"].map(|end| text(&format!("qstat-E-json_only-finished-without-x.{end}")));
    expect![[r#"
        $ qselect -u alice
        $ qstat -E -t -f -F json 6.pbs1
    "#]]
    .assert_eq(&Cluster::pbs("").poll([says("6.pbs1"), fails(35, &stdout, &stderr)]));
}

#[test]
fn history_may_be_off_or_be_turned_off() {
    let replies = ["qstat-version.txt", "history-off_qstat-B-json.json"].map(capture).map(says);
    let without = Cluster::open("scheduler: pbs", "alice", replies).scheduler;
    assert!(!without.capabilities().accounting);
    let from_log = |reply| {
        let ids = ["4", "6", "7", "11", "24", "26", "9999"].map(|id| wanted(id, false));
        let unknown = fails(153, "", "qstat: Unknown Job Id 9999.pbs0\n");
        show_jobs(&ask(without.history(ids.into()), [unknown, reply]).1.unwrap())
    };
    expect![[r#"
        4 "" Hidden {state:timeout,reason:it exceeded its walltime}
        6 "" Hidden {state:completed,exit_code:0}
        7 "" Hidden {state:failed,exit_code:3}
        11 "" Hidden {state:cancelled,reason:it was deleted}
        24 "" Hidden {state:cancelled,reason:a dependency can never be satisfied}
        26 "" Hidden {state:cancelled,reason:it was deleted}
    "#]]
    .assert_eq(&from_log(says(capture("history-off_tracejob.txt"))));
    assert_eq!(from_log(fails(1, "", "tracejob: Couldn't find Job Id 4.pbs0 in logs of past 2 days\n")), "");
    let missed = |replies: Vec<_>| ask(without.history(vec![wanted("56", false)]), replies).1;
    assert_eq!(missed(vec![says(capture("qstat-json_token.json")), says("")]).unwrap()[0].id, "56");
    assert!(missed(vec![says("")]).is_err(), "silence does not say that a job is unknown");

    let with = Cluster::pbs("").scheduler;
    assert!(with.capabilities().accounting);
    let replies = [
        fails(0, "", &text("history-off_qselect-x.stderr.txt")),
        fails(0, &text("history-off_qstat-Ex-json.json"), &text("history-off_qstat-Ex-json.stderr.txt")),
    ];
    let jobs = vec![wanted("132", false), HistoryQuery { id: None, ..wanted("", false) }];
    assert_eq!(ask(with.history(jobs), replies).1.unwrap(), []);
    let verdict = without.verdict_in_log("16", None, &text("signals_walltime.txt")).unwrap();
    assert_eq!(verdict.state, Some(State::Timeout));
    assert_eq!(without.verdict_in_log("16", None, "").unwrap().state, Some(State::Running));
    assert_eq!(with.verdict_in_log("16", None, ""), None);
}

#[test]
fn odd_variables_do_not_spoil_the_poll() {
    let pbs = Cluster::pbs("");
    let names = ["latin1", "numbers", "trailing-backslash"].map(|case| format!("qstat-x-json_env-{case}.json"));
    let release = ["numbers", "numeric-name", "newline"].map(|case| format!("release_qstat-json_env-{case}.json"));
    let mut replies: Vec<_> = names.iter().chain(&release).map(|name| capture(name)).collect();
    let sound = text("release_qstat-json_env-newline.json");
    for odd in ["005", r#""it\'s "so"\, \""#, "\"() {  if true; then\n echo a; fi\n}\""] {
        replies.push(format!("Welcome!\n{}", sound.replace(r#""l1\nl2\ttab""#, odd)).into());
    }
    let row = |reply| {
        let rows = ask(pbs.scheduler.poll(Vec::new()), [says("1.pbs1"), says(reply)]).1.unwrap();
        let [row] = &rows[..] else { panic!("{rows:?}") };
        format!("{} {} {:?} {:?}\n", row.id, row.name, row.status.state, row.mark)
    };
    expect![[r#"
        26 env-latin1 Some(Completed) Unmarked
        27 007 Some(Completed) Unmarked
        21 env-trailing-backslash Some(Failed) Unmarked
        143 007 Some(Held) Unmarked
        144 12345 Some(Held) Unmarked
        140 env-newline Some(Held) Unmarked
        140 env-newline Some(Held) Unmarked
        140 env-newline Some(Held) Unmarked
        140 env-newline Some(Held) Unmarked
    "#]]
    .assert_eq(&replies.into_iter().map(row).collect::<String>());
}

#[test]
fn an_old_release_is_read_as_text() {
    let function = "BASH_FUNC_f%%=() {  if true; then\n echo a; fi\n},PBS_O_SYSTEM";
    let listing = text("qstat-f_running.txt")
        .replace("PBS_O_SYSTEM", function)
        .replace("Submit_arguments = ", "Submit_arguments = -v RMPROXY_TOKEN=rmp\n\troxy:k:00000001 ");
    expect![[r#"
        $ qselect -u alice
        $ qstat -t -f 0.pbs1
        0 "running" rmproxy:k:00000001 {state:running,native_state:R,started_at:2026-12-25T16:47:28Z,node_list:pbs1}
    "#]]
    .assert_eq(&Cluster::old_pbs().poll([says("0.pbs1\n"), says(listing)]));
}

#[test]
fn an_unclear_submit_is_found_by_its_token_and_not_by_an_inherited_one() {
    let finished = text("qstat-x-json_finished-ok.json");
    let (arguments, variables) = ("\"Submit_arguments\":\t\"", "\"Variable_List\":\t{");
    let ours = finished.replace(arguments, &format!("{arguments}-v RMPROXY_TOKEN={},A ", token()));
    let child = finished.replace(variables, &format!("{variables}\"RMPROXY_TOKEN\":\"{}\",", token()));
    assert!(ours != finished && child != finished);
    let find = |listing: String| {
        let job = HistoryQuery { id: None, token: Some(token()), name: Some("ok".into()), ..wanted("", false) };
        let (commands, rows) = ask(Cluster::pbs("").scheduler.history(vec![job]), [says("5.pbs1\n"), says(listing)]);
        commands + &show_jobs(&rows.unwrap())
    };
    expect![[r#"
        $ qselect -x -u alice -N ok
        $ qstat -E -t -x -f -F json 5.pbs1
        5 "ok" rmproxy:k:00000001 {state:completed,native_state:F,exit_code:0,started_at:2026-12-25T16:47:28Z,ended_at:2026-12-25T16:47:28Z,node_list:pbs1}
        $ qselect -x -u alice -N ok
        $ qstat -E -t -x -f -F json 5.pbs1
    "#]].assert_eq(&[ours, child].map(find).concat());
}

#[test]
fn an_id_is_the_same_however_it_is_written() {
    let pbs = Cluster::pbs("");
    let listing = text("qstat-json_token.json").replace("56.pbs1", "107.head");
    assert!(pbs.poll([says("107.head\n"), says(listing)]).contains("\n107 "));
    let accepted = pbs.scheduler.read_submit(&says("107.head.hpc.example.org\n"));
    expect![[r#"Accepted { id: "107", diagnostics: [] }"#]].assert_eq(&format!("{accepted:?}"));
    let copied = ["107.pbs1", "107.PBS1.example.org", "107.other", "107"].map(|id| pbs.scheduler.plain_id(id));
    assert_eq!(copied, ["107", "107", "107.other", "107"]);
    for in_job in ["107.head.hpc.example.org", "107[3].head"] {
        let echo = format!("echo \"{}\"", pbs.scheduler.job_shell().id);
        let said = std::process::Command::new("sh").args(["-c", &echo]).env("PBS_JOBID", in_job).output().unwrap();
        assert_eq!(said.stdout, b"107\n");
    }
}

#[test]
fn control_verbs() {
    let pbs = Cluster::pbs("").scheduler;
    let control = |verb, signal: &str, indices: &[u32], replies: Vec<_>| {
        let (signal, is_array) = (signal.parse().ok(), !indices.is_empty());
        let request =
            Control { verb, signal, id: "4".into(), is_array, indices: indices.into(), forwards_signals: true };
        let (commands, result) = ask(pbs.control(request), replies);
        commands + &result.map_or_else(|error| show_error(&error), |()| "ok\n".into())
    };
    let job = || says(capture("qstat-json_token.json"));
    let down = |program, code| fails(code, "", &text(&format!("server-down_{program}.stderr.txt")));
    let array = || says(text("qstat-json_array-parent.json").replace("\"-\"", "\"4-5\""));
    let late = || fails(168, "", "qdel: Request invalid for state of job\n");
    let results = [
        control(Verb::Cancel, "", &[], vec![job(), says("")]),
        control(Verb::Cancel, "", &[], vec![job(), fails(35, "", "qdel: Job has finished 4.pbs1\n")]),
        control(Verb::Cancel, "", &[1, 2], vec![fails(168, "", "qdel: Request invalid for state of job 4[1].pbs1\n")]),
        control(Verb::Cancel, "", &[1, 3, 4, 6], vec![says(""), says(""), late()]),
        control(Verb::Cancel, "", &[1, 3], vec![late(), late()]),
        control(Verb::Cancel, "", &[], vec![down("qstat", 255), down("qdel", 162)]),
        control(Verb::Hold, "", &[4, 5], vec![array(), says("")]),
        control(Verb::Hold, "", &[4], vec![array()]),
        control(Verb::Signal, "INT", &[], vec![says("")]),
        control(Verb::Signal, "USR1", &[], vec![]),
    ];
    expect![[r#"
        $ qstat -E -f -F json 4
        $ qdel 4
        ok
        $ qstat -E -f -F json 4
        $ qdel 4
        InvalidState: qdel: Job has finished 4.pbs1 []
        $ qdel 4[1] 4[2]
        ok
        $ qdel 4[6]
        $ qdel 4[3] 4[4]
        $ qdel 4[1]
        ok
        $ qdel 4[3]
        $ qdel 4[1]
        InvalidState: qdel: Request invalid for state of job []
        $ qstat -E -f -F json 4
        $ qdel 4
        SchedulerUnavailable: qdel: Couldn't connect to cluster: pbs1 []
        $ qstat -E -f -F json 4[]
        $ qhold 4[]
        ok
        $ qstat -E -f -F json 4[]
        Unsupported: PBS cannot hold single elements of an array [name the array, 4]
        $ qsig -s SIGINT 4
        ok
        Unsupported: USR1 would end the job: qsig also sends it to the login shell above the script [if your shell's start-up file traps it, run qsig -s SIGUSR1 yourself]
    "#]].assert_eq(&results.concat());
}

#[test]
fn nodes_queues_and_output_files() {
    let pbs = Cluster::pbs("pbs: {interconnect_resource: fabric}").scheduler;
    let (command, nodes) = ask(pbs.nodes(), [says(capture("pbsnodes-av-json_busy.json"))]);
    let mut shown = command;
    shown.extend(nodes.unwrap().iter().map(|node| format!("{node:?}\n")));
    shown += &show_error(&ask(pbs.nodes(), [fails(1, "", &text("server-down_pbsnodes.stderr.txt"))]).1.unwrap_err());
    let old =
        "n1\n     state = offline\n     resources_available.ncpus = 4\n     comment = fan\n\nn2\n     state = free\n";
    shown.extend(ask(Cluster::old_pbs().scheduler.nodes(), [says(old)]).1.unwrap().iter().map(|n| format!("{n:?}\n")));
    shown.extend(ask(pbs.queues(), [says(capture("qstat-Q-json.json"))]).1.unwrap().iter().map(|q| format!("{q:?}\n")));
    for (id, index, name) in [("32", None, "qstat-json_k-oed.json"), ("4", Some(2), "qstat-json_array-parent.json")] {
        let (command, files) = ask(pbs.locate_output(id, index), [says(capture(name))]);
        shown += &format!("{command}{}\n", files.unwrap().stdout.resolve(Some(id), index));
    }
    expect![[r#"
        $ pbsnodes -a -v -F json
        Node { name: "pbs1[0]", state: Mixed, native_state: Some("free"), reason: None, cpus: Some(4), cpus_allocated: Some(1), load: None, memory_mib: Some(2048), gpus: None, gpus_free: None, features: ["ib"], queues: [], jobs: [] }
        Node { name: "pbs1[1]", state: Allocated, native_state: Some("job-busy"), reason: None, cpus: Some(4), cpus_allocated: Some(4), load: None, memory_mib: Some(2048), gpus: None, gpus_free: None, features: ["ib"], queues: [], jobs: [] }
        Node { name: "pbs1[2]", state: Allocated, native_state: Some("job-busy"), reason: None, cpus: Some(4), cpus_allocated: Some(4), load: None, memory_mib: Some(2048), gpus: None, gpus_free: None, features: ["myri"], queues: [], jobs: [] }
        Node { name: "pbs1[3]", state: Allocated, native_state: Some("job-busy"), reason: None, cpus: Some(4), cpus_allocated: Some(4), load: None, memory_mib: Some(2048), gpus: None, gpus_free: None, features: ["myri"], queues: [], jobs: [] }
        SchedulerUnavailable: pbsnodes: cannot connect to server pbs1, error=15010 []
        Node { name: "n1", state: Drained, native_state: Some("offline"), reason: Some("fan"), cpus: Some(4), cpus_allocated: Some(0), load: None, memory_mib: None, gpus: None, gpus_free: None, features: [], queues: [], jobs: [] }
        Node { name: "n2", state: Idle, native_state: Some("free"), reason: None, cpus: None, cpus_allocated: Some(0), load: None, memory_mib: None, gpus: None, gpus_free: None, features: [], queues: [], jobs: [] }
        Queue { name: "closed", default: false, available: false, native_state: Some("disabled,stopped"), max_time_seconds: None, default_time_seconds: None, max_nodes: None, nodes: None, nodes_idle: None, cpus: None, cpus_idle: None, jobs_waiting: Some(0) }
        Queue { name: "small", default: false, available: true, native_state: Some("enabled,started"), max_time_seconds: Some(600), default_time_seconds: None, max_nodes: None, nodes: None, nodes_idle: None, cpus: None, cpus_idle: None, jobs_waiting: Some(0) }
        Queue { name: "workq", default: true, available: true, native_state: Some("enabled,started"), max_time_seconds: None, default_time_seconds: None, max_nodes: None, nodes: None, nodes_idle: None, cpus: None, cpus_idle: None, jobs_waiting: Some(3) }
        $ qstat -E -x -f -F json 32
        /home/alice/pbsw/live.out
        $ qstat -E -x -f -F json 4[]
        /home/alice/pbsw/arr.o4.2
    "#]].assert_eq(&shown);
}
