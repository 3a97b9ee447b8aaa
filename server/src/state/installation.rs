//! Which of a scheduler's installations a job went to.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What it takes to reach one controller, of the several that a profile's commands may talk to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Installation {
    /// Those of the profile's site variables that are set. They alone tell one installation from another.
    pub variables: BTreeMap<String, String>,
    /// The folder of the scheduler's commands, for a daemon that does not have them on its PATH.
    pub programs: Option<String>,
}

impl Installation {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.variables == other.variables
    }
}
