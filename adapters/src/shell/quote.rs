//! Text as one word of POSIX `sh`, on one line, with nothing in it that a terminal would obey.

/// The variable that stands for a line break. A real one would let text start a line, where
/// Grid Engine reads `#$` and Slurm `#PBS` as a directive, inside quotes or not.
pub(crate) const NEWLINE: &str = "\"$rmproxy_newline\"";

pub(crate) fn quote(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=./:,@%".contains(c)) {
        return text.into();
    }
    let mut word = String::from("'");
    for c in text.chars() {
        match c {
            '\'' => word += r"'\''",
            '\n' => word += &format!("'{NEWLINE}'"),
            c if c.is_control() && c != '\t' => {
                let bytes: String = c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect();
                word += &format!("'\"$(printf '{bytes}')\"'");
            }
            c => word.push(c),
        }
    }
    word + "'"
}

pub(crate) fn quote_all(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}
