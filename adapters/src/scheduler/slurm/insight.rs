//! Why a job waits, from squeue, and what it used, from sacct.

use super::{
    environment::client,
    installation::Slurm,
    steps,
    table::{Table, count, seconds, time},
};
use crate::{
    query::Query,
    scheduler::insight::{Awaited, Insight, may_be_record_of, plain_id},
};
use rmproxy_protocol::{
    Job, Memory, State,
    explain::{
        Cause::{self, *},
        MemoryMeasure, Usage,
    },
};

/// The first that matches counts.
pub(super) const REASONS: &[(&str, Cause, &str)] = &[
    ("DependencyNeverSatisfied", DependencyFailed, "a job that it waits for did not end as required"),
    ("Dependency", Dependency, "it depends on another job"),
    ("JobHeldAdmin", Held, "an administrator holds it"),
    ("launch failed", Held, "Slurm could not launch it, and put it back"),
    ("JobHoldMaxRequeue", Held, "it was requeued too often"),
    ("BeginTime", BeginTime, "its earliest start has not come yet"),
    ("PartitionTimeLimit", NeverStarts, "it asks for more time than its partition allows"),
    // Slurm says the same of nodes that are down.
    ("PartitionNodeLimit", NeverStarts, "its partition does not allow that number of nodes, or has too few in service"),
    ("PartitionConfig", NeverStarts, "it asks for more than its partition has or allows"),
    ("BadConstraints", NeverStarts, "no nodes meet its constraints"),
    ("InvalidAccount", NeverStarts, "its account is not valid"),
    ("InvalidQOS", NeverStarts, "its quality of service is not valid"),
    ("AccountNotAllowed", NeverStarts, "its partition does not admit its account"),
    ("QOSNotAllowed", NeverStarts, "its partition does not admit its quality of service"),
    ("MaxWallDurationPerJob", NeverStarts, "it asks for more time than one job may have"),
    ("PerJob", NeverStarts, "it asks for more than one job may have"),
    ("PerNode", NeverStarts, "it asks for more on a node than one job may have"),
    ("MaxMemPerLimit", NeverStarts, "it asks for more memory than its partition allows"),
    ("QOSMin", NeverStarts, "it asks for less than its quality of service requires"),
    ("PartitionDown", Unavailable, "its partition is down"),
    ("PartitionInactive", Unavailable, "its partition is inactive"),
    ("Reserved for maintenance", Unavailable, "it would not end before a planned maintenance"),
    ("ReqNodeNotAvail", Unavailable, "nodes that it needs are down, drained or reserved"),
    ("Nodes required for job", Unavailable, "nodes that it needs are down, drained, or kept for other partitions"),
    ("NodeDown", Unavailable, "a node that it needs is down"),
    ("Reservation", Unavailable, "its reservation is not available yet"),
    ("JobArrayTaskLimit", Limit, "as many elements run as the array allows at once"),
    ("Minutes", Limit, "an allowance of computing time is taken or used up"),
    ("Assoc", Limit, "you or your account have reached a limit"),
    ("QOS", Limit, "a limit of its quality of service is reached"),
    ("PerAccount", Limit, "its account has reached a limit"),
    ("Licenses", Resources, "the licences that it needs are in use"),
    ("Resources", Resources, "what it needs is in use"),
    ("Priority", Priority, "jobs with a higher priority are ahead of it"),
    ("Prolog", Queued, "its nodes are being prepared"),
    ("Cleaning", Queued, "its last attempt is being cleaned up"),
];

pub(super) fn inspect(slurm: &Slurm, job: &Job) -> Query<Insight> {
    let id = plain_id(job);
    let jobs = job.index.map_or(format!("--jobs={id}"), |index| format!("--jobs={id}_{index}"));
    match &slurm.accounting {
        _ if job.state == State::Queued => forecast(&jobs),
        Some(accounting) if job.is_final => usage(&jobs, accounting.cluster.as_deref(), job.clone()),
        _ => Query::ready(Insight::default()),
    }
}

fn forecast(jobs: &str) -> Query<Insight> {
    let table = Table::new();
    Query::read(client("squeue", [jobs, &format!("--format={}", table.format(["%S", "%E"]))]), move |output| {
        let mut insight = Insight::default();
        table.rows(&output, 2, |row| {
            (insight.estimated_start, insight.parents) = (time(row[0]), parents(row[1]));
            Some(())
        })?;
        Ok(insight)
    })
}

/// From `afterok:12(unfulfilled),afterany:13_*(unfulfilled)?after:14_2+5`, or the older `afterok:12:13`.
fn parents(field: &str) -> Vec<Awaited> {
    let items = field.split([',', '?']).filter_map(|item| item.split('(').next()?.split_once(':'));
    let name = |id: &str| match id.split('+').next().unwrap_or(id).trim_end_matches("_*") {
        id if id.contains('_') => id.replace('_', "[") + "]",
        id => id.into(),
    };
    items.flat_map(|(kind, ids)| ids.split(':').map(move |id| Awaited::after(kind, name(id)))).collect()
}

/// A size with or without a unit; without one, it counts bytes.
fn memory(field: &str) -> Option<Memory> {
    field.parse().ok().or_else(|| Some(Memory::from_mebibytes(field.parse::<u64>().ok()?.div_ceil(1 << 20))))
}

fn usage(jobs: &str, cluster: Option<&str>, job: Job) -> Query<Insight> {
    let table = Table::new();
    let fields = "--format=JobID,Submit,TotalCPU,AllocCPUS,NNodes,ReqMem,NTasks,MaxRSS,State,ExitCode,JobName";
    let delimiter = format!("--delimiter={}", table.separator);
    let mut command = client("sacct", [jobs, "--parsable", "--noconvert", fields, &delimiter]);
    command.args.extend(cluster.map(|name| format!("--clusters={name}")));
    Query::read(command, move |output| {
        let (mut usage, mut is_ours, mut tasks) = (Usage::default(), false, 0u32);
        let mut failed_steps = Vec::new();
        table.rows(&output, 11, |row| {
            let &[id, submit, cpu, cpus, nodes, requested, step_tasks, peak, state, exit, name] = row else {
                return None;
            };
            let Some((_, step)) = id.split_once('.') else {
                is_ours = may_be_record_of(&job, time(submit));
                let (whole, fraction) = cpu.split_once('.').unwrap_or((cpu, "0"));
                usage.cpu_seconds = seconds(whole).and_then(|whole| format!("{whole}.{fraction}").parse().ok());
                usage.cpus = count(cpus);
                // Before 21.08 it ends in `n` for each node, or in `c` for each CPU, which is left unread.
                usage.requested_memory = memory(requested.trim_end_matches('n')).filter(|_| nodes == "1");
                return Some(());
            };
            failed_steps.extend(steps::failure(step, name, state, exit));
            usage.peak_memory = usage.peak_memory.max(memory(peak));
            tasks =
                tasks.saturating_add(count(step_tasks).filter(|_| !["batch", "extern"].contains(&step)).unwrap_or(0));
            Some(())
        })?;
        // MaxRSS is that of one task, which says little about the sum of several.
        usage.memory_measure = Some(if tasks > 1 { MemoryMeasure::LargestTask } else { MemoryMeasure::Resident });
        usage.requested_memory.take_if(|requested| tasks > 1 || requested.mebibytes() == 0);
        Ok(if is_ours { Insight { usage, failed_steps, ..Insight::default() } } else { Insight::default() })
    })
}
