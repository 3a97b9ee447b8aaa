//! Reads a cluster's files, and lays each over those before it.

use super::{file::ProfileFile, launcher::BUILT_IN_LAUNCHERS, mistake::ProfileMistake, settings::Profile};
use crate::job::{check_values, fields_of, overlay, without_rivals};
use rmproxy_protocol::{
    Error,
    ErrorKind::InvalidProfile,
    Result, Spec,
    reading::{from_yaml, quoted},
};
use serde::Deserialize;
use serde_json::{Value, json};

const VERSION: u32 = 1;

/// Fields that describe one job, and make no sense for all.
const NOT_DEFAULTS: &[&str] = &[
    "command",
    "script",
    "script_text",
    "script_name",
    "script_args",
    "array",
    "parameters",
    "parameters_text",
    "after",
    "clusters",
    "build",
    "outputs",
];

impl Profile {
    /// Merges the files of one cluster, given as path and content: the site's first, the user's last.
    pub fn load(files: &[(String, Vec<u8>)]) -> Result<Self> {
        Ok(Self::merge(files)?)
    }

    /// As `load`, for a caller that shows a mistake at its place.
    pub(crate) fn merge(files: &[(String, Vec<u8>)]) -> Result<Self, ProfileMistake> {
        let mut merged = json!({});
        for (path, bytes) in files {
            let file = Source { path, bytes }.read()?;
            if let (Some(earlier), Some(later)) = (merged.get_mut("defaults"), &file.defaults) {
                without_rivals(earlier, later);
            }
            overlay(&mut merged, json!(file));
            // The typed form keeps `007` as it was written, but cannot tell `[]` or null from silence.
            if let Ok(untyped) = from_yaml(bytes, path, InvalidProfile) {
                clear(&mut merged, &untyped);
            }
        }
        let path = files.last().map_or("the profile", |(path, _)| path);
        let file = ProfileFile::deserialize(merged).map_err(|error| ProfileMistake {
            file: Some(path.into()),
            ..InvalidProfile.error(error.to_string()).into()
        })?;
        let named_after = || path.rsplit('/').next()?.split('.').next()?.parse().ok();
        let scheduler = file.scheduler.or_else(named_after).ok_or_else(|| {
            let error = InvalidProfile.error("`scheduler` is missing").hint("add a line such as `scheduler: slurm`");
            ProfileMistake { lacks_scheduler: true, ..ProfileMistake::new(path, 1, error.field("scheduler")) }
        })?;
        let profile = file.complete(scheduler);
        if scheduler == crate::scheduler::SchedulerKind::CUSTOM {
            check_custom(&profile, files)?;
        }
        check_launchers(&profile, files)?;
        Ok(profile)
    }
}

/// The section's parts depend on each other, so it is checked after the merge. A mistake is laid
/// at the last file that sets its key, or the most of the way to it.
fn check_custom(profile: &Profile, files: &[(String, Vec<u8>)]) -> Result<(), ProfileMistake> {
    let Err(mistake) = profile.custom.clone().unwrap_or_default().check() else { return Ok(()) };
    Err(mistake_at(files, &format!("custom.{}", mistake.key), &mistake.problem).hint(mistake.fix))
}

fn check_launchers(profile: &Profile, files: &[(String, Vec<u8>)]) -> Result<(), ProfileMistake> {
    for (name, launcher) in &profile.launchers {
        if !is_plain(name) || BUILT_IN_LAUNCHERS.contains(&&*name.to_ascii_lowercase()) {
            let error = mistake_at(files, "launchers", &format!("{} cannot name a launcher", quoted(name)));
            return Err(error.hint("use up to 48 letters, digits, _, . or -, and not the name of a built-in one"));
        }
        if let Some((key, problem)) = launcher.mistake() {
            let error = mistake_at(files, &format!("launchers.{name}.{key}"), &problem);
            return Err(error.hint("profiles/cray-pals.yaml is an example"));
        }
    }
    Ok(())
}

fn mistake_at(files: &[(String, Vec<u8>)], key: &str, problem: &str) -> ProfileMistake {
    let places = files.iter().map(|(path, bytes)| (Source { path, bytes }.follow(key), path.as_str()));
    let ((_, line), path) = places.max_by_key(|((depth, _), _)| *depth).unwrap_or(((0, 1), "the profile"));
    ProfileMistake::new(path, line, InvalidProfile.in_field(key, problem))
}

/// Drops the settings that a file gives as null or `[]`. A section with nothing in it, as when
/// all its lines are comments, drops nothing.
fn clear(merged: &mut Value, written: &Value) {
    let (Some(merged), Some(written)) = (merged.as_object_mut(), written.as_object()) else { return };
    for (key, value) in written {
        match merged.get_mut(key) {
            Some(section @ Value::Object(_)) => clear(section, value),
            Some(_) if value.is_null() || *value == json!([]) => drop(merged.remove(key)),
            _ => {}
        }
    }
}

pub(super) struct Source<'a> {
    pub path: &'a str,
    pub bytes: &'a [u8],
}

impl Source<'_> {
    pub(super) fn read(&self) -> Result<ProfileFile, ProfileMistake> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        // First, because a newer format would otherwise fail at its first new key.
        if let Ok(Versioned { version }) = from_yaml(self.bytes, self.path, InvalidProfile)
            && version > VERSION
        {
            let message = format!("the profile has version {version}, and this release reads only version {VERSION}");
            return Err(self.mistake("version", InvalidProfile.error(message)).hint("upgrade proxyctl"));
        }
        let mut file = from_yaml::<Option<ProfileFile>>(self.bytes, self.path, InvalidProfile)?.unwrap_or_default();
        self.check_part("setup", &Spec { setup: file.setup.clone().unwrap_or_default(), ..Spec::default() })?;
        if let Some(defaults) = &file.defaults {
            if let Some(field) = fields_of(defaults).keys().find(|field| NOT_DEFAULTS.contains(&field.as_str())) {
                let message = format!("`{field}` cannot have a default");
                return Err(self
                    .mistake(field, InvalidProfile.error(message).field(field))
                    .hint("give it in the job's spec"));
            }
            self.check_part("defaults", defaults)?;
        }
        for (name, section) in file.interconnects.iter_mut().flatten() {
            // A bare name is enough, and null would not survive the merge.
            let section = section.get_or_insert_default();
            // The name becomes part of a file name, and the match part of a scheduler's expression.
            let matches = section.r#match.as_ref();
            if let Some(word) = [name].into_iter().chain(matches).find(|word| !is_plain(word) || name == "any") {
                let message = format!("{} cannot name an interconnect", quoted(word));
                let hint = "use up to 48 letters, digits, _, . or -, and not the word `any`";
                return Err(self.mistake(name, InvalidProfile.error(message)).hint(hint));
            }
            let env = section.env.clone().unwrap_or_default();
            let launcher_args = section.launcher_args.clone().unwrap_or_default();
            self.check_part(name, &Spec { env, launcher_args, ..Spec::default() })?;
        }
        Ok(file)
    }

    fn check_part(&self, key: &str, part: &Spec) -> Result<(), ProfileMistake> {
        check_values(part).map_err(|error| self.mistake(key, error))
    }

    /// How many parts of a dotted key the file has, and the line of the last of them.
    pub(super) fn follow(&self, dotted_key: &str) -> (usize, usize) {
        let text = String::from_utf8_lossy(self.bytes);
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_code = |(_, line): &(usize, &str)| !line.trim().is_empty() && !line.trim_start().starts_with('#');
        let mut block: Vec<_> = (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(is_code).collect();
        let mut found = (0, 1);
        for key in dotted_key.split('.') {
            let setting = block.iter().enumerate().filter(|(_, (_, line))| sets(line, key));
            let Some((at, &(number, line))) = setting.min_by_key(|(_, (_, line))| indent(line)) else { break };
            let inside = block[at + 1..].iter().take_while(|(_, inner)| indent(inner) > indent(line));
            let rest_of_line = line.split_once(':').map_or("", |(_, rest)| rest.trim_start());
            block = [(number, rest_of_line)].into_iter().chain(inside.copied()).collect();
            found = (found.0 + 1, number);
        }
        found
    }

    /// An error at the first line that sets `key`.
    fn mistake(&self, key: &str, error: Error) -> ProfileMistake {
        let text = String::from_utf8_lossy(self.bytes);
        let line = 1 + text.lines().position(|line| sets(line, key)).unwrap_or(0);
        ProfileMistake::new(self.path, line, error)
    }
}

fn sets(line: &str, key: &str) -> bool {
    let code = line.split('#').take(1).collect::<String>().replace(['"', '\''], "");
    let is_in_word = |at: usize| code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
    code.match_indices(&format!("{key}:")).any(|(at, _)| !is_in_word(at))
}

pub(super) fn is_plain(word: &str) -> bool {
    (1..=48).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}
