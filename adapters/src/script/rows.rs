//! How an element of a sweep gets its row. The script holds the table, so no later edit of it reaches the job, and the
//! nodes need no other file.
//!
//! The table is a `case` with a line for each row. A shell parses all of a `case` to run one arm, so a large one stands
//! behind the job's lines, and the element looks its own line up in the script's file.

use super::job_script::JobScript;
use crate::shell::{ShellFile, quote_all};

/// A table up to this size is parsed whole. In a larger one, an element searches about this much.
const STRETCH_BYTES: usize = 32 << 10;

/// Its arguments are the script's file, then pairs: the first row of a stretch, and where in the table that starts. The
/// table starts further into the file, by however much, so the search begins early, and in the middle of a line.
const FIND_ROW: ShellFile = ShellFile(include_str!("find_row.sh"));

impl JobScript<'_> {
    /// The end of the script. `job` gives the job's own lines, from the code that sets the element's cells.
    pub(super) fn with_row(&self, job: impl Fn(Option<String>) -> [Vec<String>; 2]) -> Vec<Vec<String>> {
        let (Some(table), Some(array)) = (&self.work.table, &self.attributes.array) else { return job(None).into() };
        let (mut arms, mut stretches) = (String::new(), Vec::<(u32, usize)>::new());
        for (index, row) in array.indices.as_slice().iter().filter_map(|&index| Some((index, table.row(index)?))) {
            if stretches.last().is_none_or(|(_, start)| arms.len() - start >= STRETCH_BYTES) {
                stretches.push((index, arms.len()));
            }
            arms += &format!("    {index}) set -- {} ;;\n", quote_all(row));
        }
        let names: String = table.columns.iter().zip(1..).map(|(name, at)| format!(" {name}=\"${{{at}}}\"")).collect();
        let set_cells =
            |choice: &str| Some(format!("rmproxy_row() {{\n    {choice}\n    export{names}\n}}\nrmproxy_row"));
        let parsing = job(set_cells(&format!("case $RMPROXY_ARRAY_INDEX in\n{arms}    esac")));
        if stretches.len() == 1 {
            return parsing.into();
        }
        let stretches: String = stretches.iter().map(|(first, start)| format!(" {first} {}", start + 1)).collect();
        let mut parts = vec![vec![FIND_ROW.code(), format!("if rmproxy_find_row \"$0\"{stretches}; then")]];
        parts.extend(job(set_cells(r#"eval "case $RMPROXY_ARRAY_INDEX in $rmproxy_arm esac""#)));
        parts.push(vec![
            "exit; fi".into(),
            "# The same with the whole table, for a shell that does not read this script from a file.".into(),
        ]);
        parts.extend(parsing);
        parts
    }
}
