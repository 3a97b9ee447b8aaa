//! The same scenarios over every scheduler: those that users get as `proxyctl doctor --run`.

mod releases;

use crate::site::Site;

#[test]
fn slurm_conforms_without_accounting() {
    Site::up(&["slurm"]).conforms("slurm", &[]);
}

#[test]
fn slurm_conforms_with_accounting() {
    Site::up(&["slurm-acct"]).conforms("slurm", &[]);
}
