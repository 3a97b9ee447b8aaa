//! All that goes into the script of a command job.

use crate::{
    job::{Attributes, CommandJob, ResolvedJob},
    launcher::Launch,
    output_path::{OutputFiles, OutputPath, PathPart, SharedFiles},
    profile::{InterconnectProfile, Profile},
    report::Token,
    shell::{JobShell, quote},
};

pub(crate) struct JobScript<'a> {
    pub job: &'a ResolvedJob,
    /// That of `job`.
    pub work: &'a CommandJob,
    /// With the launcher's sizes.
    pub attributes: &'a Attributes,
    pub profile: &'a Profile,
    pub shell: &'a JobShell,
    pub token: &'a Token,
    /// The absolute path of the folder for reports.
    pub inbox: &'a str,
    /// Where the job keeps what it shares with its companions.
    pub elastic_folder: &'a str,
    pub umask: u32,
    /// Whether bash is on the cluster's PATH.
    pub has_bash: bool,
    /// Whether the client exports shell functions, which dash would not pass on.
    pub has_functions: bool,
    /// Set if the script is for one part of an array. `attributes` then has only that part's indices.
    pub part: Option<usize>,
    pub shared: &'a SharedFiles,
    pub directives: &'a [String],
    pub prologue: &'a [String],
    pub output: &'a OutputFiles,
    pub interconnects: &'a [(&'a String, &'a InterconnectProfile)],
    pub launch: &'a Launch,
}

/// The path as a word of shell code.
pub(super) fn path_word(path: &OutputPath) -> String {
    let parts = path.0.iter().map(|part| match part {
        PathPart::Text(text) => quote(text),
        PathPart::Id => "${RMPROXY_JOB_ID}".into(),
        PathPart::Index => "${RMPROXY_ARRAY_INDEX}".into(),
    });
    parts.collect()
}
