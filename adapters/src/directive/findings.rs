//! Collects what the rules find, and has the rules that several schedulers apply to their own options.

use super::{
    context::Context,
    reading::Word,
    repeats,
    requested::Asked,
    source::{Source, Span},
};
use rmproxy_protocol::{Diagnostic, Edit, Fix, Severity, reading::quoted};
use std::collections::HashMap;

pub const MOST_DIAGNOSTICS: usize = 200;

pub(crate) struct Finding {
    pub(crate) span: Span,
    pub(crate) severity: Severity,
    pub(crate) code: &'static str,
    /// How many were found before it.
    pub(crate) number: u32,
    /// `None` for a late repeat of its cause, which is only counted and fixed.
    pub(crate) words: Option<Box<Words>>,
    /// Those of its fix.
    pub(crate) edits: Vec<(Span, String)>,
}

pub(crate) struct Words {
    pub message: String,
    hint: Option<String>,
    pub fix_title: Option<String>,
}

impl Finding {
    pub(crate) fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        if let Some(words) = &mut self.words {
            words.hint = Some(hint.into());
        }
        self
    }

    pub(crate) fn fix(&mut self, title: impl Into<String>, edits: impl IntoIterator<Item = (Span, String)>) {
        if let Some(words) = &mut self.words {
            words.fix_title = Some(title.into());
        }
        self.edits = edits.into_iter().collect();
        self.edits.shrink_to_fit();
    }

    /// Moves it out, and leaves a finding with neither words nor a fix.
    pub(crate) fn take(&mut self) -> Self {
        Self { span: self.span.clone(), words: self.words.take(), edits: std::mem::take(&mut self.edits), ..*self }
    }
}

pub(crate) struct Findings<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) found: Vec<Finding>,
    /// How often each code was found, as an error and otherwise.
    counts: HashMap<(&'static str, bool), usize>,
    total: u32,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { source: Source::new(text), found: Vec::new(), counts: HashMap::new(), total: 0 }
    }

    pub(crate) fn add(&mut self, severity: Severity, code: &'static str, span: &Span, message: String) -> &mut Finding {
        let count = self.counts.entry((code, severity == Severity::Error)).or_default();
        let words = (*count < MOST_DIAGNOSTICS).then(|| Box::new(Words { message, hint: None, fix_title: None }));
        let (place, number) = (self.found.len(), self.total);
        (*count, self.total) = (*count + 1, number + 1);
        self.found.push(Finding { span: span.clone(), severity, code, number, words, edits: Vec::new() });
        &mut self.found[place]
    }

    /// `what` completes "is not", as in "a time".
    pub(crate) fn bad_value(&mut self, severity: Severity, code: &'static str, value: &Word, what: &str, hint: &str) {
        let hint =
            if value.text.starts_with('$') { "write the value itself: no shell reads a directive" } else { hint };
        self.add(severity, code, &value.span, format!("{} is not {what}", quoted(&value.text))).hint(hint);
    }

    /// Checks the folder of an output file, which is relative to `base` if the script gives one.
    /// It is never an error: an earlier job may make the folder, or only the nodes may have it.
    pub(crate) fn output_folder(&mut self, context: &Context, base: Option<&Word>, file: &Word, outcome: &str) {
        let Some((folder, _)) = file.text.rsplit_once('/').filter(|(folder, _)| !folder.is_empty()) else { return };
        let path = match base.filter(|_| !folder.starts_with('/')) {
            Some(base) => format!("{}/{folder}", base.text),
            None => folder.into(),
        };
        if !path.contains(['%', '$', '~', '^', ':', '\\']) && !(context.folder_exists)(&path) {
            let message = format!("the folder {} does not exist, so {outcome}", quoted(&path));
            self.add(Severity::Warning, "missing_folder", &file.part(0..folder.len()).span, message)
                .hint("create it before the job starts, or choose another; `proxyctl submit` creates it only where you may write");
        }
    }

    pub(crate) fn asked<T>(&self, word: Option<&Word>, parse: impl Fn(&str) -> Option<T>) -> Option<Asked<T>> {
        word.and_then(|word| Some(Asked { value: parse(&word.text)?, range: self.source.range(&word.span) }))
    }

    pub(crate) fn asked_name(&self, word: Option<&Word>) -> Option<Asked<String>> {
        self.asked(word.filter(|word| word.is_plain_name()), |text| Some(text.into()))
    }

    pub(crate) fn asked_count(&self, word: Option<&Word>) -> Option<Asked<u32>> {
        self.asked(word, |text| text.parse().ok().filter(|count| *count > 0))
    }

    pub(crate) fn soften(&mut self) {
        for finding in self.found.iter_mut().filter(|finding| finding.severity == Severity::Error) {
            finding.severity = Severity::Warning;
        }
    }

    /// Of too many, the errors are kept.
    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        let Self { source, found, .. } = self;
        let mut found = repeats::fold(source.text, found);
        found.sort_by_key(|finding| (finding.severity != Severity::Error, finding.span.start, finding.number));
        found.truncate(MOST_DIAGNOSTICS);
        found.sort_by_key(|finding| finding.span.start);
        let edit = |(span, text)| Edit { range: source.range(&span), text };
        let placed = found.into_iter().filter_map(|Finding { span, severity, code, words, edits, .. }| {
            let Words { message, hint, fix_title } = *words?;
            let fix = fix_title.map(|title| Fix { title, edits: edits.into_iter().map(edit).collect() });
            Some(Diagnostic {
                severity,
                code: code.into(),
                message,
                hint,
                range: Some(source.range(&span)),
                fix,
                field: None,
            })
        });
        placed.collect()
    }
}
