//! The core of an explanation: its cause, and what to do about it.

use super::advice::Advice;
use rmproxy_protocol::{Spec, explain::Cause};

pub(super) struct Finding {
    pub cause: Cause,
    /// What follows "job 12".
    pub words: String,
    pub details: Vec<String>,
    pub advice: Vec<Advice>,
    pub suggested: Option<Spec>,
}

impl Finding {
    pub(super) fn new(cause: Cause, words: impl Into<String>) -> Self {
        Self { cause, words: words.into(), details: Vec::new(), advice: Vec::new(), suggested: None }
    }

    pub(super) fn advise_if(self, advice: Option<Advice>) -> Self {
        advice.into_iter().fold(self, Self::advise)
    }

    pub(super) fn advise(mut self, advice: impl Into<Advice>) -> Self {
        self.advice.push(advice.into());
        self
    }
}
