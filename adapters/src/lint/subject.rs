//! One file or job on its way through the linter: first by itself, then against a cluster.

use super::{
    asks::Asks,
    cluster, dialects, documents,
    script::{self, Context},
};
use crate::{
    job::{Attributes, ResolvedJob, overrides::Target, with_defaults},
    profile::Profile,
    scheduler::{Facts, SchedulerKind},
};
use rmproxy_protocol::{Diagnostic, Range, Severity, lint::DocumentKind};
use std::collections::BTreeMap;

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
            DocumentKind::Spec => {
                let documents::LintedSpec { diagnostics, spec, entries } = documents::spec(&text, around.target);
                let place = |key: &str| entries.iter().find(|entry| entry.path == [key])?.value;
                // Without a queue of its own, the job goes where its script says.
                let spec = spec.filter(|spec| spec.command.is_some() || spec.queue.is_some());
                // An editor's spec may be unfinished, and its files not yet written, so only its attributes are resolved.
                let attributes = spec.map(|spec| {
                    let merged = around.profile.and_then(|profile| with_defaults(&spec, &profile.defaults).ok());
                    Attributes::of(merged.as_deref().unwrap_or(&spec))
                });
                let asks = attributes.map(|it| around.asks(Asks::default(), &it, place)).unwrap_or_default();
                let is_custom = around.scheduler() == Some(SchedulerKind::CUSTOM);
                Self { text, is_script: false, diagnostics, asks, is_custom }
            }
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
