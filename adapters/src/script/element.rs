//! How an element of an array learns its index, and where it reports and leaves its output.

use super::{
    job_script::{JobScript, path_word},
    parts,
};
use crate::{
    job::gaps::{Piece, has_own_index, pieces},
    output_path::PathPart,
    shell::{ShellFile, quote},
};

const ADOPT_MESSAGES: ShellFile = ShellFile(include_str!("adopt_messages.sh"));
const GATHER: ShellFile = ShellFile(include_str!("gather.sh"));

/// One line for each report, in a log for each host. Touching the folder tells daemons to look. Where the disk has no
/// room for the line, an empty file may still fit.
const REPORT: ShellFile = ShellFile(include_str!("report_element.sh"));

/// Turns the scheduler's index, which counts from 1, into the user's. Its arguments are runs: first, step, length.
const FIND_INDEX: ShellFile = ShellFile(include_str!("find_index.sh"));

impl JobScript<'_> {
    /// It follows the line that sets `RMPROXY_JOB_ID` to the scheduler's id.
    pub(super) fn index(&self, native: &str) -> Vec<String> {
        match (&self.attributes.array, self.part) {
            (None, _) => vec!["unset RMPROXY_ARRAY_INDEX".into()],
            (Some(_), None) => vec![format!("export RMPROXY_ARRAY_INDEX=\"{native}\"")],
            (Some(array), Some(_)) => {
                let runs = array.indices.runs().into_iter();
                let runs: String =
                    runs.map(|(first, last, step)| format!(" {first} {step} {}", (last - first) / step + 1)).collect();
                vec![format!("rmproxy_position=\"{native}\""), FIND_INDEX.code(), format!("rmproxy_find_index{runs}")]
            }
        }
    }

    pub(super) fn element_reporter(&self) -> String {
        let log = quote(&format!("{}/{}", self.inbox, self.token.report_prefix()));
        format!("rmproxy_log={log},$(command -p uname -n){}\n{}", crate::report::LOG_SUFFIX, REPORT.code())
    }

    /// Gives a part the id of the whole array, once the names that need its own are made.
    pub(super) fn join_array(&self) -> Vec<String> {
        let Some(part) = self.part else { return Vec::new() };
        let file = parts::message_file(&self.output.stderr);
        let word = path_word(&file).replace("${RMPROXY_ARRAY_INDEX}", "$rmproxy_position");
        let messages = file.0.contains(&PathPart::Index).then(|| format!("rmproxy_messages={word}"));
        let id = (part > 0).then(|| format!("RMPROXY_JOB_ID={}", parts::id_gap(self.token, 0)));
        messages.into_iter().chain(id).collect()
    }

    /// The scheduler keeps writing to the file that it opened, whatever that is called.
    pub(super) fn adopt_messages(&self) -> Option<String> {
        (self.part.is_some() && self.output.stderr.0.contains(&PathPart::Index)).then(|| ADOPT_MESSAGES.code())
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
        let special = &self.shell.special_exit_codes;
        let kept: String = [137, 143].iter().chain(special).map(|code| format!(" | {code},*")).collect();
        let call = format!(
            "rmproxy_leave() {{ case $1,$rmproxy_signal in *,TERM{kept}) ;; *) rmproxy_gather{files} ;; esac; }}"
        );
        vec![GATHER.code(), call]
    }

    /// One word of the shell, with the element's index and cells in its gaps.
    pub(super) fn filled(&self, word: &str) -> String {
        let columns = match &self.work.table {
            Some(table) => &table.columns[..],
            None if self.attributes.array.is_some() && word.contains("{index}") && !has_own_index(word) => &[],
            None => return quote(word),
        };
        let pieces = pieces(word, columns).into_iter().map(|piece| match piece {
            Piece::Text(text) | Piece::Unknown(text) => quote(text),
            Piece::Cell(column) => format!("\"${column}\""),
            Piece::Index => "\"$RMPROXY_ARRAY_INDEX\"".into(),
        });
        pieces.collect()
    }
}
