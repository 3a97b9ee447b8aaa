//! Two builds that one user runs in one home.

use crate::{
    releases::Release,
    support::{Ran, Sandbox},
};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The folder with a release's `proxyctl` and its `source`.
pub(crate) fn built(release: &Release) -> PathBuf {
    let folder = std::env::var_os("RMPROXY_RELEASES").expect("run this as `.ci/run mixed`, which builds the releases");
    let folder = Path::new(&folder).join(&release.version);
    assert!(folder.join("proxyctl").exists(), "{} has no proxyctl: run `.ci/run mixed`", folder.display());
    folder
}

pub(crate) struct Build<'a> {
    sandbox: &'a Sandbox,
    pub binary: &'a Path,
}

impl Build<'_> {
    /// Runs `line`, split as a shell would, in a folder of the home. No command may call anything damaged or too new.
    #[track_caller]
    pub(crate) fn attempt_in(&self, folder: &str, line: &str) -> Ran {
        let mut command = self.sandbox.command(self.binary);
        let ran = Ran::of(command.args(shlex::split(line).unwrap()).current_dir(self.sandbox.path(folder)));
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!said.contains("damaged") && !said.contains("newer release"), "{line}: {ran:#?}");
        ran
    }

    #[track_caller]
    pub(crate) fn attempt(&self, line: &str) -> Ran {
        self.attempt_in(".", line)
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.attempt(line).ok()
    }

    #[track_caller]
    pub(crate) fn result_in(&self, folder: &str, line: &str) -> Value {
        serde_json::from_str(&self.attempt_in(folder, &format!("--json {line}")).ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn result(&self, line: &str) -> Value {
        self.result_in(".", line)
    }

    /// The numbers of files that a sync of the project in `laptop` sends and deletes.
    #[track_caller]
    pub(crate) fn sync(&self, options: &str) -> (u64, u64) {
        let synced = self.result_in("laptop", &format!("{options} sync"));
        (synced["sent"].as_u64().unwrap(), synced["deleted"].as_u64().unwrap())
    }
}

/// Runs a scenario twice for each release, each time in a new home: with that release first, and with this build first.
pub(crate) fn in_both_orders(scenario: impl Fn(&Sandbox, &Build, &Build)) {
    let own = PathBuf::from(env!("CARGO_BIN_EXE_proxyctl"));
    for release in Release::all() {
        let old = built(&release).join("proxyctl");
        for (first, second) in [(&old, &own), (&own, &old)] {
            println!("first {}, second {}", first.display(), second.display());
            let sandbox = Sandbox::new();
            scenario(
                &sandbox,
                &Build { sandbox: &sandbox, binary: first },
                &Build { sandbox: &sandbox, binary: second },
            );
        }
    }
}
