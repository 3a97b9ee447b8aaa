//! Replays what other projects have captured on their clusters.

use crate::replay::*;
use expect_test::expect;
use rmproxy_adapters::{Command, scheduler::HistoryQuery};

fn capture(name: &str) -> String {
    let folder = std::env::var("RMPROXY_CORPUS").expect("RMPROXY_CORPUS names the folder of captures");
    std::fs::read_to_string(format!("{folder}/sge/{name}")).unwrap()
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_lists_are_read() {
    let lists = [
        ("centos", "qstat-xml_mixed-states.xml"),
        ("user02", "qstat-xml_error-state.xml"),
        ("vagrant", "qstat-r-xml_array.xml"),
    ];
    let unknown = capture("qstat-j-xml_unknown-job.xml");
    let shown = lists.map(|(user, name)| show_jobs(&poll(user, &capture(name), &unknown).unwrap()));
    expect![[r#"
        95[3]: running
        96: running
        73: suspended
        94: running
        95[1]: running
        95[2]: running
        97: queued
        72: held

        2967274: failed, Grid Engine put it into an error state; it stays in Grid Engine's queue until `qdel 2967274`

        88: running
        1045: queued
        1046[1-9:2]: queued
        44: held
    "#]]
    .assert_eq(&shown.join("\n"));
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_details_of_univa_are_read() {
    let answer = |command: &Command| output((command.program == "test").into(), &capture("qstat-j-xml_uge.xml"), "");
    let files = open().locate_output("748172", None).answer_with(answer).unwrap();
    assert!(files.stdout.resolve(Some("748172"), None).ends_with("/output.log"));
    assert!(files.stderr.resolve(Some("748172"), None).ends_with("/jupyter_interactive.e748172"));
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_kill_is_a_cancel_or_a_time_limit_only_with_evidence() {
    let plain = HistoryQuery { id: Some("1072".into()), ..HistoryQuery::default() };
    let cancelled = HistoryQuery { cancelled: vec![None], ..plain.clone() };
    let limited = HistoryQuery { time_limit_seconds: Some(360), ..plain.clone() };
    let ask = |job| open().history(vec![job]).answer_with(|_| output(0, &capture("qacct-j_killed.txt"), "")).unwrap();
    expect![[r#"
        1072: failed, signal 9, it was killed, by qdel or by a signal
        1072: cancelled, signal 9
        1072: timeout, signal 9, it reached its time limit
    "#]]
    .assert_eq(&show_jobs(&[plain, cancelled, limited].map(ask).concat()));
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_queues_are_read() {
    let summary = capture("qstat-gc-xml.xml");
    let answer = |command: &Command| output(0, if command.program == "qhost" { "<qhost/>" } else { &summary }, "");
    let queues = open().queues().answer_with(answer).unwrap();
    let shown = queues.iter().map(|queue| format!("{} {} {:?}\n", queue.name, queue.available, queue.cpus_idle));
    expect![[r#"
        all.q true Some(288)
        das3.q false Some(0)
        disabled.q false Some(0)
        fat.q true Some(87)
        gpu.q true Some(200)
    "#]]
    .assert_eq(&shown.collect::<String>());
}
