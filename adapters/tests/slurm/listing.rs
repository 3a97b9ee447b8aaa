use crate::replay::*;
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::{Command, scheduler::HistoryQuery};
use rmproxy_protocol::{ErrorKind, State};

const SQUEUE: &str = "JobArrayID|State|Reason|exit_code|RestartCnt|StartTime|EndTime|NodeList|Comment|Name";
const SACCT: &str = "JobID|State|ExitCode|Submit|Start|End|NodeList|Comment|JobName";

fn wanted(id: Option<&str>) -> HistoryQuery {
    let (name, since) = (Some("a".into()), "2026-01-01T12:00:00Z".parse().ok());
    HistoryQuery { id: id.map(Into::into), token: Some(token()), name, since, ..HistoryQuery::default() }
}

#[test]
fn one_call_gives_every_kind_of_state() {
    let text = "1|PENDING|None|0|0|90|N/A||mine rmproxy:k:00000001|a
        2_[1,3-5%2]|PENDING|JobHeldUser|0|0|N/A|N/A||(null)|a
        3|PENDING|BeginTime|512|1|90|NONE||(null)|a
        4+0|RUNNING|None|0|0|60|999|n1|(null)|a
        4+1|RUNNING|None|0|0|60|999|n2|(null)|a
        5|STOPPED|None|0|0|60|999|n1|(null)|a
        6|COMPLETING|None|0|0|60|90|n1|(null)|a
        7|FAILED|NonZeroExitCode|768|0|60|90|n1|(null)|a
        8|FAILED|NonZeroExitCode|3:0|0|60|90|n1|(null)|a
        9|FAILED|JobLaunchFailure|9|0|60|90|n1|(null)|a
        10|FAILED|RaisedSignal:53(Real-time signal 19)|0:53|0|60|90|n1|(null)|a
        11|TIMEOUT|TimeLimit|15|0|60|90|n1|(null)|a
        12|OUT_OF_MEMORY|OutOfMemory|0:125|0|60|90|n1|(null)|a
        13|NODE_FAIL|NodeDown|256|0|60|90|n1|(null)|a
        14|PREEMPTED|None|0|0|60|90|n1|(null)|a
        15|CANCELLED|DependencyNeverSatisfied|0|0|N/A|90||(null)|a
        16|CANCELLED|JobHeldUser|0|0|90|90||(null)|a
        17|SOMETHING_NEW|None|0|0|60|90|n1|(null)|a";
    let mut calls = 0;
    let jobs = open(CURRENT).poll(vec!["7".into(), "99".into()]).answer_with(|command| {
        calls += 1;
        table(command, SQUEUE, rows(text))
    });
    assert_eq!(calls, 1);
    expect![[r#"
        1 "a" rmproxy:k:00000001 {state:queued,native_state:PENDING,attempt:1}
        2[1,3-5] "a" Unmarked {state:held,native_state:PENDING,reason:JobHeldUser}
        3 "a" Unmarked {state:queued,native_state:PENDING,reason:BeginTime,attempt:2}
        4 "a" Unmarked {state:running,native_state:RUNNING,attempt:1,started_at:1970-01-01T00:01:00Z,node_list:n1}
        5 "a" Unmarked {state:suspended,native_state:STOPPED,reason:the job keeps its nodes, and its time runs on,attempt:1,started_at:1970-01-01T00:01:00Z,node_list:n1}
        6 "a" Unmarked {native_state:COMPLETING,attempt:1,started_at:1970-01-01T00:01:00Z,node_list:n1}
        7 "a" Unmarked {state:failed,native_state:FAILED,attempt:1,exit_code:3,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        8 "a" Unmarked {state:failed,native_state:FAILED,attempt:1,exit_code:3,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        9 "a" Unmarked {state:failed,native_state:FAILED,attempt:1,signal:9,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        10 "a" Unmarked {state:failed,native_state:FAILED,reason:Slurm could not start the script: check that the folder of its output files exists,attempt:1,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        11 "a" Unmarked {state:timeout,native_state:TIMEOUT,reason:the job reached its time limit,attempt:1,signal:15,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        12 "a" Unmarked {state:failed,native_state:OUT_OF_MEMORY,reason:the job ran out of memory,attempt:1,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        13 "a" Unmarked {state:failed,native_state:NODE_FAIL,reason:a node failed,attempt:1,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        14 "a" Unmarked {state:failed,native_state:PREEMPTED,reason:the job was preempted,attempt:1,started_at:1970-01-01T00:01:00Z,ended_at:1970-01-01T00:01:30Z,node_list:n1}
        15 "a" Unmarked {state:cancelled,native_state:CANCELLED (DependencyNeverSatisfied),reason:a job that it waited for did not end as required,attempt:1,ended_at:1970-01-01T00:01:30Z}
        16 "a" Unmarked {state:cancelled,native_state:CANCELLED,attempt:1,ended_at:1970-01-01T00:01:30Z}
        17 "a" Unmarked {native_state:SOMETHING_NEW,attempt:1,started_at:1970-01-01T00:01:00Z,node_list:n1}
    "#]].assert_eq(&show_jobs(&jobs.unwrap()));
}

#[test]
fn a_doubtful_list_is_an_error() {
    let whole = |command: &Command| table(command, "JobArrayID|State", rows("1|RUNNING"));
    let timed_out = "slurm_load_jobs error: Socket timed out on send/recv operation\n";
    for fault in 0..5 {
        let result = open(CURRENT).poll(vec![]).answer_with(|command| match fault {
            0 => output("squeue", 1, "", timed_out),
            1 => output("squeue", 0, "", timed_out),
            2 => output("squeue", 0, "", ""),
            3 => table(command, "JobArrayID", rows("what")),
            _ => {
                let mut cut = whole(command);
                cut.stdout.truncate(cut.stdout.len() - 20);
                cut
            }
        });
        assert_eq!(result.unwrap_err().kind, ErrorKind::SchedulerUnavailable, "{fault}");
    }
}

#[test]
fn an_old_release_is_asked_again_only_for_exit_codes_and_stopped_jobs() {
    let slurm = open("SLURM_VERSION = 16.05.11");
    let poll = |unfinished: &str| {
        let mut calls = 0;
        let jobs = slurm.poll(vec![unfinished.into()]).answer_with(|command| {
            calls += 1;
            match command.args.iter().find_map(|argument| argument.strip_prefix("--states=")) {
                Some("all") => table(command, "%i|%T|%S|%N", rows("1|RUNNING|60|n1\n2|FAILED|60|n1")),
                Some(_) => output("squeue", 0, "2    768    1   \n", ""),
                None => table(command, "%i|%T|%S|%N", rows("1|RUNNING|60|n1\n3|STOPPED|60|n1")),
            }
        });
        let status = jobs.unwrap().into_iter().find(|job| job.id == unfinished).unwrap().status;
        (calls, status.state.unwrap(), status.exit_code)
    };
    assert_eq!(
        ["1", "2", "3"].map(poll),
        [(1, State::Running, None), (2, State::Failed, Some(3)), (2, State::Suspended, None)]
    );
}

#[test]
fn history_folds_requeues_and_parts_reused_ids() {
    let text = "101|COMPLETED|0:0|10|10|20|n1||old
        101|REQUEUED|0:0|90000|90001|90010|n1||a
        101|NODE_FAIL|1:0|90010|90200|90300|n1||a
        101|FAILED|3:0|90300|90500|90600|n2|rmproxy:k:00000001|a
        103|CANCELLED by 1000|0:0|10|20|20|None assigned||a
        104_[9201-10000%500]|PENDING|0:0|10|Unknown|Unknown|None assigned||a";
    let history =
        open(&[CURRENT, ACCOUNTING].concat()).history(["101", "103", "104"].map(|id| wanted(Some(id))).into());
    let jobs = history.answer_with(|command| table(command, SACCT, rows(text))).unwrap();
    assert_eq!(jobs[1].submitted_at.unwrap().as_second(), 90_000);
    expect![[r#"
        101 "old" Unmarked {state:completed,native_state:COMPLETED,attempt:1,exit_code:0,started_at:1970-01-01T00:00:10Z,ended_at:1970-01-01T00:00:20Z,node_list:n1}
        101 "a" rmproxy:k:00000001 {state:failed,native_state:FAILED,attempt:3,exit_code:3,started_at:1970-01-02T01:08:20Z,ended_at:1970-01-02T01:10:00Z,node_list:n2}
        103 "a" Unmarked {state:cancelled,native_state:CANCELLED,reason:the job was cancelled by uid 1000,attempt:1,ended_at:1970-01-01T00:00:20Z}
        104[9201-10000] "a" Hidden {state:queued,native_state:PENDING,attempt:1}
    "#]].assert_eq(&show_jobs(&jobs));
}

#[test]
fn an_unclear_submit_is_looked_up_by_name_and_token() {
    let text = "1|COMPLETED|0:0|9|9|9|n1|rmproxy:k:00000001|a\n2|COMPLETED|0:0|9|9|9|n1|rmproxy:k:00000002|a";
    let jobs = open(&[CURRENT, ACCOUNTING].concat()).history(vec![wanted(None)]).answer_with(|command| {
        assert!(command.args.ends_with(&["--starttime=2026-01-01T11:55:00".into(), "--name=a".into()]));
        table(command, SACCT, rows(text))
    });
    assert_eq!(jobs.unwrap().iter().map(|job| &job.id).collect::<Vec<_>>(), ["1"]);
}

#[test]
fn history_needs_a_working_sacct_only_with_accounting() {
    let history =
        |config: &str| open(config).history(vec![wanted(Some("1"))]).answer_with(|_| output("sacct", 1, "", "down"));
    assert_eq!(history(CURRENT), Ok(vec![]));
    assert_eq!(history(&[CURRENT, ACCOUNTING].concat()).unwrap_err().kind, ErrorKind::SchedulerUnavailable);
}

#[test]
fn the_log_gives_the_last_verdict_on_this_job() {
    let ended = |job: u32, cause: &str| {
        format!("50%slurmstepd-n1: error: *** JOB {job} ON n1 CANCELLED AT 2026-01-01T00:00:00{cause} ***\n")
    };
    let step_killed =
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.\n";
    let cases = [
        (None, ended(7, ""), Some("CANCELLED")),
        (None, ended(7, " DUE to SIGNAL Terminated"), Some("CANCELLED")),
        (None, ended(7, " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS"), Some("NODE_FAIL")),
        (None, ended(7, " DUE TO JOB REQUEUE") + &ended(7, " DUE TO TIME LIMIT"), Some("TIMEOUT")),
        (None, ended(7, " DUE TO PREEMPTION") + &ended(7, " DUE TO JOB REQUEUE"), None),
        (None, ended(77, ""), None),
        (Some(1), ended(9, " DUE TO PREEMPTION"), Some("PREEMPTED")),
        (Some(1), ended(6, ""), None),
        (Some(1), ended(8, "") + &ended(9, ""), None),
        (None, "slurmstepd: error: Detected 2 oom-kill event(s) in step 7.batch cgroup.".into(), Some("OUT_OF_MEMORY")),
        (
            None,
            format!("slurmstepd: error: Job 7 exceeded memory limit (9 > 1), being killed\n{}", ended(7, "")),
            Some("OUT_OF_MEMORY"),
        ),
        (None, format!("{step_killed}srun: error: n1: task 0: Out Of Memory\n"), Some("OUT_OF_MEMORY")),
        (None, format!("{step_killed}trying with a smaller input\n"), None),
    ];
    for (index, tail, word) in cases {
        let verdict = open(CURRENT).verdict_in_log("7", index, &tail);
        assert_eq!(verdict.and_then(|status| status.native_state).as_deref(), word, "{tail}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn free_text_neither_breaks_nor_forges_a_row(text in r"(\||\n|\x1f|2\|RUNNING|é| |-|:|9999999999){0,12}") {
        let row = vec!["1", "FAILED", &text, &text, &text, &text, &text, &text, &text, &text];
        let jobs = open(CURRENT).poll(vec![]).answer_with(|command| table(command, SQUEUE, [row.clone()])).unwrap();
        prop_assert_eq!(jobs.iter().map(|job| (job.id.as_str(), &job.name)).collect::<Vec<_>>(), [("1", &text)]);
    }
}
