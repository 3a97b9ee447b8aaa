//! The profiles of Flux and HTCondor, against what the real schedulers said.

use super::{Around, planned};
use crate::{
    profile::{Profile, ShippedProfile},
    query::{Command, Ending, Output, Query},
    scheduler::{Control, HistoryQuery, ListedJob, Mark, Parent, Scheduler, Site, Submitted},
};
use expect_test::expect;
use rmproxy_protocol::{Condition, ErrorKind, Result, Verb};
use std::{collections::BTreeMap, sync::Arc};

#[derive(serde::Deserialize)]
struct Capture {
    argv: Vec<String>,
    code: i32,
    stdout: String,
    stderr: String,
}

struct Captures(BTreeMap<String, Capture>);

impl Captures {
    fn output(&self, name: &str) -> Output {
        let Capture { argv, code, stdout, stderr } = &self.0[name];
        let (stdout, stderr) = (stdout.clone().into(), stderr.clone().into());
        Output { program: argv[0].clone(), ending: Ending::Exited(*code), stdout, stderr }
    }

    /// Answers the query's commands in turn. Each must be the one that was captured.
    fn replay<T: 'static>(&self, names: &[&str], query: Query<T>) -> Result<T> {
        let mut names = names.iter();
        query.answer_with(|command: &Command| {
            let name = names.next().unwrap();
            assert_eq!(command.argv(), self.0[*name].argv);
            self.output(name)
        })
    }
}

struct Replayed {
    cluster: (Profile, Arc<dyn Scheduler>),
    captures: Captures,
}

impl Replayed {
    fn flux() -> Self {
        Self::open("flux", include_str!("captures/flux.json"))
    }

    fn htcondor() -> Self {
        Self::open("htcondor", include_str!("captures/htcondor.json"))
    }

    fn open(name: &str, captures: &str) -> Self {
        let captures = Captures(serde_json::from_str(captures).unwrap());
        let profile = Profile::load(&[(name.into(), ShippedProfile::named(name).unwrap().text.into())]).unwrap();
        let scheduler = captures.replay(&["version"], profile.scheduler.open(&Site { profile: &profile, user: "me" }));
        Self { cluster: (profile, scheduler.unwrap()), captures }
    }

    fn ask<T: 'static>(&self, names: &[&str], query: impl FnOnce(&dyn Scheduler) -> Query<T>) -> Result<T> {
        self.captures.replay(names, query(&*self.cluster.1))
    }

    fn poll(&self, name: &str) -> Vec<ListedJob> {
        self.ask(&[name], |scheduler| scheduler.poll(Vec::new())).unwrap()
    }

    fn nodes(&self, name: &str) -> String {
        let nodes = self.ask(&[name], |scheduler| scheduler.nodes()).unwrap().into_iter();
        let nodes: Vec<_> = nodes.map(|node| format!("{} {}", node.name, node.state)).collect();
        nodes.join(", ")
    }

    fn stdout_of(&self, names: &[&str], id: &str) -> String {
        self.ask(names, |scheduler| scheduler.locate_output(id, None)).unwrap().stdout.resolve(None, None)
    }

    fn verdict(&self, name: &str) -> String {
        match self.cluster.1.read_submit(&self.captures.output(name)) {
            Submitted::Accepted { id, .. } => format!("{id}\n"),
            Submitted::Refused(error) => format!("{:?}: {error:.60}\n", error.kind, error = error.message),
            Submitted::RefusedUnlessListed(error) => format!("unless listed: {error}\n"),
            Submitted::Unclear(why) => format!("unclear: {why}\n"),
        }
    }

    /// The submit command less its first `fixed` words, or the refusal.
    fn options(&self, fixed: usize, job: &str, around: &Around) -> String {
        let words = planned(&self.cluster, job, around).map(|plan| plan.command.argv()[fixed..].join(" "));
        words.unwrap_or_else(|error| error.message).replace(Command::SCRIPT_FILE, "SCRIPT") + "\n"
    }
}

fn show(jobs: &[ListedJob]) -> String {
    let line = |job: &ListedJob| {
        let index = job.indices.as_ref().map(|indices| format!("[{indices}]")).unwrap_or_default();
        let status = serde_json::to_string(&job.status).unwrap().replace('"', "");
        format!("{}{index} {status}\n", job.id)
    };
    jobs.iter().map(line).collect()
}

#[test]
fn flux_lists_its_jobs() {
    let flux = Replayed::flux();
    assert_eq!(flux.cluster.1.version().unwrap(), "0.88.0");
    let (busy, ended) = (flux.poll("busy"), flux.poll("ended"));
    assert_eq!((busy.len(), busy[0].time_limit_seconds, busy[4].time_limit_seconds), (16, None, Some(15)));
    assert_eq!((&busy[0].mark, &busy[15].mark), (&Mark::Hidden, &Mark::Unmarked));
    expect![[r#"
        f59dumpk7 {state:held,native_state:SCHED}
        f5A7ycEAj {state:queued,native_state:DEPEND}
        f5AYva9DH {state:queued,native_state:DEPEND}
        f5Az3uyEF {state:running,native_state:RUN,started_at:2026-12-29T22:18:30Z,node_list:f2}
        f5AnbjWym {state:timeout,native_state:TIMEOUT,reason:resource allocation expired,started_at:2026-12-29T22:18:30Z,ended_at:2026-12-29T22:18:45Z,node_list:f1}
        f5A7ycEAj {state:completed,native_state:COMPLETED,exit_code:0,started_at:2026-12-29T22:18:38Z,ended_at:2026-12-29T22:18:43Z,node_list:f0}
        f59dumpk7 {state:completed,native_state:COMPLETED,exit_code:0,started_at:2026-12-29T22:18:33Z,ended_at:2026-12-29T22:18:38Z,node_list:f0}
        f5Az3uyEF {state:cancelled,native_state:CANCELED,started_at:2026-12-29T22:18:30Z,ended_at:2026-12-29T22:18:33Z,node_list:f2}
        f5AYva9DH {state:cancelled,native_state:FAILED,reason:dependency after-success=f59orV1NF can never be satisfied,ended_at:2026-12-29T22:18:32Z}
        f59orV1NF {state:failed,native_state:FAILED,exit_code:1,started_at:2026-12-29T22:18:28Z,ended_at:2026-12-29T22:18:32Z,node_list:f0}
        f57ax1TDH {state:failed,native_state:FAILED,exit_code:137,started_at:2026-12-29T22:18:23Z,ended_at:2026-12-29T22:18:26Z,node_list:f0}
        f54ch8u7V {state:failed,native_state:FAILED,exit_code:3,started_at:2026-12-29T22:18:16Z,ended_at:2026-12-29T22:18:21Z,node_list:f[2-3]}
    "#]].assert_eq(&(show(&busy[..4]) + &show(&ended[..8])));
    assert_eq!(flux.stdout_of(&["jobspec"], "f54ch8u7V"), "/home/me/o-two.sh-bb54ed58-f54ch8u7V.txt");
}

#[test]
fn flux_lists_its_nodes_and_queues() {
    let flux = Replayed::flux();
    assert_eq!(flux.nodes("nodes"), "f0 mixed, f1 mixed, f2 mixed, f3 idle");
    assert_eq!(flux.nodes("drained"), "f0 idle, f1 idle, f2 idle, f3 down");
    assert!(flux.ask(&["no queues"], |flux| flux.queues()).unwrap().is_empty());
    let queues = flux.ask(&["queues"], |flux| flux.queues()).unwrap();
    let queues = queues.iter().map(|it| (&*it.name, it.default, it.available, it.max_time_seconds));
    let listed = [("batch", true, true, None), ("debug", false, true, Some(1_800)), ("old", false, false, None)];
    assert_eq!(queues.collect::<Vec<_>>(), listed);
}

#[test]
fn flux_gets_an_option_for_each_parent_and_a_size_only_where_none_is_given() {
    let flux = Replayed::flux();
    let parent = |id: &str, on| Parent {
        id: id.into(),
        is_array: false,
        index: None,
        on,
        is_command: true,
        is_conditional: false,
    };
    let after = [parent("fA", Condition::Success), parent("fB", Condition::Failure)];
    let script = |job, script| flux.options(3, job, &Around { script, ..Around::default() });
    let lines = [
        flux.options(3, "time: 90s", &Around { after: &after, ..Around::default() }),
        script("script: /j.sh", "#!/bin/sh\nsort -n\n"),
        script("script: /j.sh", "#!/bin/sh\r\n# flux: -t 5m -N2\r\n"),
        script("script: /j.sh", "#!/bin/sh\n#FLUX: --nslots=2\n"),
        script("script: /j.sh, nodes: 2", "#!/bin/sh\n"),
        script("script: /j.sh, scheduler_args: [-n3]", "#!/bin/sh\n"),
    ];
    expect![[r#"
        --output=/dev/null --nslots=1 --time-limit=90s --dependency=afterok:fA --dependency=afternotok:fB SCRIPT
        --nslots=1 /j.sh
        /j.sh
        /j.sh
        --nodes=2 /j.sh
        -n3 /j.sh
    "#]]
    .assert_eq(&lines.concat());
}

#[test]
fn submits_are_accepted_or_refused() {
    let (flux, htcondor) = (Replayed::flux(), Replayed::htcondor());
    let flux = ["accepted", "too large", "bad option", "no broker"].map(|name| flux.verdict(name));
    let htcondor = ["accepted", "site rule", "bad expression", "no schedd"].map(|name| htcondor.verdict(name));
    expect![[r#"
        f4waTQfNF
        unless listed: flux-batch: ERROR: unsatisfiable request: need 9 node(s) with 1 cores each, only 4 eligible
        SchedulerRefused: flux batch: error: unrecognized arguments: --nope
        SchedulerUnavailable: flux-batch: ERROR: Unable to connect to Flux: broker socket 
        13
        unless listed: condor_submit: ERROR: This group has used up its hours. See the site's pages.
        SchedulerRefused: condor_submit: 	Requirements = ((() && (TARGET.Arch == "X86_
        SchedulerUnavailable: condor_submit: ERROR: Can't find address of local schedd
    "#]]
    .assert_eq(&(flux.concat() + &htcondor.concat()));
}

#[test]
fn htcondor_lists_its_jobs_and_machines() {
    let htcondor = Replayed::htcondor();
    assert_eq!(htcondor.cluster.1.version().unwrap(), "23.9.6");
    assert!(htcondor.poll("idle").is_empty());
    let busy = htcondor.poll("busy");
    assert!(matches!(&busy[0].mark, Mark::Token(token) if token.nonce == 0xbcaa_1751));
    let wanted = HistoryQuery { since: jiff::Timestamp::from_second(1_798_582_766).ok(), ..HistoryQuery::default() };
    let ended = htcondor.ask(&["history"], |htcondor| htcondor.history(vec![wanted])).unwrap();
    expect![[r#"
        13[1] {state:running,native_state:2,attempt:1,started_at:2026-12-29T22:18:07Z,node_list:localhost}
        14 {state:running,native_state:2,attempt:1,started_at:2026-12-29T22:18:08Z,node_list:localhost}
        15 {state:suspended,native_state:7,attempt:1,started_at:2026-12-29T22:18:08Z,node_list:localhost}
        16[1] {state:held,native_state:5,reason:submitted on hold at user's request,attempt:1}
        16[1] {state:completed,native_state:4,attempt:1,exit_code:0,started_at:2026-12-29T22:18:17Z,ended_at:2026-12-29T22:18:18Z,node_list:localhost,may_be_cancelled:true}
        16[2] {state:cancelled,native_state:3,reason:via condor_rm (by user me),attempt:1,ended_at:2026-12-29T22:18:17Z}
        14 {state:timeout,native_state:3,reason:The job attribute PeriodicRemove expression 'JobStatus == 2 && time() - JobCurrentStartDate > ProxyLimit' evaluated to TRUE,attempt:1,started_at:2026-12-29T22:18:08Z,ended_at:2026-12-29T22:18:14Z,node_list:localhost}
        12 {state:failed,native_state:4,attempt:1,exit_code:3,started_at:2026-12-29T22:18:03Z,ended_at:2026-12-29T22:18:03Z,node_list:localhost,may_be_cancelled:true}
        11 {state:failed,native_state:4,attempt:1,signal:9,started_at:2026-12-29T22:18:01Z,ended_at:2026-12-29T22:18:01Z,node_list:localhost,may_be_cancelled:true}
    "#]].assert_eq(&(show(&busy[..4]) + &show(&ended[6..11])));
    assert_eq!(htcondor.stdout_of(&["no files", "files"], "10"), "/home/me/condor-10.0.out");
    assert_eq!(htcondor.nodes("nodes"), "localhost mixed");
}

#[test]
fn htcondor_takes_arrays_and_refuses_what_it_would_misread() {
    let htcondor = Replayed::htcondor();
    let jobs = ["tasks: 2, cpus_per_task: 2", "array: '1-5:2%1'", "script: /j.sh", "script: /$(A).sh"];
    let around = Around { script: "#!/bin/sh\n", ..Around::default() };
    expect![[r#"
        -append queue request_cpus=4
        My.ProxyIndex=$(INDEX) -append queue INDEX in 1,3,5 max_materialize=1
        -append queue output=condor-$(Cluster).$(Process).out error=condor-$(Cluster).$(Process).err
        `script`: the scheduler would expand part of the path "/$(A).sh"
    "#]]
    .assert_eq(&jobs.map(|job| htcondor.options(10, job, &around)).concat());

    let (id, indices) = ("17".into(), vec![3]);
    let cancel = Control { verb: Verb::Cancel, signal: None, id, is_array: true, indices, forwards_signals: true };
    let refusal = htcondor.ask(&["element not there"], |htcondor| htcondor.control(cancel)).unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::SchedulerRefused);
}
