//! Reads a command's list. Only a reply that proves itself whole is a list at all.

use super::{
    pattern::{Pattern, Row},
    section::CustomListing,
};
use crate::query::{Command, Ending, Output, Query};
use rmproxy_protocol::{Error, ErrorKind, Result, reading::quoted};

impl CustomListing {
    /// `key` is the listing's name in the profile. A row that `item` cannot use counts as a line that does not match.
    pub(super) fn ask<T: 'static>(
        &self,
        key: &'static str,
        command: Command,
        item: impl Fn(&Row) -> Option<T> + Send + 'static,
    ) -> Query<Vec<T>> {
        if self.command.is_empty() {
            let error = ErrorKind::Unsupported.error(format!("this cluster's profile has no `custom.{key}`"));
            return Query::Done(Err(error.hint("add it to the profile, if the scheduler has such a command")));
        }
        let listing = self.clone();
        Query::read(command, move |output| listing.read(key, &output, item))
    }

    fn read<T>(&self, key: &str, output: &Output, item: impl Fn(&Row) -> Option<T>) -> Result<Vec<T>> {
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let is = |pattern: &Option<Pattern>, text: &str| pattern.as_ref().is_some_and(|pattern| pattern.matches(text));
        let read = |line: &str| item(&self.pattern.as_ref()?.read(line)?);
        let is_filled = |line: &&str| !line.trim().is_empty();
        let is_harmless = |line: &str| self.ignore.iter().any(|pattern| pattern.matches(line));
        let failure = || output.failure(ErrorKind::SchedulerUnavailable);
        let doubt = |problem: String| {
            let message = format!("the reply of {} may be incomplete: {problem}", output.program);
            Error { message, ..failure() }.hint(format!("if the reply is in order, correct `custom.{key}`"))
        };

        let mut lines: Vec<_> = stdout.lines().filter(is_filled).collect();
        let complaint = stderr.lines().filter(is_filled).find(|line| !is_harmless(line));
        let said = stdout.lines().chain(stderr.lines()).filter(|line| is_filled(line));
        let said: Vec<_> =
            said.filter(|line| read(line).is_some() || !is_harmless(line) || is(&self.empty, line)).collect();
        // Some schedulers report an empty queue as an error. A silent failure is no such report.
        let has_answered = output.succeeded() || (matches!(output.ending, Ending::Exited(_)) && !said.is_empty());
        if has_answered
            && said.len() <= 1
            && !said.iter().any(|line| read(line).is_some())
            && is(&self.empty, &said.concat())
        {
            return Ok(Vec::new());
        }
        if !output.succeeded() {
            return Err(failure());
        }
        if let Some(line) = complaint {
            return Err(doubt(format!("it said {}", quoted(line))));
        }
        if self.footer.is_some() {
            lines.pop().filter(|last| is(&self.footer, last)).ok_or_else(|| doubt("the `footer` is missing".into()))?;
        } else if !stdout.is_empty() && !stdout.ends_with('\n') {
            return Err(doubt("it ends in the middle of a line".into()));
        }
        if self.header.is_some() && !lines.iter().any(|line| is(&self.header, line)) {
            return Err(doubt("the `header` is missing".into()));
        }
        let mut items = Vec::new();
        for line in lines.into_iter().filter(|line| !is(&self.header, line)) {
            match read(line) {
                Some(item) => items.push(item),
                None if is_harmless(line) => {}
                None => return Err(doubt(format!("the `pattern` cannot read {}", quoted(line)))),
            }
        }
        if items.is_empty() && self.header.is_none() && self.footer.is_none() {
            return Err(doubt("it lists nothing, and `empty` does not match it".into()));
        }
        Ok(items)
    }
}
