//! What a site has locked. A lock holds for every cluster on the host: were it only for the profile that
//! states it, a user's profile under another name would be free of it.

use super::{
    file::{Period, ProfileFile},
    inside::InsideLocks,
    load::Source,
    settings::Profile,
};
use crate::scheduler::SchedulerKind;
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Result, Walltime,
    reading::{from_yaml, quoted},
    text_value,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use std::{fmt, num::NonZeroU32, str::FromStr, time::Duration};

const SEE_DOCTOR: &str = "`proxyctl doctor` shows what the site has locked";

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LockedSection {
    /// Floors for every cluster but `local`.
    poll: Option<PollFloors>,
    /// Where each user's state is, whatever XDG_STATE_HOME says.
    state_directory: Option<StateDirectory>,
    /// Limits on jobs that run on this machine itself.
    local: Option<LocalCaps>,
    /// What users may do beside running batch jobs.
    inside: Option<InsideLocks>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PollFloors {
    /// The least `poll.interval`.
    interval: Option<Period>,
    /// The least `poll.min_interval`.
    min_interval: Option<Period>,
    /// The least `poll.nodes_interval`.
    nodes_interval: Option<Period>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LocalCaps {
    /// False refuses every `local` job.
    enabled: Option<bool>,
    /// The most cores that a user's `local` jobs have together.
    cores: Option<NonZeroU32>,
    /// The longest time limit of a `local` job, and that of one which names none.
    time: Option<Walltime>,
}

/// An absolute path with `{user}` or `{uid}`. HOME and USER would be the user's to change.
#[derive(Clone, Debug, PartialEq)]
struct StateDirectory(String);

impl FromStr for StateDirectory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rest = text.replace("{user}", "").replace("{uid}", "");
        if text.starts_with('/') && rest != text && !rest.contains(|c: char| "{}$".contains(c) || c.is_control()) {
            return Ok(Self(text.into()));
        }
        Err(format!(
            "{} must be an absolute path with {{user}} or {{uid}}, as in /scratch/{{user}}/rmproxy",
            quoted(text)
        ))
    }
}

impl fmt::Display for StateDirectory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

text_value!(StateDirectory, {"type": "string", "examples": ["/scratch/{user}/rmproxy"]});

/// The `locked` sections of all of a site's files together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Locks {
    poll: PollFloors,
    state_directory: Option<StateDirectory>,
    local: LocalCaps,
    pub inside: InsideLocks,
    /// The files that lock something.
    files: Vec<String>,
}

impl Locks {
    /// The strictest value of each lock holds, and the state directory of the last file that has one.
    pub fn load<'a>(files: impl IntoIterator<Item = &'a (String, Vec<u8>)>) -> Result<Self> {
        let mut all = Self::default();
        for (path, bytes) in files {
            let Some(LockedSection { poll, state_directory, local, inside }) = section(path, bytes)? else { continue };
            let (poll, local) = (poll.unwrap_or_default(), local.unwrap_or_default());
            all.poll = PollFloors {
                interval: all.poll.interval.max(poll.interval),
                min_interval: all.poll.min_interval.max(poll.min_interval),
                nodes_interval: all.poll.nodes_interval.max(poll.nodes_interval),
            };
            all.local = LocalCaps {
                enabled: least(all.local.enabled, local.enabled),
                cores: least(all.local.cores, local.cores),
                time: least(all.local.time, local.time),
            };
            all.inside = all.inside.and(inside.unwrap_or_default());
            all.state_directory = state_directory.or(all.state_directory);
            all.files.push(path.clone());
        }
        Ok(all)
    }

    /// With its `{user}` and `{uid}`.
    pub fn state_directory(&self) -> Option<&str> {
        self.state_directory.as_ref().map(|path| path.0.as_str())
    }

    /// Brings a profile within the locks, and notes in it which settings of its `files` gave way.
    pub fn enforce(&self, mut profile: Profile, files: &[(String, Vec<u8>)]) -> Profile {
        let sources = files.iter().map(|(path, bytes)| Source { path, bytes });
        let written: Vec<_> = sources.filter_map(|source| Some((source.read().ok()?, source))).collect();
        let mut overruled = Vec::new();
        let mut overrule = |key: &str, is_set: fn(&ProfileFile) -> bool, bound: String| {
            if let Some((_, source)) = written.iter().rfind(|(file, _)| is_set(file)) {
                overruled.push(gave_way(source, key, &format!("gives way to the site's lock, which is {bound}")));
            }
        };
        if profile.scheduler == SchedulerKind::LOCAL {
            let (wanted, cap) = (profile.local.cores, self.local.cores);
            profile.local.cores = least(wanted, cap);
            profile.local.caps = self.local;
            if let Some(cap) = cap.filter(|cap| wanted > Some(*cap)) {
                overrule(
                    "local.cores",
                    |file| file.local.is_some_and(|it| it.cores.is_some()),
                    format!("at most {cap}"),
                );
            }
        } else {
            let mut raise = |key, value: &mut Duration, floor: Option<Period>, is_set| {
                if let Some(floor) = floor.max(self.poll.min_interval).filter(|floor| floor.0 > *value) {
                    *value = floor.0;
                    overrule(key, is_set, format!("at least {floor}"));
                }
            };
            let (poll, floors) = (&mut profile.poll, self.poll);
            raise("poll.interval", &mut poll.interval, floors.interval, |file| file.poll().interval.is_some());
            raise("poll.min_interval", &mut poll.min_interval, None, |file| file.poll().min_interval.is_some());
            raise("poll.nodes_interval", &mut poll.nodes_interval, floors.nodes_interval, |file| {
                file.poll().nodes_interval.is_some()
            });
        }
        let users = written
            .iter()
            .filter(|(file, source)| file.locked.is_some() && self.files.iter().all(|it| it != source.path));
        overruled.extend(users.map(|(_, source)| gave_way(source, "locked", "has no effect outside the site's files")));
        Profile { overruled, ..profile }
    }

    /// For a person. `None` if nothing is locked.
    pub fn summary(&self) -> Option<String> {
        let floor = |key: &str, floor: Option<Period>| floor.map(|floor| format!("poll.{key} at least {floor}"));
        let locks = [
            floor("interval", self.poll.interval),
            floor("min_interval", self.poll.min_interval),
            floor("nodes_interval", self.poll.nodes_interval),
            self.state_directory().map(|path| format!("state in {path}")),
            (self.local.enabled == Some(false)).then(|| "local switched off".into()),
            self.local.cores.map(|cores| format!("local.cores at most {cores}")),
            self.local.time.map(|time| format!("local jobs at most {time}")),
            self.inside.summary(),
        ];
        let locks: Vec<_> = locks.into_iter().flatten().collect();
        (!locks.is_empty()).then(|| format!("{} (in {})", locks.join(", "), self.files.join(", ")))
    }

    /// For a user whose variable names another state directory than the locked one.
    pub fn ignored_variable(name: &str, state: &str) -> Diagnostic {
        warning(format!("{name} is not used for jobs' records: the site has locked them to {state}"))
    }
}

impl LocalCaps {
    /// The time limit of a job that may run. `cores` is `None` for one that takes whatever there is.
    pub fn admit(&self, cores: Option<u32>, time: Option<Walltime>) -> Result<Option<Walltime>> {
        let refuse = |kind: ErrorKind, message: String| {
            Err(kind.error(message).hint(format!("choose one of `proxyctl clusters` with --cluster; {SEE_DOCTOR}")))
        };
        if self.enabled == Some(false) {
            return refuse(ErrorKind::Unsupported, "the site has switched `local` off on this machine".into());
        }
        if let Some((cores, cap)) = cores.zip(self.cores).filter(|(cores, cap)| *cores > cap.get()) {
            let message = format!("the job needs {cores} cores, and the site limits `local` to {cap}");
            return refuse(ErrorKind::LimitExceeded, message);
        }
        if let Some((time, cap)) = time.zip(self.time).filter(|(time, cap)| time > cap) {
            return refuse(ErrorKind::LimitExceeded, format!("`time` is {time}, and the site limits `local` to {cap}"));
        }
        Ok(time.or(self.time))
    }
}

/// A mistake elsewhere in the file breaks only its cluster. One that may hide a lock must not lift it.
fn section(path: &str, bytes: &[u8]) -> Result<Option<LockedSection>> {
    #[derive(Deserialize)]
    struct Part {
        locked: Option<LockedSection>,
    }
    match from_yaml::<Option<Part>>(bytes, path, ErrorKind::InvalidProfile) {
        Ok(part) => Ok(part.and_then(|part| part.locked)),
        Err(_) if (Source { path, bytes }).follow("locked").0 == 0 => Ok(None),
        Err(error) => {
            let message = format!("the site's locks cannot be read: {error}");
            Err(Error { message, ..error }.hint("tell the site's admins; jobs go on meanwhile"))
        }
    }
}

fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

fn gave_way(source: &Source, key: &str, how: &str) -> Diagnostic {
    warning(format!("{}:{}: `{key}` {how}", source.path, source.follow(key).1))
}

fn warning(message: String) -> Diagnostic {
    Diagnostic { hint: Some(SEE_DOCTOR.into()), ..Diagnostic::warning("locked_by_site", message) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;

    const SITE: &str = "locked:\n  poll: {min_interval: 10s, nodes_interval: 1m}\n  local: {cores: 2, time: 10m}\n";

    fn file(path: &str, text: &str) -> (String, Vec<u8>) {
        (path.into(), text.into())
    }

    fn under_locks(user: &str) -> Profile {
        let files = [file("user.yaml", user)];
        Locks::load(&[file("site.yaml", SITE)]).unwrap().enforce(Profile::load(&files).unwrap(), &files)
    }

    #[test]
    fn a_users_settings_give_way_only_where_they_are_looser() {
        let loose = under_locks(
            "scheduler: pbs\npoll:\n  interval: 1s\n  min_interval: 1s\n  nodes_interval: 20s\nlocked: {local: {cores: 9}}",
        );
        let seconds =
            |poll: super::super::Poll| [poll.interval, poll.min_interval, poll.nodes_interval].map(|it| it.as_secs());
        assert_eq!(seconds(loose.poll), [10, 10, 60]);
        let local = under_locks("scheduler: local\nlocal: {cores: 64}");
        assert_eq!((local.local.cores, local.poll), (NonZeroU32::new(2), Profile::detected(SchedulerKind::LOCAL).poll));
        let told: Vec<_> = loose.overruled.iter().chain(&local.overruled).map(|it| it.message.as_str()).collect();
        expect![[r#"
            user.yaml:3: `poll.interval` gives way to the site's lock, which is at least 10s
            user.yaml:4: `poll.min_interval` gives way to the site's lock, which is at least 10s
            user.yaml:5: `poll.nodes_interval` gives way to the site's lock, which is at least 60s
            user.yaml:6: `locked` has no effect outside the site's files
            user.yaml:2: `local.cores` gives way to the site's lock, which is at most 2"#]]
        .assert_eq(&told.join("\n"));

        for (user, expected) in [("", [30, 10, 60]), ("poll: {interval: 5m, min_interval: 2m}", [300, 120, 120])] {
            let profile = under_locks(&format!("scheduler: pbs\n{user}"));
            assert_eq!((seconds(profile.poll), profile.overruled), (expected, vec![]));
        }
    }

    #[test]
    fn another_file_can_only_tighten() {
        let other =
            "\u{feff}locked:\r\n\r\n  poll: {min_interval: 1s}\r\n  local: {cores: 8, time: 1m, enabled: true}\r\n";
        let locks = Locks::load(&[file("a", SITE), file("b", other), file("c", "scheduler: [")]).unwrap();
        let expected = "poll.min_interval at least 10s, poll.nodes_interval at least 60s, local.cores at most 2, \
            local jobs at most 1m (in a, b)";
        assert_eq!(locks.summary().unwrap(), expected);
    }

    #[test]
    fn a_mistake_does_not_lift_a_lock() {
        let mistakes = [
            "locked: {local: {enabeld: false}}",
            "locked: {state_directory: /scratch/$USER}",
            "locked: {state_directory: /scratch/all}",
            "locked: {local: {enabled: false}}\nsetup: [",
        ];
        let messages = mistakes.map(|text| Locks::load(&[file("site.yaml", text)]).unwrap_err().message);
        expect![[r#"
            the site's locks cannot be read: site.yaml:1:18: unknown key "enabeld"; did you mean `enabled`?
            the site's locks cannot be read: site.yaml:1:27: "/scratch/$USER" must be an absolute path with {user} or {uid}, as in /scratch/{user}/rmproxy
            the site's locks cannot be read: site.yaml:1:27: "/scratch/all" must be an absolute path with {user} or {uid}, as in /scratch/{user}/rmproxy
            the site's locks cannot be read: site.yaml:2:8: unclosed bracket '['"#]].assert_eq(&messages.join("\n"));
    }
}
