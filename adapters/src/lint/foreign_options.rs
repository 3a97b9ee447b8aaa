//! Options of `sbatch`, `qsub`, `bsub` and `mpirun` that are typed at `proxyctl`, and what it takes in their place.

use super::dialects;
use crate::{directive::ValueKind, shell::quote};
use rmproxy_protocol::{Error, ErrorKind};

/// Options with the same meaning as ours. A `=` stands for the value.
const EQUIVALENTS: [(&str, &str); 17] = [
    ("--output -oo", "--stdout ="),
    ("--error -eo", "--stderr ="),
    ("--input -i", "--stdin ="),
    ("--chdir --workdir -D -wd", "--cwd ="),
    ("-np --np", "--tasks ="),
    ("-nnodes --nnodes", "--nodes ="),
    ("-ppn --ppn -npernode", "--tasks-per-node ="),
    ("-H", "--hold"),
    ("-V", "--inherit-env"),
    ("--test-only -verify", "--dry-run"),
    ("-ar -U", "--reservation ="),
    ("--label", "--labels"),
    ("--walltime", "--time ="),
    ("--wrap", "-- sh -c ="),
    ("--signal", "--checkpoint, or --checkpoint-signal NAME"),
    ("-tc", "% in --array, as in --array 1-100%10"),
    ("-j", "the same file for --stdout and --stderr"),
];

/// Options that ask for what another command does, or for what happens anyway.
const NEEDLESS: [(&str, &str); 4] = [
    ("--wait -sync -K", "`proxyctl run` waits for the job, and so does `proxyctl wait`"),
    ("--parsable -terse", "leave it out: `proxyctl submit` prints only the job's id"),
    ("-I -Is -Ip --pty", "`proxyctl shell -N 1` opens a shell on a node"),
    ("-cwd", "leave it out: a job starts in the current folder, or in --cwd"),
];

/// Options of srun and mpirun.
const OF_LAUNCHERS: &str = "--mpi --cpu-bind --bind-to --map-by --mca --oversubscribe --kill-on-bad-exit --unbuffered";

fn look_up(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(names, _)| names.split(' ').any(|it| it == name)).map(|(_, meaning)| *meaning)
}

fn is_of_launcher(name: &str) -> bool {
    OF_LAUNCHERS.split(' ').any(|it| it == name)
}

/// Whether some scheduler or launcher has an option of this name.
pub fn is_foreign(name: &str) -> bool {
    look_up(&EQUIVALENTS, name).or(look_up(&NEEDLESS, name)).is_some()
        || is_of_launcher(name)
        || dialects::all().any(|dialect| dialect.option(name).is_some())
}

/// The refusal of the first of `words`, if that is a scheduler's or launcher's option. Its values follow it.
pub fn refusal(words: &[String]) -> Option<Error> {
    let (first, rest) = words.split_first()?;
    let (name, attached) = match first.split_once('=') {
        Some((name, value)) if first.starts_with("--") => (name, Some(value)),
        _ if is_foreign(first) || first.starts_with("--") => (&**first, None),
        _ => first.split_at_checked(2).map(|(name, value)| (name, Some(value)))?,
    };
    if !is_foreign(name) {
        return None;
    }
    let owners = Vec::from_iter(dialects::all().filter_map(|it| Some((it.submitter, it.option(name)?.value))));
    let count = match name {
        _ if attached.is_some() => 0,
        "-pe" | "--mca" => 2,
        "-V" | "-cwd" | "--label" | "--pty" | "--unbuffered" | "--kill-on-bad-exit" => 0,
        _ => usize::from(owners.is_empty() || owners.iter().any(|(_, value)| *value != ValueKind::None)),
    };
    let values = rest.iter().take(count).take_while(|word| !word.starts_with('-'));
    let typed = Vec::from_iter([first].into_iter().chain(values).map(String::as_str));
    let value = attached.or(typed[1..].last().copied()).unwrap_or_default();
    let flag = if is_of_launcher(name) && owners.is_empty() { "--launcher-arg" } else { "--scheduler-arg" };
    let as_it_is = Vec::from_iter(typed.iter().map(|word| format!("{flag}={}", quote(word)))).join(" ");
    let hint = match (look_up(&NEEDLESS, name), equivalent(name, value)) {
        (Some(advice), _) => advice.into(),
        (_, Some(ours)) if owners.is_empty() || name == "--wrap" => format!("use {ours}"),
        (_, Some(ours)) => format!("use {ours}; or pass it on as it is, with {as_it_is}"),
        (_, None) => format!("pass it on with {as_it_is}"),
    };
    let mut programs = Vec::from_iter(owners.iter().map(|(program, _)| *program));
    programs.sort_unstable();
    programs.dedup();
    let owner = if programs.is_empty() { "another program".into() } else { programs.join(" or ") };
    Some(ErrorKind::InvalidParams.error(format!("{name} is an option of {owner}, and not of proxyctl")).hint(hint))
}

/// The refusal of a short option of ours whose value shows that qsub's option of that letter was meant.
pub fn clash(name: &str, value: &str) -> Option<Error> {
    let is_range = value.split([':', '%']).next()?.split_once('-').is_some_and(|(first, last)| {
        first.parse::<u32>().is_ok_and(|first| last.parse::<u32>().is_ok_and(|last| first < last))
    });
    let (meaning, ours) = match name {
        // Slurm's `1-12:00:00` is a time.
        "-t" if is_range && value.matches(':').count() < 2 => {
            ("the time limit, such as 1d12h", "an array, use --array")
        }
        "-N" if value.starts_with(char::is_alphabetic) => ("the number of nodes", "the job's name, use --name"),
        _ => return None,
    };
    let error = ErrorKind::InvalidParams.error(format!("{name} is {meaning}"));
    Some(error.hint(format!("for {ours} {}", quote(value))))
}

/// Our own options for the same.
fn equivalent(name: &str, value: &str) -> Option<String> {
    let items = || value.split(',');
    let all = |flags: Option<Vec<String>>| flags.map(|flags| flags.join(" "));
    match name {
        "--gres" => gpus(value.strip_prefix("gpu")?.trim_start_matches(':')),
        "--gpus" | "-G" => gpus(value),
        "-gpu" => gpus(value.strip_prefix("num=")?.split(':').next()?),
        "--dependency" => after(value).or(Some("--after JOB[:success|failure|any]".into())),
        "-d" => after(value),
        "-W" if value.starts_with("depend=") => after(value.strip_prefix("depend=")?),
        "-W" => value.starts_with(|c: char| c.is_ascii_digit()).then(|| "--time, as in --time 1h30m".into()),
        "-hold_jid" => all(items().map(|job| Some(format!("--after {}:any", quote(job)))).collect()),
        "-w" => Some(format!("--after {}", quote(value.strip_prefix("done(")?.strip_suffix(')')?))),
        "-pe" => Some(format!("--tasks {0} for ranks, or --cpus-per-task {0} for threads", value.parse::<u32>().ok()?)),
        "-l" => all(value.split(',').flat_map(resources).collect()),
        "-v" | "--export" if !value.is_empty() => all(items().map(variable).collect()),
        _ => Some(look_up(&EQUIVALENTS, name)?.replace('=', &own_value(value))),
    }
}

/// Our paths have other placeholders.
fn own_value(value: &str) -> String {
    let gaps = [("%j", "{id}"), ("%J", "{id}"), ("%A", "{id}"), ("%a", "{index}"), ("%I", "{index}")];
    quote(&gaps.into_iter().fold(value.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours)))
}

/// From `[TYPE:][COUNT]`.
fn gpus(value: &str) -> Option<String> {
    let (kind, count) = match value.rsplit_once(':') {
        Some(both) => both,
        None if value.parse::<u32>().is_ok() => ("", value),
        None => (value, "1"),
    };
    let kind = if kind.is_empty() { String::new() } else { format!(" --gpu-type {}", quote(kind)) };
    Some(format!("--gpus-per-node {}{kind}", count.parse::<u32>().ok()?))
}

/// From `afterok:1:2,afterany:3`.
fn after(value: &str) -> Option<String> {
    let mut flags = Vec::new();
    for condition in value.split(',') {
        let (kind, jobs) = condition.split_once(':')?;
        let on = look_up(&[("afterok", ""), ("afternotok", ":failure"), ("afterany", ":any")], kind)?;
        flags.extend(jobs.split(':').map(|job| format!("--after {}{on}", quote(job))));
    }
    Some(flags.join(" "))
}

fn variable(item: &str) -> Option<String> {
    Some(match item {
        "ALL" => "--inherit-env".into(),
        "NONE" => "--inherit-env=false".into(),
        _ => format!("--env {}", quote(item)),
    })
}

/// One item of qsub's `-l`. Only `select` and `nodes` have parts, since a time has colons too.
fn resources(item: &str) -> Vec<Option<String>> {
    let names = [
        ("walltime h_rt", "--time"),
        ("mem", "--memory"),
        ("h_vmem pmem mem_free", "--memory-per-cpu"),
        ("select nodes", "--nodes"),
        ("ppn mpiprocs", "--tasks-per-node"),
        ("procs", "--tasks"),
        ("ompthreads", "--cpus-per-task"),
        ("ngpus gpus gpu", "--gpus-per-node"),
    ];
    let has_parts = item.starts_with("select=") || item.starts_with("nodes=");
    let parts = if has_parts { item.split(':').collect() } else { vec![item] };
    // A chunk's CPUs follow from its ranks, if it names those.
    let parts = parts.into_iter().filter(|part| !(part.starts_with("ncpus=") && item.contains("mpiprocs=")));
    let flag = |part: &str| {
        let (name, value) = part.split_once('=')?;
        let flag = if name == "ncpus" { "--cpus-per-task" } else { look_up(&names, name)? };
        Some(format!("{flag} {}", quote(value)))
    };
    parts.map(flag).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn hint(line: &str) -> Option<String> {
        refusal(&shlex::split(line).unwrap()).and_then(|error| error.hint)
    }

    #[test]
    fn our_own_option_is_named_with_its_value() {
        let lines = [
            "--gres=gpu:a100:2",
            "--gres scratch:9",
            "--mail-type END x",
            "-w n1",
            "-wn1",
            "--dependency=afterok:1:2,afterany:3",
            "-W depend=afternotok:4",
            "-hold_jid 5,6",
            "-l select=2:ncpus=8:mpiprocs=8:mem=4gb,walltime=1:00:00",
            "-pe smp 4 job.sh",
            "--output %j.log",
            "--export=ALL,A=1",
            "--wrap 'a | b'",
            "--requeue job.sh",
            "--mpi=pmix",
            "-np 4",
            "-cwd",
        ];
        expect![[r#"
            use --gpus-per-node 2 --gpu-type a100; or pass it on as it is, with --scheduler-arg=--gres=gpu:a100:2
            pass it on with --scheduler-arg=--gres --scheduler-arg=scratch:9
            pass it on with --scheduler-arg=--mail-type --scheduler-arg=END
            pass it on with --scheduler-arg=-w --scheduler-arg=n1
            pass it on with --scheduler-arg=-wn1
            use --after 1 --after 2 --after 3:any; or pass it on as it is, with --scheduler-arg=--dependency=afterok:1:2,afterany:3
            use --after 4:failure; or pass it on as it is, with --scheduler-arg=-W --scheduler-arg=depend=afternotok:4
            use --after 5:any --after 6:any; or pass it on as it is, with --scheduler-arg=-hold_jid --scheduler-arg=5,6
            use --nodes 2 --tasks-per-node 8 --memory 4gb --time 1:00:00; or pass it on as it is, with --scheduler-arg=-l --scheduler-arg=select=2:ncpus=8:mpiprocs=8:mem=4gb,walltime=1:00:00
            use --tasks 4 for ranks, or --cpus-per-task 4 for threads; or pass it on as it is, with --scheduler-arg=-pe --scheduler-arg=smp --scheduler-arg=4
            use --stdout '{id}.log'; or pass it on as it is, with --scheduler-arg=--output --scheduler-arg=%j.log
            use --inherit-env --env A=1; or pass it on as it is, with --scheduler-arg=--export=ALL,A=1
            use -- sh -c 'a | b'
            pass it on with --scheduler-arg=--requeue
            pass it on with --launcher-arg=--mpi=pmix
            use --tasks 4
            leave it out: a job starts in the current folder, or in --cwd
        "#]].assert_eq(&lines.map(|line| hint(line).unwrap() + "\n").concat());
        assert_eq!(hint("--nonsense"), None);
    }

    #[test]
    fn every_option_of_every_scheduler_gets_advice() {
        for name in dialects::all().flat_map(|dialect| dialect.options).flat_map(|option| option.names()) {
            assert!(hint(&format!("{name} 1")).is_some(), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_gets_advice(name in "-l|-W|-w|-d|--gres|-gpu|-pe", value in "(gpu|depend=|afterok|select=|[1é:,=()]){0,6}") {
            let words = [name, value];
            prop_assert!(refusal(&words).is_some());
            clash("-t", &words[1]);
        }
    }
}
