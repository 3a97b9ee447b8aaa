//! A Grid Engine of several hosts that answers from text.

use rmproxy_adapters::{
    Command, Output,
    profile::Profile,
    scheduler::{ListedJob, Scheduler, Site},
};
use std::sync::Arc;

const ENVIRONMENTS: [(&str, &str); 6] = [
    ("make", "$round_robin"),
    ("mpi_ib", "$fill_up"),
    ("mpi_myri", "$fill_up"),
    ("mpi_8", "8"),
    ("smp", "$pe_slots"),
    ("unoffered", "4"),
];

pub(crate) fn output(code: i32, stdout: &str, stderr: &str) -> Output {
    crate::support::output("q", code, stdout, stderr)
}

pub(crate) fn profile() -> Profile {
    Profile::detected("gridengine".parse().unwrap())
}

pub(crate) fn open_as(profile: &Profile, user: &str) -> Arc<dyn Scheduler> {
    let environments = ENVIRONMENTS
        .map(|(name, rule)| format!("pe_name {name}\nallocation_rule {rule}\ncontrol_slaves TRUE\n"))
        .concat();
    let answer = |command: &Command| {
        let text = match command.args[0].as_str() {
            "-sc" => "h_vmem h_vmem MEMORY <= YES YES 0 0\ngpu gpu INT <= YES YES 0 0\nexcl x BOOL EXCL YES YES 0 0",
            "-sel" => "n1\nn2\n",
            "-spl" | "-sql" => "name\n",
            "-sp" => &environments,
            "-sq" => "qname all.q\npe_list make smp mpi_8 \\\n  mpi_ib,[@old=mpi_myri]\nh_rt 24:00:00\n",
            "passwd" => "testbed:x:1000:1000::/home:/bin/sh\n",
            _ => "",
        };
        output(0, text, "")
    };
    profile.scheduler.open(&Site { profile, user }).answer_with(answer).unwrap()
}

pub(crate) fn open() -> Arc<dyn Scheduler> {
    open_as(&profile(), "testbed")
}

/// Polls a qstat that prints `list`, and `details` for `-j`.
pub(crate) fn poll(user: &str, list: &str, details: &str) -> rmproxy_protocol::Result<Vec<ListedJob>> {
    let answer = |command: &Command| output(0, if command.args.contains(&"-j".into()) { details } else { list }, "");
    open_as(&profile(), user).poll(Vec::new()).answer_with(answer)
}

pub(crate) fn show_jobs(jobs: &[ListedJob]) -> String {
    let line = |job: &ListedJob| {
        let indices = job.indices.as_ref().map(|indices| format!("[{indices}]")).unwrap_or_default();
        let status = &job.status;
        let facts = [
            status.state.map(|state| state.to_string()),
            status.exit_code.map(|code| format!("code {code}")),
            status.signal.map(|signal| format!("signal {signal}")),
            status.reason.clone(),
        ];
        format!("{}{indices}: {}\n", job.id, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    jobs.iter().map(line).collect()
}
