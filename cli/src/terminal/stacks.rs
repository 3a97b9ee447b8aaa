//! Merged stacks as text. What these functions return is escaped, and ready for `terminal::print`.

use super::{BAD, BOLD, GOOD, WAITING, text};
use anstyle::Style;
use rmproxy_client::project::Sources;
use rmproxy_protocol::stacks::{Activity, Frame, Group, Threads, fold_recursion, merge};
use std::io::{self, IsTerminal};
use unicode_width::UnicodeWidthStr;

const DIM: Style = Style::new().dimmed();
/// A longer list of ranks does not push the other rows to the right.
const WIDEST_LABEL: usize = 24;
/// A longer name does not push the other frames' places to the right.
const WIDEST_FUNCTION: usize = 48;

/// A line for each group, the innermost call first. Where that is too wide for the terminal, a line for each frame.
/// A recursion is cut short, so ranks that differ only in its depth share a line.
pub(crate) fn groups(groups: &[Group], sources: &Sources) -> String {
    let width = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let mut groups = groups.to_vec();
    for Group { frames, threads, .. } in &mut groups {
        *frames = fold_recursion(frames);
        threads.iter_mut().for_each(|threads| threads.frames = fold_recursion(&threads.frames));
    }
    draw(&merge(groups), sources, width.map(|(columns, _)| columns.into()).filter(|columns| *columns > 0))
}

/// A line for each frame, whatever the width.
pub(crate) fn groups_at_length(groups: &[Group], sources: &Sources) -> String {
    draw(groups, sources, Some(0))
}

/// Gives the frames' files their absolute paths here, for `--json`.
pub(crate) fn localize(groups: &mut [Group], sources: &Sources) {
    for Group { frames, threads, .. } in groups {
        localize_frames(frames, sources);
        threads.iter_mut().for_each(|threads| localize_frames(&mut threads.frames, sources));
    }
}

pub(crate) fn localize_frames(frames: &mut [Frame], sources: &Sources) {
    for file in frames.iter_mut().filter_map(|frame| frame.file.as_mut()) {
        *file = sources.local(file).map_or(file.clone(), |path| path.to_string_lossy().into());
    }
}

/// `heat.c:88`, or else the library and offset. It is empty where only the name is worth showing.
pub(crate) fn place(frame: &Frame, sources: &Sources) -> String {
    let short = |file: &String| sources.shown(file).unwrap_or_else(|| file.rsplit('/').next().unwrap_or(file).into());
    text::line(&match (frame.file.as_ref().map(short), frame.line, &frame.library, frame.offset) {
        (Some(file), Some(line), ..) => format!("{file}:{line}"),
        (Some(file), ..) => file,
        (_, _, Some(library), Some(offset)) => format!("{library}+{offset:#x}"),
        (_, _, Some(library), _) if frame.function == Frame::UNKNOWN => library.clone(),
        _ => String::new(),
    })
}

/// One stack, with its texts escaped.
struct Row {
    label: String,
    style: Style,
    /// The function and the place of each frame.
    calls: Vec<(String, String)>,
    remark: String,
    is_of_threads: bool,
}

fn draw(groups: &[Group], sources: &Sources, width: Option<usize>) -> String {
    let largest = groups.iter().map(|group| group.ranks.len()).max().unwrap_or_default();
    let calls = |frames: &[Frame]| frames.iter().map(|it| (text::line(&it.function), place(it, sources))).collect();
    let mut rows = Vec::new();
    for group in groups {
        let run = group.run.as_ref().map(|run| format!("run {run}, ")).unwrap_or_default();
        let is_odd = group.ranks.len() * 2 <= largest;
        rows.push(Row {
            label: text::line(&format!("{run}{}", group.ranks.named())),
            style: if is_odd { WAITING.bold() } else { BOLD },
            calls: calls(&group.frames),
            remark: remark(group),
            is_of_threads: false,
        });
        rows.extend(group.threads.iter().map(|Threads { ranks, count, frames }| {
            let whose = if *ranks == group.ranks { String::new() } else { format!(" of {}", ranks.named()) };
            let noun = if *count == 1 {
                "thread"
            } else if ranks.len() == 1 {
                "threads"
            } else {
                "threads in all"
            };
            let label = format!("  + {count} {noun}{whose}");
            Row { label, style: DIM, calls: calls(frames), remark: String::new(), is_of_threads: true }
        }));
    }
    let lines = across(&rows);
    let fits = |width| lines.iter().all(|line| anstream::adapter::strip_str(line).to_string().width() <= width);
    if width.is_none_or(fits) { lines.join("\n") } else { down(&rows) }
}

fn remark(group: &Group) -> String {
    let mut parts = Vec::from_iter(group.activities.iter().filter_map(|it| {
        let (words, style) = match it.activity {
            Activity::Busy => ("busy", GOOD),
            Activity::Waiting => ("stuck? polling", WAITING),
            Activity::Blocked => ("stuck? asleep", WAITING),
            Activity::Stopped => ("stopped", BAD),
            Activity::Starved => ("got no CPU", WAITING),
            Activity::Unknown => return None,
        };
        let whose = if it.ranks == group.ranks { String::new() } else { format!("{}: ", it.ranks) };
        Some(format!("{whose}{style}{words}{style:#}"))
    }));
    parts.extend(group.pid.zip(group.host.as_ref()).map(|(pid, host)| format!("pid {pid} on {}", text::line(host))));
    if parts.is_empty() { String::new() } else { format!("   [{}]", parts.join("; ")) }
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn widest<'a>(texts: impl Iterator<Item = &'a String>, most: usize) -> usize {
    texts.map(|text| text.width()).filter(|width| *width <= most).max().unwrap_or_default()
}

/// Stacks of the same depth line up, so that their differences show.
fn across(rows: &[Row]) -> Vec<String> {
    let label_width = widest(rows.iter().map(|row| &row.label), WIDEST_LABEL);
    let mut widths = std::collections::HashMap::<_, (usize, usize)>::new();
    for row in rows {
        for (depth, (function, place)) in row.calls.iter().enumerate() {
            let widest = widths.entry((row.calls.len(), depth)).or_default();
            *widest = (widest.0.max(function.width()), widest.1.max(place.width()));
        }
    }
    let line = |Row { label, style, calls, remark, .. }: &Row| {
        let calls = calls.iter().enumerate().map(|(depth, (function, place))| match widths[&(calls.len(), depth)] {
            (functions, 0) => padded(function, functions),
            (functions, places) => format!("{}  {}", padded(function, functions), padded(place, places)),
        });
        let calls = Vec::from_iter(calls).join(&format!("  {DIM}<{DIM:#}  "));
        format!("{style}{}{style:#}   {}{remark}", padded(label, label_width), calls.trim_end())
    };
    rows.iter().map(line).collect()
}

fn down(rows: &[Row]) -> String {
    let mut lines = Vec::new();
    for Row { label, style, calls, remark, is_of_threads } in rows {
        lines.extend((!is_of_threads && !lines.is_empty()).then(String::new));
        lines.push(format!("{style}{label}{style:#}{remark}"));
        let (indent, width) =
            (if *is_of_threads { 6 } else { 4 }, widest(calls.iter().map(|it| &it.0), WIDEST_FUNCTION));
        let line = |(function, place): &(String, String)| format!("{:indent$}{}  {place}", "", padded(function, width));
        lines.extend(calls.iter().map(|call| line(call).trim_end().to_owned()));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use serde_json::json;

    fn drawn(width: Option<usize>) -> String {
        let at = |function, file, line| json!({"function": function, "file": file, "line": line});
        let groups = json!([
            {
                "ranks": "0-1,3-63",
                "frames": [{"function": "MPI_Barrier"}, at("finish_step", "/a/heat.c", 88), at("main", "heat.c", 120)],
            },
            {
                "ranks": "2",
                "frames": [{"function": "MPI_Recv"}, at("exchange", "halo.c", 41), at("main", "heat.c", 117)],
                "activities": [{"activity": "waiting", "ranks": "2"}],
                "threads": [{"ranks": "2", "count": 3, "frames": [{"function": "??", "library": "a\n", "offset": 32}]}],
            },
        ]);
        let groups: Vec<_> = serde_json::from_value(groups).unwrap();
        anstream::adapter::strip_str(&(draw(&groups, &Sources::default(), width) + "\n")).to_string()
    }

    #[test]
    fn stacks_line_up_and_go_down_a_narrow_terminal() {
        expect![[r#"
            ranks 0-1,3-63   MPI_Barrier  <  finish_step  heat.c:88  <  main  heat.c:120
            rank 2           MPI_Recv     <  exchange     halo.c:41  <  main  heat.c:117   [stuck? polling]
              + 3 threads    ??  a\n+0x20
        "#]]
        .assert_eq(&drawn(None));
        expect![[r#"
            ranks 0-1,3-63
                MPI_Barrier
                finish_step  heat.c:88
                main         heat.c:120

            rank 2   [stuck? polling]
                MPI_Recv
                exchange  halo.c:41
                main      heat.c:117
              + 3 threads
                  ??  a\n+0x20
        "#]]
        .assert_eq(&drawn(Some(60)));
    }
}
