//! The environment that a job will have once its modules are loaded.

use crate::{
    cluster::Backend,
    limits,
    sys::process::{Caller, Environment, Invocation},
};
use parking_lot::Mutex;
use rmproxy_adapters::module_loader;
use rmproxy_protocol::{Error, ErrorKind, Result};
use tokio::time::Instant;

const MARK: &str = "rmproxy-modules-are-loaded\n";

/// The arguments of bash, and the environment before.
type Question = (Vec<String>, Environment);

/// The last answer, which serves a sweep of like jobs.
static LAST: Mutex<Option<(Question, Instant, Environment)>> = Mutex::new(None);

/// Without `modules`, it starts no process.
pub(crate) async fn with_modules(
    backend: &Backend,
    caller: &Caller,
    inherits: bool,
    modules: &[String],
) -> Result<Environment> {
    let site = &backend.runner.environment;
    let mut env = if inherits { site.extend(&caller.env) } else { site.variables().clone() };
    if !inherits && backend.profile.setup.is_empty() {
        // The daemon has it from whoever started it, and the job will not.
        env.remove("LD_LIBRARY_PATH");
    }
    if modules.is_empty() {
        return Ok(env);
    }
    let script = format!("{{ {}\n}} >&2; printf '{MARK}'; env -0", module_loader(&backend.profile));
    let args: Vec<_> = ["-c".into(), script, "bash".into()].into_iter().chain(modules.iter().cloned()).collect();
    let question = (args.clone(), env.clone());
    if let Some((asked, time, answer)) = &*LAST.lock()
        && *asked == question
        && time.elapsed() < limits::MODULES_KEPT
    {
        return Ok(answer.clone());
    }
    let path = site.variables().get("PATH").cloned();
    let bash = Invocation {
        program: "bash".into(),
        path,
        args,
        stdin: None,
        env,
        cwd: "/".into(),
        umask: None,
        inheritance: Default::default(),
    };
    let output = bash.run(limits::LOGIN_SHELL_TIMEOUT).await;
    let text = output.stdout_text();
    let listed = text.strip_prefix(MARK).filter(|_| output.succeeded()).ok_or_else(|| {
        let failure = output.failure(ErrorKind::InvalidSpec);
        Error { message: format!("the modules do not load on the login node ({failure})"), ..failure }
    })?;
    let pairs = listed.split('\0').filter_map(|pair| pair.split_once('='));
    let answer: Environment = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    *LAST.lock() = Some((question, Instant::now(), answer.clone()));
    Ok(answer)
}
