//! The rules for a batch script, applied in order.

use super::{characters, dialects::dialect, options, placement};
use crate::{
    directive::{self, Findings, Requested, source::apply_fixes},
    scheduler::SchedulerKind,
};
use rmproxy_protocol::Diagnostic;

/// One fix can bring the next mistake to light, as in an indented directive with a pasted dash and a typo.
const MOST_ROUNDS: usize = 10;

pub struct Context<'a> {
    /// The cluster's. Without one that has a dialect, a script is judged by its own directives.
    pub scheduler: Option<SchedulerKind>,
    pub version: Option<&'a str>,
    /// Gets a path as written, which may be relative to the job's directory.
    pub folder_exists: &'a dyn Fn(&str) -> bool,
}

#[derive(Debug, Default)]
pub struct Linted {
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    pub requested: Requested,
}

pub fn script(text: &str, context: &Context) -> Linted {
    let mut findings = Findings::new(text);
    let mut requested = Requested::default();
    let dialect = dialect(text, context.scheduler);
    // The cluster's scheduler may not be one that reads these directives, and then it refuses none of them.
    let is_obeyed = context.scheduler.is_none_or(|kind| kind.dialect().is_some());
    if let Some(dialect) = dialect {
        let reading = (dialect.read)(text);
        let Context { scheduler, version, folder_exists } = *context;
        let context = directive::Context { has_cluster: scheduler.is_some(), version, folder_exists };
        requested = (dialect.check)(&reading, &context, &mut findings);
        options::check(dialect, &reading, version, &mut findings);
        characters::check_directives(dialect, &reading, &mut findings);
        placement::check(dialect, &reading, &mut findings);
    }
    if !is_obeyed {
        findings.soften();
        requested = Requested::default();
    }
    characters::check_file(dialect.filter(|_| is_obeyed), &mut findings);
    Linted { diagnostics: findings.into_diagnostics(), requested }
}

/// The text with every fix applied, including those that only show once others are made.
pub fn fixed(text: &str, context: &Context) -> String {
    let mut text = text.to_owned();
    for _ in 0..MOST_ROUNDS {
        let next = apply_fixes(&text, &script(&text, context).diagnostics);
        if next == text {
            break;
        }
        text = next;
    }
    text
}
