//! What the user's SSH configuration says about a host, as `ssh -G` prints it.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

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
    /// The user has chosen how long a master stays.
    pub persists: bool,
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
        Self {
            account: Some(account.finish()),
            is_direct: set("proxyjump").or(set("proxycommand")).is_none(),
            shares: set("controlmaster").or(set("controlpath")).is_some(),
            control_path: set("controlpath").filter(|_| !asks).map(PathBuf::from),
            persists: set("controlpersist").is_some(),
        }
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
