//! Finds the mistakes in a `custom` section, before any job depends on it.

use super::{
    fields::KEYS,
    jobs, machine,
    pattern::Pattern,
    section::{CustomListing, CustomProfile, is_unset},
    template::{mentions, placeholders},
};
use rmproxy_protocol::{
    MpiKind, Verb,
    reading::{near_match, quoted},
};
use std::{collections::BTreeMap, slice::from_ref};

/// These stand for several words.
const LISTS: [&str; 3] = ["options", "script_args", "command"];

pub(crate) struct Mistake {
    /// The keys below `custom`, joined by dots.
    pub key: String,
    pub problem: String,
    pub fix: String,
}

type Checked = Result<(), Mistake>;

fn ensure(holds: bool, key: &str, problem: impl Into<String>, fix: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Mistake { key: key.into(), problem: problem.into(), fix: fix.into() }) }
}

fn known(key: &str, noun: &str, word: &str, legal: &[&str]) -> Checked {
    let meant = near_match(word, legal.iter().copied());
    let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
    let fix = if legal.is_empty() { "remove it".into() } else { format!("use one of: {}", legal.join(", ")) };
    ensure(legal.contains(&word), key, format!("unknown {noun} {}{question}", quoted(word)), fix)
}

/// `needed` are alternatives, of which the words must use one.
fn words(key: &str, words: &[String], legal: &[&str], needed: &[&str]) -> Checked {
    for word in words {
        ensure(!word.contains(char::is_control), key, "it holds a line break or control character", "remove it")?;
        for name in placeholders(from_ref(word)) {
            known(key, "placeholder", name, legal)?;
            let is_whole = !LISTS.contains(&name) || *word == format!("{{{name}}}");
            ensure(is_whole, key, format!("{{{name}}} stands for several words"), "make it an item of its own")?;
        }
    }
    let has_needed = words.is_empty() || needed.is_empty() || needed.iter().any(|name| mentions(words, name));
    ensure(has_needed, key, format!("it does not use {{{}}}", needed.join("} or {")), "add the placeholder")
}

fn command(key: &str, argv: &[String], legal: &[&str], needed: &[&str]) -> Checked {
    let is_program =
        |word: &String| !word.is_empty() && !word.contains('{') && (word.starts_with('/') || !word.contains(' '));
    let fix = "no shell reads it: give the program and each argument as an item, as in [qstat, -u, \"{user}\"]";
    ensure(argv.first().is_none_or(is_program), key, "it does not start with a program", fix)?;
    words(key, argv, legal, needed)
}

fn present<T: Default + PartialEq>(key: &str, value: &T, purpose: &str) -> Checked {
    ensure(!is_unset(value), key, "it is missing", format!("add it: {purpose}"))
}

fn patterns<'a>(key: &str, patterns: impl IntoIterator<Item = &'a Pattern>) -> Checked {
    let Some(fault) = patterns.into_iter().find_map(Pattern::fault) else { return Ok(()) };
    ensure(false, key, format!("bad regular expression: {fault}"), "correct it, and write it in 'single quotes'")
}

fn groups(key: &str, pattern: &Option<Pattern>, legal: &[&str], needed: &[&str]) -> Checked {
    present(key, pattern, "it reads the command's output")?;
    patterns(key, pattern)?;
    let found: Vec<_> = pattern.iter().flat_map(Pattern::groups).collect();
    found.iter().try_for_each(|group| known(key, "group", group, legal))?;
    needed.iter().try_for_each(|group| {
        ensure(found.contains(group), key, format!("it has no group `{group}`"), format!("add (?<{group}>...)"))
    })
}

fn variables<'a>(key: &str, names: impl IntoIterator<Item = &'a String>) -> Checked {
    names.into_iter().try_for_each(|name| {
        let stem = name.strip_suffix('*').filter(|_| key == "launch.hide").unwrap_or(name);
        let is_legal = stem.starts_with(|c: char| !c.is_ascii_digit())
            && stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure(is_legal, key, format!("{} is not a variable's name", quoted(name)), "give the bare name, without $")
    })
}

fn listing(key: &str, listing: &CustomListing, placeholders: &[&str], legal: &[&str], needed: &[&str]) -> Checked {
    if is_unset(listing) {
        return Ok(());
    }
    let at = |name: &str| format!("{key}.{name}");
    present(&at("command"), &listing.command, "it prints the list")?;
    command(&at("command"), &listing.command, placeholders, &[])?;
    command(&at("otherwise"), &listing.otherwise, placeholders, &[])?;
    for (name, is_unused) in [("otherwise", listing.otherwise.is_empty()), ("replace", listing.replace.is_empty())] {
        ensure(key == "output" || is_unused, &at(name), "only `output` has it", "remove it")?;
    }
    for (mark, value) in &listing.replace {
        ensure(!mark.is_empty(), &at("replace"), "it has an empty key", "remove it")?;
        words(&at("replace"), from_ref(value), &["id", "name"], &[])?;
    }
    groups(&at("pattern"), &listing.pattern, legal, needed)?;
    let proofs = [("header", &listing.header), ("footer", &listing.footer), ("empty", &listing.empty)];
    proofs.iter().try_for_each(|(name, pattern)| patterns(&at(name), *pattern))?;
    patterns(&at("ignore"), &listing.ignore)?;
    let can_be_empty = !["status", "history"].contains(&key) || proofs.iter().any(|proof| proof.1.is_some());
    let fix = "add `header`, `footer` or `empty`; `empty: '^$'` trusts a command that succeeds in silence";
    ensure(can_be_empty, key, "nothing tells a list of no jobs from a broken reply", fix)
}

fn meanings(key: &str, states: &BTreeMap<String, String>, legal: &[&str]) -> Checked {
    states.iter().try_for_each(|(word, meaning)| known(&format!("{key}.{word}"), "state", meaning, legal))
}

impl CustomProfile {
    pub(crate) fn check(&self) -> Checked {
        variables("site_variables", &self.site_variables)?;
        variables("env", self.env.keys())?;
        if !is_unset(&self.version) {
            present("version.command", &self.version.command, "it prints the version")?;
            command("version.command", &self.version.command, &[], &[])?;
            groups("version.pattern", &self.version.pattern, &["version"], &["version"])?;
        }
        self.check_submit()?;
        self.check_fields()?;
        self.check_fallbacks()?;
        self.check_listings()?;
        self.check_control()?;
        self.check_job()?;
        self.check_launch()
    }

    fn check_submit(&self) -> Checked {
        let submit = &self.submit;
        present("submit.command", &submit.command, "it queues a job")?;
        let legal = ["options", "script", "script_args", "token", "name", "user", "cwd"];
        command("submit.command", &submit.command, &legal, &["token", "name"])?;
        if !submit.options.is_empty() || !submit.fallbacks.is_empty() {
            words("submit.command", &submit.command, &legal, &["options"])?;
        }
        groups("submit.pattern", &submit.pattern, &["id"], &["id"])?;
        patterns("submit.expands", &submit.expands)?;
        patterns("submit.refused", &submit.refused)?;
        patterns("submit.unreachable", &submit.unreachable)?;
        patterns("submit.unclear", &submit.unclear)?;
        let has_room = submit.max_name_length.is_none_or(|length| length >= 10);
        ensure(has_room, "submit.max_name_length", "it is too short to tell jobs apart", "give at least 10")
    }

    fn check_fields(&self) -> Checked {
        let (submit, keys) = (&self.submit, KEYS.map(|key| key.0));
        let options = submit.options.iter().map(|(key, words)| ("options", key, &words[..]));
        let directives = submit.directives.iter().map(|(key, line)| ("directives", key, from_ref(line)));
        for (kind, key, entry) in options.chain(directives) {
            let at = format!("submit.{kind}.{key}");
            known(&at, "field", key, &keys)?;
            // Paths are given only for a user's script, which gets no directives.
            let fits = |key: &str| kind == "options" || !["stdin", "stdout", "stderr", "script_job"].contains(&key);
            ensure(fits(key), &at, "it is for a user's script, which is never edited", "move it to `options`")?;
            let legal: Vec<_> = KEYS.iter().filter(|key| fits(key.0)).flat_map(|key| key.1).copied().collect();
            let own = KEYS.iter().find(|(name, _)| name == key).map_or(&[][..], |key| key.1);
            // The number of nodes follows from it, and is all that some schedulers take.
            let own = if key == "tasks_per_node" { &["tasks_per_node", "nodes"] } else { own };
            words(&at, entry, &legal, own)?;
            if mentions(entry, "array_first") || mentions(entry, "array_last") || mentions(entry, "array_step") {
                words(&at, entry, &legal, &["array_first"])?;
                words(&at, entry, &legal, &["array_last"])?;
            }
            let is_comment = kind == "options" || entry.iter().all(|line| line.starts_with('#'));
            ensure(is_comment, &at, "the shell would run this line", "start it with #, and put it in quotes")?;
        }
        let after = &submit.after;
        let conditions = [("success", &after.success), ("failure", &after.failure), ("any", &after.any)];
        for (name, word) in conditions {
            words(&format!("submit.after.{name}"), word.as_slice(), &["id"], &["id"])?;
        }
        words("submit.after.separator", after.separator.as_slice(), &[], &[])?;
        if after.repeat == Some(true) {
            let (at, has_own_words) = ("submit.after.repeat", submit.carrier("after", true) == Some("after"));
            ensure(after.separator.is_none(), at, "`separator` says otherwise", "keep one of the two")?;
            ensure(has_own_words, at, "there are no words to repeat", "add `after` to `options`")?;
        }
        if submit.carrier("after", true).is_some() {
            present("submit.after", after, "it says how {after} names a job, as in {success: \"{id}\"}")?;
        }
        if submit.carrier("array", true).is_some() {
            present("job.index_variable", &self.job.index_variable, "an element of an array must learn its index")?;
            groups("status.pattern", &self.status.pattern, &jobs::GROUPS, &["index"])?;
        }
        Ok(())
    }

    fn check_fallbacks(&self) -> Checked {
        for (name, fallback) in &self.submit.fallbacks {
            let at = |key: &str| format!("submit.fallbacks.{name}.{key}");
            words(&at("options"), &fallback.options, &[], &[])?;
            fallback.unless.iter().try_for_each(|key| known(&at("unless"), "field", key, &KEYS.map(|key| key.0)))?;
            patterns(&at("unless_matches"), &fallback.unless_matches)?;
        }
        Ok(())
    }

    fn check_listings(&self) -> Checked {
        present("status", &self.status, "it lists the user's jobs")?;
        // Without the mark, a submit that never answered could not be found again.
        let needed = ["id", "state", if self.submit.carries_token() { "token" } else { "name" }];
        listing("status", &self.status, &["user"], &jobs::GROUPS, &needed)?;
        let placeholders = ["user", "id", "ids", "since_date", "since_seconds"];
        listing("history", &self.history, &placeholders, &jobs::GROUPS, &needed[..2])?;
        present("states", &self.states, "it says what the scheduler's words mean, as in {R: running}")?;
        meanings("states", &self.states, &jobs::MEANINGS)?;
        listing("output", &self.output, &["user", "id"], &["stdout", "stderr", "cwd", "name"], &["stdout"])?;
        listing("nodes", &self.nodes, &["user"], &machine::NODE_GROUPS, &["name"])?;
        let node_states = machine::NODE_STATES.map(|state| state.to_string());
        meanings("node_states", &self.node_states, &node_states.each_ref().map(String::as_str))?;
        listing("queues", &self.queues, &["user"], &machine::QUEUE_GROUPS, &["name"])
    }

    fn check_control(&self) -> Checked {
        let control = &self.control;
        for &verb in Verb::ALL.iter().filter(|verb| !is_unset(control.of(**verb))) {
            let section = control.of(verb);
            present(&format!("control.{verb}.command"), &section.command, "it acts on the job")?;
            for (name, argv) in [("command", &section.command), ("otherwise", &section.otherwise)] {
                let (at, legal) = (format!("control.{verb}.{name}"), ["id", "user", "signal", "signal_number"]);
                command(&at, argv, &legal[..if verb == Verb::Signal { 4 } else { 2 }], &["id"])?;
                if verb == Verb::Signal {
                    words(&at, argv, &legal, &legal[2..])?;
                }
            }
            if !section.otherwise.is_empty() {
                present("control.refused", &control.refused, "`otherwise` is tried after these errors")?;
            }
        }
        let updates = [
            ("time", &control.update.time, &["time_seconds", "time_minutes", "time_hms"][..]),
            ("queue", &control.update.queue, &["queue"]),
            ("name", &control.update.name, &["name"]),
        ];
        for (field, argv, values) in updates {
            let (at, legal) = (format!("control.update.{field}"), [&["id", "user"], values].concat());
            command(&at, argv, &legal, &["id"])?;
            words(&at, argv, &legal, values)?;
        }
        let keeps_token = control.update.name.is_empty() || self.submit.carries_token();
        let fix = "remove it, or give {token} a place of its own in `submit.command`";
        ensure(keeps_token, "control.update.name", "a job is recognised by its name here", fix)?;
        words("control.element", control.element.as_slice(), &["id", "index"], &["id"])?;
        words("control.element", control.element.as_slice(), &["id", "index"], &["index"])?;
        patterns("control.refused", &control.refused)
    }

    fn check_job(&self) -> Checked {
        let job = &self.job;
        let learns_id = !job.id_variables.is_empty() || !job.id_command.is_empty();
        ensure(learns_id, "job", "nothing tells a job its id", "add `id_variables`, or else `id_command`")?;
        variables("job.id_variables", &job.id_variables)?;
        command("job.id_command", &job.id_command, &["user"], &[])?;
        variables("job.index_variable", &job.index_variable)?;
        variables("job.restarts_variable", &job.restarts_variable)?;
        if !is_unset(&self.control.requeue) {
            present("job.restarts_variable", &job.restarts_variable, "it tells a requeued job from its first run")?;
        }
        Ok(())
    }

    fn check_launch(&self) -> Checked {
        let (launch, hosts) = (&self.launch, &self.launch.hosts);
        if !(is_unset(hosts) && launch.start.is_empty() && launch.hide.is_empty()) {
            let sources = [hosts.variable.is_some(), hosts.file_variable.is_some(), !hosts.command.is_empty()];
            let is_one = sources.iter().filter(|given| **given).count() == 1;
            let fix = "give one of `variable`, `file_variable` and `command`";
            ensure(is_one, "launch.hosts", "it needs exactly one source of the job's hosts", fix)?;
        }
        variables("launch.hosts.variable", &hosts.variable)?;
        variables("launch.hosts.file_variable", &hosts.file_variable)?;
        command("launch.hosts.command", &hosts.command, &["id"], &[])?;
        let legal = ["id", "host", "command", "command_line"];
        command("launch.start", &launch.start, &legal, &["host"])?;
        words("launch.start", &launch.start, &legal, &legal[2..])?;
        variables("launch.hide", &launch.hide)?;
        variables("launch.rank_variable", &launch.rank_variable)?;
        if launch.start_ranks.is_empty() && launch.rank_variable.is_none() && launch.mpis.is_empty() {
            return Ok(());
        }
        present("launch.rank_variable", &launch.rank_variable, "it tells each process of `start_ranks` its rank")?;
        present("launch.start_ranks", &launch.start_ranks, "it starts the processes that get `rank_variable`")?;
        let legal = ["tasks", "cpus_per_task", "nodes", "gpus_per_task", "command"];
        command("launch.start_ranks", &launch.start_ranks, &legal, &[])?;
        let fix = "use openmpi, mpich, intel_mpi or cray_mpich";
        ensure(!launch.mpis.contains(&MpiKind::Other), "launch.mpis", "it names an unknown MPI", fix)?;
        let place = launch.start_ranks.iter().position(|word| word == "{command}");
        let is_last = place == Some(launch.start_ranks.len() - 1);
        ensure(is_last, "launch.start_ranks", "it does not end in {command}", "make that its last item")
    }
}
