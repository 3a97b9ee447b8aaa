//! Turns a job into a qsub command. Nothing goes into directives, whose quoting loses characters.

use super::{
    client::DEBUG_SETTINGS,
    details::{KIND_VARIABLE, TOKEN_VARIABLE},
    installation::GridEngine,
    job_script,
    output_files::{Streams, pattern},
    resources,
    slots::Slots,
    user_options::{UserOptions, is_yes},
};
use crate::{
    job::invalid,
    output_path::{OutputFiles, OutputPath},
    query::Command,
    scheduler::{Prepared, Submission},
};
use rmproxy_protocol::{Condition, Error, ErrorKind, Indices, Result, reading::quoted};

/// With -V, a job submitted from another would take that one's hosts for its own.
const SET_IN_A_JOB: [&str; 4] = ["PE", "PE_HOSTFILE", "RESTARTED", "SGE_TASK_*"];

pub(super) fn prepare(engine: &GridEngine, job: &Submission) -> Result<Prepared> {
    let (attributes, user) = (job.attributes, UserOptions::read(job)?);
    let file_name = job.script.and_then(|script| script.path.rsplit('/').next());
    let name = attributes.name.as_deref().or(user.value("-N")).or(file_name).unwrap_or("job");
    let native_name = legal_name(user.effective("-N", Some(name)).unwrap_or(name));

    let slots = Slots::of(engine, job, user.value("-pe").filter(|_| job.interconnects.is_empty()))?;
    let mut args = resources::options(engine, attributes, &slots)?;
    let is_sized = [attributes.nodes, attributes.tasks, attributes.tasks_per_node, attributes.cpus_per_task]
        .iter()
        .any(Option::is_some);
    if user.argument("-pe").is_some() && !job.interconnects.is_empty() {
        return Err(invalid("interconnect", "it chooses the parallel environment", "remove -pe from `scheduler_args`"));
    }
    if let Some(pe) = slots.environment.as_ref().filter(|_| user.argument("-pe").is_none())
        && (is_sized || job.script.is_none())
    {
        args.extend(["-pe".into(), pe.clone(), slots.count.to_string()]);
    }
    let array = add_array(&mut args, job, &user)?;
    add_environment(&mut args, job, &user)?;
    let mut output = None;
    if job.script.is_some() {
        let home = engine.home.clone();
        let (name, user_name) = (native_name.clone(), engine.user.clone());
        let streams = Streams { name, user: user_name, home, is_array: array.is_some(), ..Streams::default() };
        output = add_script_files(&mut args, job, &user, streams)?;
    } else {
        // Our script redirects by itself. This file gets the shell's and the PE's complaints.
        let messages = job.stderr.and_then(pattern).unwrap_or("/dev/null".into());
        args.extend(["-cwd", "-j", "y", "-o", &format!(":{messages}")].map(String::from));
    }

    args.extend(attributes.scheduler_args.iter().cloned());
    add_dependencies(&mut args, engine, job, &user)?;
    args.extend(["-terse", "-N", &native_name, "-ac", &format!("{TOKEN_VARIABLE}={}", job.token)].map(String::from));
    match job.script {
        Some(script) if script.text.split('\n').next().is_some_and(|line| line.ends_with('\r')) => {
            return Err(invalid(
                "script",
                "its lines end in CR LF, so Grid Engine cannot start it",
                "run dos2unix on it",
            ));
        }
        Some(_) if job.script_args.iter().any(|argument| argument.contains('\n')) => {
            return Err(invalid("script_args", "Grid Engine cuts an argument at a line break", "pass it in a file"));
        }
        Some(script) => args.extend(std::iter::once(&script.path).chain(job.script_args).cloned()),
        // Without -C, a line of `setup` that starts with #$ would be a directive.
        None => args.extend(["-ac", &format!("{KIND_VARIABLE}=command"), "-b", "n", "-C", ""].map(String::from)),
    }
    let unset =
        DEBUG_SETTINGS.iter().chain(&SET_IN_A_JOB).map(|name| (*name).into()).chain(job.outer_mpi_settings()).collect();
    Ok(Prepared {
        prologue: job_script::prologue(engine, job, &slots),
        command: Command { unset, ..Command::new("qsub", args) },
        name: name.into(),
        native_name,
        output,
        array,
        ..Prepared::default()
    })
}

pub(super) fn legal_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_graphic() && !"/:@\\*?'\"[]{}|()".contains(c) { c } else { '_' };
    let legal: String = name.chars().map(plain).collect();
    let is_keyword = ["none", "all", "template"].iter().any(|word| legal.eq_ignore_ascii_case(word));
    let starts_well = legal.starts_with(|c: char| !c.is_ascii_digit() && !".#-".contains(c));
    if starts_well && !is_keyword { legal } else { format!("_{legal}") }
}

fn add_array(args: &mut Vec<String>, job: &Submission, user: &UserOptions) -> Result<Option<Indices>> {
    if user.argument("-t").is_some() && (job.script.is_none() || job.attributes.array.is_some()) {
        return Err(invalid("scheduler_args", "-t would make an array that is not the spec's", "use `array`"));
    }
    let Some(array) = &job.attributes.array else {
        return user.value("-t").map(|range| range.parse().map_err(|why| invalid("-t", why, "correct it"))).transpose();
    };
    let indices = array.indices.as_slice();
    let (first, last) = (indices[0], indices[indices.len() - 1]);
    let step = indices.get(1).map_or(1, |second| second - first);
    if first == 0 {
        return Err(invalid("array", "Grid Engine's indices start at 1", "start at 1, and subtract in the program"));
    }
    if indices.windows(2).any(|pair| pair[1] - pair[0] != step) {
        let fix = "use a range such as 1-9:2, or submit one array for each range";
        return Err(invalid("array", "Grid Engine runs only evenly spaced indices", fix));
    }
    args.extend(["-t".into(), format!("{first}-{last}:{step}")]);
    args.extend(array.throttle.into_iter().flat_map(|most| ["-tc".into(), most.to_string()]));
    Ok(Some(array.indices.clone()))
}

/// `qstat -j` shows every user what is forwarded, so nothing is unless the job asks.
fn add_environment(args: &mut Vec<String>, job: &Submission, user: &UserOptions) -> Result<()> {
    match job.attributes.inherit_env {
        Some(true) => args.push("-V".into()),
        Some(false) if user.option(&["-V"]).is_some() => {
            return Err(invalid("inherit_env", "no option undoes the job's own -V", "remove one of the two"));
        }
        _ => {}
    }
    for (name, value) in job.attributes.env.iter().filter(|_| job.script.is_some()) {
        if value.contains('\n') {
            let problem = format!("Grid Engine would cut {} at its line break", quoted(name));
            return Err(invalid("env", problem, "set it in the script"));
        }
        // The value comes from qsub's environment, where a comma is safe.
        args.extend(["-v".into(), name.clone()]);
    }
    Ok(())
}

fn add_dependencies(args: &mut Vec<String>, engine: &GridEngine, job: &Submission, user: &UserOptions) -> Result<()> {
    let refuse = |why: &str, fix: &str| -> Error { ErrorKind::Unsupported.in_field("after", why).hint(fix) };
    for parent in job.after {
        if parent.index.is_some() {
            return Err(refuse("Grid Engine cannot wait for one element of an array", "name the whole array"));
        }
        let obstacle = match parent.on {
            Condition::Any => continue,
            _ if job.script.is_some() => "a batch script is submitted as it is",
            _ if parent.is_array => "an array's cancelled elements leave no record",
            _ if !engine.has_accounting => "this cluster keeps no accounting",
            _ => continue,
        };
        let why =
            format!("Grid Engine waits for any end, and how job {} ends cannot be checked: {obstacle}", parent.id);
        return Err(refuse(&why, "use `on: any`, or `proxyctl wait` before you submit"));
    }
    if !job.after.is_empty() {
        let ids = user.value("-hold_jid").into_iter().chain(job.after.iter().map(|parent| parent.id.as_str()));
        args.extend(["-hold_jid".into(), ids.collect::<Vec<_>>().join(",")]);
    }
    Ok(())
}

/// Passes on the paths in the spec, and works out where the script will write.
fn add_script_files(
    args: &mut Vec<String>,
    job: &Submission,
    user: &UserOptions,
    streams: Streams,
) -> Result<Option<OutputFiles>> {
    let mut add = |field: &str, option: &str, path: Option<&OutputPath>| -> Result<Option<String>> {
        let unwritable =
            || invalid(field, "Grid Engine cannot take a path with , or $ or a line break", "choose another");
        // Whatever comes before a first colon is a host.
        let given = path.map(|path| pattern(path).map(|path| format!(":{path}")).ok_or_else(unwritable)).transpose()?;
        args.extend(given.iter().flat_map(|path| [option.into(), path.clone()]));
        Ok(user
            .effective(option, given.as_deref())
            .map(|path| path.split_once(':').map_or(path, |(_, path)| path).into()))
    };
    let (stdout, stderr) = (add("stdout", "-o", job.stdout)?, add("stderr", "-e", job.stderr)?);
    add("stdin", "-i", job.stdin.map(OutputPath::literal).as_ref())?;
    let is_merged = user.effective("-j", job.stderr.map(|_| "n")).is_some_and(is_yes);
    args.extend(job.stderr.iter().flat_map(|_| ["-j".into(), "n".into()]));
    args.extend(job.names_cwd.then(|| "-cwd".into()));
    let cwd = match user.option(&["-cwd", "-wd"]) {
        _ if job.names_cwd && user.argument("-wd").is_none() => Some(job.cwd.into()),
        Some([_, folder, ..]) if folder.starts_with(['/', '$', '~']) => Some(folder.clone()),
        Some([_, folder, ..]) => Some(format!("{}/{folder}", job.cwd)),
        Some(_) => Some(job.cwd.into()),
        None => None,
    };
    // -o also takes a folder. A name that could be one is left for `locate_output` to look at.
    let is_clear = |path: &Option<String>, given: Option<&OutputPath>| {
        let last = path.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        given.is_some()
            || last.is_empty()
            || last.trim_matches('.').contains('.')
            || path.as_deref() == Some("/dev/null")
    };
    let is_known = is_clear(&stdout, job.stdout) && is_clear(&stderr, job.stderr) && user.option(&["-@"]).is_none();
    Ok(Streams { stdout, stderr, is_merged, cwd, ..streams }.files().filter(|_| is_known))
}
