//! Two real schedulers that are known only from the example profiles.

use crate::{
    site::{Site, sorted},
    support::{Ran, Sandbox, until},
};
use serde_json::Value;

const TASK_SPOOLER: &str = include_str!("../../profiles/task-spooler.yaml");
const SLURM: &str = include_str!("../../profiles/slurm-as-custom.yaml");

/// A user with a Task Spooler server of their own, which ends with the test.
struct Spooler(Sandbox);

impl Spooler {
    fn up() -> Self {
        let mut user = Sandbox::without_profiles(None);
        let (socket, home) = (user.path("ts.socket").display().to_string(), user.home.display().to_string());
        user.env.extend([("TS_SOCKET".into(), socket), ("TMPDIR".into(), home)]);
        user.profile("spooler", &format!("default: true\n{TASK_SPOOLER}"));
        Self(user)
    }

    /// `line` is read by a shell.
    fn typed(&self, line: &str) -> Ran {
        Ran::of(self.0.command("/bin/sh").args(["-c", &format!("exec \"$0\" {line}")]).arg(&self.0.binary))
    }

    fn ok(&self, line: &str) -> String {
        self.typed(line).ok().trim_end().into()
    }

    /// The state and exit code of a job, once it has ended.
    fn outcome(&self, key: &str) -> String {
        self.typed(&format!("wait {key}"));
        let status: Value = serde_json::from_str(&self.ok(&format!("--json status {key}"))).unwrap();
        let job = status.get("jobs").map_or(&status, |jobs| &jobs[0]);
        format!("{} {}", job["state"].as_str().unwrap(), job["exit_code"])
    }
}

impl Drop for Spooler {
    fn drop(&mut self) {
        _ = self.0.proxyctl(&["stop"]).output();
        _ = self.0.command("tsp").arg("-K").output();
        _ = self.0.command("tsp").arg("-K").env("TS_SOCKET", self.0.path("other.socket")).output();
    }
}

#[test]
fn task_spooler_runs_both_kinds_of_job() {
    let spooler = Spooler::up();
    spooler.0.sh("tsp echo 'not\nours'");
    let ran = spooler.typed("run -- sh -c 'echo $RMPROXY_JOB_ID; exit 3'");
    assert_eq!((ran.code, ran.stdout.as_str()), (3, "1\n"), "{ran:#?}");

    spooler.0.program("job.sh", "#!/bin/sh\necho \"$1\"\nexit 4\n");
    let ran = spooler.typed("run job.sh 'two words'");
    assert_eq!((ran.code, ran.stdout.as_str()), (4, "two words\n"), "{ran:#?}");

    let refusal = spooler.typed("run --time 1h -- true").stderr;
    assert!(refusal.contains("`time`: this cluster (custom) does not support it"), "{refusal}");

    // A client that has another socket submits where its own `tsp` would, and the job is followed there.
    let elsewhere = spooler.0.path("other.socket");
    let ran = Ran::of(spooler.0.proxyctl(&["run", "job.sh", "there"]).env("TS_SOCKET", &elsewhere));
    let list = Ran::of(spooler.0.command("tsp").env("TS_SOCKET", &elsewhere)).stdout;
    assert!(list.contains("job.sh there") && !spooler.0.sh("tsp").contains("job.sh there"), "{list}");
    assert_eq!((ran.code, ran.stdout.as_str()), (4, "there\n"), "{ran:#?}");
}

#[test]
fn task_spooler_cancels_and_honours_dependencies() {
    let spooler = Spooler::up();
    spooler.ok("submit --key running -- sh -c 'touch up; sleep 100'");
    spooler.ok("submit --key waiting -- true");
    spooler.ok("submit --key child --after running -- touch ran");
    spooler.ok("submit --key orphan --after waiting -- touch ran");
    until("the job runs", || spooler.0.path("up").exists());
    spooler.ok("cancel waiting");
    spooler.ok("cancel running");
    let outcomes = ["running", "waiting", "child", "orphan"].map(|key| spooler.outcome(key));
    assert_eq!(outcomes, ["cancelled 143", "cancelled null", "cancelled null", "cancelled null"]);
    assert!(!spooler.0.path("ran").exists());
}

#[test]
fn task_spooler_finds_a_submit_that_never_answered() {
    let spooler = Spooler::up();
    spooler.0.program(
        "bin/tsp",
        "#!/bin/sh\n[ \"$1\" = -L ] || exec /usr/bin/tsp \"$@\"\n/usr/bin/tsp \"$@\" >/dev/null\nexit 1\n",
    );
    spooler.0.program("job.sh", "#!/bin/sh\necho ran >>count\n");
    (0..2).for_each(|_| _ = spooler.typed("submit --key once job.sh"));
    assert_eq!((spooler.outcome("once"), spooler.0.read("count")), ("completed 0".into(), "ran\n".into()));
}

#[test]
fn a_sites_refusal_arrives_in_its_words_and_frees_the_key() {
    let spooler = Spooler::up();
    let filter = "[ \"$1\" != -L ] || [ -e hours ] || { echo 'No hours left.'; echo 'Ask your PI.' >&2; exit 1; }";
    spooler.0.program("bin/tsp", &format!("#!/bin/sh\n{filter}\nexec /usr/bin/tsp \"$@\"\n"));
    let ran = spooler.typed("submit --key once -- true");
    assert!(
        ran.code == 125 && ran.stderr.contains("No hours left.") && ran.stderr.contains("Ask your PI."),
        "{ran:#?}"
    );
    spooler.0.write("hours", "");
    spooler.ok("run --key once -- true");
}

#[test]
fn a_submit_that_complains_but_queues_the_job_is_no_refusal() {
    let spooler = Spooler::up();
    let wrapper = "[ \"$1\" = -L ] || exec /usr/bin/tsp \"$@\"\n/usr/bin/tsp \"$@\" >/dev/null\necho 'No log.'; exit 1";
    spooler.0.program("bin/tsp", &format!("#!/bin/sh\n{wrapper}\n"));
    spooler.0.program("job.sh", "#!/bin/sh\necho ran >>count\n");
    spooler.ok("run job.sh");
    assert_eq!(spooler.0.read("count"), "ran\n");
}

#[test]
fn init_writes_profiles_that_run_jobs() {
    let spooler = Spooler::up();
    for (init, cluster) in [("copy", "copy"), ("--force", "spooler"), ("--from task-spooler", "task-spooler")] {
        spooler.ok(&format!("--cluster spooler init {init}"));
        assert_eq!(spooler.ok(&format!("run --cluster {cluster} -- echo here")), "here");
    }
    let slip = spooler.typed("init --from condor");
    assert!(slip.code == 125 && slip.stderr.contains("flux, htcondor"), "{slip:#?}");

    // The site's description stays the site's.
    spooler.0.write("site/ours.yaml", TASK_SPOOLER);
    assert!(!spooler.ok("--cluster ours init --dry-run").contains("tsp"));
}

#[test]
fn task_spooler_gives_an_mpi_its_slots() {
    let spooler = Spooler::up();
    spooler.0.write("hello.c", include_str!("../programs/hello_mpi.c"));
    spooler.0.sh("mpicc.openmpi hello.c -o hello; tsp -S 3");
    let as_root = "--env OMPI_ALLOW_RUN_AS_ROOT=1 --env OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1";
    let output = spooler.ok(&format!("run -n 3 {as_root} -- ./hello"));
    assert_eq!(output.matches(" of 3 on ").count(), 3, "{output}");
}

#[test]
fn task_spooler_passes_the_doctors_jobs() {
    let spooler = Spooler::up();
    spooler.0.sh("tsp -S 4");
    spooler.ok("doctor --run");
}

fn slurm() -> Site {
    slurm_with("")
}

/// The example is the site's file, and `changes` are the user's.
fn slurm_with(changes: &str) -> Site {
    let site = Site::without_profile(&["slurm-acct"]);
    site.write(
        "site/described.yaml",
        format!("default: true\npoll: {{interval: 500ms, min_interval: 200ms}}\n{SLURM}"),
    );
    site.profile("described", changes);
    site
}

/// Runs one world on two nodes, through the launcher and through the user's own command. `blind` runs
/// its arguments only if no variable of Slurm's is in sight.
fn spans_two_nodes(site: &Site, compiler: &str, launcher: &str) {
    let source = site.write("hello.c", include_str!("../programs/hello_mpi.c"));
    Ran::of(site.command(compiler).env("OMPI_CC", "gcc").arg(&source).args(["-o", "hello"])).ok();
    site.program("blind", "#!/bin/sh\nenv | grep ^SLURM || exec \"$@\"\n");
    let version = format!("[ \"$1\" != --version ] || exec {launcher} --version");
    site.program("bin/mpirun", &format!("#!/bin/sh\n{version}\nexec ./blind {launcher} --bind-to none \"$@\"\n"));
    let world = ["rank 0 of 4 on n1", "rank 1 of 4 on n1", "rank 2 of 4 on n2", "rank 3 of 4 on n2"];
    for command in ["--launcher mpirun -- ./blind ./hello", "-- mpirun -n 4 ./blind ./hello"] {
        let output = site.ok(&format!("run -N 2 --tasks-per-node 2 -C ib {command}"));
        assert_eq!(sorted(&output), world, "{launcher}: {command}");
    }
}

#[test]
#[ignore = "needs RMPROXY_OPENMPI5, the prefix of an Open MPI 5"]
fn open_mpi_5_spans_two_nodes() {
    let prefix = std::env::var("RMPROXY_OPENMPI5").unwrap();
    spans_two_nodes(&slurm(), &format!("{prefix}/bin/mpicc"), &format!("{prefix}/bin/mpirun"));
}

#[test]
fn mpi_spans_two_nodes_of_a_scheduler_that_it_cannot_see() {
    let site = slurm();
    spans_two_nodes(&site, "mpicc.openmpi", "mpirun.openmpi");
    spans_two_nodes(&site, "mpicc.mpich", "mpiexec.hydra");
    let ranks =
        site.ok("run -N 2 -C ib --launcher native -- sh -c 'echo $RMPROXY_RANK of $RMPROXY_SIZE $SLURMD_NODENAME'");
    assert_eq!(sorted(&ranks), ["0 of 2 n1", "1 of 2 n2"]);
}

#[test]
fn a_described_slurm_has_arrays_refusals_nodes_and_queues() {
    let site = slurm();
    site.ok("submit --key sweep --array 1-5:2%2 --time 5m -- sh -c 'echo $RMPROXY_ARRAY_INDEX >>indices'");
    site.ok("wait sweep");
    assert_eq!(sorted(&site.read("indices")), ["1", "3", "5"]);

    site.ok("submit --key held --hold --array 1-2 -- true");
    site.ok("cancel 'held[2]'");
    assert_eq!(site.sh("squeue -h -r -t PD -o %K"), "1");

    let refusal = site.refused("submit --queue nowhere -- true");
    assert!(refusal.contains("Invalid partition"), "{refusal}");
    assert_eq!(site.result("nodes")["nodes"][0]["queues"], serde_json::json!(["batch", "debug"]));
    assert_eq!(site.result("queues")["queues"][1]["max_time_seconds"], 1_800);
    site.ok("doctor --run");
}

#[test]
fn start_ranks_alone_reaches_all_nodes_and_doctor_says_what_is_unproved() {
    let site = slurm_with("custom: {launch: {hosts: {command: []}, start: [], hide: []}}");
    let ranks = site.ok("run -N 2 -C ib -- sh -c 'echo $RMPROXY_RANK $SLURMD_NODENAME'");
    assert_eq!(sorted(&ranks), ["0 n1", "1 n2"]);
    let report = site.ok("doctor");
    let is_warning = |line: &str| line.starts_with("warning") && line.contains("its ranks may each run alone");
    assert!(report.lines().any(is_warning), "{report}");
}

#[test]
fn elements_that_are_listed_late_wait() {
    let site = slurm_with("poll: {grace: 400ms}\ncustom: {status: {command: [late-squeue]}}");
    let format = SLURM.split('"').find(|word| word.starts_with("--Format=")).unwrap();
    let squeue = format!("SLURM_TIME_FORMAT=%s squeue -h --array --states=all --me '{format}'");
    // As under HTCondor's `max_materialize`, an element is hidden while the throttle keeps it back.
    let hide = "awk -F'|' '$2 == 1 || !system(\"test -e ~/go\")'";
    site.program("bin/late-squeue", &format!("#!/bin/sh\necho >>~/polls\n{squeue} | {hide}\n"));
    site.ok("submit --key late --array 1-3%1 -- sh -c 'until [ -e go ]; do sleep 0.2; done'");
    site.reaches("late[1]", "running");
    let polls = || site.read("polls").len();
    let before = polls();
    until("the grace has passed several times", || {
        assert!(!site.result("status 'late[3]'").to_string().contains("lost"));
        polls() > before + 8
    });
    site.reaches("late[3]", "queued");
    site.write("go", "");
    site.ok("wait late");
}
