//! How a job gives its `stdin_text` to the program: the script holds it, and writes it to a temporary file.

use std::fmt::Write;

/// The file, as a word of shell code.
pub(super) const FILE: &str = r#""$rmproxy_input""#;
pub(super) const CLEANUP: &str = r#"command -p rm -f "$rmproxy_input""#;

/// Some schedulers read a script line by line, into a buffer of fixed size.
const LINE_BYTES: usize = 1_000;

/// Shell code that writes the file. No line of the text starts a line of the script, where it could be a directive.
pub(super) fn preparation(text: &str) -> String {
    let mut formats = vec![String::new()];
    for character in text.chars() {
        if formats.last().is_some_and(|format| format.len() >= LINE_BYTES) {
            formats.push(String::new());
        }
        let Some(format) = formats.last_mut() else { break };
        match character {
            '\n' => format.push_str(r"\n"),
            '%' => format.push_str("%%"),
            // A leading dash would be an option of printf.
            c if c.is_control() || c == '\'' || c == '\\' || (c == '-' && format.is_empty()) => {
                c.to_string().bytes().for_each(|byte| _ = write!(format, "\\{byte:03o}"));
            }
            c => format.push(c),
        }
    }
    let lines: Vec<_> = formats.iter().map(|format| format!("    printf '{format}'")).collect();
    format!(
        "rmproxy_step='writing the input'\n\
         rmproxy_input=$(command -p mktemp) && {{\n{}\n}} >{FILE} || rmproxy_end $?\n\
         rmproxy_step=",
        lines.join(" &&\n")
    )
}
