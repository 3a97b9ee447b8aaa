//! The `custom` section of a profile. Everything may be missing, because files are laid over each other.

use super::pattern::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declares structs whose empty fields say nothing, and so leave those of an earlier file alone.
macro_rules! sections {
    ($($(#[$note:meta])* $visibility:vis struct $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$note])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $visibility struct $name {$(
            $(#[$about])*
            #[serde(skip_serializing_if = "is_unset")]
            pub(super) $field: $type,
        )*}
    )*};
}

pub(super) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

sections! {
    /// A scheduler that is described here, and not built in.
    pub struct CustomProfile {
        /// Variables that say which installation the commands talk to.
        site_variables: Vec<String>,
        /// Variables to set for every command that the daemon runs. A job may inherit them from its submit command.
        env: BTreeMap<String, String>,
        version: CustomVersion,
        submit: CustomSubmit,
        /// Lists all of the user's jobs.
        status: CustomListing,
        /// Lists jobs that have left the queue.
        history: CustomListing,
        /// What each of the scheduler's words for a job's state means.
        states: BTreeMap<String, String>,
        /// Tells where a script job writes.
        output: CustomListing,
        control: CustomControl,
        nodes: CustomListing,
        /// What each of the scheduler's words for a node's state means.
        node_states: BTreeMap<String, String>,
        queues: CustomListing,
        job: CustomJob,
        launch: CustomLaunch,
    }

    pub(super) struct CustomVersion {
        command: Vec<String>,
        /// Finds the group `version` in a line of the output.
        pattern: Option<Pattern>,
    }

    pub(super) struct CustomSubmit {
        command: Vec<String>,
        /// Finds the group `id` in a line of the output.
        pattern: Option<Pattern>,
        /// For each field of a spec, the words that go in the place of `{options}`.
        options: BTreeMap<String, Vec<String>>,
        /// For each field of a spec, a line for the top of a command job's script.
        directives: BTreeMap<String, String>,
        /// Words for `{options}` that a job gets only where it does not choose for itself, under names of your choice.
        fallbacks: BTreeMap<String, CustomFallback>,
        after: CustomAfter,
        /// Text that the scheduler would expand in a path. Such a path is refused.
        expands: Option<Pattern>,
        /// The job gets the environment of the submit command, unless an option says otherwise.
        passes_env: Option<bool>,
        /// The most characters in `{name}`. By default 64.
        max_name_length: Option<u16>,
        /// Errors that mean that the scheduler turned the job down.
        refused: Vec<Pattern>,
        /// Errors that mean that the request never reached the scheduler.
        unreachable: Vec<Pattern>,
        /// Errors after which the job may exist or yet appear, although `refused` or `unreachable` matches too.
        unclear: Vec<Pattern>,
    }

    pub(super) struct CustomFallback {
        options: Vec<String>,
        /// Keys of `options`. A job that uses one of them does not get the words.
        unless: Vec<String>,
        /// Nor does a job with such a line in its script, or such a word in its `scheduler_args`.
        unless_matches: Option<Pattern>,
    }

    /// How `{after}` names the jobs to wait for.
    pub(super) struct CustomAfter {
        success: Option<String>,
        failure: Option<String>,
        any: Option<String>,
        /// What joins several. Without it or `repeat`, a job can wait for only one.
        separator: Option<String>,
        /// The words of `after` are given once for each job to wait for.
        repeat: Option<bool>,
    }

    /// A command that prints a line for each item.
    pub(super) struct CustomListing {
        command: Vec<String>,
        /// Only in `output`: it is tried if `command` lists nothing.
        otherwise: Vec<String>,
        /// Only in `output`: what the scheduler's own marks in a path stand for, in terms of `{id}` and `{name}`.
        replace: BTreeMap<String, String>,
        /// Reads one line into named groups.
        pattern: Option<Pattern>,
        /// A line that every reply has before its items.
        header: Option<Pattern>,
        /// The last line of every reply.
        footer: Option<Pattern>,
        /// The whole reply when there is nothing to list.
        empty: Option<Pattern>,
        /// Other lines that do no harm.
        ignore: Vec<Pattern>,
    }

    pub(super) struct CustomControl {
        cancel: CustomVerb,
        hold: CustomVerb,
        release: CustomVerb,
        suspend: CustomVerb,
        resume: CustomVerb,
        requeue: CustomVerb,
        signal: CustomVerb,
        update: CustomUpdate,
        /// What `{id}` becomes for one element of an array.
        element: Option<String>,
        /// Errors that mean that the scheduler said no. After any other, a cancel is sent again.
        refused: Vec<Pattern>,
    }

    /// The commands that change a job that waits.
    pub(super) struct CustomUpdate {
        /// With `{time_seconds}`, `{time_minutes}` or `{time_hms}`.
        time: Vec<String>,
        /// With `{queue}`.
        queue: Vec<String>,
        /// With `{name}`. The job's token must be carried by something else than its name.
        name: Vec<String>,
    }

    pub(super) struct CustomVerb {
        command: Vec<String>,
        /// Tried if `command` is refused.
        otherwise: Vec<String>,
    }

    /// How a running job learns who it is.
    pub(super) struct CustomJob {
        /// The first of these that is set holds the job's id; in an element, that of its array.
        id_variables: Vec<String>,
        /// If no variable does: a command with a line that starts with the id and shows the token.
        id_command: Vec<String>,
        /// It holds the index of an element.
        index_variable: Option<String>,
        /// It holds the number of earlier attempts.
        restarts_variable: Option<String>,
    }

    /// What an MPI needs to know. These commands run in the job.
    pub(super) struct CustomLaunch {
        hosts: CustomHosts,
        /// Starts a process on one of the hosts, and waits for it.
        start: Vec<String>,
        /// Variables that the MPI must not see. A final * matches any rest of a name.
        hide: Vec<String>,
        /// Starts all ranks at once, for the launcher `native`.
        start_ranks: Vec<String>,
        /// It holds the rank, from 0, in each process of `start_ranks`.
        rank_variable: Option<String>,
        /// The MPIs whose ranks form one world under `start_ranks`.
        mpis: Vec<rmproxy_protocol::MpiKind>,
    }

    /// Which hosts and slots the job was given.
    pub(super) struct CustomHosts {
        /// It holds the list.
        variable: Option<String>,
        /// It holds the path of a file with the list.
        file_variable: Option<String>,
        /// It prints the list.
        command: Vec<String>,
        /// The list has no slots: share the ranks out evenly.
        spread: Option<bool>,
    }
}

impl CustomControl {
    pub(super) fn of(&self, verb: rmproxy_protocol::Verb) -> &CustomVerb {
        use rmproxy_protocol::Verb::*;
        match verb {
            Cancel => &self.cancel,
            Hold => &self.hold,
            Release => &self.release,
            Suspend => &self.suspend,
            Resume => &self.resume,
            Requeue => &self.requeue,
            Signal => &self.signal,
        }
    }
}

impl CustomProfile {
    /// The programs without which no job can be run.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &String> {
        [&self.submit.command, &self.status.command].into_iter().filter_map(|command| program_of(command))
    }

    pub(crate) fn site_variables(&self) -> &[String] {
        &self.site_variables
    }
}

/// The first word, or the program behind `env NAME=VALUE`.
fn program_of(command: &[String]) -> Option<&String> {
    let (first, rest) = command.split_first()?;
    let started = rest.iter().find(|word| word.starts_with('-') || !word.contains('='));
    let sets_path = rest.iter().any(|word| word.starts_with("PATH="));
    started.filter(|word| first == "env" && !sets_path && !word.starts_with(['-', '{'])).or(Some(first))
}
