//! `evaluate`. A hover or a watch reads its thread's ranks, and the console all ranks.

use super::{adapter::Adapter, entries::Focusing, variables::Scope};
use rmproxy_protocol::{
    Error, ErrorKind, Ranks, Result,
    debug::{DebugEvaluateParams, DebugGdbParams, DebugRanksParams, Evaluation},
    debug_text,
    methods::{DebugEvaluate, DebugGdb, DebugStacks},
    stacks::{Frame, Unread, fold_recursion},
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Asked {
    expression: String,
    frame_id: Option<u32>,
    context: Option<String>,
    /// Our addition to the protocol.
    ranks: Option<Ranks>,
}

#[derive(Debug, PartialEq)]
enum Typed<'a> {
    Expression(&'a str),
    Where,
    Focus(&'a str),
    Gdb(&'a str),
}

/// Two words in a row are no expression, so most of gdb's commands need no `-exec`.
fn read(line: &str) -> Typed<'_> {
    let (word, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()));
    let is_word =
        word.starts_with(|c: char| c.is_ascii_lowercase()) && word.chars().all(|c| c.is_ascii_lowercase() || c == '-');
    let starts_operand = rest.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '_' | '$'));
    match word {
        "-exec" => Typed::Gdb(rest),
        "where" | "bt" if rest.is_empty() => Typed::Where,
        "focus" if starts_operand => Typed::Focus(rest),
        "print" if !rest.is_empty() && !rest.starts_with('/') => Typed::Expression(rest),
        "p" if starts_operand => Typed::Expression(rest),
        _ if is_word && starts_operand && word != "sizeof" && !word.ends_with('-') => Typed::Gdb(line),
        _ => Typed::Expression(line),
    }
}

impl Adapter {
    pub(super) async fn evaluate(&self, Asked { expression, frame_id, context, ranks }: Asked) -> Result<Value> {
        self.ready()?;
        let scope = frame_id.map(|id| self.memory.lock().handles.frame(id)).transpose()?;
        let is_console = context.is_some_and(|context| context == "repl");
        let own = scope.filter(|_| !is_console && ranks.is_none());
        let (session, ranks) = (self.name.clone(), ranks.or(own.map(|scope| self.ranks_of(scope))));
        // Other ranks have other stacks, so the level counts only once the user has left the innermost frame.
        let frame = scope.and_then(|scope| scope.level).filter(|level| own.is_some() || *level > 0);
        let thread = own.filter(|scope| !scope.is_shared).and_then(|scope| scope.thread);
        let text = match if is_console { read(expression.trim()) } else { Typed::Expression(&expression) } {
            Typed::Expression(expression) => {
                let (expression, path) = (expression.into(), Vec::new());
                let params = DebugEvaluateParams { session, once: None, ranks, thread, frame, expression, path };
                let values = self.daemon.call::<DebugEvaluate>(params).await?;
                return self.describe_values(&values, own, frame);
            }
            Typed::Gdb(command) => {
                let params = DebugGdbParams { session, once: None, ranks, thread, frame, command: command.into() };
                let outputs = self.daemon.call::<DebugGdb>(params).await?;
                if outputs.groups.is_empty() && !outputs.unread.is_empty() {
                    return Err(failure(&outputs.unread));
                }
                self.memory.lock().paths.in_text(&debug_text::gdb(&outputs))
            }
            Typed::Focus(chosen) => {
                let ranks = (chosen != "all").then(|| chosen.parse::<Ranks>()).transpose();
                let ranks = ranks.map_err(|problem| ErrorKind::InvalidParams.error(problem))?;
                let text = format!("steps move {}", ranks.as_ref().map_or("all ranks".into(), Ranks::named));
                let _turn = self.turn.lock().await;
                self.focus(Focusing { ranks })?;
                self.announce(false).await;
                text
            }
            Typed::Where => {
                let stacks = self.daemon.call::<DebugStacks>(DebugRanksParams { session, ranks }).await?;
                let call = |frame: &Frame| {
                    format!("{}  {}", frame.function, super::frames::place(frame)).trim_end().to_owned()
                };
                let rows = stacks
                    .groups
                    .iter()
                    .map(|it| (&it.ranks, Vec::from_iter(fold_recursion(&it.frames).iter().map(call)).join("  <  ")));
                debug_text::rows(rows.chain(stacks.unread.iter().map(debug_text::unread)))
            }
        };
        Ok(json!({"result": text, "variablesReference": 0}))
    }

    /// A value that all the ranks share can be opened, in the first of them.
    fn describe_values(&self, values: &Evaluation, own: Option<Scope>, level: Option<u32>) -> Result<Value> {
        let group = match (&values.groups[..], own) {
            ([], _) => return Err(failure(&values.unread)),
            (_, Some(scope)) => return self.memory.lock().handles.describe_across(scope, values, "result"),
            ([group], None) if values.unread.is_empty() => group,
            _ => return Ok(json!({"result": debug_text::evaluation(values), "variablesReference": 0})),
        };
        let scope = Scope { rank: group.ranks.first().unwrap_or_default(), thread: None, level, is_shared: false };
        let mut shown = self.memory.lock().handles.describe(scope, &group.variable, "result")?;
        shown["result"] = debug_text::evaluation(values).into();
        Ok(shown)
    }
}

fn failure(unread: &[Unread]) -> Error {
    match unread {
        [Unread { reason, hint, .. }] => Error { hint: hint.clone(), ..ErrorKind::InvalidParams.error(reason) },
        _ => ErrorKind::InvalidParams.error(debug_text::rows(unread.iter().map(debug_text::unread))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_never_taken_for_a_command() {
        for line in ["n", "step", "p", "p - 1", "x * y", "a- b", "n == 3", "sizeof x", "f (1)", "u(1, 2)"] {
            assert_eq!(read(line), Typed::Expression(line));
        }
        assert_eq!([read("p n"), read("print -n")], [Typed::Expression("n"), Typed::Expression("-n")]);
        assert_eq!([read("info locals"), read("-exec  x/4g u")], [Typed::Gdb("info locals"), Typed::Gdb("x/4g u")]);
    }
}
