//! A debug session's answers as plain text, the same in the terminal and in an editor's console. Nothing is escaped.

use crate::{
    Ranks,
    debug::{Evaluation, GdbOutputs, RankState, RankStatus, StopReason},
    stacks::{Frame, Unread},
};

/// A longer list of ranks does not push the other rows to the right.
const WIDEST_LABEL: usize = 24;

/// A row for each set of ranks. A text of several lines goes below its ranks.
pub fn rows<'a>(rows: impl IntoIterator<Item = (&'a Ranks, String)>) -> String {
    let rows = Vec::from_iter(rows.into_iter().map(|(ranks, text)| (ranks.named(), text)));
    let width = rows.iter().map(|row| row.0.len()).filter(|width| *width <= WIDEST_LABEL).max().unwrap_or_default();
    let row = |(label, text): &(String, String)| match text.trim_end() {
        text if text.contains('\n') => format!("{label}\n    {}", text.replace('\n', "\n    ")),
        text => format!("{label:width$}   {text}"),
    };
    Vec::from_iter(rows.iter().map(row)).join("\n")
}

/// The row of ranks that gave no answer.
pub fn unread(Unread { ranks, reason, hint, .. }: &Unread) -> (&Ranks, String) {
    (ranks, format!("error: {reason}{}", hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default()))
}

pub fn evaluation(Evaluation { groups, minimum, maximum, nan, unread }: &Evaluation) -> String {
    let values = groups.iter().map(|group| (&group.ranks, group.variable.value.clone()));
    let table = rows(values.chain(unread.iter().map(self::unread)));
    let ends = [("min", minimum), ("max", maximum)].into_iter().filter_map(|(name, end)| {
        end.as_ref().map(|end| format!("{name} {} ({})", end.variable.value, end.ranks.named()))
    });
    let summary = Vec::from_iter(ends.chain((!nan.is_empty()).then(|| format!("NaN on {}", nan.named()))));
    if summary.is_empty() { table } else { format!("{table}\n{}", summary.join(", ")) }
}

/// Empty if no rank printed anything.
pub fn gdb(GdbOutputs { groups, unread }: &GdbOutputs) -> String {
    let texts = groups.iter().filter(|it| !it.text.trim().is_empty()).map(|it| (&it.ranks, it.text.clone()));
    rows(texts.chain(unread.iter().map(self::unread)))
}

/// Such as `breakpoint 1 in main at heat.c:88`. `place` gives a frame's file and line, or nothing.
pub fn status(status: &RankStatus, place: impl Fn(&Frame) -> String) -> String {
    let RankStatus { state, reason, frame, call, breakpoint, signal, exit_code, detail, .. } = status;
    let mut text = match (state, reason, signal) {
        (RankState::Running, ..) => return "running".into(),
        (RankState::Blocked, ..) => "waiting".into(),
        (RankState::Lost, ..) => "lost".into(),
        (RankState::Exited, _, Some(signal)) => format!("ended by {signal}"),
        (RankState::Exited, ..) => exit_code.map_or("ended".into(), |code| format!("exited with code {code}")),
        (_, Some(StopReason::Signal), Some(signal)) => signal.clone(),
        (_, Some(StopReason::Breakpoint), _) => breakpoint.map_or("breakpoint".into(), |id| format!("breakpoint {id}")),
        (_, Some(StopReason::Pause), _) => "paused".into(),
        _ => "stopped".into(),
    };
    text.extend(call.iter().map(|call| format!(" in {call}")));
    if let Some(frame) = frame.as_ref().filter(|frame| Some(&frame.function) != call.as_ref()) {
        text += &format!("{} {}", if call.is_some() { ", called by" } else { " in" }, frame.function);
        text.extend(Some(place(frame)).filter(|place| !place.is_empty()).map(|place| format!(" at {place}")));
    }
    text.extend(detail.iter().map(|detail| format!(": {detail}")));
    text
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use serde_json::{from_value, json};

    #[test]
    fn the_odd_value_shows_at_once() {
        let (low, high) = (json!({"ranks": "0,3-9", "value": "0.5"}), json!({"ranks": "1", "value": "7"}));
        let values = json!({
            "groups": [low, high, {"ranks": "2", "value": "-nan(0x8)"}], "minimum": low, "maximum": high, "nan": "2",
            "unread": [{"ranks": "10", "reason": "two\nlines"}],
        });
        expect![[r#"
            ranks 0,3-9   0.5
            rank 1        7
            rank 2        -nan(0x8)
            rank 10
                error: two
                lines
            min 0.5 (ranks 0,3-9), max 7 (rank 1), NaN on rank 2"#]]
        .assert_eq(&super::evaluation(&from_value(values).unwrap()));
    }
}
