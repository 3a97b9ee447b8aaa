//! What becomes of the jobs that wait for a deleted one.
//!
//! When a job is deleted before it starts, PBS leaves its dependents waiting for ever. If it was itself waiting for
//! another, PBS deletes them all, whatever their conditions. Here those with `afterok` are deleted, and those with
//! `afterany` or `afternotok` run.
//!
//! No command removes a dependency, but qalter replaces one, and an array does release its dependents when it is
//! deleted. So they are made to wait for a placeholder: a held array, which is deleted at once. The deleted job keeps
//! its own side of each link, so that side is first pointed at a second placeholder, the sink.

use super::listing::{self, Qstat};
use crate::{
    query::{Command, Query},
    scheduler::{
        Control, Mark,
        pbs_family::{
            client, control,
            id::{NativeId, Part, native},
            job_row,
            record::Record,
        },
    },
};
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

const PLACEHOLDER: &str = "rmproxy-release";

/// A placeholder of this age was left by a daemon that died.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// The conditions that a deleted job meets.
const MET_BY_DELETION: [&str; 2] = ["afterany", "afternotok"];
/// The same links, as the job that is waited for shows them.
const THEIR_OTHER_SIDES: [&str; 2] = ["beforeany", "beforenotok"];

#[derive(Clone)]
pub(super) struct Dependents {
    qstat: Qstat,
    user: String,
    /// The missing parents that a poll has dealt with. It tries once, since a site may refuse the placeholder.
    handled: Arc<Mutex<BTreeSet<String>>>,
}

/// The entries of `depend`, as in `afterany:4.server@server:5[].server@server,beforeok:8.server@server`.
fn links(job: &Record) -> impl Iterator<Item = (&str, NativeId<'_>)> {
    let lists = job.list("depend").filter_map(|item| item.split_once(':')).filter(|(kind, _)| *kind != "on");
    lists.flat_map(|(kind, ids)| ids.split(':').filter_map(NativeId::parse).map(move |id| (kind, id)))
}

/// The jobs on its own server that `job` waits for.
fn parents(job: &Record) -> impl Iterator<Item = NativeId<'_>> {
    let server = NativeId::parse(&job.name).and_then(|id| id.server);
    let is_here = move |id: &NativeId| id.server.and_then(|name| name.split('@').next()) == server;
    links(job).filter(|(kind, _)| kind.starts_with("after")).map(|(_, id)| id).filter(is_here)
}

fn written(id: NativeId) -> String {
    native(id.number, id.part == Part::Array, None)
}

/// Jobs and arrays by their numbers, without elements.
fn by_number(jobs: &[Record]) -> BTreeMap<&str, &Record> {
    let ids = jobs.iter().filter_map(|job| Some((NativeId::parse(&job.name)?, job)));
    ids.filter(|(id, _)| matches!(id.part, Part::Job | Part::Array)).map(|(id, job)| (id.number, job)).collect()
}

fn is_ours(job: &Record) -> bool {
    matches!(job_row::mark(job), Mark::Token(_))
}

/// What to do about our jobs when others are deleted.
struct Repair {
    /// Those that needed a success, directly or through each other.
    to_delete: Vec<String>,
    to_release: Vec<Relink>,
    /// The deleted jobs that would take some of those along.
    to_unlink: Vec<Relink>,
}

/// A job whose links to some others are to lead to a placeholder.
struct Relink {
    job: Record,
    /// Each condition that has such a link, with the other jobs that it names.
    conditions: Vec<(&'static str, Vec<String>)>,
}

impl Repair {
    /// `deleted` are numbers. `running` is one of them that has started, and so releases its dependents by itself.
    fn plan<'a>(jobs: &'a [Record], mut deleted: BTreeSet<&'a str>, running: Option<&str>) -> Self {
        let jobs = by_number(jobs);
        let mut to_delete = Vec::new();
        // A job is younger than those that it waits for.
        let mut ours: Vec<_> =
            jobs.iter().map(|(number, job)| (*number, *job)).filter(|(_, job)| is_ours(job)).collect();
        ours.sort_by_key(|(number, _)| (number.len(), *number));
        for (number, job) in &ours {
            if links(job).any(|(kind, id)| kind == "afterok" && deleted.contains(id.number)) && deleted.insert(number) {
                to_delete.push(job.name.clone());
            }
        }
        let is_dropped = |id: &NativeId| deleted.contains(id.number) && running != Some(id.number);
        // qalter has every link checked again, and PBS deletes a job that names one which it does not know.
        let is_safe = |job: &Record| {
            links(job)
                .all(|(kind, id)| jobs.contains_key(id.number) || (MET_BY_DELETION.contains(&kind) && is_dropped(&id)))
        };
        let spared = ours.iter().filter(|(number, job)| !deleted.contains(number) && is_safe(job));
        let to_release: Vec<_> = spared.filter_map(|(_, job)| Relink::of(job, MET_BY_DELETION, is_dropped)).collect();
        let is_released = |id: &NativeId| {
            to_release.iter().any(|it| NativeId::parse(&it.job.name).is_some_and(|own| own.number == id.number))
        };
        let waiting = deleted.iter().filter_map(|number| jobs.get(number)).filter(|job| parents(job).next().is_some());
        let to_unlink = waiting.filter_map(|job| Relink::of(job, THEIR_OTHER_SIDES, is_released)).collect();
        Self { to_delete, to_release, to_unlink }
    }

    /// Runs `qdel` between taking the dependents off the deleted jobs and letting them go. Only `qdel` can fail.
    fn carry_out(self, qdel: Query<()>) -> Query<()> {
        let Self { to_delete, to_release, to_unlink } = self;
        Relink::apply_all(to_release, &[]).and_then(move |placeholder| {
            let to_unlink = if placeholder.is_some() { to_unlink } else { Vec::new() };
            // Only a job that expects such links can be given one.
            Relink::apply_all(to_unlink, &["-W", "depend=on:9999"]).and_then(move |sink| {
                qdel.then(move |result| {
                    let mut ids: Vec<_> = to_delete.into_iter().filter(|_| result.is_ok()).chain(sink).collect();
                    // qdel aborts if an array's id comes before a plain one.
                    ids.sort_by_key(|id| id.contains('['));
                    // One command for each, since qdel does not keep to the order of its arguments.
                    let lists = [Vec::from_iter(placeholder), ids].into_iter().filter(|ids| !ids.is_empty());
                    run_all(lists.map(|ids| client("qdel", ids)).collect()).and_then(|()| Query::Done(result))
                })
            })
        })
    }
}

impl Relink {
    /// `None` if no link of these kinds leads to a job that `is_replaced`.
    fn of(job: &Record, kinds: [&'static str; 2], is_replaced: impl Fn(&NativeId) -> bool) -> Option<Self> {
        let named = |wanted: &'static str| links(job).filter(move |(kind, _)| *kind == wanted).map(|(_, id)| id);
        let changed = kinds.into_iter().filter(|kind| named(kind).any(|id| is_replaced(&id)));
        let conditions: Vec<_> =
            changed.map(|kind| (kind, named(kind).filter(|id| !is_replaced(id)).map(written).collect())).collect();
        (!conditions.is_empty()).then(|| Self { job: job.clone(), conditions })
    }

    fn command(&self, placeholder: &str) -> Command {
        let list = |(kind, others): &(&str, Vec<String>)| {
            others.iter().fold(format!("{kind}:{placeholder}"), |list, id| format!("{list}:{id}"))
        };
        let lists: Vec<_> = self.conditions.iter().map(list).collect();
        client("qalter", ["-W".into(), format!("depend={}", lists.join(",")), self.job.name.clone()])
    }

    /// Submits one placeholder for all, with `options`. Gives its id, unless none is needed or the site refuses it.
    fn apply_all(all: Vec<Self>, options: &[&str]) -> Query<Option<String>> {
        let Some(first) = all.first() else { return Query::ready(None) };
        submit_placeholder(&first.job, options).and_then(move |placeholder| {
            let commands = placeholder.iter().flat_map(|id| all.iter().map(|relink| relink.command(id)));
            run_all(commands.collect()).map(|()| placeholder)
        })
    }
}

/// Runs each, the last first, whatever becomes of the others.
fn run_all(mut commands: Vec<Command>) -> Query<()> {
    match commands.pop() {
        None => Query::ready(()),
        Some(command) => Query::run(command, move |_| run_all(commands)),
    }
}

/// It asks for the queue, account and time of the job `like`, which the site has accepted before.
fn submit_placeholder(like: &Record, options: &[&str]) -> Query<Option<String>> {
    let mut args: Vec<String> =
        ["-f", "-h", "-J", "1-2", "-r", "y", "-m", "n", "-N", PLACEHOLDER].map(String::from).into();
    args.extend(options.iter().copied().map(String::from));
    let copied = [
        ("-q", "", "queue"),
        ("-A", "", "Account_Name"),
        ("-P", "", "project"),
        ("-l", "walltime=", "Resource_List.walltime"),
    ];
    for (option, prefix, attribute) in copied {
        args.extend(like.get(attribute).into_iter().flat_map(|value| [option.into(), format!("{prefix}{value}")]));
    }
    Query::read(Command { stdin: Some("true\n".into()), ..client("qsub", args) }, |output| {
        let stdout = output.stdout_text();
        let mut ids = stdout.lines().filter_map(|line| NativeId::parse(line.trim()));
        Ok(ids.find(|id| id.part == Part::Array).map(written))
    })
}

impl Dependents {
    pub(super) fn new(qstat: Qstat, user: &str) -> Self {
        Self { qstat, user: user.into(), handled: Arc::default() }
    }

    fn handled(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.handled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Deletes a whole job or array.
    pub(super) fn cancel(&self, request: Control) -> Query<()> {
        let Self { qstat, user, .. } = self.clone();
        qstat.jobs(&[], vec![native(&request.id, request.is_array, None)]).then(move |found| {
            let qdel = control::apply(&request);
            if !found.unwrap_or_default().iter().flat_map(links).any(|(kind, _)| kind.starts_with("before")) {
                return qdel;
            }
            listing::jobs_of(qstat, &user, &[]).and_then(move |jobs| {
                let id = request.id.as_str();
                let Some(state) = by_number(&jobs).get(id).and_then(|job| job.get("job_state")) else { return qdel };
                let running = matches!(state, "R" | "E" | "S" | "U" | "B").then_some(id);
                Repair::plan(&jobs, [id].into(), running).carry_out(qdel)
            })
        })
    }

    /// Deals with those of the user's `jobs` whose parents somebody else deleted. The next poll shows the result.
    pub(super) fn settle_stranded(self, jobs: Vec<Record>) -> Query<Vec<Record>> {
        let listed = by_number(&jobs);
        let is_abandoned = |job: &&&Record| {
            let age = job_row::time(job, "ctime").map(|time| Timestamp::now().duration_since(time));
            job.get("Job_Name") == Some(PLACEHOLDER) && age.is_some_and(|age| age > ABANDONED_AFTER)
        };
        let abandoned = listed.values().filter(is_abandoned).map(|job| client("qdel", [&job.name])).collect();
        let waiting = listed.values().filter(|job| job.get("job_state") == Some("H") && is_ours(job));
        let missing = waiting.flat_map(|job| parents(job)).filter(|id| !listed.contains_key(id.number));
        let mut missing: BTreeSet<_> = missing.map(written).collect();
        self.handled().retain(|id| missing.contains(id));
        missing.retain(|id| !self.handled().contains(id));
        // A parent may be another user's job.
        let others = self.qstat.jobs(&[], missing.iter().cloned().collect());
        run_all(abandoned).and_then(|()| others).then(move |others| {
            let Ok(others) = others else { return Query::ready(jobs) };
            let alive = by_number(&others);
            missing.retain(|id| !alive.contains_key(id.trim_end_matches("[]")) && self.handled().insert(id.clone()));
            if missing.is_empty() {
                return Query::ready(jobs);
            }
            let repair = Repair::plan(&jobs, missing.iter().map(|id| id.trim_end_matches("[]")).collect(), None);
            repair.carry_out(Query::ready(())).map(|()| jobs)
        })
    }
}
