//! The profiles of schedulers that have no adapter, which `proxyctl init --from` writes.

use rmproxy_protocol::{
    ErrorKind, Result,
    reading::{near_match, quoted},
};

/// A file of `profiles/` that works as it stands.
#[derive(Clone, Copy, Debug)]
pub struct ShippedProfile {
    pub name: &'static str,
    pub text: &'static str,
}

impl ShippedProfile {
    pub const ALL: [Self; 3] = [
        Self { name: "flux", text: include_str!("../../../profiles/flux.yaml") },
        Self { name: "htcondor", text: include_str!("../../../profiles/htcondor.yaml") },
        Self { name: "task-spooler", text: include_str!("../../../profiles/task-spooler.yaml") },
    ];

    pub fn named(wanted: &str) -> Result<Self> {
        let lower = wanted.trim().to_ascii_lowercase();
        Self::ALL.into_iter().find(|profile| profile.name == lower).ok_or_else(|| {
            let names = Self::ALL.map(|profile| profile.name);
            let question = near_match(&lower, names).map(|meant| format!("; did you mean `{meant}`?"));
            ErrorKind::InvalidParams
                .in_field("from", format!("no profile {} is shipped{}", quoted(wanted), question.unwrap_or_default()))
                .hint(format!("use one of: {}. Slurm and the other built-in schedulers need none", names.join(", ")))
        })
    }
}
