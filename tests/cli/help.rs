//! The layout of `--help`.

use crate::user::User;

/// The lines that start a section.
fn headings(help: &str) -> Vec<&str> {
    help.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.strip_suffix(':')).collect()
}

#[test]
fn commands_are_grouped_by_task() {
    let user = User::new();
    let help = user.ok("--help");
    assert_eq!(headings(&help)[..2], ["Run jobs", "Follow jobs"], "{help}");
    assert!(help.contains("Run jobs:\n  run ") && help.contains("Set up:\n  deploy "), "{help}");
    assert!(help.contains("--host") && !help.contains("local-queue") && !help.contains('\x1b'), "{help}");
    assert_eq!((user.ok("help"), user.refused("")), (help.clone(), help));
}

#[test]
fn everyday_flags_come_first_and_bluegene_only_in_the_long_help() {
    let user = User::new();
    for command in ["run", "submit"] {
        let (short, long) = (user.ok(&format!("{command} -h")), user.ok(&format!("{command} --help")));
        for help in [&short, &long] {
            assert_eq!(headings(help)[..3], ["Arguments", "Everyday options", "Submission"], "{help}");
            let everyday = help.split("Submission:").next().unwrap();
            assert!(["--ntasks]", "--partition]", "--mem]"].iter().all(|it| everyday.contains(it)), "{help}");
        }
        assert!(!short.contains("--mapping") && long.contains("--mapping"), "{short}{long}");
    }
    assert!(!user.ok("debug -h").contains("--mapping"));
}
