//! Reads the XML of qstat and qhost, which is not always well formed.

use rmproxy_protocol::{ErrorKind, Result};
use roxmltree::{Document, Node};

/// Gives `read` the root element, which must be one of `roots`.
pub(super) fn parse<T>(text: &str, roots: &[&str], read: impl FnOnce(Node) -> T) -> Result<T> {
    let unreadable =
        |why: String| ErrorKind::SchedulerUnavailable.error(format!("cannot read Grid Engine's XML: {why}"));
    // A site's wrapper may print a banner, a job's variables come as they are, and unknown jobs are in nameless tags.
    let start = text.find("<?xml").unwrap_or(0);
    let end = text.rfind('>').map_or(text.len(), |last| last + 1).max(start);
    let is_forbidden = |c: char| (c < ' ' && !c.is_ascii_whitespace()) || "\x0c\u{fffe}\u{ffff}".contains(c);
    let clean = text[start..end].replace(is_forbidden, "\u{fffd}").replace("<>", "").replace("</>", "");
    let document = Document::parse(&clean).map_err(|error| unreadable(error.to_string()))?;
    let root = document.root_element();
    match root.tag_name().name() {
        name if roots.contains(&name) => Ok(read(root)),
        name => Err(unreadable(format!("it holds <{name}>"))),
    }
}

/// The elements of that name, at any depth.
pub(super) fn all<'a, 'i>(node: Node<'a, 'i>, name: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |element| element.has_tag_name(name))
}

/// The text of a child, unless it is empty.
pub(super) fn field<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    content(node.children().find(|child| child.has_tag_name(name))?)
}

/// The text of the child whose attribute `name` is as given.
pub(super) fn named<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    content(node.children().find(|child| child.attribute("name") == Some(name))?)
}

pub(super) fn content<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    node.text().filter(|text| !text.trim().is_empty())
}
