use crate::replay::*;
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::scheduler::{HistoryQuery, Mark, Site};
use rmproxy_protocol::NodeState;

const LIST: &str = include_str!("captures/qstat.xml");
const DETAILS: &str = include_str!("captures/qstat-j.xml");
const RECORDS: &str = include_str!("captures/qacct.txt");
const HOSTS: &str = include_str!("captures/qhost.xml");

fn wanted(ids: &[&str]) -> Vec<HistoryQuery> {
    ids.iter().map(|id| HistoryQuery { id: Some((*id).into()), ..HistoryQuery::default() }).collect()
}

#[test]
fn a_denied_qconf_is_told_from_an_outage() {
    let (profile, denied) = (profile(), output(1, "", "denied: host \"a\" is no admin host"));
    let opens = |qstat: rmproxy_adapters::Output| {
        let engine = profile.scheduler.open(&Site { profile: &profile, user: "me" });
        engine.answer_with(|command| if command.program == "qstat" { qstat.clone() } else { denied.clone() }).is_ok()
    };
    assert!(opens(output(0, LIST, "")));
    assert!(!opens(output(1, "", "error: commlib error: got select error")));
}

#[test]
fn a_poll_gives_states_tokens_and_errors() {
    let jobs = poll("testbed", LIST, DETAILS).unwrap();
    expect![[r#"
        2: failed, can't open output file "/nonexistent/x": No such file or directory; it stays in Grid Engine's queue until `qdel 2`
        5: failed, Grid Engine put it into an error state; it stays in Grid Engine's queue until `qdel 5`
        22[1-3]: held
        23[2]: held
        24: held
    "#]].assert_eq(&show_jobs(&jobs));
    let mark = |id| &jobs.iter().find(|job| job.id == id).unwrap().mark;
    assert!(matches!(mark("24"), Mark::Token(token) if token.nonce == 0xbeef));
    assert_eq!((mark("2"), mark("22")), (&Mark::Unmarked, &Mark::Hidden));
}

#[test]
fn a_banner_and_an_odd_variable_spoil_nothing() {
    let odd = DETAILS.replace("/bin/bash", "\x1b[0m");
    assert_eq!(poll("testbed", &format!("Welcome <you>\n{LIST}"), &odd), poll("testbed", LIST, DETAILS));
}

#[test]
fn a_reply_that_is_cut_short_is_an_error() {
    for (list, details) in [("", DETAILS), (&LIST[..LIST.len() / 2], DETAILS), (LIST, &DETAILS[..900])] {
        assert!(poll("testbed", list, details).is_err());
    }
}

#[test]
fn records_give_outcomes() {
    let history = open().history(wanted(&["2", "3", "4", "5", "9"]));
    expect![[r#"
        2: failed, Grid Engine's failure 26: opening input/output file
        3[1]: completed, code 0
        3[3]: completed, code 0
        3[5]: completed, code 0
        4: timeout, signal 9, it reached its time limit
        5: failed, code 100
        9: completed, code 0
    "#]]
    .assert_eq(&show_jobs(&history.answer_with(|_| output(0, RECORDS, "")).unwrap()));
}

#[test]
fn a_limit_that_struck_early_is_not_the_time_limit() {
    let records = RECORDS.replace("h_rt=2", "h_vmem=1G");
    let jobs = open().history(wanted(&["4"])).answer_with(|_| output(0, &records, "")).unwrap();
    expect![[r#"
        4: failed, signal 9, Grid Engine's failure 37: qmaster enforced h_rt, h_cpu, or h_vmem limit
    "#]]
    .assert_eq(&show_jobs(&jobs));
}

/// <https://github.com/gc3pie/gc3pie/issues/269>
#[test]
fn a_record_that_is_late_is_silence_and_not_an_outcome() {
    let history = open().history(wanted(&["108"]));
    assert_eq!(history.answer_with(|_| output(1, "", "error: job id 108 not found\n")), Ok(Vec::new()));
}

#[test]
fn hosts_have_the_state_of_their_queues() {
    for (letters, state) in [("", NodeState::Idle), ("d", NodeState::Drained), ("au", NodeState::Down)] {
        let hosts = HOSTS.replace("'state_string'>", &format!("'state_string'>{letters}"));
        let nodes = open().nodes().answer_with(|_| output(0, &hosts, "")).unwrap();
        assert_eq!((nodes.len(), nodes[0].state, nodes[0].cpus), (1, state, Some(2)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn damaged_replies_give_only_usable_ids(at in any::<prop::sample::Index>(), noise in "[-0-9:,.<>/ é\n]{0,24}") {
        let damage = |text: &str| {
            let (start, end) = text.split_at(at.index(text.len()));
            [start, &noise, end].concat()
        };
        let mut jobs = poll("testbed", &damage(LIST), &damage(DETAILS)).unwrap_or_default();
        jobs.extend(open().history(wanted(&["3", "4"])).answer_with(|_| output(0, &damage(RECORDS), "")).unwrap());
        prop_assert!(jobs.iter().all(|job| job.id.parse::<rmproxy_protocol::JobRef>().is_ok()));
        let nodes = open().nodes().answer_with(|_| output(0, &damage(HOSTS), ""));
        prop_assert!(nodes.unwrap_or_default().len() <= 2);
    }
}
