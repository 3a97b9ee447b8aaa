//! A testbed with a user who types commands at it.

use crate::support::{Ran, Sandbox, Testbed, eventually, until};
use serde_json::Value;
use std::ops::Deref;

/// Asks Slurm more often than a shared cluster would like, so that tests are short.
pub(crate) const EAGER: &str = "scheduler: slurm\npoll: {interval: 500ms, min_interval: 200ms}\n";

/// Shell code that waits until the test has written the file `go`.
pub(crate) const GATE: &str = "until test -e go; do sleep 0.1; done";

pub(crate) struct Site {
    /// First, so that the user's daemon ends while Slurm still answers.
    pub user: Sandbox,
    pub bed: Testbed,
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.user
    }
}

impl Site {
    /// `parts` are those of `tests/testbed up`. The cluster is named `slurm`.
    pub(crate) fn up(parts: &[&str]) -> Self {
        let site = Self::without_profile(parts);
        site.profile("slurm", EAGER);
        site
    }

    pub(crate) fn without_profile(parts: &[&str]) -> Self {
        let bed = Testbed::up(parts);
        let mut user = bed.user();
        user.env.insert("LANG".into(), "C.UTF-8".into());
        Self { user, bed }
    }

    /// Runs `proxyctl` with the words of `line`, which a shell reads.
    pub(crate) fn typed(&self, line: &str) -> Ran {
        Ran::of(self.command("/bin/sh").args(["-c", &format!("exec \"$0\" {line}")]).arg(&self.binary))
    }

    /// The output of a command that must succeed, without its last line end.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        self.typed(line).ok().trim_end().into()
    }

    /// The message of a command that `proxyctl` itself must refuse.
    #[track_caller]
    pub(crate) fn refused(&self, line: &str) -> String {
        let ran = self.typed(line);
        assert_eq!((ran.code, ran.stdout.as_str()), (125, ""), "{line}: {ran:#?}");
        ran.stderr
    }

    #[track_caller]
    pub(crate) fn result(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    /// Waits until `proxyctl` shows the job in `state`, and gives the job.
    #[track_caller]
    pub(crate) fn reaches(&self, job: &str, state: &str) -> Value {
        eventually(&format!("{job} is {state}"), || {
            let found = self.json(&["status", job]);
            assert!(found["state"] == state || found["final"] == false, "not {state}: {found:#}");
            (found["state"] == state).then_some(found)
        })
    }

    /// Waits until no job is COMPLETING. Until then, that hides whether a requeued job is held.
    #[track_caller]
    pub(crate) fn await_clean_up(&self) {
        until("Slurm has cleaned up", || !self.sh("squeue -h -o %T").contains("COMPLETING"));
    }

    /// Checks that `scontrol show job` has each of the space-separated `NAME=VALUE` settings.
    #[track_caller]
    pub(crate) fn slurm_shows(&self, id: &str, settings: &str) {
        let shown = self.sh(&format!("scontrol show job {id}"));
        for setting in settings.split_whitespace() {
            assert!(shown.split_whitespace().any(|word| word == setting), "no {setting} in {shown}");
        }
    }

    /// Builds `tests/programs/hello_mpi.c` with Open MPI, as the user.
    pub(crate) fn build_hello_mpi(&self, folder: &std::path::Path) {
        let source = self.write("hello_mpi.c", include_str!("../programs/hello_mpi.c"));
        Ran::of(self.command("mpicc.openmpi").arg(source).arg("-o").arg(folder.join("hello_mpi"))).ok();
    }
}

/// The lines of several ranks, in an order that does not depend on their speed.
pub(crate) fn sorted(output: &str) -> Vec<&str> {
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort_unstable();
    lines
}

/// Makes two tests of a scenario that takes a [`Site`].
macro_rules! with_and_without_accounting {
    ($scenario:ident) => {
        mod $scenario {
            #[test]
            fn with_accounting() {
                super::$scenario(crate::site::Site::up(&["slurm-acct"]));
            }

            #[test]
            fn without_accounting() {
                super::$scenario(crate::site::Site::up(&["slurm"]));
            }
        }
    };
}
pub(crate) use with_and_without_accounting;
