//! The commands at the prompt. What is not one of ours is gdb's.

use rmproxy_protocol::{Error, ErrorKind, Ranks, Result, debug::Motion, reading::quoted};

pub(super) const HELP: &str = "\
break FILE:LINE [if COND]   b    stop there, or at a LINE or a FUNCTION
delete [NUMBER...]          d    remove breakpoints; by default, all
info breakpoints            i b  list them
continue                    c    run until the ranks stop, or wait for one that has stopped
next [COUNT]                n    run to the next line
step [COUNT]                s    the same, and into calls
finish                      fin  run until the function returns
pause                            stop the ranks; Ctrl-C stops them all
where                       bt   the ranks' stacks, merged
info ranks                       which ranks are stopped, waiting or running
print EXPR                  p    its value in each rank
up [COUNT], down [COUNT]         look at the caller, or back
frame [LEVEL]               f    look at that frame
list [[FILE:]LINE]          l    show the source
focus RANKS                      let commands go only to these ranks, as in 2 or 0-3,8, or to `all`
quit                        q    end a job that was launched here, and let an attached one run on
detach                           leave, and let the job run on

Any other command goes to the gdb of each rank in focus, as in `info locals` or `watch x`; `help COMMAND` is gdb's help.
`gdb COMMAND` sends one that is listed above, as in `gdb info breakpoints`.
An empty line repeats next, step, up, down or list.";

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Command {
    Break {
        location: Location,
        condition: Option<String>,
    },
    /// None means all.
    Delete(Vec<u32>),
    Breakpoints,
    Move(Motion, u32),
    Pause,
    /// From Ctrl-C, which ignores the focus.
    PauseAll,
    Where,
    Ranks,
    Print(String),
    /// So many frames towards the caller.
    Climb(i64),
    Frame(Option<u32>),
    List(Location),
    /// `None` is all ranks.
    Focus(Option<Option<Ranks>>),
    Quit {
        detach: bool,
    },
    Help,
    Gdb(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Location {
    Here,
    Line(Option<String>, u32),
    Function(String),
}

impl Command {
    /// What an empty line does after this.
    pub(super) fn repeated(&self) -> Option<Self> {
        match self {
            Self::Move(Motion::Next | Motion::Step, _) | Self::Climb(_) => Some(self.clone()),
            Self::List(_) => Some(Self::List(Location::Here)),
            _ => None,
        }
    }
}

/// `line` is not blank.
pub(super) fn parse(line: &str) -> Result<Command> {
    let line = line.trim();
    let (word, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()));
    let is = |short: &str, long: &str| abbreviates(word, short, long);
    let count = || if rest.is_empty() { Ok(1) } else { number(rest) };
    let bare =
        |command| if rest.is_empty() { Ok(command) } else { Err(refusal(format!("`{word}` takes nothing more"))) };
    match word {
        _ if is("b", "break") => breakpoint(rest),
        "d" | "del" | "delete" => rest.split_whitespace().map(number).collect::<Result<_>>().map(Command::Delete),
        _ if is("i", "info") && word != "in" && abbreviates(rest, "b", "breakpoints") => Ok(Command::Breakpoints),
        "i" | "info" if rest == "ranks" => Ok(Command::Ranks),
        // The ranks have been started, and a habit from gdb must not start one of them again.
        "c" | "cont" | "continue" | "r" | "run" => bare(Command::Move(Motion::Continue, 1)),
        "n" | "next" => Ok(Command::Move(Motion::Next, count()?)),
        "s" | "step" => Ok(Command::Move(Motion::Step, count()?)),
        _ if is("fin", "finish") => bare(Command::Move(Motion::Finish, 1)),
        "pause" | "interrupt" => bare(Command::Pause),
        "where" | "bt" | "backtrace" if rest.is_empty() => Ok(Command::Where),
        "p" | "print" if rest.is_empty() => Err(refusal("`print` needs an expression".into())),
        "p" | "print" if !rest.starts_with('/') => Ok(Command::Print(rest.into())),
        "up" => Ok(Command::Climb(count()?.into())),
        "down" => Ok(Command::Climb(-i64::from(count()?))),
        "f" | "frame" => Ok(Command::Frame((!rest.is_empty()).then(|| number(rest)).transpose()?)),
        "l" | "list" if !matches!(location(rest), Location::Function(_)) => Ok(Command::List(location(rest))),
        "focus" if rest.is_empty() => Ok(Command::Focus(None)),
        "focus" if rest == "all" => Ok(Command::Focus(Some(None))),
        "focus" => rest.parse().map(|ranks| Command::Focus(Some(Some(ranks)))).map_err(refusal),
        _ if is("q", "quit") || word == "exit" => bare(Command::Quit { detach: false }),
        "detach" => bare(Command::Quit { detach: true }),
        "h" | "help" | "?" if rest.is_empty() => Ok(Command::Help),
        "gdb" if !rest.is_empty() => Ok(Command::Gdb(rest.into())),
        _ => Ok(Command::Gdb(line.into())),
    }
}

fn abbreviates(word: &str, shortest: &str, whole: &str) -> bool {
    word.starts_with(shortest) && whole.starts_with(word)
}

fn breakpoint(text: &str) -> Result<Command> {
    let is_keyword = |at: &usize| {
        let (before, after) = (&text[..*at], &text[at + 2..]);
        before.chars().last().is_none_or(char::is_whitespace)
            && after.chars().next().is_none_or(|next| next.is_whitespace() || next == '(')
    };
    let Some(at) = text.match_indices("if").map(|(at, _)| at).find(is_keyword) else {
        return Ok(Command::Break { location: location(text), condition: None });
    };
    match text[at + 2..].trim() {
        "" => Err(refusal("`if` needs a condition".into())),
        condition => Ok(Command::Break { location: location(text[..at].trim()), condition: Some(condition.into()) }),
    }
}

fn location(text: &str) -> Location {
    let (file, line) = text.rsplit_once(':').map_or((None, text), |(file, line)| (Some(file), line));
    match line.trim().parse() {
        Ok(line) => Location::Line(file.map(|file| file.trim().trim_matches(['"', '\'']).into()), line),
        Err(_) if text.is_empty() => Location::Here,
        Err(_) => Location::Function(text.into()),
    }
}

fn number(text: &str) -> Result<u32> {
    text.parse().map_err(|_| refusal(format!("{} is not a number", quoted(text))))
}

pub(super) fn refusal(problem: String) -> Error {
    ErrorKind::InvalidParams.error(problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_ours_or_else_gdbs() {
        let lines = [
            "b 'my dir/if.c':8 if(i == 1)",
            "break ns::shift",
            "br 12",
            "break if x",
            "break f if",
            "d 1 2",
            "d x",
            "i b",
            "info locals",
            "n 3",
            "c 2",
            "bt",
            "bt full",
            "p a[1] + 2",
            "p/x n",
            "print /x n",
            "down 2",
            "l main",
            "focus 3,0-1",
            "focus 3-1",
            "disp x",
            "q",
        ];
        let parsed = lines.map(|line| parse(line).map_or_else(|error| error.message, |it| format!("{it:?}")) + "\n");
        expect_test::expect![[r#"
            Break { location: Line(Some("my dir/if.c"), 8), condition: Some("(i == 1)") }
            Break { location: Function("ns::shift"), condition: None }
            Break { location: Line(None, 12), condition: None }
            Break { location: Here, condition: Some("x") }
            `if` needs a condition
            Delete([1, 2])
            "x" is not a number
            Breakpoints
            Gdb("info locals")
            Move(Next, 3)
            `c` takes nothing more
            Where
            Gdb("bt full")
            Print("a[1] + 2")
            Gdb("p/x n")
            Gdb("print /x n")
            Climb(-2)
            Gdb("l main")
            Focus(Some(Some(Ranks([(0, 1), (3, 3)]))))
            "3-1" is not a set of ranks: write it as 2, 0-7 or 0-1,3
            Gdb("disp x")
            Quit { detach: false }
        "#]]
        .assert_eq(&parsed.concat());
    }

    #[test]
    fn gdb_gets_a_command_of_ours_when_it_is_named() {
        assert_eq!(parse("gdb  delete 1"), Ok(Command::Gdb("delete 1".into())));
    }

    #[test]
    fn no_line_panics() {
        let pieces = ["b", "break", " ", "if", "é", ":", "(", "4294967296", "1", "-", ",", "focus", "l", "'", "\u{a0}"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let line: String = (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            if let Ok(Command::Gdb(passed)) = parse(&line) {
                assert_eq!(passed, line.trim());
            }
        }
    }
}
