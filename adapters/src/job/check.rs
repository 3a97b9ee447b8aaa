//! What makes a spec wrong on any cluster.

use super::{error::invalid, fields::fields_of};
use rmproxy_protocol::{ErrorKind, Result, Spec, reading::quoted};
use serde_json::Value;

/// Slurm's own default limit on a script.
const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// Linux passes no longer argument or variable to a program.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;
const MAX_FIELD_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4_095;

/// What only a script of ours can do.
const COMMAND_ONLY: [&str; 13] = [
    "stdin_text",
    "parameters",
    "parameters_text",
    "checkpoint",
    "launcher",
    "launcher_args",
    "wrapper",
    "modules",
    "setup",
    "labels",
    "bind",
    "elastic",
    "interconnect",
];

const OUR_VARIABLES: [&str; 6] =
    ["RMPROXY_KEY", "RMPROXY_JOB_ID", "RMPROXY_ARRAY_INDEX", "RMPROXY_ATTEMPT", "RMPROXY_RANK", "RMPROXY_SIZE"];

/// Refuses a spec that no cluster could run, by the name of the field at fault.
pub(crate) fn check(spec: &Spec) -> Result<()> {
    check_values(spec)?;
    let fields = fields_of(spec);
    let given = |names: &[&'static str]| names.iter().copied().filter(|name| fields.contains_key(*name)).collect();
    let kinds: Vec<_> = given(&["command", "script", "script_text"]);
    let [kind] = kinds[..] else {
        let (field, problem) = match kinds[..] {
            [first, second, ..] => (first, format!("the spec has both `{first}` and `{second}`")),
            _ => ("command", "the spec has no `command`, `script` or `script_text`".into()),
        };
        return Err(ErrorKind::InvalidSpec
            .error(problem)
            .field(field)
            .hint("give exactly one, as in `command: [./a.out]`"));
    };
    if kind != "script_text" && spec.script_name.is_some() {
        return Err(invalid("script_name", "it only names a `script_text`", "leave it out, or use `name`"));
    }
    let Some(command) = &spec.command else {
        let launch_options = spec.bluegene.iter().flat_map(|options| {
            [
                options.mode.map(|_| "bluegene.mode"),
                options.mapping.as_ref().map(|_| "bluegene.mapping"),
                options.mapfile.as_ref().map(|_| "bluegene.mapfile"),
                options.verbose.map(|_| "bluegene.verbose"),
            ]
        });
        return match given(&COMMAND_ONLY).into_iter().chain(launch_options.flatten()).next() {
            Some(field) => Err(invalid(
                field,
                "a batch script is submitted as it is, so this cannot apply",
                "do it in the script, or give a `command` instead",
            )),
            None => Ok(()),
        };
    };
    if !spec.script_args.is_empty() {
        return Err(invalid("script_args", "the job has no script", "put the arguments in `command`"));
    }
    check_program("command", command)
}

/// The checks that also hold for a part of a spec, such as a profile's defaults.
pub(crate) fn check_values(spec: &Spec) -> Result<()> {
    let fields = fields_of(spec);
    for (field, value) in &fields {
        check_text(field, value)?;
    }
    for (first, second) in [("stdin", "stdin_text"), ("memory", "memory_per_cpu"), ("gpus_per_node", "gpus_per_task")] {
        if fields.contains_key(first) && fields.contains_key(second) {
            return Err(invalid(first, format!("it cannot be combined with `{second}`"), "give only one of them"));
        }
    }
    if let (Some(nodes), Some(tasks), Some(each)) = (spec.nodes, spec.tasks, spec.tasks_per_node) {
        let room = u64::from(nodes.get()) * u64::from(each.get());
        if u64::from(tasks.get()) > room {
            let problem = format!("{tasks} tasks do not fit: {nodes} nodes x {each} tasks_per_node = {room}");
            return Err(invalid("tasks", problem, "give two of `nodes`, `tasks` and `tasks_per_node`"));
        }
    }
    if let Some(name) = &spec.script_name
        && (name.contains('/') || name == "." || name == "..")
    {
        return Err(invalid("script_name", format!("{} is not a file name", quoted(name)), "leave the folder out"));
    }
    if let Some(module) = spec.modules.iter().find(|module| module.trim().is_empty() || module.starts_with('-')) {
        return Err(invalid("modules", format!("{} is not a module", quoted(module)), "name one, as in gcc/13"));
    }
    if spec.checkpoint.as_ref().and_then(|it| it.until.as_ref()).is_some_and(|code| code.trim().is_empty()) {
        return Err(invalid("checkpoint.until", "it is empty", "give a test, as in `test -e done`, or leave it out"));
    }
    if !spec.wrapper.is_empty() {
        check_program("wrapper", &spec.wrapper)?;
    }
    if spec.build.as_ref().is_some_and(|build| build.commands().iter().all(|code| code.trim().is_empty())) {
        return Err(invalid("build", "it has no command", "give one, as in `build: make`, or leave it out"));
    }
    let leaves = |path: &&String| path.trim().is_empty() || path.starts_with(['/', '~']);
    if let Some(path) = spec.outputs.iter().find(|path| path.contains("{index}") || path.contains("{id}")) {
        return Err(invalid(
            "outputs",
            format!("nothing is filled in for the braces of {}", quoted(path)),
            "write * there",
        ));
    }
    if let Some(path) = spec.outputs.iter().find(leaves) {
        let problem = format!("{} is not a path relative to the job's directory", quoted(path));
        return Err(invalid("outputs", problem, "write it as in results/*.csv; `proxyctl get` copies any other file"));
    }
    spec.env.keys().try_for_each(|name| check_variable(name))
}

fn check_program(field: &str, words: &[String]) -> Result<()> {
    match words.first() {
        // A launcher would take it for one of its own options.
        Some(program) if program.starts_with('-') => {
            Err(invalid(field, format!("{} is an option, not a program", quoted(program)), "start with the program"))
        }
        Some(program) if !program.is_empty() => Ok(()),
        _ => Err(invalid(field, "it names no program", "give the program, then its arguments")),
    }
}

fn check_variable(name: &str) -> Result<()> {
    let legal =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !legal {
        let fix = "use letters, digits and _, and do not start with a digit";
        Err(invalid("env", format!("{} is not a variable's name", quoted(name)), fix))
    } else if name.starts_with("rmproxy_") || OUR_VARIABLES.contains(&name) {
        Err(invalid("env", format!("{} is set by the job's script", quoted(name)), "choose another name"))
    } else {
        Ok(())
    }
}

fn check_text(field: &str, value: &Value) -> Result<()> {
    let (word_limit, limit) = match field {
        "script_text" => (MAX_SCRIPT_BYTES, MAX_SCRIPT_BYTES),
        "stdin_text" => (Spec::MAX_STDIN_BYTES, Spec::MAX_STDIN_BYTES),
        "parameters_text" => return crate::job::table::check_text(value.as_str().unwrap_or_default()),
        "name" | "script_name" => (MAX_NAME_BYTES, MAX_NAME_BYTES),
        "script" | "parameters" | "cwd" | "stdin" | "stdout" | "stderr" => (MAX_PATH_BYTES, MAX_PATH_BYTES),
        _ => (MAX_WORD_BYTES, MAX_FIELD_BYTES),
    };
    if field != "stdin_text" && value.as_str().is_some_and(|text| text.trim().is_empty()) {
        return Err(invalid(field, "it is empty", "give it a value, or leave it out"));
    }
    let (mut unread, mut total) = (vec![value], 0);
    while let Some(value) = unread.pop() {
        match value {
            Value::Array(items) => unread.extend(items),
            Value::Object(entries) => {
                total += entries.keys().map(String::len).sum::<usize>();
                unread.extend(entries.values());
            }
            Value::String(text) if text.contains('\0') => {
                return Err(invalid(field, "it holds a NUL character, which no program can be given", "remove it"));
            }
            Value::String(text) if text.len() > word_limit => {
                let problem = format!("{} has {} bytes, and the limit is {word_limit}", quoted(text), text.len());
                return Err(invalid(field, problem, "shorten it; large data belongs in a file"));
            }
            Value::String(text) => total += text.len().max(1),
            _ => {}
        }
    }
    if total > limit {
        let problem = format!("it has {total} bytes in all, and the limit is {limit}");
        return Err(invalid(field, problem, "shorten it; large data belongs in a file"));
    }
    Ok(())
}
