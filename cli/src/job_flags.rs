//! A flag for each field of the spec. Doc comments here are the text of `--help`.

use clap::Args;
use rmproxy_protocol::{
    ArraySpec, BlueGeneMode, BlueGeneOptions, Checkpoint, Condition, Dependency, Interconnect, Memory, Signal, Spec,
    Walltime, reading::quoted,
};
use std::{num::NonZeroU32, path::Path};

/// Replaces the named fields of `$target` with those of `$flags` that were given.
macro_rules! replace {
    ($target:expr, $flags:expr; $($value:ident),*; $($list:ident),*) => {
        $(if $flags.$value.is_some() { $target.$value = $flags.$value; })*
        $(if !$flags.$list.is_empty() { $target.$list = $flags.$list; })*
    };
}

#[derive(Args, Clone)]
pub(crate) struct JobFlags {
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    scheduling: Scheduling,
    #[command(flatten)]
    surroundings: Surroundings,
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    checkpoint: Checkpointing,
    #[command(flatten)]
    bluegene: BlueGene,
}

impl JobFlags {
    pub(crate) fn apply(self, spec: &mut Spec) -> rmproxy_protocol::Result<()> {
        let mut changes = Spec::default();
        if let Some(path) = &self.scheduling.parameters {
            spec.parameters_text = crate::job_source::table(Path::new(path))?;
            changes.parameters_text.clone_from(&spec.parameters_text);
            // The flag holds on every cluster.
            for entry in spec.clusters.values_mut() {
                entry.0.retain(|field, _| field != "parameters" && field != "parameters_text");
            }
        }
        self.clone().replace_fields(&mut changes);
        rmproxy_adapters::job::overrides::overrule(spec, &changes);
        self.replace_fields(spec);
        Ok(())
    }

    /// The fields that the flags set. No table is read.
    pub(crate) fn changes(&self) -> Spec {
        let mut changes = Spec::default();
        self.clone().replace_fields(&mut changes);
        changes
    }

    /// Whether the job has another input, or this command's own is the table.
    pub(crate) fn names_stdin(&self) -> bool {
        let is_own_input = |path: &str| ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"].contains(&path);
        self.surroundings.stdin.is_some() || self.scheduling.parameters.as_deref().is_some_and(is_own_input)
    }

    fn replace_fields(self, spec: &mut Spec) {
        let Self { resources, scheduling, surroundings, launch, checkpoint, bluegene } = self;
        // A spec holds one of each pair, so a flag for either replaces both.
        if resources.memory.is_some() || resources.memory_per_cpu.is_some() {
            (spec.memory, spec.memory_per_cpu) = (resources.memory, resources.memory_per_cpu);
        }
        if resources.gpus_per_node.is_some() || resources.gpus_per_task.is_some() {
            (spec.gpus_per_node, spec.gpus_per_task) = (resources.gpus_per_node, resources.gpus_per_task);
        }
        if surroundings.stdin.is_some() {
            spec.stdin_text = None;
        }
        replace!(spec, resources; nodes, tasks, tasks_per_node, cpus_per_task, gpu_type, time, exclusive;);
        replace!(spec, scheduling; name, queue, account, qos, reservation, constraint, hold, array, parameters; after, scheduler_args);
        replace!(spec, surroundings; cwd, inherit_env, stdin, stdout, stderr; modules, setup);
        replace!(spec, launch; launcher, labels, bind, elastic, backtrace, interconnect; wrapper, launcher_args);
        spec.env.extend(surroundings.env);
        checkpoint.apply(&mut spec.checkpoint);
        bluegene.apply(&mut spec.bluegene);
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Resources")]
struct Resources {
    /// The number of nodes
    #[arg(short = 'N', long, value_name = "N", value_parser = count)]
    nodes: Option<NonZeroU32>,
    /// The number of ranks
    #[arg(short = 'n', long, alias = "ntasks", value_name = "N", value_parser = count)]
    tasks: Option<NonZeroU32>,
    /// Ranks on each node
    #[arg(long, alias = "ntasks-per-node", value_name = "N", value_parser = count)]
    tasks_per_node: Option<NonZeroU32>,
    /// CPUs for each rank
    #[arg(short, long, value_name = "N", value_parser = count)]
    cpus_per_task: Option<NonZeroU32>,
    /// GPUs on each node
    #[arg(long, value_name = "N", value_parser = count)]
    gpus_per_node: Option<NonZeroU32>,
    /// GPUs for each rank
    #[arg(long, value_name = "N", value_parser = count)]
    gpus_per_task: Option<NonZeroU32>,
    /// The kind of GPU, as the site names it
    #[arg(long, value_name = "TYPE")]
    gpu_type: Option<String>,
    /// The time limit: 90s, 1h30m, 2d or 01:30:00
    #[arg(short, long)]
    time: Option<Walltime>,
    /// Memory on each node: 512M, 4G
    #[arg(long, alias = "mem", value_name = "SIZE")]
    memory: Option<Memory>,
    /// Memory for each CPU
    #[arg(long, alias = "mem-per-cpu", value_name = "SIZE")]
    memory_per_cpu: Option<Memory>,
    /// Share no node with another job
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    exclusive: Option<bool>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Scheduling")]
struct Scheduling {
    /// The name shown in lists
    #[arg(short = 'J', long, alias = "job-name")]
    name: Option<String>,
    /// The queue or partition
    #[arg(short, long, short_alias = 'p', alias = "partition")]
    queue: Option<String>,
    /// The account to charge
    #[arg(short = 'A', long)]
    account: Option<String>,
    /// The quality of service
    #[arg(long)]
    qos: Option<String>,
    /// Run in this reservation
    #[arg(long, value_name = "NAME")]
    reservation: Option<String>,
    /// Node features, in the scheduler's own syntax
    #[arg(short = 'C', long, value_name = "FEATURES")]
    constraint: Option<String>,
    /// Submit the job held
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    hold: Option<bool>,
    /// Run once for each index: 1-100, 1,4,7, or 1-100%10 for ten at a time. It is {index} in the command
    #[arg(short, long, value_name = "INDICES")]
    array: Option<ArraySpec>,
    /// A CSV table: run once for each row, with its cells as variables and as {COLUMN} in the command
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    parameters: Option<String>,
    /// Start after that job ends in success (the default), failure or any state (repeatable)
    #[arg(long, value_name = "JOB[:success|failure|any]", value_parser = dependency)]
    after: Vec<Dependency>,
    /// One more argument for the submit command (repeatable)
    #[arg(long = "scheduler-arg", value_name = "ARG", allow_hyphen_values = true)]
    scheduler_args: Vec<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Environment and files")]
struct Surroundings {
    /// The job's directory [default: this one; with --host, the remote home]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// Set a variable; without a value, to the one that it has here (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Give the job your whole environment
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    inherit_env: Option<bool>,
    /// Load an environment module (repeatable)
    #[arg(long = "module", value_name = "NAME")]
    modules: Vec<String>,
    /// Shell code to run once before the launch (repeatable)
    #[arg(long, value_name = "CODE")]
    setup: Vec<String>,
    /// A file on the cluster for the program to read [default: what is piped in]
    #[arg(long, value_name = "FILE")]
    stdin: Option<String>,
    /// The output file; {id} and {index} stand for the job's id and array index
    #[arg(short = 'o', long, value_name = "FILE")]
    stdout: Option<String>,
    /// The error file, written like --stdout
    #[arg(short = 'e', long, value_name = "FILE")]
    stderr: Option<String>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Launch")]
struct Launch {
    /// What starts the ranks; `proxyctl clusters` lists them [default: auto]
    #[arg(long, value_name = "NAME")]
    launcher: Option<String>,
    /// One more argument for the launcher (repeatable)
    #[arg(long = "launcher-arg", value_name = "ARG", allow_hyphen_values = true)]
    launcher_args: Vec<String>,
    /// One word to put before the program on each rank (repeatable)
    #[arg(long, value_name = "WORD", allow_hyphen_values = true)]
    wrapper: Vec<String>,
    /// Put its rank before each line of output
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    labels: Option<bool>,
    /// Let the program spawn ranks on hosts from `proxyctl grow`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    elastic: Option<bool>,
    /// If a rank crashes or the time runs out, record where each rank is; `explain` shows it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    backtrace: Option<bool>,
    /// What each rank is bound to: none, core, socket or numa
    #[arg(long, value_name = "PART", value_parser = binding)]
    bind: Option<rmproxy_protocol::Binding>,
    /// `any`, or the interconnects that will do
    #[arg(long, value_name = "NAME[,NAME...]", value_parser = interconnect)]
    interconnect: Option<Interconnect>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Checkpoints")]
struct Checkpointing {
    /// Signal the program before its time limit, and run it again when it has saved. Each option below implies it
    #[arg(long)]
    checkpoint: bool,
    /// What tells the program to save [default: USR1]
    #[arg(long = "checkpoint-signal", id = "checkpoint_signal", value_name = "SIGNAL")]
    signal: Option<Signal>,
    /// How long before the limit [default: 5m]
    #[arg(long = "checkpoint-before", value_name = "TIME")]
    before: Option<Walltime>,
    /// How often the job may run again [default: 3]
    #[arg(long, value_name = "N")]
    max_restarts: Option<u32>,
    /// The code with which the program exits when it has saved [default: 0]
    #[arg(long, value_name = "CODE")]
    saved_exit_code: Option<u8>,
    /// For a program that stops by itself: run it again until this shell code succeeds
    #[arg(long = "checkpoint-until", id = "checkpoint_until", value_name = "CODE")]
    until: Option<String>,
}

impl Checkpointing {
    fn apply(self, section: &mut Option<Checkpoint>) {
        let is_wanted = self.checkpoint || section.is_some();
        let mut options = section.take().unwrap_or_default();
        replace!(options, self; signal, before, max_restarts, saved_exit_code, until;);
        *section = if is_wanted { Some(options) } else { unless_empty(options) };
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "BlueGene")]
struct BlueGene {
    /// CO or VN on L; SMP, DUAL or VN on P
    #[arg(long)]
    mode: Option<BlueGeneMode>,
    /// The order in which ranks fill the torus, such as TXYZ
    #[arg(long, value_name = "ORDER")]
    mapping: Option<String>,
    /// A file with the coordinates of each rank
    #[arg(long, value_name = "FILE")]
    mapfile: Option<String>,
    /// The launcher's verbosity, from 0 to 4
    #[arg(long = "launcher-verbose", value_name = "LEVEL")]
    verbose: Option<u8>,
    /// The block's wiring, such as MESH or TORUS
    #[arg(long, value_name = "TYPE")]
    conn_type: Option<String>,
    /// The block's shape in midplanes, such as 1x2x2
    #[arg(long, value_name = "SHAPE")]
    geometry: Option<String>,
    /// Keep the orientation of --geometry
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    no_rotate: Option<bool>,
    /// Restart the block's nodes first
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    reboot: Option<bool>,
    /// The compute nodes' kernel on L
    #[arg(long = "blrts-image", value_name = "FILE")]
    blrts: Option<String>,
    /// The I/O nodes' kernel on L
    #[arg(long = "linux-image", value_name = "FILE")]
    linux: Option<String>,
    /// The I/O nodes' RAM disk on L
    #[arg(long = "ramdisk-image", value_name = "FILE")]
    ramdisk: Option<String>,
    /// The compute nodes' image on P
    #[arg(long = "cnload-image", value_name = "FILE")]
    cnload: Option<String>,
    /// The I/O nodes' image on P
    #[arg(long = "ioload-image", value_name = "FILE")]
    ioload: Option<String>,
    /// The boot loader
    #[arg(long = "mloader-image", value_name = "FILE")]
    mloader: Option<String>,
}

impl BlueGene {
    fn apply(self, section: &mut Option<BlueGeneOptions>) {
        let mut options = section.take().unwrap_or_default();
        if self.mapping.is_some() || self.mapfile.is_some() {
            (options.mapping, options.mapfile) = (self.mapping, self.mapfile);
        }
        replace!(options, self; mode, verbose, conn_type, geometry, no_rotate, reboot;);
        let mut images = options.images.take().unwrap_or_default();
        replace!(images, self; blrts, linux, ramdisk, cnload, ioload, mloader;);
        options.images = unless_empty(images);
        *section = unless_empty(options);
    }
}

fn unless_empty<T: Default + PartialEq>(section: T) -> Option<T> {
    (section != T::default()).then_some(section)
}

fn count(text: &str) -> Result<NonZeroU32, String> {
    text.trim().parse().map_err(|_| format!("give a whole number from 1 to {}", u32::MAX))
}

fn dependency(text: &str) -> Result<Dependency, String> {
    let (job, condition) = text.split_once(':').unwrap_or((text, "success"));
    let on = match condition.to_ascii_lowercase().as_str() {
        "success" => Condition::Success,
        "failure" => Condition::Failure,
        "any" => Condition::Any,
        _ => {
            return Err(format!("{} is not a condition: write JOB:success, JOB:failure or JOB:any", quoted(condition)));
        }
    };
    Ok(Dependency { job: job.parse()?, on })
}

fn variable(text: &str) -> Result<(String, String), String> {
    if let Some((name, value)) = text.split_once('=') {
        return Ok((name.into(), value.into()));
    }
    let value = std::env::var(text).map_err(|error| format!("{error}: write NAME=VALUE"))?;
    Ok((text.into(), value))
}

fn binding(text: &str) -> Result<rmproxy_protocol::Binding, &'static str> {
    text.parse().map_err(|_| "use none, core, socket or numa")
}

fn interconnect(text: &str) -> Result<Interconnect, String> {
    let names: Vec<String> = text.split(',').map(|name| name.trim().into()).collect();
    match &names[..] {
        _ if names.iter().any(String::is_empty) => Err("give `any`, or names with commas between them".into()),
        [name] => Ok(Interconnect::One(name.clone())),
        _ => Ok(Interconnect::AnyOf(names)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Command, FromArgMatches};
    use expect_test::expect;
    use rmproxy_protocol::{ErrorKind, reading::from_yaml};

    fn overridden(yaml: &str, flags: &str) -> String {
        let mut spec: Spec = from_yaml(yaml.as_bytes(), "job.yaml", ErrorKind::InvalidSpec).unwrap();
        let command = JobFlags::augment_args(Command::new("submit").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        JobFlags::from_arg_matches(&matches).unwrap().apply(&mut spec).unwrap();
        serde_json::to_string(&spec).unwrap()
    }

    #[test]
    fn flags_replace_only_what_they_name() {
        let yaml =
            "{nodes: 2, time: 1h, memory: 4G, hold: true, env: {A: a, B: b}, modules: [gcc], bluegene: {mode: co}}";
        expect![[r#"{"nodes":2,"time":"2h","memory_per_cpu":"1G","hold":false,"env":{"A":"a","B":"x=y"},"modules":["icc"],"bluegene":{"mode":"CO","mapping":"TXYZ","images":{"linux":"k"}}}"#]].assert_eq(&overridden(
            yaml,
            "-t 2h --mem-per-cpu 1G --hold=false --env B=x=y --module icc --mapping TXYZ --linux-image k",
        ));
    }

    #[test]
    fn lists_and_conditions() {
        expect![[r#"{"exclusive":true,"after":[{"job":"7","on":"success"},{"job":"prep[2]","on":"any"}],"interconnect":["ib","myri"],"scheduler_args":["--nice=5"]}"#]].assert_eq(&overridden(
            "{}",
            "--after 7 --after prep[2]:ANY --interconnect ib,myri --scheduler-arg --nice=5 --exclusive",
        ));
    }
}
