//! Finds the messages of compilers, linkers and make in the output of a build.

mod quote;

pub use quote::{Quote, true_column};

use regex::{Captures, Regex};
use rmproxy_protocol::{Severity, build::BuildDiagnostic};
use std::path::Path;

const SEVERITY: &str = r"(?<severity>(?:[Ff]atal |catastrophic )?[Ee]rror|[Ww]arning|note|remark)(?: #[0-9]+(?:-D)?)?";
const LONGEST_LINE: usize = 4_096;
/// gfortran quotes the source between a place and its message.
const LINES_TO_MESSAGE: u32 = 12;
const MOST_FOLDERS: usize = 16;

/// A message, with its path as the compiler wrote it. The path is empty if it names no file.
pub struct Message {
    pub diagnostic: BuildDiagnostic,
    /// Where the compiler may have run, by what make or ninja last said. The likelier comes first.
    pub folders: Vec<String>,
    pub quote: Option<Quote>,
    /// The name that a linker's message is about, if the message has no line.
    pub symbol: Option<String>,
}

impl Message {
    /// Whether a file's text can show that the message is about it.
    pub fn has_evidence(&self) -> bool {
        self.quote.is_some() || self.symbol.is_some()
    }
}

/// The folders that shell code changes to with a plain `cd`, from where it starts. The last comes first.
pub fn folders_entered(code: &str) -> Vec<String> {
    let (mut folders, mut here) = (Vec::new(), String::new());
    for command in code.split(['&', ';', '\n', '(', ')', '|']) {
        let Some(folder) = ["cd ", "pushd "].iter().find_map(|verb| command.trim().strip_prefix(verb)) else {
            continue;
        };
        let folder = folder.trim().trim_matches(['"', '\'']);
        here = Path::new(&here).join(folder).to_string_lossy().into();
        // An earlier `cd` may have been in a subshell.
        folders.splice(..0, [here.clone(), folder.into()]);
        if folders.len() >= MOST_FOLDERS {
            break;
        }
    }
    folders.dedup();
    folders
}

pub struct MessageReader {
    colour: Regex,
    folder: Regex,
    whole: [Regex; 7],
    place_only: Regex,
    message_only: Regex,
    failed_recipe: Regex,
    quote: Regex,
    folders: Vec<String>,
    /// Those of the last `cd` in a recipe that make has printed.
    recipe_folders: Vec<String>,
    /// A place that awaits its message, and for how many more lines.
    place: Option<(Message, u32)>,
    found: Vec<Message>,
    /// Whether the lines that come now may quote the source of the last of `found`.
    is_open: bool,
    most: usize,
}

impl MessageReader {
    /// It keeps `most` messages.
    pub fn new(most: usize) -> Self {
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
                r"^(?:[^ ]*ld: )?(?<path>[^ :][^:]*):(?<line>[0-9]+):(?:\(.*\):)? (?<message>(?:undefined reference|multiple definition) .*)",
                // The same without.
                r"^(?:[^ ]*ld: )?(?:(?<path>[^ :][^:]*):)?\([^ ]*\): (?<message>(?:undefined reference to|multiple definition of) [`'‘](?<symbol>[^'’]+).*)",
                // A mistake in a makefile.
                r"^(?<path>[^ :][^:]*):(?<line>[0-9]+): \*\*\* (?<message>.*?)(?:\.  Stop\.)?$",
                // What the linker or make cannot find.
                r"^[^ ]*(?:ld|make(?:\[[0-9]+\])?): (?:\*\*\* )?(?<message>(?:cannot find|No rule to make|No targets) .*?)(?:\.  Stop\.)?$",
            ]
            .map(regex),
            place_only: regex(r"^(?<path>[^ :][^:]*):(?<line>[0-9]+)[:.](?<column>[0-9]+)(?:-[0-9]+)?:$"),
            message_only: regex("^SEVERITY: (?<message>.*)"),
            failed_recipe: regex(r"^[^ ]+: \*\*\* \[(?<path>[^:]+):(?<line>[0-9]+): (?<target>.*)\] (?<message>.*)"),
            quote: regex(r"^ *(?<line>[0-9]*) \| (?<text>.*)"),
            folders: Vec::new(),
            recipe_folders: Vec::new(),
            place: None,
            found: Vec::new(),
            is_open: false,
            most,
        }
    }

    pub fn read(&mut self, line: &str) {
        self.place = self.place.take().and_then(|(place, left)| Some((place, left.checked_sub(1)?)));
        let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let line = self.colour.replace_all(line.trim_end(), "");
        if let Some(found) = self.quote.captures(&line) {
            return self.read_quote(&found);
        }
        self.is_open = false;
        if line.starts_with("cd ") {
            self.recipe_folders = folders_entered(&line);
        } else if line.contains(':')
            && let Some(message) = self.message_in(&line)
        {
            // A flood of warnings leaves room for the errors.
            self.is_open = self.found.len() < self.most / if is_error(&message) { 1 } else { 2 };
            self.found.extend(self.is_open.then_some(message));
        }
    }

    pub fn finish(self) -> Vec<Message> {
        self.found
    }

    fn read_quote(&mut self, found: &Captures) {
        let last = self.found.last_mut().filter(|_| self.is_open);
        let Some(message) = self.place.as_mut().map(|(message, _)| message).or(last) else { return };
        match &mut message.quote {
            Some(quote) if found["line"].is_empty() => quote.mark(&found["text"]),
            None if found["line"].parse() == Ok(message.diagnostic.line) => {
                message.quote = Some(Quote::new(&found["text"]));
            }
            _ => {}
        }
    }

    fn message_in(&mut self, line: &str) -> Option<Message> {
        if let Some(found) = self.folder.captures(line) {
            // With -j, folders are not left in the order in which they were entered.
            self.folders.retain(|folder| *folder != found["path"]);
            self.folders.extend((&found["verb"] == "Entering").then(|| found["path"].to_owned()));
            self.recipe_folders.clear();
            None
        } else if let Some(found) = self.whole.iter().find_map(|style| style.captures(line)) {
            Some(with_message(self.place_of(&found)?, &found))
        } else if let Some(found) = self.place_only.captures(line) {
            // Of a message's two places, the first is its own.
            self.place = self.place.take().or_else(|| Some((self.place_of(&found)?, LINES_TO_MESSAGE)));
            None
        } else if let Some(found) = self.failed_recipe.captures(line) {
            // After a compiler's own error, make adds nothing.
            self.recipe_folders.clear();
            let mut message = self.place_of(&found).filter(|_| !self.found.iter().any(is_error))?;
            message.diagnostic.message = format!("the recipe for `{}` failed: {}", &found["target"], &found["message"]);
            // A built-in rule has no file.
            Some(message).filter(|message| !message.diagnostic.path.starts_with('<'))
        } else {
            let found = self.message_only.captures(line)?;
            Some(with_message(self.place.take()?.0, &found))
        }
    }

    fn place_of(&self, found: &Captures) -> Option<Message> {
        let part = |name| found.name(name).map(|part| part.as_str());
        let diagnostic = BuildDiagnostic {
            path: part("path").unwrap_or_default().into(),
            in_project: false,
            line: part("line").unwrap_or("1").parse::<u32>().ok()?.max(1),
            column: part("column").and_then(|column| column.parse().ok()).filter(|column| *column > 0),
            severity: Severity::Error,
            message: String::new(),
        };
        let base = Path::new(self.folders.last().map_or("", String::as_str));
        let of_recipe = self.recipe_folders.iter().map(|folder| base.join(folder).to_string_lossy().into_owned());
        let folders = of_recipe.chain(self.folders.last().cloned()).collect();
        Some(Message { diagnostic, folders, quote: None, symbol: part("symbol").map(name_in_source) })
    }
}

fn is_error(message: &Message) -> bool {
    message.diagnostic.severity == Severity::Error
}

/// `solve` for C++'s `heat::solve(int)` and for Fortran's `solve_`.
fn name_in_source(symbol: &str) -> String {
    let name = symbol.split(['(', '<']).next().and_then(|name| name.rsplit([':', ' ']).next()).unwrap_or_default();
    Some(name.trim_end_matches('_')).filter(|name| !name.is_empty()).unwrap_or(symbol).into()
}

fn with_message(place: Message, found: &Captures) -> Message {
    let severity = match found.name("severity").map(|word| word.as_str()) {
        Some("warning" | "Warning") => Severity::Warning,
        Some("note" | "remark") => Severity::Note,
        _ => Severity::Error,
    };
    Message { diagnostic: BuildDiagnostic { severity, message: found["message"].into(), ..place.diagnostic }, ..place }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn messages<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<Message> {
        let mut reader = MessageReader::new(1000);
        lines.into_iter().for_each(|line| reader.read(line));
        reader.finish()
    }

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
/usr/bin/ld: /p/a.c:9: undefined reference to `f'
cd b && cc main.c
main.c:(.text+0x5): undefined reference to `heat::solve(int)'
/usr/bin/ld: cannot find -lblas: No such file or directory
Makefile:3: *** missing separator.  Stop.
make: *** No rule to make target 'x.c', needed by 'x'.  Stop.";
        let found =
            messages(output.split('\n')).into_iter().map(|Message { diagnostic: d, folders, symbol, .. }| {
                format!("{folders:?} {}:{} {:?} {symbol:?} {:?} {}\n", d.path, d.line, d.column, d.severity, d.message)
            });
        expect_test::expect![[r#"
            [] my dir/a.h:3 Some(5) None Error b.h: No such file or directory
            ["/p/src"] a.c:7 Some(1) None Warning unused
            [] heat.f90:4 Some(9) None Error Syntax error in expression at (1)
            [] heat.f90:12 None None Error This name does not have a type.   [Y]
            [] a.c:1 None None Error cannot open source file "b.h"
            [] k.c:5 None None Warning variable unused
            [] /p/a.c:9 None None Error undefined reference to `f'
            ["b"] main.c:1 None Some("solve") Error undefined reference to `heat::solve(int)'
            ["b"] :1 None None Error cannot find -lblas: No such file or directory
            ["b"] Makefile:3 None None Error missing separator
            ["b"] :1 None None Error No rule to make target 'x.c', needed by 'x'
        "#]]
        .assert_eq(&found.collect::<String>());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 8, ..ProptestConfig::default() })]

        #[test]
        fn any_place_counts_from_one(lines in prop::collection::vec("(é|Error)?(:(0|7|99999999999)){0,2}:( error: x)?", 200)) {
            for found in messages(lines.iter().map(String::as_str)) {
                prop_assert!(found.diagnostic.line > 0 && found.diagnostic.column != Some(0));
            }
        }
    }
}
