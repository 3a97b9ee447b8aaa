use super::{open, said};
use crate::{
    query::Output,
    scheduler::{Control, ListedJob, Submitted},
};
use expect_test::expect;
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_protocol::{Result, Verb};

fn poll(changes: &str, reply: &Output) -> Result<Vec<ListedJob>> {
    open(changes).1.poll(Vec::new()).answer_with(|_| reply.clone())
}

#[test]
fn only_a_whole_reply_is_a_list() {
    let framed = "status: {empty: null, header: '^ID', footer: '^Total'}";
    let replies = [
        ("", said(0, "1 R a\r\n\r\nnote: hello\r\n", "note: hello\n")),
        ("", said(1, "", "No jobs\n")),
        ("", said(0, "", "")),
        ("", said(0, "note: hello\n", "")),
        ("", said(1, "No jobs\n", "server down\n")),
        ("", said(-1, "No jobs\n", "")),
        ("", said(0, "1 R a\n", "one server is down\n")),
        ("", said(0, "1 R a\n2 R b", "")),
        ("", said(0, "1 R a\n--all R b\n", "")),
        ("status: {empty: '^$'}", said(0, "", "")),
        ("status: {empty: '^$'}", said(1, "", "")),
        (framed, said(0, "ID\nTotal", "")),
        (framed, said(0, "ID\n1 R a\n", "")),
        (framed, said(0, "Total\n", "")),
    ];
    let read = replies.map(|(changes, reply)| {
        poll(changes, &reply).map_or_else(|error| error.message, |jobs| format!("{} jobs", jobs.len()))
    });
    expect![[r#"
        1 jobs
        0 jobs
        the reply of grid may be incomplete: it lists nothing, and `empty` does not match it
        the reply of grid may be incomplete: it lists nothing, and `empty` does not match it
        grid: server down
        grid did not answer
        the reply of grid may be incomplete: it said "one server is down"
        the reply of grid may be incomplete: it ends in the middle of a line
        the reply of grid may be incomplete: the `pattern` cannot read "--all R b"
        0 jobs
        grid exited with code 1 and said nothing
        0 jobs
        the reply of grid may be incomplete: the `footer` is missing
        the reply of grid may be incomplete: the `header` is missing"#]]
    .assert_eq(&read.join("\n"));
}

#[test]
fn a_row_gives_no_more_than_it_says() {
    let rows =
        "1 Q a-0000abcd code=0 index=1-3\n2 E b code=0\n3 E c code=3\n4 E d code=-1\n5 E e\n6 K f code=0\n7 Z g\n";
    let show = |ListedJob { id, mark, status, indices, .. }| {
        format!("{id} {mark:?} {:?} {:?} {indices:?}\n", status.state, status.exit_code)
    };
    expect![[r#"
        1 Hidden Some(Queued) None Some(Indices([1, 2, 3]))
        2 Unmarked Some(Completed) Some(0) None
        3 Unmarked Some(Failed) Some(3) None
        4 Unmarked Some(Failed) None None
        6 Unmarked Some(Cancelled) None None
        7 Unmarked None None None
    "#]]
    .assert_eq(&poll("", &said(0, rows, "")).unwrap().into_iter().map(show).collect::<String>());
}

#[test]
fn a_failed_submit_is_refused_looked_for_or_unclear() {
    let replies = [
        said(0, "Welcome\nJob 7.srv queued\n", ""),
        said(1, "", "error: no such queue"),
        said(1, "", "error: no route"),
        said(1, "", "error: timed out"),
        said(1, "", "segmentation fault"),
        said(1, "Your project has no hours left.", "gsub: rejected"),
        said(137, "", "Killed"),
        said(1, "", ""),
        said(-1, "", "error: no such queue"),
        said(1, "Job 7 queued\n", "error: later"),
        said(0, "Job 7 queued\nJob 8 queued\n", ""),
    ];
    let scheduler = open("").1;
    let read = replies.map(|reply| match scheduler.read_submit(&reply) {
        Submitted::Accepted { id, .. } => id,
        Submitted::Refused(error) => format!("{:?}: {error}", error.kind),
        Submitted::Unclear(why) => format!("unclear: {why}"),
        Submitted::RefusedUnlessListed(error) => format!("unless listed: {:?}", error.scheduler_output.unwrap()),
    });
    expect![[r#"
        7.srv
        SchedulerRefused: grid: error: no such queue
        SchedulerUnavailable: grid: error: no route
        unclear: grid: error: timed out
        unclear: grid: segmentation fault
        unless listed: "Your project has no hours left.\ngsub: rejected"
        unclear: grid: Killed
        unclear: grid exited with code 1 and said nothing
        unclear: grid did not answer
        unclear: grid: error: later
        unclear: grid succeeded, but `custom.submit.pattern` does not find one job in its reply"#]]
    .assert_eq(&read.join("\n"));
}

#[test]
fn an_element_that_is_refused_does_not_shield_the_next() {
    let (id, indices) = ("7".into(), vec![1, 2, 3]);
    let cancel = Control { verb: Verb::Cancel, signal: None, id, is_array: true, indices, forwards_signals: true };
    let mut ran = Vec::new();
    let result = open("").1.control(cancel).answer_with(|command| {
        ran.push(command.argv().join(" "));
        match (&*command.program, &*command.args[0]) {
            (_, "7.1") => said(1, "", "it is over"),
            ("gdel", "7.2") => said(0, "it is running", ""),
            _ => said(0, "", ""),
        }
    });
    assert_eq!(ran, ["gdel 7.1", "gkill 7.1", "gdel 7.2", "gkill 7.2", "gdel 7.3"]);
    assert_eq!(result.unwrap_err().message, "grid: it is over");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_line_is_passed_over_in_silence(lines in prop::collection::vec(r"[-1é]1? [QRZ] a( index=[-0-9,:]{1,4})?", 1..4)) {
        if let Ok(jobs) = poll("", &said(0, &(lines.join("\n") + "\n"), "")) {
            prop_assert_eq!(jobs.len(), lines.len());
        }
    }

    #[test]
    fn any_word_loads_or_is_refused_with_its_line(word in r"(user|[{}é_ ]){0,8}") {
        if let Err(error) = super::load(&format!("status: {{command: [gstat, '{word}']}}")) {
            prop_assert!(error.message.starts_with("user.yaml:3: "), "{error}");
        }
    }
}
