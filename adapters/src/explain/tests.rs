//! Schedulers' answers in, words out. The PBS job is a capture; the other replies are written from the manuals.

use super::*;
use crate::{
    profile::Profile,
    query::{Ending, Output},
    scheduler::{Insight, Scheduler, Site},
};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_protocol::{Memory, Spec, explain::LogTail, messages::Stream};
use serde_json::{Value, json};
use std::sync::Arc;

fn facts(fields: Value) -> Facts {
    let mut job = json!({"id": "7", "cluster": "c", "name": "n", "kind": "command", "state": "failed", "final": true,
        "attempt": 1, "cancel_requested": false});
    job.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Facts {
        job: serde_json::from_value(job).unwrap(),
        array: None,
        spec: Some(Spec { memory: Some(Memory::from_mebibytes(4096)), ..Spec::default() }),
        insight: Insight::default(),
        meaning: None,
        log: None,
        output_obstacle: None,
        never_began: false,
        silence: None,
        live: None,
        records: None,
        now: "2026-12-25T18:00:00Z".parse().unwrap(),
    }
}

fn with_log(fields: Value, text: &str) -> Facts {
    let lines = text.lines().map(String::from).collect();
    Facts { log: Some(LogTail { stream: Stream::Stderr, path: "e".into(), lines }), ..facts(fields) }
}

fn shown(facts: Facts) -> String {
    let Explanation { cause, summary, details, advice, next_steps, .. } = explain(facts);
    assert_eq!(next_steps.len(), advice.len());
    assert!(
        next_steps.iter().all(|step| !step.text.contains("proxyctl") && !step.text.contains("--")),
        "{next_steps:?}"
    );
    [vec![format!("{cause:?}: {summary}")], details, advice].concat().join("\n  ") + "\n"
}

fn says(stdout: &str) -> Output {
    Output { program: String::new(), ending: Ending::Exited(0), stdout: stdout.into(), stderr: Vec::new() }
}

fn open(name: &str, reply: impl Fn(&str) -> &'static str) -> Arc<dyn Scheduler> {
    let profile = Profile::load(&[("profile".into(), format!("scheduler: {name}").into())]).unwrap();
    let opening = profile.scheduler.open(&Site { profile: &profile, user: "alice" });
    opening.answer_with(|command| says(reply(&command.argv().join(" ")))).unwrap()
}

fn open_lsf() -> Arc<dyn Scheduler> {
    open("lsf", |command| match command {
        "lsid" => "IBM Spectrum LSF Standard 10.1.0.13, Apr 15 2022\nMy cluster name is main\n",
        "bparams -a" => "RESOURCE_RESERVE_PER_TASK = N\n",
        _ => "QUEUE: normal\n",
    })
}

fn open_pbs() -> Arc<dyn Scheduler> {
    open("pbs", |command| match command {
        "qstat --version" => include_str!("../../tests/pbs/captures/qstat-version.txt"),
        _ => include_str!("../../tests/pbs/captures/qstat-B-json.json"),
    })
}

fn asked(scheduler: &dyn Scheduler, fields: Value, reply: &str) -> String {
    let facts = facts(fields);
    let insight = scheduler.inspect(&facts.job).answer_with(|_| says(reply)).unwrap();
    let meaning = facts.job.reason.as_ref().and_then(|reason| scheduler.decode_reason(reason));
    shown(Facts { insight, meaning, ..facts })
}

fn waiting(reason: &str) -> Value {
    json!({"state": "queued", "final": false, "reason": reason})
}

fn hour_long(state: &str) -> Value {
    json!({"state": state, "started_at": "2026-12-25T16:47:28Z", "ended_at": "2026-12-25T17:47:28Z",
        "time_limit_seconds": 86_400})
}

#[test]
fn memory_is_blamed_only_where_something_says_so() {
    let step =
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step tasks have been OOM Killed.";
    let all = [
        facts(json!({"exit_code": 137, "kind": "script"})),
        facts(json!({"reason": "the job ran out of memory"})),
        facts(json!({"reason": "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit"})),
        with_log(json!({"exit_code": 1}), step),
        facts(json!({"state": "lost"})),
    ];
    expect![[r#"
        Signal: job 7 failed with exit code 137, which a shell gives after SIGKILL, perhaps for using too much memory
          if nobody killed it, try more memory: `proxyctl resubmit 7 --memory SIZE`
        OutOfMemory: job 7 ran out of memory
          the reason on record: the job ran out of memory
          try twice the memory: `proxyctl resubmit 7 --memory 8G`
        OutOfMemory: job 7 ran out of memory
          the reason on record: TERM_MEMLIMIT: job killed after reaching LSF memory usage limit
          try twice the memory: `proxyctl resubmit 7 --memory 8G`
        OutOfMemory: job 7 ran out of memory
          try twice the memory: `proxyctl resubmit 7 --memory 8G`
        Lost: job 7 was lost: it is gone, and nothing says how it ended
          see from its output whether it finished; if it did not, `proxyctl resubmit 7 --force`
    "#]]
    .assert_eq(&all.map(shown).concat());
}

#[test]
fn advice_has_buttons_in_the_place_of_command_lines() {
    let array = facts(json!({"key": "k", "array": {"indices": "1-2", "counts": {"failed": 2}}})).job;
    let all = [
        facts(hour_long("timeout")),
        Facts { spec: None, ..facts(hour_long("timeout")) },
        Facts { array: Some(array), ..facts(json!({"key": "k", "index": 1, "reason": "out of memory"})) },
        facts(json!({"signal": 9})),
        facts(json!({"signal": 11})),
        facts(json!({"state": "lost"})),
        facts(json!({"state": "held", "final": false})),
        facts(hour_long("completed")),
        with_log(json!({"exit_code": 1}), "rmproxy: the job ended with code 1 at: module load gcc"),
    ];
    let lines = all.into_iter().flat_map(|facts| explain(facts).next_steps).map(|step| {
        let actions = step.actions.iter().map(|action| format!("\n  {}", json!(action)));
        format!("{}{}\n", step.text, actions.collect::<String>())
    });
    expect![[r#"
        try twice the time
          {"changes":{"time":"2d"},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with 2d"}
        if it hung, to see where, submit it again with backtrace
          {"changes":{"backtrace":true},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with Backtrace"}
        try twice the time, submit it again with 2d
        try twice the memory
          {"changes":{"memory":"8G"},"failed_only":true,"force":false,"job":"k","kind":"resubmit","title":"Resubmit the Failed with 8G"}
        if nobody killed it, try more memory
          {"ask":"memory","changes":{"memory":"4G"},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with More Memory…"}
        to see the rank and the line, submit it again with backtrace
          {"changes":{"backtrace":true},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with Backtrace"}
        build the program with -g for the debugger, or with -fsanitize=address
        see from its output whether it finished; if it did not, submit it again anyway
          {"failed_only":false,"force":true,"job":"7","kind":"resubmit","title":"Resubmit Anyway"}
          {"failed_only":false,"force":false,"job":"7","kind":"show_output","title":"Show Output"}
        a release lets it start, unless the hold is an administrator's
          {"failed_only":false,"force":false,"job":"7","kind":"release","title":"Release"}
        for the same work 1h30m would do, and may start sooner
          {"changes":{"time":"1h30m"},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with 1h30m"}
        `module avail` lists the names; then submit it again with other modules
          {"ask":"modules","changes":{},"failed_only":false,"force":false,"job":"7","kind":"resubmit","title":"Resubmit with Other Modules…"}
    "#]].assert_eq(&lines.collect::<String>());
}

#[test]
fn pbs_and_torque_answers_are_read() {
    let pbs = open_pbs();
    let torque = open("torque", |command| match command {
        "qstat --version" => "Version: 6.1.2\n",
        _ => "Server: head\n    server_state = Active\n",
    });
    let finished = include_str!("../../tests/pbs/captures/qstat-x-json_finished-ok.json");
    let job = |attributes: &str| format!("{{\n\"Jobs\":{{\n\"7.pbs1\":{{\n{attributes}\n}}\n}}\n}}\n");
    let forecast = job("\"estimated\":{\n\"start_time\":\"Fri Dec 25 20:30:00 2026\"\n}");
    let used = "<Data><Job><Job_Id>7.head</Job_Id><resources_used><cput>00:50:00</cput><mem>600000kb</mem>\
        </resources_used><Resource_List><mem>8gb</mem><nodect>1</nodect></Resource_List></Job></Data>";
    let all = [
        asked(&*pbs, hour_long("completed"), finished),
        asked(&*pbs, waiting("Not Running: No available resources on nodes"), &forecast),
        asked(&*pbs, waiting("Can Never Run: Insufficient amount of resource: ncpus"), &forecast),
        asked(&*pbs, waiting("Dependency"), &job("\"depend\":\"afterok:5.pbs1@pbs1,beforeok:9.pbs1@pbs1\"")),
        asked(&*torque, hour_long("completed"), used),
        asked(&*torque, hour_long("cancelled"), used),
    ];
    expect![[r#"
        Completed: job 7 completed
          time: 1h of 1d
          peak memory: 3M
          for the same work --time 1h30m would do, and may start sooner
        Resources: job 7 is waiting: too little of what it needs is free
          the scheduler expects it to start in 2h30m, at 2026-12-25 20:30 UTC; that can change
          the reason on record: Not Running: No available resources on nodes
          wait; a smaller or shorter request often starts sooner
        NeverStarts: job 7 can never start as it is: no set of nodes has what it asks for
          the reason on record: Can Never Run: Insufficient amount of resource: ncpus
          `proxyctl cancel 7`, then ask for less or for another queue; `proxyctl queues` shows the limits
        Dependency: job 7 waits for job 5 to complete
          the reason on record: Dependency
          `proxyctl explain '5'` says how that job stands
        Completed: job 7 completed
          time: 1h of 1d
          CPU time: 50m
          peak memory: 585M of 8G
          for the same work --time 1h30m --memory 1G would do, and may start sooner
        Cancelled: job 7 was cancelled
          time: 1h of 1d
          CPU time: 50m
          peak memory: 585M of 8G
    "#]]
    .assert_eq(&all.concat());
}

#[test]
fn lsf_answers_are_read() {
    let lsf = open_lsf();
    let job = |fields: Value| json!({"JOBS": 1, "RECORDS": [fields]}).to_string();
    let all = [
        asked(
            &*lsf,
            hour_long("completed"),
            &job(json!({"CPU_USED": "3600.0 second(s)", "MAX_MEM": "1.5 Gbytes", "SLOTS": "8"})),
        ),
        asked(
            &*lsf,
            waiting("Job dependency condition not satisfied"),
            &job(json!({"DEPENDENCY": "done(5) && ended(6[2])"})),
        ),
        asked(&*lsf, waiting("Not enough job slot(s)"), &job(json!({"ESTIMATED_START_TIME": "Dec 26 06:00 2026"}))),
    ];
    expect![[r#"
        Completed: job 7 completed
          time: 1h of 1d
          CPU time: 1h, 12% of 8 CPU(s)
          peak memory: 1536M
          for the same work --time 1h30m would do, and may start sooner
          by the scheduler's count its CPUs were mostly idle: fewer may do
        Dependency: job 7 waits for job 5 to complete, job 6[2] to end
          the reason on record: Job dependency condition not satisfied
          `proxyctl explain '5'` says how that job stands
        Resources: job 7 is waiting: too little of what it needs is free
          the scheduler expects it to start in 12h, at 2026-12-26 06:00 UTC; that can change
          the reason on record: Not enough job slot(s)
          wait; a smaller or shorter request often starts sooner
    "#]]
    .assert_eq(&all.concat());
}

#[test]
fn reasons_are_read_as_the_schedulers_word_them() {
    let lsf = [
        ("User's per-CPU job slot limit reached: 2 hosts;", Cause::Limit),
        ("Job slot limit reached: 2 hosts;", Cause::Resources),
        ("Not enough per-user job slots of the queue for the parallel job;", Cause::Limit),
        ("Not enough job slot(s): 1 host;", Cause::Resources),
        ("Job no longer satisfies queue PROCLIMIT configuration;", Cause::NeverStarts),
    ];
    let pbs = [
        ("Not Running: Job would break strict sorted order", Cause::Priority),
        ("Not Running: Job would interfere with a confirmed reservation", Cause::Priority),
    ];
    for (scheduler, reasons) in [(open_lsf(), &lsf[..]), (open_pbs(), &pbs[..])] {
        for (reason, cause) in reasons {
            assert_eq!(scheduler.decode_reason(reason).map(|meaning| meaning.0), Some(*cause), "{reason}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_log_gives_one_line(text in "(: |not found|‘|Executable: |rmproxy: the job ended with code | at: |\r|\n|.){0,30}") {
        let summary = explain(with_log(json!({"exit_code": 127}), &text)).summary;
        prop_assert!(summary.starts_with("job 7 ") && !summary.contains(['\n', '\r']));
    }
}

#[test]
fn the_rank_that_failed_is_named_however_those_end_that_srun_has_stopped() {
    let log = "srun: error: n1: task 1: Exited with exit code 3\n\
        srun: launch/slurm: _step_signal: Terminating StepId=11.0\n\
        slurmstepd-n1: error: *** STEP 11.0 ON n1 CANCELLED AT 2026-12-31T13:01:35 ***\n\
        Terminated\n\
        srun: error: n1: task 0: Exited with exit code 143";
    let is_named = |end| shown(with_log(end, log)).contains("rank 1 exited with code 3, and srun ended the others");
    assert!([json!({"signal": 15}), json!({"exit_code": 143}), json!({"exit_code": 137})].into_iter().all(is_named));
    assert!(!is_named(json!({"exit_code": 15})));
}
