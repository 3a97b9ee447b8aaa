//! A mistake in a profile, with its place as data.

use rmproxy_protocol::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct ProfileMistake {
    /// The file's path, unless `error` names it already.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// All is well but that no file names the scheduler.
    pub lacks_scheduler: bool,
    pub error: Box<Error>,
}

impl ProfileMistake {
    pub(super) fn new(file: &str, line: usize, error: Error) -> Self {
        Self { file: Some(file.into()), line: Some(line as u32), ..error.into() }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { error: Box::new(self.error.hint(hint)), ..self }
    }
}

impl From<Error> for ProfileMistake {
    fn from(error: Error) -> Self {
        Self { file: None, line: None, lacks_scheduler: false, error: Box::new(error) }
    }
}

/// The message then starts `FILE:LINE`.
impl From<ProfileMistake> for Error {
    fn from(ProfileMistake { file, line, error, .. }: ProfileMistake) -> Self {
        let Some(file) = file else { return *error };
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        Self { kind: ErrorKind::InvalidProfile, message: format!("{file}{line}: {}", error.message), ..*error }
    }
}
