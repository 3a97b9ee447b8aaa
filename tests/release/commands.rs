//! The built binary accepts each release's commands, flags and variables.

use crate::{
    command_lines::{expand, powerless, refused},
    releases::Release,
    support::Ran,
};
use std::path::Path;

fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_proxyctl"))
}

/// Whether the help says that `flag` takes its value from `variable`.
fn sets(variable: &str, flag: &str) -> bool {
    let home = tempfile::tempdir().unwrap();
    let help = Ran::of(powerless(binary(), home.path()).env(variable, "marker").arg("--help")).ok();
    let words = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let before = words.split_once(&format!("[env: {variable}=marker]")).map(|(before, _)| before);
    before.and_then(|before| before.split(' ').rfind(|word| word.starts_with("--"))) == Some(flag)
}

#[test]
fn every_command_line_is_still_accepted() {
    for release in Release::all() {
        let refused = refused(binary(), &expand(&release.text("commands.txt")));
        assert!(refused.is_empty(), "release {} accepted these:\n{}", release.version, refused.join("\n"));
    }
}

#[test]
fn every_variable_still_sets_its_flag() {
    for release in Release::all() {
        for (variable, flag) in release.json("variables.json").as_object().unwrap() {
            assert!(sets(variable, flag.as_str().unwrap()), "in release {}, {variable} set {flag}", release.version);
        }
    }
    assert!(!sets("RMPROXY_HOST", "--cluster") && !sets("RMPROXY_GONE", "--host"));
}

#[test]
fn a_line_that_is_no_longer_accepted_is_found() {
    // As if the command, a flag, a value or an argument were gone, or a value or an argument now required.
    let gone = expand(
        "gone\n{run|submit|resubmit 7|put a|serve} {--gone|--gone 2|-Z}\nrun --dry-run=yes\nstatus --state gone\n\
         run --bind gone\nexplain 7 8\nrun --key a --key b\nrun --nodes\nwait\ndoctor -q debug",
    );
    assert_eq!((gone.len(), refused(binary(), &gone).len()), (24, 24));
}

#[test]
fn lines_stand_for_all_their_alternatives() {
    assert_eq!(expand("# note\n\nA: {a|b}\n$A -x{|=1}\nc"), ["a -x", "a -x=1", "b -x", "b -x=1", "c"]);
}
