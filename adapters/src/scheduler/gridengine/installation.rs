//! What qconf says about the Grid Engine at hand.

use super::{
    GridEngineProfile,
    client::{answer, client, everything_said, is_unreachable, seconds, unavailable, value_of},
    queue,
};
use crate::{
    query::{Command, Ending, Query},
    scheduler::{Site, probe::unless_withheld},
    shell::ShellFile,
};

/// Debian's commands find their cell by themselves, and its package leaves one that names no qmaster.
const HAS_CELL: ShellFile = ShellFile(include_str!("has_cell.sh"));

/// In the order in which sites that count several of them mean them to be asked for.
const MEMORY_RESOURCES: [&str; 6] = ["m_mem_free", "h_vmem", "h_data", "mem_free", "virtual_free", "mem"];

#[derive(Default)]
pub(super) struct GridEngine {
    pub user: String,
    /// Grid Engine takes it from the user database, whatever HOME says.
    pub home: Option<String>,
    pub version: Option<String>,
    pub settings: GridEngineProfile,
    pub has_accounting: bool,
    /// qacct has -m, which leaves out the records of the tasks that qrsh started.
    pub can_list_masters: bool,
    pub has_projects: bool,
    pub has_one_host: bool,
    pub environments: Vec<ParallelEnvironment>,
    pub queues: Vec<QueueSettings>,
    pub resources: Vec<Resource>,
}

pub(super) struct ParallelEnvironment {
    pub name: String,
    /// `$pe_slots`, `$fill_up`, `$round_robin`, or the number of slots on each host.
    pub rule: String,
    /// MPI may start its ranks with `qrsh -inherit`.
    pub controls_slaves: bool,
    /// For all its jobs together.
    pub slots: Option<u64>,
}

#[derive(Clone)]
pub(super) struct QueueSettings {
    pub name: String,
    pub time_limit: Option<u64>,
    pub environments: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Resource {
    pub name: String,
    pub is_consumable: bool,
    /// A request counts once for each slot.
    pub is_per_slot: bool,
    pub is_exclusive: bool,
}

/// Notes what a command printed.
type Lesson = fn(&mut GridEngine, &str);

pub(super) fn has_cell() -> Query<bool> {
    Query::read(Command::new("/bin/sh", ["-c", &HAS_CELL.code()]), |output| Ok(output.succeeded()))
}

/// qconf fails on an empty list, and where a site keeps a list from its users.
fn show(args: Vec<String>) -> Query<String> {
    if args.is_empty() {
        return Query::ready(String::new());
    }
    Query::read(client("qconf", args), |output| {
        let said = everything_said(&output);
        match output.ending {
            Ending::Exited(0) => Ok(output.stdout_text().replace("\\\n", " ")),
            Ending::Exited(_) if !is_unreachable(&said) && !said.contains("gdi request") => Ok(String::new()),
            _ => Err(unavailable(&output)),
        }
    })
}

/// The settings of every object of a kind, in two commands.
fn show_each(list: &str, option: &'static str) -> Query<String> {
    show(vec![list.into()])
        .and_then(move |names| show(names.split_whitespace().flat_map(|name| [option.into(), name.into()]).collect()))
}

/// Each object's name, and the lines after it.
fn objects<'a>(text: &'a str, first_key: &str) -> Vec<(String, &'a str)> {
    let starts = text.match_indices(first_key).map(|(at, _)| at).filter(|&at| at == 0 || text[..at].ends_with('\n'));
    starts.filter_map(|at| Some((value_of(&text[at..], first_key)?.to_owned(), &text[at..]))).collect()
}

fn environments(text: &str) -> Vec<ParallelEnvironment> {
    let read = |(name, lines)| ParallelEnvironment {
        name,
        rule: value_of(lines, "allocation_rule").unwrap_or_default().into(),
        slots: value_of(lines, "slots").and_then(|slots| slots.parse().ok()),
        controls_slaves: value_of(lines, "control_slaves") == Some("TRUE"),
    };
    objects(text, "pe_name").into_iter().map(read).collect()
}

fn queues(text: &str) -> Vec<QueueSettings> {
    // Values for some of the hosts follow the usual one, as in `smp,[@fast=smp mpi]`.
    let read = |(name, lines)| QueueSettings {
        name,
        time_limit: value_of(lines, "h_rt").and_then(|limit| seconds(limit.split(',').next()?)),
        environments: (value_of(lines, "pe_list").unwrap_or_default().split([' ', ',', '[', ']', '=']))
            .map(String::from)
            .collect(),
    };
    objects(text, "qname").into_iter().map(read).collect()
}

fn resources(text: &str) -> Vec<Resource> {
    let read = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, _, _, relation, "YES" | "FORCED", consumable, ..] => Some(Resource {
            name: name.into(),
            is_consumable: consumable != "NO",
            // A queue's own limits are multiplied by the slots even where nothing counts them.
            is_per_slot: consumable == "YES" || (consumable == "NO" && name.starts_with("h_")),
            is_exclusive: relation == "EXCL",
        }),
        _ => None,
    };
    text.lines().filter_map(read).collect()
}

impl GridEngine {
    pub(super) fn open(site: &Site) -> Query<Self> {
        let engine = Self { user: site.user.into(), settings: site.profile.gridengine.clone(), ..Self::default() };
        let option = |option: &str| show(vec![option.into()]);
        let help = |program| Query::read(client(program, ["-help"]), |output| Ok(output.stdout_text().into()));
        let user = engine.user.clone();
        let ask_configuration = || Query::read(client("qconf", ["-sconf"]), |output| answer(&output));
        let configuration = unless_withheld(ask_configuration, || queue::ping(user));
        let account =
            Query::read(Command::new("getent", ["passwd", site.user]), |output| Ok(output.stdout_text().into()));
        let lessons: [(Query<String>, Lesson); 9] = [
            (configuration.map(Option::unwrap_or_default), |engine, text| {
                engine.has_accounting = !text.to_ascii_lowercase().contains("accounting=false");
            }),
            (option("-sc"), |engine, text| engine.resources = resources(text)),
            (option("-sel"), |engine, text| engine.has_one_host = text.lines().count() == 1),
            (option("-sprjl"), |engine, text| engine.has_projects = !text.trim().is_empty()),
            (show_each("-spl", "-sp"), |engine, text| engine.environments = environments(text)),
            (show_each("-sql", "-sq"), |engine, text| engine.queues = queues(text)),
            (help("qacct"), |engine, text| engine.can_list_masters = text.contains("[-m]")),
            (help("qstat"), |engine, text| engine.version = text.lines().next().map(|line| line.trim().into())),
            (account, |engine, text| engine.home = text.split(':').nth(5).map(String::from)),
        ];
        lessons.into_iter().fold(Query::ready(engine), |so_far, (question, learn)| {
            so_far.and_then(move |mut engine| {
                question.map(move |text| {
                    learn(&mut engine, &text);
                    engine
                })
            })
        })
    }

    /// One that the profile names is taken on trust, and to count for each slot as most do.
    fn resource(&self, name: &str) -> Resource {
        let known = self.resources.iter().find(|resource| resource.name == name).cloned();
        known.unwrap_or_else(|| Resource { name: name.into(), is_per_slot: true, ..Resource::default() })
    }

    pub(super) fn memory_resource(&self) -> Resource {
        let counted = || MEMORY_RESOURCES.into_iter().find(|name| self.resource(name).is_consumable);
        self.resource(self.settings.memory_resource.as_deref().or_else(counted).unwrap_or("h_vmem"))
    }

    pub(super) fn gpu_resource(&self) -> Option<Resource> {
        let counted =
            || ["gpu", "gpus", "ngpus", "gpu_card"].into_iter().find(|name| self.resource(name).is_consumable);
        self.settings.gpu_resource.as_deref().or_else(counted).map(|name| self.resource(name))
    }
}
