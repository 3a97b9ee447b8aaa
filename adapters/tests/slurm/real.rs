//! Runs the adapter's commands on the testbed's Slurm, as its ordinary user.

use crate::replay::{Job, open, profile, token};
use rmproxy_adapters::{
    Command, Ending, Output, Query,
    plan::Plan,
    profile::{InterconnectProfile, Profile},
    scheduler::{Control, Mark, Parent, Scheduler, Sighting, Site, Submitted, Wanted},
};
use rmproxy_protocol::{Condition, ErrorKind, Result, State, Verb};
use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

const COUNTER: &str = "import signal, time
for s in signal.SIGUSR1, signal.SIGHUP: signal.signal(s, lambda s, _: print('got', s, flush=True))
print('ready', flush=True)
for _ in range(900): time.sleep(.1); print('.', flush=True)";

struct Testbed {
    slurm: Arc<dyn Scheduler>,
    profile: Profile,
    folder: tempfile::TempDir,
}

fn execute(command: &Command, cwd: &str) -> Output {
    let mut process = std::process::Command::new("runuser");
    process.args(["-u", "testbed", "--"]).args(command.argv()).current_dir(cwd).envs(command.env.clone());
    let mut child = process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(command.stdin.as_deref().unwrap_or_default()).unwrap();
    let std::process::Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    Output { program: command.program.clone(), ending: Ending::Exited(status.code().unwrap()), stdout, stderr }
}

fn ask<T: 'static>(query: Query<T>) -> Result<T> {
    query.answer_with(|command| execute(command, "/"))
}

#[track_caller]
fn until<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match found() {
            Some(value) => return value,
            None => assert!(Instant::now() < deadline, "waited in vain"),
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl Testbed {
    fn new() -> Self {
        assert!(std::env::var_os("SLURM_CONF").is_some(), "start the testbed, and load its `env`");
        let mut profile = profile();
        for name in ["ib", "myri"] {
            let interconnect = InterconnectProfile { matches: name.into(), env: [].into(), launcher_args: vec![] };
            profile.interconnects.insert(name.into(), interconnect);
        }
        let slurm = ask(profile.scheduler.open(&Site { profile: &profile, user: "testbed" })).unwrap();
        let folder = tempfile::Builder::new().prefix("a b|é").tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        fs::write(folder.path().join("counter.py"), COUNTER).unwrap();
        Self { slurm, profile, folder }
    }

    fn submit(&self, job: Job) -> (String, Plan) {
        let cwd = self.folder.path().to_str().unwrap();
        if let Some(text) = job.script {
            fs::write(self.folder.path().join("job.sh"), text).unwrap();
        }
        let plan = job.plan(&*self.slurm, &self.profile, cwd).unwrap();
        match self.slurm.read_submit(&execute(&plan.command, cwd)) {
            Submitted::Accepted { id, .. } => (id, plan),
            other => panic!("{other:?}"),
        }
    }

    fn command(&self, spec: &str) -> (String, Plan) {
        self.submit(Job { spec, ..Job::default() })
    }

    #[track_caller]
    fn wait(&self, id: &str, index: Option<u32>, state: State) -> Sighting {
        let has_index = |job: &Sighting| index.is_none_or(|i| job.indices.as_ref().unwrap().as_slice().contains(&i));
        let is_it = |job: &Sighting| job.id == id && has_index(job) && job.status.state == Some(state);
        until(|| ask(self.slurm.poll(vec![id.into()])).unwrap().into_iter().find(is_it))
    }

    fn control(&self, id: &str, verb: Verb, indices: &[u32]) -> Result<()> {
        let (id, is_array, indices) = (id.into(), !indices.is_empty(), indices.into());
        ask(self.slurm.control(Control { verb, signal: None, id, is_array, indices, forwards_signals: true }))
    }
}

/// The text of a job's output and error files.
fn written(id: &str, index: Option<u32>, plan: &Plan) -> [String; 2] {
    let files = plan.output.clone().unwrap();
    [files.stdout, files.stderr].map(|path| fs::read_to_string(path.resolve(Some(id), index)).unwrap_or_default())
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn a_command_job_gets_what_it_asked_for() {
    let bed = Testbed::new();
    let (id, plan) = bed.command(
        r#"command: [sh, -c, 'echo $A $RMPROXY_INTERCONNECT; exit 3'], name: "a|b 'c' #d", nodes: 2, tasks: 2, time: 90s,
        memory: 100M, gpus_per_task: 1, constraint: ib|myri, interconnect: any, inherit_env: false, env: {A: x},
        stderr: '100%j-{id}', scheduler_args: ["--comment=x\n1|y"]"#,
    );
    let job = bed.wait(&id, None, State::Failed);
    assert_eq!((job.name.as_str(), &job.mark), ("a|b 'c' #d", &Mark::Token(token())));
    assert_eq!((job.status.exit_code, job.nodes, job.time_limit_seconds), (Some(3), Some(2), Some(120)));
    assert_eq!(written(&id, None, &plan)[0], "x ib\nx ib\n");
    assert_eq!(fs::read_dir(&bed.folder).unwrap().count(), 3, "the program and the job's two files");

    let after = &[Parent { id: id.clone(), is_array: false, index: None, on: Condition::Success, is_command: true }];
    let (child, _) = bed.submit(Job { spec: "command: ['true']", after, ..Job::default() });
    assert!(bed.wait(&child, None, State::Cancelled).status.native_state.unwrap().contains("DependencyNeverSatisfied"));

    let wanted = |id| Wanted {
        id,
        is_array: false,
        token: Some(token()),
        name: Some(job.name.clone()),
        since: job.submitted_at,
    };
    for wanted in [wanted(Some(id.clone())), wanted(None)].into_iter().filter(|_| bed.slurm.capabilities().accounting) {
        let is_it = |past: &Sighting| past.id == id && past.status.ended_at.is_some();
        assert_eq!(until(|| ask(bed.slurm.history(vec![wanted.clone()])).unwrap().into_iter().find(is_it)), job);
    }
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn a_script_writes_where_we_expect() {
    let bed = Testbed::new();
    for (directives, index) in [
        ("", None),
        ("-a 4-5", Some(4)),
        (r#"-J "a \"b\" #" -o %x-%u-%%-%j -e 'b\\\\s%j' --comment mine"#, None),
        ("--array=3 --out=%A_%a.out -D .", Some(3)),
    ] {
        let script = format!("#!/bin/sh\n#SBATCH {directives}\nsrun --export=ALL printenv A\necho $1 >&2\n");
        let spec = "script_args: [-x], env: {A: 'b,c'}, inherit_env: false";
        let (id, plan) = bed.submit(Job { spec, script: Some(&script), ..Job::default() });
        assert_eq!(bed.wait(&id, index, State::Completed).name, plan.native_name);
        let [stdout, stderr] = written(&id, index, &plan);
        assert!(stdout.contains("b,c") && stderr.contains("-x"), "{directives}: {stdout:?} {stderr:?}");
        let located = Plan { output: Some(ask(bed.slurm.locate_output(&id, index)).unwrap()), ..plan };
        assert_eq!(written(&id, index, &located), [stdout, stderr], "{:?}", located.output);
    }
    let (id, plan) =
        bed.submit(Job { script: Some("#!/bin/sh\n#SBATCH -a 1-2 -o %N-%j-%3a\necho hi"), ..Job::default() });
    bed.wait(&id, Some(1), State::Completed);
    assert!(plan.output.is_none());
    let located = Plan { output: Some(ask(bed.slurm.locate_output(&id, Some(1))).unwrap()), ..plan };
    assert_eq!(written(&id, Some(1), &located)[0], "hi\n");
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn signals_arrive_once_and_suspend_stops_the_program() {
    let bed = Testbed::new();
    for job in [
        Job { spec: "command: [python3, counter.py], launcher: none", ..Job::default() },
        Job { spec: "command: [python3, counter.py], launcher: srun, array: 1", ..Job::default() },
        Job { script: Some("#!/bin/sh\nsrun -u python3 counter.py"), ..Job::default() },
        Job { script: Some("#!/bin/sh\ntrap : USR1 HUP\npython3 counter.py"), ..Job::default() },
    ] {
        let forwards_signals = job.script.is_none();
        let (id, plan) = bed.submit(job);
        let index = plan.array.as_ref().map(|_| 1);
        let stdout = || written(&id, index, &plan)[0].clone();
        until(|| stdout().contains("ready").then_some(()));
        for (name, said) in [("USR1", "got 10"), ("HUP", "got 1\n")] {
            let (signal, id, indices) = (name.parse().ok(), id.clone(), vec![]);
            let control =
                Control { verb: Verb::Signal, signal, id, is_array: index.is_some(), indices, forwards_signals };
            ask(bed.slurm.control(control)).unwrap();
            until(|| stdout().contains(said).then_some(()));
        }
        bed.control(&id, Verb::Suspend, &[]).unwrap();
        bed.wait(&id, None, State::Suspended);
        let processes =
            || execute(&Command::new("ps", ["-u", "testbed", "-o", "stat=,args="]), "/").stdout_text().into_owned();
        until(|| {
            processes()
                .lines()
                .any(|line| line.starts_with('T') && line.contains("counter.py") && !line.contains("srun"))
                .then_some(())
        });
        bed.control(&id, Verb::Resume, &[]).unwrap();
        let length = stdout().len();
        until(|| (stdout().len() > length + 3).then_some(()));
        assert_eq!(stdout().matches("got 1").count(), 2);
        bed.control(&id, Verb::Cancel, &[]).unwrap();
        bed.wait(&id, None, State::Cancelled);
        let verdict = until(|| bed.slurm.verdict_in_log(&id, index, &written(&id, index, &plan)[1]));
        assert_eq!(verdict.state, Some(State::Cancelled));
    }
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn verbs_act_on_chosen_elements() {
    let bed = Testbed::new();
    let (id, _) = bed.command("command: [sleep, '90'], array: 1-199:2, hold: true");
    assert_eq!(bed.wait(&id, None, State::Held).indices.unwrap().to_string(), "1-199:2");
    assert_eq!(bed.control(&id, Verb::Suspend, &[]).unwrap_err().kind, ErrorKind::InvalidState);
    bed.control(&id, Verb::Release, &[3, 7]).unwrap();
    bed.wait(&id, Some(3), State::Running);
    bed.wait(&id, Some(7), State::Running);
    bed.control(&id, Verb::Cancel, &[7]).unwrap();
    bed.wait(&id, Some(7), State::Cancelled);
    bed.control(&id, Verb::Requeue, &[]).unwrap();
    assert_eq!(bed.wait(&id, Some(3), State::Queued).status.attempt, Some(2));
    bed.control(&id, Verb::Hold, &[]).unwrap();
    bed.wait(&id, Some(3), State::Held);
    bed.wait(&id, Some(7), State::Cancelled);
    for _ in 0..2 {
        bed.control(&id, Verb::Cancel, &[]).unwrap();
    }
    bed.wait(&id, Some(199), State::Cancelled);
    for verb in [Verb::Cancel, Verb::Hold] {
        assert_eq!(bed.control("9999999", verb, &[]).unwrap_err().kind, ErrorKind::UnknownJob);
    }
    if bed.slurm.capabilities().accounting {
        let wanted = Wanted { id: Some(id), is_array: true, token: None, name: None, since: None };
        let has_ended =
            |jobs: &Vec<Sighting>| jobs.len() == 3 && jobs.iter().all(|job| job.status.state == Some(State::Cancelled));
        let jobs = until(|| ask(bed.slurm.history(vec![wanted.clone()])).ok().filter(has_ended));
        assert!(jobs.iter().all(|job| job.mark != Mark::Unmarked), "{jobs:?}");
        assert_eq!(jobs.iter().map(|job| job.indices.as_ref().unwrap().as_slice().len()).sum::<usize>(), 100);
        assert_eq!(jobs.iter().filter(|job| job.status.attempt == Some(2)).count(), 1);
    }
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn the_commands_for_old_releases_work_too() {
    let bed = Testbed::new();
    let old = Testbed { slurm: open("SLURM_VERSION = 16.05.11"), ..bed };
    let (id, _) = old.command("command: [sh, -c, 'exit 4'], array: 1-2");
    assert_eq!(old.wait(&id, Some(1), State::Failed).status.exit_code, Some(4));
    old.wait(&id, Some(2), State::Failed);
}

#[test]
#[ignore = "needs the testbed's Slurm"]
fn nodes_and_queues_are_listed() {
    let slurm = Testbed::new().slurm;
    let nodes = ask(slurm.nodes()).unwrap();
    let n1 = &nodes[0];
    assert_eq!((nodes.len(), n1.cpus, n1.gpus, n1.memory_mib, n1.queues.len()), (4, Some(4), Some(2), Some(4096), 2));
    let queues = ask(slurm.queues()).unwrap();
    let limits: Vec<_> = queues.iter().map(|q| (q.name.as_str(), q.default, q.max_time_seconds, q.nodes)).collect();
    assert_eq!(limits, [("batch", true, None, Some(4)), ("debug", false, Some(1800), Some(2))]);
}
