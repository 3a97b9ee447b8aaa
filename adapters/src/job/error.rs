//! The errors of a job that cannot be run as it stands.

use rmproxy_protocol::{Error, ErrorKind};

/// The error for a field that cannot be used as it stands.
pub(crate) fn invalid(field: &str, problem: impl AsRef<str>, fix: impl Into<String>) -> Error {
    ErrorKind::InvalidSpec.in_field(field, problem.as_ref()).hint(fix)
}
