//! Makes text from jobs and clusters harmless to a terminal.

/// Control characters, line separators, and those that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with unsafe characters spelt out, as in `\n` and `\u{1b}`.
pub(crate) fn line(text: &str) -> String {
    escape(text, &[])
}

/// Like `line`, but it keeps line ends and tabs.
pub(crate) fn lines(text: &str) -> String {
    escape(text, &['\n', '\t'])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && !kept.contains(&c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// The same JSON value, with escapes also for the unsafe characters that JSON allows in a string.
pub(crate) fn json(json: String) -> String {
    let is_left = |c: char| c > '~' && is_unsafe(c);
    if !json.contains(is_left) {
        return json;
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if is_left(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\n\r\t\x1b[2J\x7f\u{9b}\u{202e}日本";

    #[test]
    fn unsafe_characters_are_spelt_out() {
        assert_eq!(line(HOSTILE), r"é\n\r\t\u{1b}[2J\u{7f}\u{9b}\u{202e}日本");
        assert_eq!(lines("a\tb\r\n"), "a\tb\\r\n");
    }

    #[test]
    fn json_keeps_its_value() {
        let safe = json(serde_json::to_string(HOSTILE).unwrap());
        assert!(!safe.contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&safe).unwrap(), HOSTILE);
    }
}
