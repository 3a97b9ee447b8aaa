//! What a job and its build run first.

use rmproxy_protocol::Spec;

/// The profile's entries come before the job's own.
#[derive(Debug)]
pub struct Setup {
    pub modules: Vec<String>,
    /// Shell code, which runs after the modules are loaded.
    pub code: Vec<String>,
}

impl Setup {
    pub(super) fn of(spec: &Spec) -> Self {
        Self { modules: spec.modules.clone(), code: spec.setup.clone() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.modules.is_empty() && self.code.is_empty()
    }
}
