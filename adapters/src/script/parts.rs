//! What the scripts and the submit commands of an array's parts must agree on.

use crate::{
    output_path::{OutputPath, PathPart},
    report::Token,
};

/// Stands for the id of a part until the scheduler has given it. The nonce keeps it apart from any user's text.
pub(crate) fn id_gap(token: &Token, part: usize) -> String {
    format!("ID-OF-PART-{part}-{:08x}", token.nonce)
}

/// Where the scheduler writes its messages about an element. It can only name the file by its own id and index,
/// so the job's script renames it to `stderr`.
pub(crate) fn message_file(stderr: &OutputPath) -> OutputPath {
    let (Some(PathPart::Text(start)), true) = (stderr.0.first(), stderr.0.contains(&PathPart::Index)) else {
        return stderr.clone();
    };
    let folder = start.rsplit_once('/').map_or("", |(folder, _)| folder);
    OutputPath(vec![
        PathPart::Text(format!("{folder}/.rmproxy-")),
        PathPart::Id,
        PathPart::Text("_".into()),
        PathPart::Index,
    ])
}
