//! Likely slips in a job's own words, which would show only after its wait in the queue. All are warnings.

mod placeholders;
mod programs;
mod shell_syntax;
mod words;

use rmproxy_protocol::{Diagnostic, Spec};

/// `spec` is the job's own, and `defaults` the profile's. `columns` are those of its table, if that has been read.
pub fn check(spec: &Spec, defaults: &Spec, columns: &[String]) -> Vec<Diagnostic> {
    let words = words::of(spec);
    let mut found = shell_syntax::check(spec, &words, columns);
    found.extend(placeholders::check(spec, &words));
    found.extend(programs::check(spec, defaults));
    found
}

fn warning(code: &str, field: &str, problem: String, hint: impl Into<String>) -> Diagnostic {
    let found = Diagnostic::warning(code, format!("`{field}`: {problem}"));
    Diagnostic { hint: Some(hint.into()), field: Some(field.into()), ..found }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

#[cfg(test)]
mod tests;
