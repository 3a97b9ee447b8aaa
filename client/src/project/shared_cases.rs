//! The cases of `tests/project-files.json`, which the IDE clients run too.

use super::{Project, listing};
use crate::transfer::local;
use rmproxy_protocol::sync::is_project_path;
use serde_json::{Value, json};
use std::{fs, path::Path};

fn cases(kind: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("../../../tests/project-files.json")).unwrap()[kind].take()
}

fn sorted(mut paths: Vec<String>) -> Vec<String> {
    paths.sort();
    paths
}

fn strings(list: &Value) -> Vec<String> {
    sorted(list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap().into()).collect())
}

fn lay(root: &Path, case: &Value) {
    let place = |path: &str| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        root.join(path)
    };
    fs::create_dir_all(root).unwrap();
    for path in strings(&case["files"]) {
        if path.ends_with('/') { fs::create_dir_all(root.join(path)) } else { fs::write(place(&path), "") }.unwrap();
    }
    for (path, text) in case["texts"].as_object().into_iter().flatten() {
        fs::write(place(path), text.as_str().unwrap()).unwrap();
    }
    for (path, target) in case["links"].as_object().into_iter().flatten() {
        std::os::unix::fs::symlink(target.as_str().unwrap(), place(path)).unwrap();
    }
}

#[test]
fn the_same_files_are_sent_as_by_the_other_clients() {
    for case in cases("listings").as_array().unwrap() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("outer/project");
        lay(&root, case);
        let file = json!({"remote": "r", "exclude": case.get("exclude").unwrap_or(&json!([]))});
        let file = serde_json::from_value(file).unwrap();
        let project = Project { root, file, below: "".into(), reservation: None };
        let listed = listing::list(&project, strings(&case["needed"]), |_| {}).unwrap();
        let sent = listed.params.files.into_iter().map(|file| file.path).collect();
        assert_eq!(
            [sent, listed.params.empty_folders, listed.local_only].map(sorted),
            ["sent", "empty_folders", "local_only"].map(|list| strings(&case[list])),
            "{}",
            case["name"]
        );
    }
}

#[test]
fn the_same_paths_are_safe_as_for_the_other_clients() {
    let (paths, root) = (cases("paths"), tempfile::tempdir().unwrap());
    lay(root.path(), &paths);
    for (kind, is_safe) in [("safe", true), ("unsafe", false)] {
        for path in strings(&paths[kind]) {
            assert_eq!(is_project_path(&path) && local::inside(root.path(), &path).is_ok(), is_safe, "{path:?}");
        }
    }
}

#[test]
fn the_same_project_files_are_valid_as_for_the_other_clients() {
    for (kind, is_valid) in [("valid", true), ("invalid", false)] {
        for text in strings(&cases("project_files")[kind]) {
            assert_eq!(Project::check_file(&text).is_ok(), is_valid, "{text:?}");
        }
    }
}
