//! The rules of `docs/architecture.md` for what may import what.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// Each crate's modules from the bottom up. A module imports only from earlier lines.
const LAYERS: &[(&str, &[&str])] = &[
    (
        "adapters",
        &[
            "compilers directive labels node_list output_path query reason report shell waste",
            "job",
            "backtrace elastic handover profile scheduler",
            "allocation explain lint mpi",
            "launcher",
            "script",
            "plan",
        ],
    ),
    (
        "server",
        &[
            "limits",
            "state sys",
            "store",
            "agents jobs local",
            "cluster stream",
            "daemon mpi",
            "control files inside inventory status",
            "runs",
            "project",
            "output submit",
            "build debug doctor explain grow lint records sweep upload",
            "rpc",
            "bridge serve",
        ],
    ),
    ("debugger", &["board job mi", "gdb", "values", "rank", "session", "dap"]),
    ("client", &["event", "connection", "link", "channel transfer", "project", "copying"]),
];

/// The one circle: a profile has a section for each scheduler, and a scheduler is opened with its profile.
const CIRCLE: [&str; 2] = ["profile", "scheduler"];

fn source(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join("src")
}

/// The Rust files at or below `path`.
fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.into())),
    }
}

/// Each top-level module of a crate, with the depth and the code of its files, less tests and comments.
fn modules(name: &str) -> BTreeMap<String, Vec<(usize, String)>> {
    let mut modules = BTreeMap::<_, Vec<_>>::new();
    for file in files(&source(name)) {
        let path = file.strip_prefix(source(name)).unwrap().with_extension("");
        let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        if parts != ["lib"] && !parts.iter().any(|part| ["tests", "fixture"].contains(part)) {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split("\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            modules.entry(parts[0].into()).or_default().push((parts.len(), code.join("\n")));
        }
    }
    modules
}

/// The first name of each path from the crate's root, in the code of a module that is `depth` below it.
fn imports(code: &str, depth: usize) -> BTreeSet<String> {
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let name =
        |path: &str| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().map(String::from);
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            names.extend(name(path));
            continue;
        };
        names.extend(name(group));
        let mut nesting = 0;
        for (at, c) in group.char_indices() {
            match c {
                '{' => nesting += 1,
                '}' if nesting == 0 => break,
                '}' => nesting -= 1,
                ',' if nesting == 0 => names.extend(name(&group[at + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::{a::{x, y}, b,\n c::z,\n}; crate::d::f(); super::super::e::g(); super::h();";
    assert_eq!(Vec::from_iter(imports(code, 2)), ["a", "b", "c", "d", "e"]);
}

#[test]
fn imports_point_one_way() {
    let mut upward = BTreeSet::new();
    for (name, layers) in LAYERS {
        let layer = |module: &str| layers.iter().position(|line| line.split(' ').any(|it| it == module));
        for (module, files) in modules(name) {
            let own = layer(&module).unwrap_or_else(|| panic!("{name}::{module} is in no layer"));
            for imported in files.iter().flat_map(|(depth, code)| imports(code, *depth)) {
                let is_circle = CIRCLE.contains(&&*module) && CIRCLE.contains(&&*imported);
                // A name that is no module comes through lib.rs, which would hide where it is from.
                if imported != module && !is_circle && layer(&imported).is_none_or(|other| other >= own) {
                    upward.insert(format!("{name}: {module} imports {imported}"));
                }
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_folder_is_over_a_fifth_of_the_server() {
    let lines = |files: &Vec<(usize, String)>| files.iter().map(|(_, code)| code.lines().count()).sum::<usize>();
    let modules = modules("server");
    let all: usize = modules.values().map(lines).sum();
    for (module, files) in &modules {
        assert!(lines(files) * 5 <= all, "{module} has {} of {all} lines", lines(files));
    }
}

#[test]
fn adapters_do_no_io_and_the_client_prints_nothing() {
    let io = ["fs::", "std::process", "std::net", "std::env", "tokio"];
    for (name, words) in [("adapters", &io[..]), ("client", &["print!", "println!", "stdout()", "stderr()"])] {
        for (module, files) in modules(name) {
            let found = words.iter().find(|word| files.iter().any(|(_, code)| code.contains(*word)));
            assert_eq!(found, None, "in {name}::{module}");
        }
    }
}
