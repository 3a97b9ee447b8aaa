//! How an element of an array learns its index, and where it reports and leaves its output.

use super::{
    JobScript,
    gaps::{Piece, pieces},
    lines_of, path_word, quote,
};
use crate::{PathPart, plan::parts};

const GATHER: &str = include_str!("gather.sh");

/// One line for each report, in a log for each host. Touching the folder tells daemons to look. Where the disk has no
/// room for the line, an empty file may still fit.
const REPORT: &str = r#"rmproxy_report() {
    printf '\n%s %s\n' "${rmproxy_prefix##*/},$1" "$(command -p date +%s.%N)" 2>/dev/null >>"$rmproxy_log" ||
        true 2>/dev/null >"$rmproxy_prefix,$1"
    command -p touch -c "${rmproxy_prefix%/*}" 2>/dev/null || true
}"#;

/// Turns the scheduler's index, which counts from 1, into the user's. Its arguments are runs: first, step, length.
const FIND_INDEX: &str = r#"rmproxy_find_index() {
    rmproxy_skipped=$((rmproxy_position - 1))
    while [ "$rmproxy_skipped" -ge "$3" ]; do rmproxy_skipped=$((rmproxy_skipped - $3)); shift 3; done
    export RMPROXY_ARRAY_INDEX=$(($1 + $2 * rmproxy_skipped))
}"#;

impl JobScript<'_> {
    /// It follows the line that sets `RMPROXY_JOB_ID` to the scheduler's id.
    pub(super) fn index(&self, native: &str) -> Vec<String> {
        match (&self.spec.array, self.part) {
            (None, _) => vec!["unset RMPROXY_ARRAY_INDEX".into()],
            (Some(_), None) => vec![format!("export RMPROXY_ARRAY_INDEX=\"{native}\"")],
            (Some(array), Some(_)) => {
                let runs = array.indices.runs().into_iter();
                let runs: String =
                    runs.map(|(first, last, step)| format!(" {first} {step} {}", (last - first) / step + 1)).collect();
                vec![format!("rmproxy_position=\"{native}\""), FIND_INDEX.into(), format!("rmproxy_find_index{runs}")]
            }
        }
    }

    pub(super) fn element_reporter(&self) -> String {
        let log = quote(&format!("{}/{}", self.request.inbox, self.request.token.report_prefix()));
        format!("rmproxy_log={log},$(command -p uname -n){}\n{REPORT}", crate::report::LOG_SUFFIX)
    }

    /// Gives a part the id of the whole array, once the names that need its own are made.
    pub(super) fn join_array(&self) -> Vec<String> {
        let Some(part) = self.part else { return Vec::new() };
        let file = parts::message_file(&self.output.stderr);
        let word = path_word(&file).replace("${RMPROXY_ARRAY_INDEX}", "$rmproxy_position");
        let messages = file.0.contains(&PathPart::Index).then(|| format!("rmproxy_messages={word}"));
        let id = (part > 0).then(|| format!("RMPROXY_JOB_ID={}", parts::id_gap(self.request.token, 0)));
        messages.into_iter().chain(id).collect()
    }

    /// The scheduler keeps writing to the file that it opened, whatever that is called.
    pub(super) fn adopt_messages(&self) -> Option<String> {
        (self.part.is_some() && self.output.stderr.0.contains(&PathPart::Index)).then(|| {
            r#"[ "$RMPROXY_ATTEMPT" -eq 1 ] && [ ! -d "$rmproxy_stderr" ] && [ ! -h "$rmproxy_stderr" ] &&
    command -p mv -f "$rmproxy_messages" "$rmproxy_stderr" 2>/dev/null || command -p rm -f "$rmproxy_messages""#
                .into()
        })
    }

    /// Has the element move its output into the array's files when it ends.
    pub(super) fn gathering(&self) -> Vec<String> {
        let streams = [("stdout", &self.shared.stdout), ("stderr", &self.shared.stderr)];
        let pair =
            |(stream, path): (_, &Option<_>)| Some(format!(" \"$rmproxy_{stream}\" {}", path_word(path.as_ref()?)));
        let files: String = streams.into_iter().filter_map(pair).collect();
        if files.is_empty() {
            return Vec::new();
        }
        // The scheduler may still write why it ended the element, or run it again.
        let special = self.request.scheduler.job_variables().special_exit_codes;
        let kept: String = [137, 143].iter().chain(&special).map(|code| format!(" | {code},*")).collect();
        let call = format!(
            "rmproxy_leave() {{ case $1,$rmproxy_signal in *,TERM{kept}) ;; *) rmproxy_gather{files} ;; esac; }}"
        );
        lines_of(GATHER).chain([call]).collect()
    }

    /// One word of the shell, with the element's cells in its gaps.
    pub(super) fn filled(&self, word: &str) -> String {
        let Some(table) = self.table else { return quote(word) };
        let pieces = pieces(word, &table.columns).into_iter().map(|piece| match piece {
            Piece::Text(text) | Piece::Unknown(text) => quote(text),
            Piece::Cell(column) => format!("\"${column}\""),
            Piece::Index => "\"$RMPROXY_ARRAY_INDEX\"".into(),
        });
        pieces.collect()
    }
}
