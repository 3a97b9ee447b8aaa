//! Decides what a channel's program is, where it starts, and what it inherits.

use crate::{
    daemon::{Daemon, Entered},
    sys::{
        files::absolute,
        process::{Caller, Environment},
    },
};
use rmproxy_agent::messages::{Launch, Question};
use rmproxy_protocol::{ErrorKind, Result, channel::Program};

/// What describes one node of a job, and so is not taken from the first for all.
const NODE_VARIABLES: [&str; 11] = [
    "HOST",
    "HOSTNAME",
    "SLURMD_NODENAME",
    "SLURM_NODEID",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "CUDA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
];

/// In the environment of the user's login shell.
pub(super) async fn on_login_node(
    daemon: &Daemon,
    cluster: Option<&str>,
    caller: &Caller,
    program: Program,
) -> Result<Launch> {
    let caller = &daemon.catalog.logged_in(caller.clone()).await;
    // A shell needs neither a scheduler that answers nor a sound profile: it is how the user mends those.
    let site = match daemon.catalog.resolve(cluster).await {
        Ok(cluster) => match cluster.open_backend() {
            Some(backend) => Some(backend.runner.environment.clone()),
            None => cluster.current_environment().await.ok(),
        },
        Err(error) if cluster.is_some() => return Err(error),
        Err(_) => None,
    };
    let env = site.map_or_else(|| Environment::clone(&caller.env), |site| site.extend(&caller.env));
    let is_shell = program.command.is_empty() && program.terminal.is_some();
    let mut launch = launch(daemon, caller, program, &caller.cwd, env)?;
    launch.args.extend(is_shell.then(|| "-l".into()));
    Ok(launch)
}

/// In the job's folder and environment. Its shell is no login shell, which would undo the job's modules.
pub(crate) async fn in_job(daemon: &Daemon, entered: &Entered, caller: &Caller, program: Program) -> Result<Launch> {
    let of_script = match entered.job.within {
        Some(_) => entered.team.agent(None).await?.ask(Question::Environment(entered.marks.clone())).await?,
        None => entered.team.environment().await?,
    };
    let mut env = match of_script {
        Some(env) => env,
        None => {
            let mut env = entered.backend.runner.environment.extend(&caller.env);
            env.extend(entered.marks.iter().cloned());
            env
        }
    };
    // Or an `srun` would wait for the steps that fill the job.
    env.extend(env.contains_key("SLURM_JOB_ID").then(|| ("SLURM_OVERLAP".into(), "1".into())));
    // Grid Engine sets it to the shell of the job's script.
    env.extend(caller.env.get("SHELL").map(|shell| ("SHELL".into(), shell.clone())));
    let node_variables = NODE_VARIABLES.iter().filter(|name| !program.env.contains_key(**name));
    let node_variables = node_variables.map(|name| name.to_string()).collect();
    let folder = entered.job.cwd.as_deref().unwrap_or(&caller.cwd);
    Ok(Launch { node_variables, is_in_job: true, ..launch(daemon, caller, program, folder, env)? })
}

fn launch(daemon: &Daemon, caller: &Caller, program: Program, folder: &str, mut env: Environment) -> Result<Launch> {
    let Program { command, cwd, env: added, terminal } = program;
    let mut texts = command.iter().chain(&cwd).chain(added.keys()).chain(added.values());
    if texts.any(|text| text.contains('\0')) || added.keys().any(|name| name.is_empty() || name.contains('=')) {
        let problem = "there is a NUL character, or a variable's name is empty or holds `=`";
        return Err(ErrorKind::InvalidParams.in_field("program", problem));
    }
    let cwd: String = absolute(cwd.as_deref().unwrap_or("."), folder, &daemon.places.home).to_string_lossy().into();
    env.insert("PWD".into(), cwd.clone());
    if terminal.is_some() {
        env.retain(|name, _| !["LINES", "COLUMNS"].contains(&name.as_str()));
        env.insert("TERM".into(), "xterm-256color".into());
    }
    env.extend(added);
    let mut words = command.into_iter();
    let program = words.next().or_else(|| env.get("SHELL").cloned()).unwrap_or_else(|| "/bin/sh".into());
    Ok(Launch {
        program,
        args: words.collect(),
        cwd,
        env,
        node_variables: Vec::new(),
        is_in_job: false,
        umask: caller.umask,
        terminal,
    })
}
