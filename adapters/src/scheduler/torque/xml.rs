//! Reads Torque's XML. A strict parser would lose every job to one value with a bare `&` or `<`.

use crate::{query::Output, scheduler::pbs_family::record::Record};
use rmproxy_protocol::{ErrorKind, Result};

/// The elements that hold resources, and not text.
const GROUPS: [&str; 2] = ["Resource_List", "resources_used"];

fn unescape(text: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(text.trim().into(), |text: String, (entity, character)| text.replace(entity, character))
}

/// Takes one element off the start of `rest`, and gives its name and all that is in it.
fn element<'a>(rest: &mut &'a str) -> Option<(&'a str, &'a str)> {
    let (name, after) = rest.trim_start().strip_prefix('<')?.split_once('>')?;
    if name.starts_with('/') {
        return None;
    }
    let (content, after) = if name.ends_with('/') { ("", after) } else { after.split_once(&format!("</{name}>"))? };
    *rest = after;
    Some((name.trim_end_matches(['/', ' ']), content))
}

fn record(mut rest: &str, title: &str) -> Record {
    let mut record = Record::default();
    while let Some((name, mut content)) = element(&mut rest) {
        while let Some((resource, value)) = GROUPS.contains(&name).then(|| element(&mut content)).flatten() {
            record.attributes.insert(format!("{name}.{resource}"), unescape(value));
        }
        record.attributes.entry(name.into()).or_insert_with(|| unescape(content));
    }
    Record { name: record.text(title).unwrap_or_default(), ..record }
}

/// The elements called `kind`, each named after its child `title`.
pub(super) fn records(text: &str, kind: &str, title: &str) -> Vec<Record> {
    text.split(&format!("<{kind}>")).skip(1).map(|content| record(content, title)).collect()
}

/// The same from a command's reply, if that is whole.
pub(super) fn read(output: &Output, kind: &str, title: &str) -> Result<Vec<Record>> {
    let text = output.stdout_text();
    // Older releases print nothing for no jobs.
    let is_empty = text.trim().is_empty() && !output.stderr_text().contains(&output.program);
    let is_whole = is_empty || text.contains("<Data/>") || text.rfind("</Data>") > text.rfind(&format!("<{kind}>"));
    if !output.succeeded() {
        return Err(output.failure(ErrorKind::SchedulerUnavailable));
    }
    if !is_whole {
        let message = format!("the reply of {} is cut short, or is not XML", output.program);
        return Err(ErrorKind::SchedulerUnavailable.error(message).scheduler_output(output.stderr_text()));
    }
    Ok(records(&text, kind, title))
}
