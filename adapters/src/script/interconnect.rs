//! How a job learns which interconnect it got, and takes on its settings.

use super::{environment::exports, job_script::JobScript};
use crate::shell::{quote, quote_all};
use rmproxy_protocol::{ErrorKind, Result};

const ALL_NODES_HAVE: &str =
    r#"rmproxy_all_have() { ! printf '%s\n' "$rmproxy_features" | sed 's/.*/,&,/' | grep -qvF ",$1,"; }"#;

impl JobScript<'_> {
    /// Reports the start with the interconnect that all nodes share, and ends the job if there is none.
    pub(super) fn start_on_interconnect(&self) -> Result<Vec<String>> {
        let Some(features) = &self.shell.node_features else {
            let problem = "this scheduler cannot tell a job which interconnect it got";
            return Err(ErrorKind::Unsupported.in_field("interconnect", problem).hint("leave it out"));
        };
        // The scheduler's commands may be found only after the profile's set-up.
        let setup = self.profile.setup.iter().map(|code| format!("eval {} >/dev/null 2>&1; ", quote(code)));
        let mut lines = vec![
            format!("rmproxy_features=$({}{features})", setup.collect::<String>()),
            ALL_NODES_HAVE.into(),
            "export RMPROXY_INTERCONNECT=".into(),
        ];
        lines.extend(self.interconnects.iter().map(|(name, interconnect)| {
            let (name, feature) = (quote(name), quote(&interconnect.matches));
            format!("[ -n \"$RMPROXY_INTERCONNECT\" ] || ! rmproxy_all_have {feature} || RMPROXY_INTERCONNECT={name}")
        }));
        let names: Vec<_> = self.interconnects.iter().map(|(name, _)| name.as_str()).collect();
        let complaint = format!("rmproxy: the job's nodes share none of the interconnects {}", names.join(", "));
        lines.extend([
            r#"rmproxy_report "start,$RMPROXY_INTERCONNECT""#.into(),
            r#"if [ -z "$RMPROXY_INTERCONNECT" ]; then"#.into(),
            format!(
                r#"    printf '%s; their features are:\n%s\n' {} "${{rmproxy_features:-unknown}}" >&2"#,
                quote(&complaint)
            ),
            "    rmproxy_end 1\nfi".into(),
        ]);
        Ok(lines)
    }

    pub(super) fn interconnect_settings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, interconnect) in self.interconnects {
            let mut settings: Vec<_> = exports(&interconnect.env).collect();
            if !interconnect.launcher_args.is_empty() && !self.launch.foreign_interconnects.contains(name) {
                settings.push(format!("set -- {}", quote_all(&interconnect.launcher_args)));
            }
            if !settings.is_empty() {
                let test = format!("[ \"$RMPROXY_INTERCONNECT\" = {} ]", quote(name));
                lines.push(format!("if {test}; then\n    {}\nfi", settings.join("\n    ")));
            }
        }
        lines
    }
}
