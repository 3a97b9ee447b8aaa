//! A job as directives and a submit command.

use super::{
    fields::{self, KEYS, unsupported},
    section::{CustomFallback, CustomSubmit},
    template::{self, mentions},
};
use crate::{
    job::fields_of,
    output_path::OutputFiles,
    query::Command,
    scheduler::{Prepared, Submission},
};
use rmproxy_protocol::Result;
use std::collections::BTreeSet;

impl CustomSubmit {
    /// Otherwise the job's name ends in the token's nonce.
    pub(super) fn carries_token(&self) -> bool {
        self.always_says("token")
    }

    pub(super) fn always_says(&self, placeholder: &str) -> bool {
        mentions(&self.command, placeholder)
    }

    /// Whether the placeholder is part of an option, and so read by the scheduler, and not just a file's name.
    fn embeds(&self, placeholder: &str) -> bool {
        self.always_says(placeholder) && !self.command.contains(&format!("{{{placeholder}}}"))
    }

    pub(super) fn prepare(&self, user: &str, job: &Submission) -> Result<Prepared> {
        let attributes = job.attributes;
        let file_name = job.script.and_then(|script| script.path.rsplit('/').next());
        let name = attributes.name.as_deref().or(file_name).unwrap_or("job").to_owned();
        let (native_name, token) = (self.native_name(&name, job), job.token.to_string());
        let used = self.keys_used_by(job);
        let (mut directives, mut options) = (Vec::new(), self.fallbacks_for(job, &used));
        for key in self.carriers_of(&used, job)? {
            let Some((words, is_directive)) = self.entry(key, job.script.is_none()) else { continue };
            refuse_lost_step(words, job)?;
            let is_repeated = key == "after" && self.after.repeat == Some(true);
            let rounds = if is_repeated { job.after.chunks(1).collect() } else { vec![job.after] };
            for after in rounds {
                let job = Submission { after, ..*job };
                for word in words {
                    let filled = template::try_fill(word, |name| fields::value(name, self, &job, is_directive))?;
                    if is_directive { directives.push(filled) } else { options.push(filled) }
                }
            }
        }
        options.extend(attributes.scheduler_args.iter().cloned());

        if let Some(script) = job.script.filter(|_| self.embeds("script")) {
            self.unexpanded("script", &script.path)?;
        }
        if self.embeds("cwd") {
            self.unexpanded("cwd", job.cwd)?;
        }
        let script = job.script.map_or(Command::SCRIPT_FILE, |script| &script.path);
        let values = [("token", &*token), ("name", &native_name), ("user", user), ("cwd", job.cwd), ("script", script)];
        let mut command = template::command_of(self.command.iter().flat_map(|word| match word.as_str() {
            "{options}" => options.clone(),
            "{script_args}" => job.script_args.to_vec(),
            word => vec![template::fill(word, &values)],
        }));
        if let Some(script) = job.script.filter(|_| !self.always_says("script")) {
            if script.text.contains(char::REPLACEMENT_CHARACTER) {
                return Err(unsupported(
                    "script",
                    "this cluster takes only scripts in UTF-8",
                    "convert it with `iconv`",
                ));
            }
            command.stdin = Some(script.text.clone().into());
        }
        let output =
            job.stdout.cloned().zip(job.stderr.cloned()).map(|(stdout, stderr)| OutputFiles { stdout, stderr });
        let array = attributes.array.as_ref().map(|array| array.indices.clone());
        Ok(Prepared { directives, command, name, native_name, output, array, ..Prepared::default() })
    }

    /// The keys of `options` that the job has a use for, whether or not the profile has them.
    fn keys_used_by(&self, job: &Submission) -> Vec<&'static str> {
        let (attributes, given, is_command_job) = (job.attributes, fields_of(job.attributes), job.script.is_none());
        let passes_env = self.passes_env == Some(true);
        let is_used = |key: &&str| match *key {
            "command_job" => is_command_job,
            "script_job" => !is_command_job,
            "inherit_env" => attributes.inherit_env == Some(true) && !passes_env,
            "clean_env" => attributes.inherit_env == Some(false) && passes_env,
            "stdin" => job.stdin.is_some(),
            "stdout" => !is_command_job && job.stdout.is_some(),
            "stderr" => !is_command_job && job.stderr.is_some(),
            "array_throttle" => attributes.array.as_ref().is_some_and(|array| array.throttle.is_some()),
            "after" => !job.after.is_empty(),
            key => given.get(key).is_some_and(|value| *value != false),
        };
        KEYS.iter().map(|key| key.0).filter(is_used).collect()
    }

    /// The keys whose words say the `used` ones, in order.
    fn carriers_of(&self, used: &[&'static str], job: &Submission) -> Result<Vec<&'static str>> {
        let (attributes, is_command_job) = (job.attributes, job.script.is_none());
        // A script's `env` travels in the environment of the submit command.
        let inherits = attributes.inherit_env.or(self.passes_env) == Some(true);
        if !is_command_job && !attributes.env.is_empty() && !inherits {
            let problem = "a script gets variables here only with the whole environment";
            return Err(unsupported("env", problem, "set them in the script, or add `inherit_env: true`"));
        }
        let mut needed = BTreeSet::new();
        for &key in used {
            match (key, self.carrier(key, is_command_job)) {
                (_, Some(carrier)) => _ = needed.insert(carrier),
                ("command_job" | "script_job", None) => {}
                // The launcher works it out from `nodes` and `tasks_per_node`, which do reach the scheduler.
                ("tasks", None) if is_command_job => {}
                (_, None) => {
                    let field = match key {
                        "clean_env" => "inherit_env",
                        "array_throttle" => "array",
                        key => key,
                    };
                    let problem = format!("this cluster's profile has no `{key}` in `custom.submit.options`");
                    return Err(unsupported(field, problem, "leave it out, or add it to the profile"));
                }
            }
        }
        Ok(KEYS.iter().map(|key| key.0).filter(|key| needed.contains(key)).collect())
    }

    /// The words for what neither the job's fields nor its script choose.
    fn fallbacks_for(&self, job: &Submission, used: &[&str]) -> Vec<String> {
        let is_needed = |fallback: &&CustomFallback| {
            let lines = job.script.iter().flat_map(|script| script.text.lines());
            let mut own = lines.chain(job.attributes.scheduler_args.iter().map(String::as_str));
            !fallback.unless.iter().any(|key| used.contains(&key.as_str()))
                && !fallback.unless_matches.as_ref().is_some_and(|pattern| own.any(|text| pattern.matches(text)))
        };
        let words = self.fallbacks.values().filter(is_needed).flat_map(|fallback| &fallback.options);
        words.map(|word| template::fill(word, &[])).collect()
    }

    fn native_name(&self, name: &str, job: &Submission) -> String {
        let suffix = if self.carries_token() { String::new() } else { format!("-{:08x}", job.token.nonce) };
        self.legal_name(name, &suffix)
    }

    pub(super) fn legal_name(&self, name: &str, suffix: &str) -> String {
        let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "j" };
        let legal = name.chars().map(|c| if c.is_ascii_alphanumeric() || "_.-".contains(c) { c } else { '_' });
        let room = usize::from(self.max_name_length.unwrap_or(64)).saturating_sub(suffix.len());
        prefix.chars().chain(legal).take(room).chain(suffix.chars()).collect()
    }
}

/// `FIRST-LAST` would run the indices in between as well.
fn refuse_lost_step(words: &[String], job: &Submission) -> Result<()> {
    let indices = job.attributes.array.as_ref().map_or(&[][..], |array| array.indices.as_slice());
    let has_gaps = indices.windows(2).any(|pair| pair[1] - pair[0] > 1);
    if has_gaps && mentions(words, "array_last") && !mentions(words, "array_step") {
        return Err(unsupported("array", "this cluster takes only a range without gaps", "write it as 1-100"));
    }
    Ok(())
}
