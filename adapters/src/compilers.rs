//! Finds compilers' messages in the output of a build.

use regex::{Captures, Regex};
use rmproxy_protocol::{Severity, build::BuildDiagnostic};

const SEVERITY: &str = r"(?<severity>(?:[Ff]atal |catastrophic )?[Ee]rror|[Ww]arning|note|remark)(?: #[0-9]+(?:-D)?)?";
const LONGEST_LINE: usize = 4_096;
/// gfortran quotes the source between a place and its message.
const LINES_TO_MESSAGE: u32 = 12;

/// A message, with its path as the compiler wrote it.
pub struct Message {
    pub diagnostic: BuildDiagnostic,
    /// Where make or ninja last said that it was.
    pub folder: Option<String>,
}

pub struct MessageReader {
    colour: Regex,
    folder: Regex,
    whole: [Regex; 4],
    place_only: Regex,
    message_only: Regex,
    folders: Vec<String>,
    /// A place that awaits its message, and for how many more lines.
    place: Option<(BuildDiagnostic, u32)>,
}

impl Default for MessageReader {
    fn default() -> Self {
        let regex = |pattern: &str| Regex::new(&pattern.replace("SEVERITY", SEVERITY)).expect("the pattern is valid");
        Self {
            colour: regex(r"\x1b\[[0-9;]*[mK]"),
            folder: regex(r"^[^ ]+: (?<verb>Entering|Leaving) directory [`'‘](?<path>.*)['’]$"),
            whole: [
                // GCC, Clang, Flang, and Intel's icx.
                r"^(?<path>[^ :][^:]*):(?<line>[0-9]+):(?:(?<column>[0-9]+):)? SEVERITY: (?<message>.*)",
                // Intel's icc, ifort and ifx, and nvcc.
                r"^(?<path>[^ :][^:]*)\((?<line>[0-9]+)(?:,(?<column>[0-9]+))?\): SEVERITY: (?<message>.*)",
                // NVIDIA's nvc.
                r#"^"(?<path>[^"]+)", line (?<line>[0-9]+): SEVERITY: (?<message>.*)"#,
                // The GNU linker, given debugging information.
                r"^(?:[^ ]*ld: )?(?<path>[^ :][^:]*):(?<line>[0-9]+):(?:\(.*\):)? (?<message>undefined reference .*)",
            ]
            .map(regex),
            place_only: regex(r"^(?<path>[^ :][^:]*):(?<line>[0-9]+)[:.](?<column>[0-9]+)(?:-[0-9]+)?:$"),
            message_only: regex("^SEVERITY: (?<message>.*)"),
            folders: Vec::new(),
            place: None,
        }
    }
}

impl MessageReader {
    pub fn read(&mut self, line: &str) -> Option<Message> {
        self.place = self.place.take().and_then(|(place, left)| Some((place, left.checked_sub(1)?)));
        let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
        if !line.contains(':') {
            return None;
        }
        let line = self.colour.replace_all(line.trim_end(), "");
        let diagnostic = if let Some(found) = self.folder.captures(&line) {
            // With -j, folders are not left in the order in which they were entered.
            self.folders.retain(|folder| *folder != found["path"]);
            self.folders.extend((&found["verb"] == "Entering").then(|| found["path"].to_owned()));
            return None;
        } else if let Some(found) = self.whole.iter().find_map(|style| style.captures(&line)) {
            with_message(place(&found)?, &found)
        } else if let Some(found) = self.place_only.captures(&line) {
            // Of a message's two places, the first is its own.
            self.place = self.place.take().or_else(|| Some((place(&found)?, LINES_TO_MESSAGE)));
            return None;
        } else {
            let found = self.message_only.captures(&line)?;
            with_message(self.place.take()?.0, &found)
        };
        Some(Message { diagnostic, folder: self.folders.last().cloned() })
    }
}

fn place(found: &Captures) -> Option<BuildDiagnostic> {
    Some(BuildDiagnostic {
        path: found["path"].into(),
        in_project: false,
        line: found["line"].parse::<u32>().ok()?.max(1),
        column: found.name("column").and_then(|column| column.as_str().parse().ok()).filter(|column| *column > 0),
        severity: Severity::Error,
        message: String::new(),
    })
}

fn with_message(place: BuildDiagnostic, found: &Captures) -> BuildDiagnostic {
    let severity = match found.name("severity").map(|word| word.as_str()) {
        Some("warning" | "Warning") => Severity::Warning,
        Some("note" | "remark") => Severity::Note,
        _ => Severity::Error,
    };
    BuildDiagnostic { severity, message: found["message"].into(), ..place }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn each_style_gives_its_place() {
        let output = "\
In file included from main.c:1:
my dir/a.h:3:5: fatal error: b.h: No such file or directory
make[1]: Entering directory '/p/src'
\x1b[01m\x1b[Ka.c:7:1:\x1b[m\x1b[K \x1b[01;35m\x1b[Kwarning: \x1b[m\x1b[Kunused\r
make[1]: *** [Makefile:2: all] Error 1
make[1]: Leaving directory '/p/src'
heat.f90:4:9:

    4 |   x = y +
      |         1
Error: Syntax error in expression at (1)
Error: without a place
heat.f90(12): error #6404: This name does not have a type.   [Y]
a.c(1): catastrophic error: cannot open source file \"b.h\"
\"k.c\", line 5: warning: variable unused
/usr/bin/ld: /p/a.c:9: undefined reference to `f'";
        let mut reader = MessageReader::default();
        let found = output.split('\n').filter_map(|line| reader.read(line)).map(|Message { diagnostic: d, folder }| {
            format!("{folder:?} {}:{} {:?} {:?} {}\n", d.path, d.line, d.column, d.severity, d.message)
        });
        expect_test::expect![[r#"
            None my dir/a.h:3 Some(5) Error b.h: No such file or directory
            Some("/p/src") a.c:7 Some(1) Warning unused
            None heat.f90:4 Some(9) Error Syntax error in expression at (1)
            None heat.f90:12 None Error This name does not have a type.   [Y]
            None a.c:1 None Error cannot open source file "b.h"
            None k.c:5 None Warning variable unused
            None /p/a.c:9 None Error undefined reference to `f'
        "#]]
        .assert_eq(&found.collect::<String>());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 8, ..ProptestConfig::default() })]

        #[test]
        fn any_place_counts_from_one(lines in prop::collection::vec("(é|Error)?(:(0|7|99999999999)){0,2}:( error: x)?", 200)) {
            let mut reader = MessageReader::default();
            for found in lines.iter().filter_map(|line| reader.read(line)) {
                prop_assert!(found.diagnostic.line > 0 && found.diagnostic.column != Some(0));
            }
        }
    }
}
