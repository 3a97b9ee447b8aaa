//! The folders of `tests/release` against the releases themselves.

use crate::{
    builds::built,
    command_lines::{expand, powerless, refused},
    releases::Release,
    support::Ran,
};
use std::fs;

#[test]
fn the_schemas_are_the_releases_own() {
    for release in Release::all() {
        for schema in fs::read_dir(built(&release).join("source/protocol/schemas")).unwrap().map(Result::unwrap) {
            let name = schema.file_name().into_string().unwrap();
            assert!(release.text(&name) == fs::read_to_string(schema.path()).unwrap(), "{}/{name}", release.version);
        }
    }
}

#[test]
fn the_command_lines_are_accepted_by_the_release_and_have_all_that_its_help_lists() {
    for release in Release::all() {
        let (binary, lines) = (built(&release).join("proxyctl"), expand(&release.text("commands.txt")));
        assert_eq!(refused(&binary, &lines), [""; 0]);

        let home = tempfile::tempdir().unwrap();
        let help = |command: &[&str]| Ran::of(powerless(&binary, home.path()).args(command).arg("-h")).ok();
        let overview = help(&[]);
        let rows = overview.lines().skip_while(|row| !row.ends_with(':'));
        let rows = rows.take_while(|row| !row.to_lowercase().ends_with("options:")).filter(|row| row.starts_with("  "));
        let commands: Vec<_> = rows.filter_map(|row| row[2..].split(' ').next()).filter(|it| !it.is_empty()).collect();
        assert!(commands.contains(&"run"), "{overview}");
        for command in commands.into_iter().filter(|command| *command != "help") {
            let of_command = lines.iter().filter(|line| line.split(' ').next() == Some(command));
            let used: Vec<_> = of_command.flat_map(|line| line.split([' ', '='])).collect();
            let help = help(&[command]);
            let rows = help.lines().filter(|row| row.starts_with("  -") || row.starts_with("      --"));
            let flags = rows.flat_map(|row| row.split_whitespace().take_while(|word| word.starts_with('-')));
            let flags = flags.filter_map(|flag| flag.split([',', '[']).next());
            let missing: Vec<_> = flags.filter(|flag| *flag != "--help" && !used.contains(flag)).collect();
            assert!(missing.is_empty(), "{}/commands.txt lacks {command} {missing:?}", release.version);
        }
    }
}
