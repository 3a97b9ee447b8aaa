//! A profile's settings for getting inside jobs, and a site's locks on that.

use rmproxy_protocol::{Diagnostic, ErrorKind, Result, Walltime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InsideProfile {
    /// A command that has a shell on the node `{host}` of the job `{id}` run `{line}`, with its input and output.
    /// By default, a step on Slurm, and ssh elsewhere.
    pub enter: Option<EnterCommand>,
    /// The path of proxyctl on the nodes, if they cannot run the login node's.
    pub binary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub struct EnterCommand(pub Vec<String>);

impl TryFrom<Vec<String>> for EnterCommand {
    type Error = String;

    fn try_from(words: Vec<String>) -> Result<Self, String> {
        match ["{host}", "{line}"].into_iter().find(|name| words.iter().all(|word| !word.contains(name))) {
            Some(name) => Err(format!("the command needs {name}, as in [ssh, '{{host}}', '{{line}}']")),
            None => Ok(Self(words)),
        }
    }
}

/// What can be done beside running batch jobs, each of which a site can switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ability {
    LoginCommands,
    JobCommands,
    Tunnels,
    Usage,
    Allocations,
    Debugging,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InsideLocks {
    /// False switches all of these off.
    enabled: Option<bool>,
    /// False refuses `exec` and `shell` on the login node.
    login_commands: Option<bool>,
    /// False refuses `exec` and `shell` in jobs.
    job_commands: Option<bool>,
    /// False refuses `forward`.
    tunnels: Option<bool>,
    /// False refuses `top`.
    usage: Option<bool>,
    /// False refuses `alloc` and `--in`.
    allocations: Option<bool>,
    /// False refuses `stacks` and `debug`.
    debugging: Option<bool>,
    /// The longest that an allocation may be idle.
    idle: Option<Walltime>,
}

impl InsideLocks {
    /// The stricter of each.
    pub(super) fn and(self, other: Self) -> Self {
        let least = |a: Option<bool>, b: Option<bool>| a.into_iter().chain(b).min();
        Self {
            enabled: least(self.enabled, other.enabled),
            login_commands: least(self.login_commands, other.login_commands),
            job_commands: least(self.job_commands, other.job_commands),
            tunnels: least(self.tunnels, other.tunnels),
            usage: least(self.usage, other.usage),
            allocations: least(self.allocations, other.allocations),
            debugging: least(self.debugging, other.debugging),
            idle: self.idle.into_iter().chain(other.idle).min(),
        }
    }

    fn is_off(&self, ability: Ability) -> bool {
        let own = match ability {
            Ability::LoginCommands => self.login_commands,
            Ability::JobCommands => self.job_commands,
            Ability::Tunnels => self.tunnels,
            Ability::Usage => self.usage,
            Ability::Allocations => self.allocations,
            Ability::Debugging => self.debugging,
        };
        own == Some(false) || self.enabled == Some(false)
    }

    /// Fails unless one of `abilities` is allowed. The error names the first.
    pub fn allow_any(&self, abilities: &[Ability]) -> Result<()> {
        match abilities.first() {
            Some(first) if abilities.iter().all(|ability| self.is_off(*ability)) => Err(ErrorKind::Unsupported
                .error(format!("the site has switched this off (`locked.inside.{first}`)"))
                .hint("`proxyctl doctor` shows what the site has locked")),
            _ => Ok(()),
        }
    }

    /// How long an allocation may be idle, and a warning if that is less than was `asked` for.
    pub fn cap_idle(&self, asked: Option<Walltime>, usual: Walltime) -> (Walltime, Option<Diagnostic>) {
        let wanted = asked.unwrap_or(usual);
        let allowed = self.idle.map_or(wanted, |most| most.min(wanted));
        let message = format!("the site ends an allocation that is idle for {allowed} (`locked.inside.idle`)");
        (allowed, asked.filter(|asked| *asked > allowed).map(|_| Diagnostic::warning("locked_by_site", message)))
    }

    pub(super) fn summary(&self) -> Option<String> {
        let off = <Ability as strum::VariantArray>::VARIANTS.iter().filter(|ability| self.is_off(**ability));
        let idle = self.idle.map(|idle| format!("inside.idle at most {idle}"));
        let off: Vec<_> = off.map(|ability| format!("inside.{ability} switched off")).chain(idle).collect();
        (!off.is_empty()).then(|| off.join(", "))
    }
}
