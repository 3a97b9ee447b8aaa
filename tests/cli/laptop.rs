//! A user in the project `~/laptop/heat`, whose remote folder is `~/heat`.

use crate::{copying::travelling, support::Ran, user::User};

pub(crate) struct Laptop(pub User);

impl Laptop {
    pub(crate) fn new() -> Self {
        let laptop = Self(travelling());
        laptop.write(".rmproxy.yaml", "version: 1\nhost: login\nremote: heat\n");
        laptop
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.0.write(&format!("laptop/heat/{name}"), contents);
    }

    #[track_caller]
    pub(crate) fn here(&self, code: &str) -> String {
        self.0.sh(&format!("set -e; cd laptop/heat; {code}"))
    }

    #[track_caller]
    pub(crate) fn there(&self, code: &str) -> String {
        self.0.sh(&format!("set -e; mkdir -p heat; cd heat; {code}"))
    }

    pub(crate) fn remote_files(&self) -> String {
        self.there("find . ! -type d | cut -c 3- | sort").replace('\n', " ")
    }

    pub(crate) fn attempt_in(&self, folder: &str, line: &str) -> Ran {
        Ran::of(self.0.typed(line).current_dir(self.0.path("laptop/heat").join(folder)))
    }

    pub(crate) fn attempt(&self, line: &str) -> Ran {
        self.attempt_in(".", line)
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.attempt(line).ok()
    }

    /// The standard error of a command that has to fail.
    #[track_caller]
    pub(crate) fn refused(&self, line: &str) -> String {
        let ran = self.attempt(line);
        assert_eq!(ran.code, 125, "{line}: {ran:#?}");
        ran.stderr
    }

    /// The numbers of files that a sync sends and deletes.
    #[track_caller]
    pub(crate) fn sync(&self) -> (u64, u64) {
        let synced: serde_json::Value = serde_json::from_str(&self.ok("--json sync")).unwrap();
        (synced["sent"].as_u64().unwrap(), synced["deleted"].as_u64().unwrap())
    }
}
