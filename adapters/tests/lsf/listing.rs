//! Reading jobs and queues, and changing jobs.

use crate::{
    replies::*,
    support::{output, show_error, show_jobs},
};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::scheduler::{Control, Site};
use rmproxy_protocol::{ErrorKind, Verb};

/// Each record is `FIELD=value|FIELD=value`. The values are not escaped.
fn bjobs(records: &[&str]) -> String {
    let record = |fields: &&str| {
        let lines: Vec<_> = fields.split('|').map(|field| format!("\"{}\"", field.replacen('=', "\":\"", 1))).collect();
        format!("{{\n{}\n}}", lines.join(",\n"))
    };
    let all: Vec<_> = records.iter().map(record).collect();
    format!("{{\n\"COMMAND\":\"bjobs\",\n\"JOBS\":{},\n\"RECORDS\":[\n{}\n]\n}}\n", all.len(), all.join(",\n"))
}

const BHIST: &str = "
Job <7>, Job Name <again>, User <me>, Command <true>, Job Description <rmproxy:
                     k:00000001>
Tue Dec  2 21:39:11 2025: Submitted from host <a>, to Queue <normal>, CWD <$HOME>;
Tue Dec  2 21:39:12 2025: Starting (Pid 1);
Tue Dec  2 21:39:13 2025: Exited with exit code 99. The CPU time used is 0.0 seconds;
Tue Dec  2 21:39:13 2025: Pending: Job has been requeued;
Tue Dec  2 21:40:00 2025: Starting (Pid 2);
Tue Dec  2 21:40:05 2025: Exited with exit code 3. The CPU time used is 0.0 seconds;
Tue Dec  2 21:40:05 2025: Completed <exit>;
";

#[test]
fn every_state_is_read_and_an_odd_job_spoils_nothing() {
    let reply = bjobs(&[
        "JOBID=1|JOBINDEX=0|STAT=SSUSP|EXEC_HOST=2*a:2*b|JOB_DESCRIPTION=mine rmproxy:k:00000001",
        "JOBID=1|STAT=RUN|START_TIME=Mar  4 05:06:07 2025|FINISH_TIME=Mar  4 06:06:07 2025 L",
        "JOBID=2|JOBINDEX=3|STAT=PSUSP|JOB_NAME=sweep[3]",
        "JOBID=3|STAT=UNKWN|JOB_NAME=say \"hi\"\nand \\, go",
        "ERROR=Job <4> is not found",
        "JOBID=5|JOB_DESCRIPTION=|STAT=EXIT|EXIT_CODE=3|EXIT_REASON=",
        "JOBID=6|STAT=EXIT|EXIT_CODE=130|EXIT_REASON=TERM_OWNER: job killed by owner",
        "JOBID=7|STAT=EXIT|EXIT_CODE=130|EXIT_REASON=TERM_MEMLIMIT",
        "JOBID=8|STAT=EXIT|EXIT_CODE=130|EXIT_REASON=TERM_REQUEUE_OWNER",
    ]);
    expect![[r#"
        1 "" rmproxy:k:00000001 {state:suspended,native_state:SSUSP,node_list:a,b}
        1 "" Hidden {state:running,native_state:RUN,started_at:2025-03-04T05:06:07Z}
        2[3] "sweep" Hidden {state:held,native_state:PSUSP}
        3 "say \"hi\"\nand \\, go" Hidden {native_state:UNKWN}
        5 "" Unmarked {state:failed,native_state:EXIT,exit_code:3}
        6 "" Hidden {state:cancelled,native_state:EXIT,reason:TERM_OWNER: job killed by owner}
        7 "" Hidden {state:failed,native_state:EXIT,reason:TERM_MEMLIMIT}
        8 "" Hidden {native_state:EXIT,reason:TERM_REQUEUE_OWNER}
    "#]]
    .assert_eq(&show_jobs(&poll(0, &format!("Welcome\n{reply}"), "").unwrap()));
}

#[test]
fn only_an_answer_can_say_that_there_are_no_jobs() {
    assert_eq!(poll(0, "", "No job found\n"), Ok(Vec::new()));
    assert_eq!(poll(255, &bjobs(&[]), "No job found\n"), Ok(Vec::new()));
    let short = bjobs(&["JOBID=1|STAT=RUN"]).replace("\"JOBS\":1", "\"JOBS\":2");
    for (code, stdout, stderr) in [(0, "", ""), (0, &short, ""), (255, &bjobs(&[]), "LSF is down; try later")] {
        assert_eq!(poll(code, stdout, stderr).unwrap_err().kind, ErrorKind::SchedulerUnavailable);
    }
    assert!(history("7", "").is_err());
}

#[test]
fn a_token_is_found_where_the_year_widens_the_indent() {
    let with_year = BHIST.replace(&" ".repeat(21), &" ".repeat(26));
    assert_eq!(history("7", &with_year), history("7", BHIST));
}

#[test]
fn the_history_gives_the_last_attempt_and_only_an_end() {
    expect![[r#"
        7 "again" rmproxy:k:00000001 {state:failed,native_state:EXIT,exit_code:3,started_at:2025-12-02T21:40:00Z,ended_at:2025-12-02T21:40:05Z}
    "#]].assert_eq(&show_jobs(&history("7", BHIST).unwrap()));
    assert_eq!(history("7", &BHIST[..BHIST.find("Tue Dec  2 21:40:05").unwrap()]), Ok(Vec::new()));
}

#[test]
fn queues_have_their_limits_and_old_releases_are_refused() {
    let queues = lsf().queues().answer_with(|_| output("bqueues", 0, QUEUES, "")).unwrap();
    let facts: Vec<_> =
        queues.iter().map(|q| (q.default, q.available, q.default_time_seconds, q.max_time_seconds)).collect();
    assert_eq!(facts, [(true, true, Some(3_600), Some(86_400)), (false, false, None, None)]);
    assert_eq!(lsf().job_shell().special_exit_codes, [9, 99]);
    let old = open_with(&profile(), &LSID.replace("10.1.0.9", "9.1.3.0"), "A = 1");
    expect![[r#"
        Unsupported: LSF 10.1 or later is needed, and this is 9.1.3.0 [describe the cluster with `scheduler: custom`]
    "#]]
    .assert_eq(&show_error(&old.err().unwrap()));
}

#[test]
fn a_change_is_done_only_if_lsf_says_so() {
    let change = |verb, id: &str, code, said| {
        let indices = vec![1, 3, 5];
        let control = Control { verb, signal: None, id: id.into(), is_array: true, indices, forwards_signals: true };
        let result = lsf().control(control).answer_with(|command| {
            assert_eq!(command.args, ["7[1-5:2]"]);
            output(&command.program, code, "", said)
        });
        result.err().map(|error| error.kind)
    };
    assert_eq!(change(Verb::Cancel, "7", 255, "Job <7[1]>: Job has already finished"), None);
    assert_eq!(change(Verb::Hold, "7", 0, "Job <7[1]>: Job has already finished"), Some(ErrorKind::InvalidState));
    assert_eq!(change(Verb::Cancel, "7", 255, "Job <7>: User permission denied"), Some(ErrorKind::SchedulerRefused));
    assert_eq!(change(Verb::Cancel, "7", 0, ""), Some(ErrorKind::SchedulerUnavailable));
    assert_eq!(change(Verb::Cancel, "0", 0, ""), Some(ErrorKind::UnknownJob));
}

#[test]
fn a_site_may_wrap_bsub_and_withhold_its_settings() {
    let (profile, hosts) = (profile(), bjobs(&["HOST_NAME=a|STATUS=ok|MAX=4|NJOBS=0"]));
    let site = |is_up: bool| {
        let hosts = &hosts;
        move |command: &rmproxy_adapters::Command| match command.argv().join(" ").as_str() {
            "lsid" => output("lsid", 0, LSID, ""),
            "bqueues -w" => output("bqueues", 0, "QUEUE_NAME PRIO STATUS\na 30 Open:Active\nb 9 Closed:Inact\n", ""),
            line if line.starts_with("bhosts") => output("bhosts", 0, hosts, ""),
            line if line.starts_with("bjobs") && is_up => output("bjobs", 255, "", "No job found"),
            _ => output(&command.program, 255, "", "User permission denied"),
        }
    };
    assert_eq!(profile.scheduler.recognise().answer_with(site(true)), Ok(true));
    assert_eq!(profile.scheduler.recognise().answer_with(|_| output("", 0, "openlava project 2.2", "")), Ok(false));
    let open = |is_up| profile.scheduler.open(&Site { profile: &profile, user: "me" }).answer_with(site(is_up));
    assert!(open(false).is_err());
    let lsf = open(true).unwrap();
    assert_eq!(lsf.nodes().answer_with(site(true)).unwrap()[0].cpus, Some(4));
    let queues = lsf.queues().answer_with(site(true)).unwrap();
    assert_eq!(queues.iter().map(|q| (&*q.name, q.available)).collect::<Vec<_>>(), [("a", true), ("b", false)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_reply_that_is_cut_short_is_an_error(name in "[a-z\"\\\\é\t,:{}]{0,12}", cut in 1usize..90) {
        let reply = bjobs(&[&format!("JOBID=1|STAT=RUN|JOB_NAME={name}"), "JOBID=2|STAT=RUN"]);
        prop_assert_eq!(poll(0, &reply, "").unwrap().len(), 2);
        let start: String = reply.chars().take(cut).collect();
        prop_assert!(poll(0, &start, "").is_err());
    }

    #[test]
    fn damaged_text_makes_up_no_job_or_queue(noise in "[ -~é\n]{0,12}", at in 0usize..600) {
        let damage = |text: &str| {
            let (start, end) = text.split_at(at % text.len());
            format!("{start}{noise}{end}")
        };
        prop_assert!(history("7", &damage(BHIST)).unwrap_or_default().len() <= 1);
        let queues = lsf().queues().answer_with(|_| output("bqueues", 0, &damage(QUEUES), ""));
        prop_assert!(queues.unwrap().len() <= 2);
    }
}
