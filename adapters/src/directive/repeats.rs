//! A cause that is on very many lines is one finding with one fix, so that what the linter says stays small whatever
//! the size of the script.

use super::{findings::Finding, source::Span};

/// A cause that is found more often than this is reported once.
const MOST_REPEATS: usize = 20;
/// A fix with more edits than this becomes one edit, from the first to the last.
pub(crate) const MOST_SEPARATE_EDITS: usize = 1_000;

/// Findings have one cause if they have the same code and severity. The result is in no particular order.
pub(crate) fn fold(text: &str, mut found: Vec<Finding>) -> Vec<Finding> {
    let cause = |finding: &Finding| (finding.code, finding.severity as u8);
    found.sort_unstable_by_key(|finding| (cause(finding), finding.span.start, finding.number));
    let mut folded = Vec::new();
    for same in found.chunk_by_mut(|a, b| cause(a) == cause(b)) {
        if same.len() > MOST_REPEATS {
            folded.extend(merge(same));
        } else {
            folded.extend(same.iter_mut().map(Finding::take));
        }
    }
    for finding in folded.iter_mut().filter(|finding| finding.edits.len() > MOST_SEPARATE_EDITS) {
        finding.edits.sort_by_key(|(span, _)| (span.start, span.end));
        finding.edits = vec![as_one_edit(text, std::mem::take(&mut finding.edits))];
    }
    folded
}

/// The first of them, which counts the others and has their fixes too.
fn merge(same: &mut [Finding]) -> Option<Finding> {
    let mut titles = same.iter().filter_map(|finding| finding.words.as_ref()?.fix_title.clone());
    let title = titles.next().filter(|first| titles.all(|other| other == *first));
    let mut edits = Vec::new();
    same.iter_mut().for_each(|finding| edits.extend(std::mem::take(&mut finding.edits)));
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    if edits.windows(2).any(|pair| pair[1].0.start < pair[0].0.end) {
        edits.clear();
    }
    let more = same.len() - 1;
    let mut first = same.iter_mut().find(|finding| finding.words.is_some())?.take();
    let words = first.words.as_mut()?;
    words.message += &format!(" (and {more} more of this kind)");
    words.fix_title = (!edits.is_empty()).then(|| title.unwrap_or_else(|| "Correct those that are certain".into()));
    Some(Finding { edits, ..first })
}

/// `edits` are in the order of the text, and do not overlap.
pub(crate) fn as_one_edit(text: &str, edits: impl IntoIterator<Item = (Span, String)>) -> (Span, String) {
    let mut edits = edits.into_iter().peekable();
    let start = edits.peek().map_or(0, |(span, _)| span.start);
    let (mut replacement, mut done) = (String::new(), start);
    for (span, new) in edits {
        replacement.extend([&text[done..span.start], &new]);
        done = span.end;
    }
    (start..done, replacement)
}
