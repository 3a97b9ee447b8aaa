//! What the user's SSH configuration says about a host, as `ssh -G` prints it.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

/// Settings that would take our command, its input or its exit code away, each with its harmless value. They are
/// overridden only where they are set, since OpenSSH before 8.7 refuses their names.
const DISRUPTIVE: [(&str, &str); 3] =
    [("sessiontype", "default"), ("stdinnull", "no"), ("forkafterauthentication", "no")];

/// The default stands for an `ssh` that would not say.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Settings {
    /// The same for all names of one account that is reached one way.
    pub account: Option<u64>,
    /// There is no jump host or proxy command.
    pub is_direct: bool,
    /// The user has set up sharing of their own.
    pub shares: bool,
    /// Its socket, unless each use of it waits for the user's consent.
    pub control_path: Option<PathBuf>,
    /// A login becomes the master.
    pub is_master: bool,
    /// `ControlMaster yes`: ssh logs in even if there is a master.
    pub always_logs_in: bool,
    /// Each use of a master waits for the user's consent.
    pub asks: bool,
    /// The user has chosen how long a master stays.
    pub persists: bool,
    /// ssh does not say why it fails.
    pub is_quiet: bool,
    /// `--ssh` has `-S none`, which `ssh -G` does not show.
    pub opts_out: bool,
    /// Options that undo those of `DISRUPTIVE`.
    pub overrides: Vec<String>,
    /// How the names of the variables begin that ssh sends along.
    pub sent_prefixes: Vec<String>,
}

impl Settings {
    pub(super) fn read(printed: &str) -> Self {
        let all: HashMap<_, _> = printed.lines().filter_map(|line| line.split_once(' ')).collect();
        let set = |key: &str| all.get(key).copied().filter(|value| !["none", "no", "false"].contains(value));
        if !all.contains_key("controlmaster") {
            return Self::default();
        }
        let mut account = DefaultHasher::new();
        ["user", "hostname", "port", "hostkeyalias", "proxyjump", "proxycommand"]
            .map(|key| all.get(key))
            .hash(&mut account);
        let asks = set("controlmaster").is_some_and(|master| master.ends_with("ask"));
        let disruptive =
            DISRUPTIVE.iter().filter(|(key, harmless)| all.get(key).is_some_and(|value| value != harmless));
        let sent = printed.lines().filter_map(|line| line.strip_prefix("sendenv "));
        Self {
            account: Some(account.finish()),
            is_direct: set("proxyjump").or(set("proxycommand")).is_none(),
            shares: set("controlmaster").or(set("controlpath")).is_some(),
            control_path: set("controlpath").filter(|_| !asks).map(PathBuf::from),
            is_master: set("controlmaster").is_some(),
            always_logs_in: matches!(set("controlmaster"), Some("true" | "yes")),
            asks,
            persists: set("controlpersist").is_some(),
            is_quiet: matches!(set("loglevel"), Some("SILENT" | "QUIET" | "FATAL")),
            opts_out: false,
            overrides: Vec::from_iter(disruptive.map(|(key, harmless)| format!("{key}={harmless}"))),
            sent_prefixes: sent.filter_map(|pattern| pattern.split(['*', '?']).next()).map(String::from).collect(),
        }
    }

    /// Adds what only the options of `--ssh` show.
    pub(super) fn with_arguments(self, arguments: &[String]) -> Self {
        let joined = arguments.join(" ").replace('=', " ") + " ";
        let has_none = ["-S none ", "-Snone "].iter().any(|words| joined.contains(words));
        Self { opts_out: has_none || joined.to_lowercase().contains("controlpath none "), ..self }
    }

    /// The user's own settings make a login the master for later commands.
    pub(super) fn makes_master(&self) -> bool {
        self.is_master && self.control_path.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "host a\nuser me\nhostname login1\nport 22\ncontrolmaster false\ncontrolpersist no\n";

    #[test]
    fn aliases_share_an_account_and_other_users_or_routes_do_not() {
        let account = |text: &str| Settings::read(text).account.unwrap();
        assert_eq!(account(PLAIN), account(&PLAIN.replace("host a", "host b")));
        assert_ne!(account(PLAIN), account(&PLAIN.replace("user me", "user you")));
        assert_ne!(account(PLAIN), account(&format!("{PLAIN}proxyjump gate\n")));
    }

    #[test]
    fn a_program_that_is_not_openssh_gets_no_options() {
        assert_eq!(Settings::read("usage: other [-p PORT] HOST\n"), Settings::default());
    }
}
