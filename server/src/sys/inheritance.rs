//! What a process passes on to its children besides text variables, its directory and its umask.

use rustix::process::{Pid, Resource, Rlimit, getpriority_process, getrlimit, setpriority_process, setrlimit};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
};

/// Variables as the kernel has them, in any encoding.
pub(crate) type RawEnvironment = BTreeMap<Vec<u8>, Vec<u8>>;

/// In the order of the rows of `/proc/PID/limits`.
const RESOURCES: [Resource; 16] = {
    use Resource::*;
    [Cpu, Fsize, Data, Stack, Core, Rss, Nproc, Nofile, Memlock, As, Locks, Sigpending, Msgqueue, Nice, Rtprio, Rttime]
};
const UNLIMITED: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub soft: u64,
    pub hard: u64,
}

/// The default one changes nothing in a child.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inheritance {
    /// Those of `ulimit`, in the order of [`RESOURCES`].
    pub limits: Vec<Limit>,
    pub nice: Option<i32>,
    /// The variables that are not UTF-8, and so cannot travel with the others.
    pub raw_variables: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Inheritance {
    /// What cannot be read of the process is left out.
    pub(crate) fn of_process(pid: i32) -> Self {
        Self {
            limits: read_limits(&String::from_utf8_lossy(&process_file(pid, "limits"))),
            nice: nice(pid),
            raw_variables: variables_of(pid)
                .into_iter()
                .filter(|(name, value)| as_text(name, value).is_none())
                .collect(),
        }
    }

    /// The same without variables, for a child that is not to get the environment.
    pub(crate) fn without_variables(&self) -> Self {
        Self { limits: self.limits.clone(), nice: self.nice, raw_variables: Vec::new() }
    }

    /// Call it after `env_clear`. No limit rises above this process's hard one.
    pub(crate) fn pass_to(&self, command: &mut Command) {
        command
            .envs(self.raw_variables.iter().map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value))));
        let changed = RESOURCES.into_iter().zip(&self.limits).filter_map(|(resource, wanted)| {
            let own = getrlimit(resource);
            let capped = |value: u64| Some(value.min(own.maximum.unwrap_or(UNLIMITED))).filter(|it| *it != UNLIMITED);
            let limit = Rlimit { current: capped(wanted.soft), maximum: capped(wanted.hard) };
            (limit != own).then_some((resource, limit))
        });
        let changed: Vec<_> = changed.collect();
        let nice = self.nice.filter(|nice| getpriority_process(None) != Ok(*nice));
        // A hook makes the spawn a full fork, which is slower.
        if changed.is_empty() && nice.is_none() {
            return;
        }
        // SAFETY: it makes plain system calls, and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                changed.iter().for_each(|(resource, limit)| _ = setrlimit(*resource, *limit));
                nice.map(|nice| setpriority_process(None, nice));
                Ok(())
            });
        }
    }
}

/// What a process cannot gain by itself, and so cannot give to a child on another's behalf.
#[derive(Hash)]
pub(crate) struct Privileges {
    group: String,
    other_groups: BTreeSet<String>,
    hard_limits: Vec<u64>,
    nice: Option<i32>,
}

impl Privileges {
    pub(crate) fn of_process(pid: i32) -> Option<Self> {
        let status = String::from_utf8_lossy(&process_file(pid, "status")).into_owned();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::split_whitespace);
        let group = field("Gid:")?.next()?.to_owned();
        let limits = read_limits(&String::from_utf8_lossy(&process_file(pid, "limits")));
        Some(Self {
            other_groups: field("Groups:")?.filter(|other| *other != group).map(String::from).collect(),
            group,
            hard_limits: limits.iter().map(|limit| limit.hard).collect(),
            nice: nice(pid),
        })
    }

    /// Whether a child can get all that one of the process `pid` would.
    pub(crate) fn suffice_for(&self, pid: i32) -> bool {
        let Some(theirs) = Self::of_process(pid) else { return true };
        let limits = read_limits(&String::from_utf8_lossy(&process_file(pid, "limits")));
        // The start-up files, which are yet to run for such a process, may raise each limit to the hard one.
        let will_log_in = lacks_login(pid);
        let needed = limits.iter().map(|limit| if will_log_in { limit.hard } else { limit.soft });
        self.group == theirs.group
            && self.other_groups.is_superset(&theirs.other_groups)
            && self.hard_limits.iter().zip(needed).all(|(hard, needed)| *hard >= needed)
            && self.nice <= theirs.nice
    }
}

/// Whether the process is `ssh HOST proxyctl connect`, for which no login shell has run. RMPROXY_LOGIN overrules.
///
/// Any other command stands in for `sbatch` in a shell that the user has set up, and takes that shell as it is.
pub(crate) fn lacks_login(pid: i32) -> bool {
    match variables_of(pid).get(&b"RMPROXY_LOGIN"[..]).map(Vec::as_slice) {
        Some(b"yes") => true,
        Some(b"no") => false,
        _ => arguments(pid).last().is_some_and(|last| last == "connect") && is_command_of_ssh(pid),
    }
}

/// sshd starts a session with `SHELL -c COMMAND`. That shell and any wrapper script become the command, or stay above it.
fn is_command_of_ssh(pid: i32) -> bool {
    let is_in_ssh = |pid| variables_of(pid).contains_key(&b"SSH_CONNECTION"[..]);
    let stat = String::from_utf8_lossy(&process_file(pid, "stat")).into_owned();
    let fields: Vec<_> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let number = |position: usize| fields.get(position)?.parse::<i32>().ok();
    let (Some(parent), Some(leader)) = (number(1), number(3)) else { return false };
    if leader == pid {
        return is_in_ssh(pid) && !is_in_ssh(parent);
    }
    is_shell_without_login(&arguments(parent)) && is_command_of_ssh(parent)
}

/// `sh -c CODE` or `sh FILE`, in any shell.
fn is_shell_without_login(arguments: &[String]) -> bool {
    let [program, first, ..] = arguments else { return false };
    program.ends_with("sh") && !program.starts_with('-') && (first == "-c" || !first.starts_with('-'))
}

fn arguments(pid: i32) -> Vec<String> {
    String::from_utf8_lossy(&process_file(pid, "cmdline")).split_terminator('\0').map(String::from).collect()
}

fn variables_of(pid: i32) -> RawEnvironment {
    read_variables(&process_file(pid, "environ"))
}

fn process_file(pid: i32, name: &str) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()
}

fn nice(pid: i32) -> Option<i32> {
    getpriority_process(Some(Pid::from_raw(pid)?)).ok()
}

/// Reads the text of `/proc/PID/limits`.
pub(crate) fn read_limits(table: &str) -> Vec<Limit> {
    let read_row = |row: &str| {
        let number = |word: &str| if word == "unlimited" { Some(UNLIMITED) } else { word.parse().ok() };
        let mut numbers = row.split_whitespace().filter_map(number);
        Some(Limit { soft: numbers.next()?, hard: numbers.next()? })
    };
    table.lines().filter(|row| row.starts_with("Max ")).map_while(read_row).collect()
}

/// Reads what `env -0` prints.
pub(crate) fn read_variables(listed: &[u8]) -> RawEnvironment {
    let read = |entry: &[u8]| {
        let entry = entry.strip_suffix(b"\0")?;
        let equals = entry.iter().position(|byte| *byte == b'=').filter(|position| *position > 0)?;
        Some((entry[..equals].to_vec(), entry[equals + 1..].to_vec()))
    };
    listed.split_inclusive(|byte| *byte == 0).filter_map(read).collect()
}

/// A variable as text, if its name and value are UTF-8.
pub(crate) fn as_text(name: &[u8], value: &[u8]) -> Option<(String, String)> {
    Some((str::from_utf8(name).ok()?.into(), str::from_utf8(value).ok()?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_kernels_table_agrees_with_getrlimit() {
        let limits = Inheritance::of_process(std::process::id() as i32).limits;
        let asked = RESOURCES
            .map(getrlimit)
            .map(|limit| Limit { soft: limit.current.unwrap_or(UNLIMITED), hard: limit.maximum.unwrap_or(UNLIMITED) });
        assert_eq!(limits, asked);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn variables_survive_their_listing(
            variables in prop::collection::btree_map(
                prop::collection::vec(62u8.., 1..4), prop::collection::vec(1u8.., 0..6), 0..4
            )
        ) {
            let listed = variables.iter().flat_map(|(name, value)| [&name[..], b"=", value, b"\0"].concat());
            prop_assert_eq!(read_variables(&listed.collect::<Vec<_>>()), variables);
        }
    }
}
