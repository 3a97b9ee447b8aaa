//! Finds what is wrong with a batch script. Each scheduler brings its [`Dialect`]; the rules here name none.

mod asks;
mod characters;
pub mod cluster;
pub mod complete;
mod dialect;
mod documents;
mod findings;
mod options;
mod placement;
pub(crate) mod reading;
mod repeats;
mod requested;
pub(crate) mod source;
mod subject;

pub(crate) use dialect::option;
pub use dialect::{Dialect, OptionInfo, Spot, ValueKind, dialect};
pub use documents::kind_of;
pub(crate) use findings::Findings;
pub use findings::MOST_DIAGNOSTICS;
pub use requested::{Asked, Requested};
pub use source::apply_fixes;
pub use subject::{Subject, Surroundings, check_encoding, without_cluster};

use crate::scheduler::SchedulerKind;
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
        requested = (dialect.check)(&reading, context, &mut findings);
        options::check(dialect, &reading, &mut findings);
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
