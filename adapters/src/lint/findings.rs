//! Collects what the rules find, and has the rules that several schedulers apply to their own options.

use super::{
    Asked, Context,
    reading::Word,
    source::{Source, Span},
};
use rmproxy_protocol::{Diagnostic, Edit, Fix, Severity, reading::quoted};

pub const MOST_DIAGNOSTICS: usize = 200;

pub(crate) struct Finding {
    pub(super) span: Span,
    pub(super) diagnostic: Diagnostic,
    fix: Option<(String, Vec<(Span, String)>)>,
}

impl Finding {
    pub(crate) fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        self.diagnostic.hint = Some(hint.into());
        self
    }

    pub(crate) fn fix(&mut self, title: impl Into<String>, edits: impl IntoIterator<Item = (Span, String)>) {
        self.fix = Some((title.into(), edits.into_iter().collect()));
    }
}

pub(crate) struct Findings<'a> {
    pub(crate) source: Source<'a>,
    pub(super) found: Vec<Finding>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { source: Source::new(text), found: Vec::new() }
    }

    pub(crate) fn add(&mut self, severity: Severity, code: &str, span: &Span, message: String) -> &mut Finding {
        let diagnostic = Diagnostic { severity, ..Diagnostic::warning(code, message) };
        let place = self.found.len();
        self.found.push(Finding { span: span.clone(), diagnostic, fix: None });
        &mut self.found[place]
    }

    /// `what` completes "is not", as in "a time".
    pub(crate) fn bad_value(&mut self, severity: Severity, code: &str, value: &Word, what: &str, hint: &str) {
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
                .hint("create it before you submit: the script itself runs too late for that");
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

    pub(super) fn soften(&mut self) {
        for finding in self.found.iter_mut().filter(|finding| finding.diagnostic.severity == Severity::Error) {
            finding.diagnostic.severity = Severity::Warning;
        }
    }

    /// Of too many, the errors are kept.
    pub(super) fn into_diagnostics(self) -> Vec<Diagnostic> {
        let Self { source, mut found } = self;
        found.sort_by_key(|finding| (finding.diagnostic.severity != Severity::Error, finding.span.start));
        found.truncate(MOST_DIAGNOSTICS);
        found.sort_by_key(|finding| finding.span.start);
        let edit = |(span, text)| Edit { range: source.range(&span), text };
        let placed = found.into_iter().map(|Finding { span, diagnostic, fix }| Diagnostic {
            range: Some(source.range(&span)),
            fix: fix.map(|(title, edits)| Fix { title, edits: edits.into_iter().map(edit).collect() }),
            ..diagnostic
        });
        placed.collect()
    }
}
