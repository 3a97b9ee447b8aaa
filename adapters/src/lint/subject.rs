//! One file or job on its way through the linter: first by itself, then against a cluster.

use super::{
    asks::Asks,
    cluster, dialects, documents, refusals,
    script::{self, Context},
    slips,
};
use crate::{
    job::{Attributes, CheckedSpec, JobFiles, ResolvedJob, UserScript, overrides::Target, with_defaults},
    profile::Profile,
    scheduler::{Facts, SchedulerKind},
};
use rmproxy_protocol::{Diagnostic, Range, Severity, Spec, lint::DocumentKind};
use std::{collections::BTreeMap, sync::Arc};

pub struct LintContext<'a> {
    pub profile: Option<&'a Profile>,
    /// Whose overrides in a spec's text apply.
    pub target: Option<&'a Target>,
    pub version: Option<String>,
    /// The client's.
    pub env: &'a BTreeMap<String, String>,
    /// `None` where folders are not to be looked for.
    pub folder_exists: Option<&'a dyn Fn(&str) -> bool>,
}

impl LintContext<'_> {
    fn scheduler(&self) -> Option<SchedulerKind> {
        self.profile.map(|profile| profile.scheduler)
    }

    fn script(&self, text: &str, placed: bool) -> (Vec<Diagnostic>, Asks) {
        let (scheduler, version) = (self.scheduler(), self.version.as_deref());
        let linted = script::script(
            text,
            &Context { scheduler, version, folder_exists: self.folder_exists.unwrap_or(&|_| true) },
        );
        let dialect =
            dialects::dialect(text, scheduler).filter(|_| scheduler.is_none_or(|kind| kind.dialect().is_some()));
        let asks = dialect.map(|dialect| Asks::of_directives(text, dialect, linted.requested, placed));
        (linted.diagnostics, asks.unwrap_or_default())
    }

    fn asks(&self, directives: Asks, attributes: &Attributes, place: impl Fn(&str) -> Option<Range>) -> Asks {
        let is_slurm = self.scheduler().is_some_and(|kind| kind.name() == "slurm");
        let directives = if is_slurm { directives.under_variables(self.env) } else { directives };
        let mut asks = directives.under(Asks::of_attributes(attributes, place));
        if !attributes.scheduler_args.is_empty() {
            let words = attributes.scheduler_args.iter().map(|word| format!(" \"{}\"", word.replace(['"', '\n'], " ")));
            match self.scheduler().and_then(SchedulerKind::dialect) {
                Some(dialect) => {
                    let line = format!("#!/bin/sh\n{}{}\n", dialect.prefix, words.collect::<String>());
                    asks = asks.under(self.script(&line, false).1);
                }
                None => asks.is_elsewhere = true,
            }
        }
        // A BlueGene's ranks are the launcher's matter.
        asks.overcommits |= self.profile.is_some_and(|profile| profile.bluegene.is_some());
        asks
    }
}

#[derive(Default)]
pub struct Subject {
    text: String,
    is_script: bool,
    diagnostics: Vec<Diagnostic>,
    asks: Asks,
    /// What a profile's own commands list may be only a part of the cluster.
    is_custom: bool,
    /// That of a spec's text, with the cluster's overrides, if it could be read.
    spec: Option<Arc<Spec>>,
}

impl Subject {
    /// Ranges point into the job's script.
    pub fn job(job: &ResolvedJob, around: &LintContext) -> Self {
        Self::new(&job.attributes, job.script().map(|script| script.text.clone()), around)
    }

    fn new(attributes: &Attributes, script: Option<String>, around: &LintContext) -> Self {
        let (diagnostics, directives) = script.as_ref().map(|text| around.script(text, true)).unwrap_or_default();
        Self {
            is_script: script.is_some(),
            text: script.unwrap_or_default(),
            diagnostics,
            asks: around.asks(directives, attributes, |_| None),
            is_custom: around.scheduler() == Some(SchedulerKind::CUSTOM),
            spec: None,
        }
    }

    pub fn document(kind: DocumentKind, text: String, name: &str, around: &LintContext) -> Self {
        match kind {
            DocumentKind::Script => {
                // Someone who lints a batch script on a laptop means it for a cluster.
                let profile = around.profile.filter(|profile| profile.scheduler != SchedulerKind::LOCAL);
                Self::new(
                    &Attributes::default(),
                    Some(text),
                    &LintContext { profile, version: around.version.clone(), ..*around },
                )
            }
            DocumentKind::Profile => Self { diagnostics: documents::profile(&text, name), ..Self::default() },
            DocumentKind::Spec => Self::spec(text, around),
        }
    }

    fn spec(text: String, around: &LintContext) -> Self {
        let documents::LintedSpec { mut diagnostics, spec, entries } = documents::spec(&text, around.target);
        let place = |key: &str| entries.iter().find(|entry| entry.path == [key])?.value;
        let (mut asks, no_defaults) = (Asks::default(), Spec::default());
        let spec = spec.map(Arc::new);
        if let Some(spec) = &spec {
            let defaults = around.profile.map_or(&no_defaults, |profile| &profile.defaults);
            let attributes = match CheckedSpec::new(spec, None).ok().map(|spec| resolve_without_files(spec, defaults)) {
                Some(Ok(job)) => job.attributes,
                // A spec in an editor may be unfinished, and is checked against the cluster all the same.
                refused => {
                    let error = refused.and_then(Result::err);
                    diagnostics.extend(error.map(|error| documents::refused("invalid_field", error, None, &entries)));
                    Attributes::of(with_defaults(spec, defaults).as_deref().unwrap_or(spec))
                }
            };
            diagnostics
                .extend(slips::check(spec, defaults, &[]).into_iter().map(|it| refusals::place_in_spec(it, &text)));
            let (found, directives) =
                spec.script_text.as_ref().map(|text| around.script(text, false)).unwrap_or_default();
            // Their places are in the script, and not in this text.
            diagnostics.extend(found.into_iter().map(|it| Diagnostic { range: place("script_text"), fix: None, ..it }));
            // Without a queue of its own, a job goes where its script's file says.
            if spec.command.is_some() || spec.script_text.is_some() || spec.queue.is_some() {
                asks = around.asks(directives, &attributes, place);
            }
        }
        let is_custom = around.scheduler() == Some(SchedulerKind::CUSTOM);
        Self { text, is_script: false, diagnostics, asks, is_custom, spec }
    }

    /// The job that a submit of the file would be, unless an error has been found in it already.
    pub fn as_job(&self) -> Option<Spec> {
        match &self.spec {
            _ if self.diagnostics.iter().any(|found| found.severity == Severity::Error) => None,
            Some(spec) => Some(Spec { clusters: Default::default(), ..Spec::clone(spec) }),
            None => self.is_script.then(|| Spec { script_text: Some(self.text.clone()), ..Spec::default() }),
        }
    }

    /// Gives what a submit says about [`Self::as_job`] a place in the text.
    pub fn place(&self, found: Diagnostic, scheduler: SchedulerKind) -> Diagnostic {
        match scheduler.dialect() {
            _ if !self.is_script => refusals::place_in_spec(found, &self.text),
            Some(dialect) => refusals::place_in_script(found, &self.text, dialect),
            None => found,
        }
    }

    /// Whether a cluster's facts could say anything about it.
    pub fn asks_for_something(&self) -> bool {
        !self.asks.is_empty()
    }

    pub fn against(&self, facts: &Facts) -> Vec<Diagnostic> {
        let mut found = cluster::check(&self.asks, facts, &self.text);
        if self.is_custom {
            found.iter_mut().for_each(|found| found.severity = Severity::Warning);
        }
        found
    }

    /// All diagnostics in the order of the text. `bluegene` is the cluster's generation.
    pub fn conclude(self, live: Vec<Diagnostic>, bluegene: Option<&str>) -> Vec<Diagnostic> {
        let launcher = bluegene.filter(|_| self.is_script).and_then(|it| cluster::check_bluegene(&self.text, it));
        let mut all = self.diagnostics;
        // A value with a pasted quote in it is one mistake, not two.
        let wrong: Vec<_> = all.iter().filter(|it| it.severity == Severity::Error).filter_map(|it| it.range).collect();
        let is_new = |range: Range| wrong.iter().all(|other| other.end <= range.start || range.end <= other.start);
        all.extend(live.into_iter().filter(|found| found.range.is_none_or(is_new)).chain(launcher));
        all.sort_by_key(|found| (found.range.is_none(), found.range.map(|range| range.start)));
        all
    }
}

/// As a submit would, but the script and the table that the spec names may not be written yet.
fn resolve_without_files(spec: CheckedSpec, defaults: &Spec) -> rmproxy_protocol::Result<ResolvedJob> {
    let script = Some(UserScript { path: String::new(), text: String::new() });
    ResolvedJob::new(spec, defaults, JobFiles { cwd: String::new(), home: String::new(), script, table: None })
}

/// All that can be said of a file with no daemon at hand.
pub fn without_cluster(kind: DocumentKind, text: &str, name: &str) -> Vec<Diagnostic> {
    let around = LintContext { profile: None, target: None, version: None, env: &BTreeMap::new(), folder_exists: None };
    Subject::document(kind, text.into(), name, &around).diagnostics
}

/// A script may hold any bytes, but no shell reads UTF-16, and YAML is UTF-8.
pub fn check_encoding(bytes: &[u8], kind: DocumentKind) -> Option<Diagnostic> {
    let valid = &bytes[..str::from_utf8(bytes).err()?.valid_up_to()];
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    let message = format!("line {} is not UTF-8", valid.split(|byte| *byte == b'\n').count());
    let hint = Some("save the file again with the encoding UTF-8".into());
    (is_utf16 || kind != DocumentKind::Script).then(|| Diagnostic { hint, ..Diagnostic::error("not_utf8", message) })
}
