//! What PBS's qsub is given, and what its answers mean.

use crate::{replay::*, support::*};
use expect_test::expect;
use rmproxy_adapters::{
    Ending, Output,
    scheduler::{Parent, Submitted},
};
use rmproxy_protocol::Condition;

pub(crate) fn parent(id: &str, is_array: bool, index: Option<u32>, on: Condition) -> Parent {
    Parent { id: id.into(), is_array, index, on, is_command: true, is_conditional: false }
}

/// For each spec, the lines that a job with no fields does not have.
pub(crate) fn differences(cluster: &Cluster, specs: &[&str]) -> String {
    let plain = cluster.show(Job { spec: "command: [a]", ..Job::default() });
    let differences = |spec: &&str| {
        let shown = cluster.show(Job { spec: &format!("command: [a], {spec}"), ..Job::default() });
        let lines = shown.lines().filter(|line| !plain.lines().any(|usual| usual == *line));
        format!("{spec}\n{}", lines.map(|line| format!("    {line}\n")).collect::<String>())
    };
    plain.clone() + &specs.iter().map(differences).collect::<String>()
}

#[test]
fn fields_become_directives() {
    let resources = "pbs: {interconnect_resource: fabric, gpu_type_resource: gpu_model}";
    let pbs = Cluster::pbs(&format!("{resources}\ninterconnects: {{ib: {{}}, myri: {{}}}}"));
    let specs = [
        "name: relax 1/12, time: 100h30s, queue: small, account: a b, hold: true, inherit_env: true",
        "nodes: 2, tasks: 8, cpus_per_task: 2, memory: 4G, exclusive: true",
        "nodes: 3, tasks: 7, memory_per_cpu: 1G, gpus_per_task: 1, gpu_type: a100",
        "tasks: 8, constraint: 'model=rome:bigmem=true'",
        "tasks: 8, tasks_per_node: 4, gpus_per_node: 2, interconnect: ib",
        "nodes: 2, interconnect: any",
        "reservation: R12.pbs1, queue: small",
        "array: '0-20:5%2'",
        "array: '3,7'",
        "array: 7",
        "scheduler_args: [-v, A=1, -m, e]",
    ];
    expect![[r##"
        #PBS -N a
        #PBS -o /dev/null
        #PBS -j oe
        #PBS -r n
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001"]
        name: relax 1/12, time: 100h30s, queue: small, account: a b, hold: true, inherit_env: true
            #PBS -q small
            #PBS -A "a b"
            #PBS -N relax_1_12
            #PBS -l walltime=100:00:30
            #PBS -h
            #PBS -V
        nodes: 2, tasks: 8, cpus_per_task: 2, memory: 4G, exclusive: true
            #PBS -l select=2:ncpus=8:mpiprocs=4:ompthreads=2:mem=4096mb
            #PBS -l place=scatter:excl
        nodes: 3, tasks: 7, memory_per_cpu: 1G, gpus_per_task: 1, gpu_type: a100
            #PBS -l select=1:ncpus=3:mpiprocs=3:ompthreads=1:mem=3072mb:ngpus=3:gpu_model=a100+2:ncpus=2:mpiprocs=2:ompthreads=1:mem=2048mb:ngpus=2:gpu_model=a100
            #PBS -l place=scatter
        tasks: 8, constraint: 'model=rome:bigmem=true'
            #PBS -l select=8:ncpus=1:mpiprocs=1:ompthreads=1:model=rome:bigmem=true
            #PBS -l place=free
        tasks: 8, tasks_per_node: 4, gpus_per_node: 2, interconnect: ib
            #PBS -l select=2:ncpus=4:mpiprocs=4:ompthreads=1:ngpus=2:fabric=ib
            #PBS -l place=scatter
        nodes: 2, interconnect: any
            #PBS -l select=2:ncpus=1:mpiprocs=1:ompthreads=1
            #PBS -l place=scatter:group=fabric
        reservation: R12.pbs1, queue: small
            #PBS -q R12
            queue_replaced: `queue`: "small" is not used, because a PBS reservation is a queue of its own
        array: '0-20:5%2'
            #PBS -J 0-20:5%2
            #PBS -r y
        array: '3,7'
            #PBS -J 3-7:4
            #PBS -r y
        array: 7
            #PBS -J 7-8:2
            #PBS -r y
        scheduler_args: [-v, A=1, -m, e]
            ["qsub", "-f", "-v", "A=1", "-m", "e", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001,A=1"]
    "##]].assert_eq(&differences(&pbs, &specs));
}

#[test]
fn what_pbs_cannot_do_is_refused_by_name() {
    let specs = [
        "qos: high",
        "gpus_per_node: 1, gpu_type: a100",
        "interconnect: ib",
        "tasks: 8, memory: 1G",
        "array: '1,2,5'",
        "array: 1-20000",
        "queue: 'a -l walltime=9'",
        "queue: a@elsewhere",
        "account: 'a\" -q \"b'",
        "constraint: 'a=b+9:ncpus=9'",
        "constraint: ib",
        "scheduler_args: [-Wblock=true]",
        "scheduler_args: [-J, 1-2]",
        "scheduler_args: [other.sh]",
    ];
    expect![[r##"
        #PBS -N a
        #PBS -o /dev/null
        #PBS -j oe
        #PBS -r n
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001"]
        qos: high
            Unsupported: `qos`: this cluster (pbs) does not support it [remove it from the job, or choose another cluster]
        gpus_per_node: 1, gpu_type: a100
            Unsupported: `gpu_type`: this cluster (pbs) does not support it [remove it from the job, or choose another cluster]
        interconnect: ib
            Unsupported: `interconnect`: the profile does not say which resource names a node's interconnect [set `pbs: {interconnect_resource: NAME}` in it]
        tasks: 8, memory: 1G
            InvalidSpec: `memory`: it is for each node, and the job does not say how many it has [add `nodes` or `tasks_per_node`]
        array: '1,2,5'
            Unsupported: `array`: PBS takes one range with one step, and not "1-2,5" [submit each range by itself]
        array: 1-20000
            InvalidSpec: `array`: it has 20000 elements, and this cluster takes 10000 [split it]
        queue: 'a -l walltime=9'
            InvalidSpec: `queue`: "a -l walltime=9" is not a name that qsub takes [use letters, digits, _, - and .]
        queue: a@elsewhere
            InvalidSpec: `queue`: "a@elsewhere" is not a name that qsub takes [use letters, digits, _, - and .]
        account: 'a" -q "b'
            InvalidSpec: `account`: PBS's qsub cannot take the '"' in "a\" -q \"b" [change it, or leave it out]
        constraint: 'a=b+9:ncpus=9'
            InvalidSpec: `constraint`: "b+9" is not a name that qsub takes [use letters, digits, _, - and .]
        constraint: ib
            InvalidSpec: `constraint`: "ib" has no value [name a resource and its value, as in model=broadwell or bigmem=true:model=rome]
        scheduler_args: [-Wblock=true]
            InvalidSpec: the job could not be followed: qsub's -W block=true keeps qsub from returning [remove it from the script or from `scheduler_args`]
        scheduler_args: [-J, 1-2]
            InvalidSpec: `scheduler_args`: -J makes an array [use the field `array`]
        scheduler_args: [other.sh]
            InvalidSpec: `scheduler_args`: "other.sh" is not an option of qsub, or lacks its value [write options as in [-l, walltime=1:00:00]]
    "##]].assert_eq(&differences(&Cluster::pbs("interconnects: {ib: {}}"), &specs));
}

#[test]
fn a_script_keeps_its_own_options() {
    let pbs = Cluster::pbs("");
    let show =
        |(spec, script)| pbs.show(Job { spec, script: Some(script), env: &[("HOME", "/home")], ..Job::default() });
    let cases = [
        ("", "true\n#PBS -N late\n"),
        ("", "#!/bin/sh\n  #PBS -N sweep -k oed -J 1-5:2 \\\n -j oe\n#PBS -o 'a b/^array_index^.log' # why\n"),
        ("env: {B: 'x,y'}, time: 1m", "#PBS -v A=1 -koe\n#PBS -l select=2:ncpus=4,walltime=5:00\n"),
        ("exclusive: true, stdout: all, stderr: all", "#PBS -l place=scatter:shared -k oed\n"),
        ("nodes: 2, name: é", "#PBS -k oed -o logs\n"),
        ("nodes: 2", "#PBS -l select=1:ncpus=8\n"),
        ("memory: 1G", "#PBS -k oed -l select=2:ncpus=8:mem=9gb:model=rome\n"),
        ("cpus_per_task: 2", "#PBS -k oed -l ncpus=8,mem=1gb\n"),
        ("nodes: 2", "#PBS -l select=1:ncpus=8+2:ncpus=4\n"),
        ("", "#PBS -k oed -o logs/ -e logs/ -J 1-2\n"),
        ("", "#PBS -k oed -j oe -o $PBS_JOBID.log\n"),
        ("env: {B: \"it's\"}", ""),
        ("stdout: '{id}.log'", ""),
        ("script_args: [a]", ""),
        ("inherit_env: false", "#PBS -V\n"),
        ("", "#PBS -I\n"),
    ];
    expect![[r#"
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        directive_ignored: line 2 has no effect: qsub stops at the command in line 1
        output_spooled: the output may appear only when the job ends; `#PBS -k oed` writes it as it comes
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "sweep", array Some("1-5:2"), files Some(["/run/a b/{index}.log", "/run/a b/{index}.log"])
        ["qsub", "-f", "-l", "walltime=00:01:00", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001,A=1,B", "/run/job.sh"]
        name "job.sh", array None, files Some(["/home/job.sh.o{id}", "/home/job.sh.e{id}"])
        ["qsub", "-f", "-l", "place=scatter:excl", "-o", "/run/all", "-j", "oe", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/all", "/run/all"])
        ["qsub", "-f", "-l", "select=2:ncpus=1:mpiprocs=1:ompthreads=1", "-l", "place=scatter", "-N", "j_", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "j_", array None, files None
        ["qsub", "-f", "-l", "select=2:ncpus=8:mpiprocs=1:ompthreads=8", "-l", "place=scatter", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        output_spooled: the output may appear only when the job ends; `#PBS -k oed` writes it as it comes
        ["qsub", "-f", "-l", "select=2:mem=1024mb:ncpus=8:model=rome", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        ["qsub", "-f", "-l", "ncpus=2", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        InvalidSpec: `nodes`: it cannot be combined with the script's `-l select=1:ncpus=8+2:ncpus=4` [edit the script, or put -l select=... in `scheduler_args`]
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array Some("1-2"), files Some(["/run/logs/{id}[{index}].pbs1.OU", "/run/logs/{id}[{index}].pbs1.ER"])
        ["qsub", "-f", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/$PBS_JOBID.log", "/run/$PBS_JOBID.log"])
        InvalidSpec: `env`: qsub would change the '\'' in the value of B [set the variable in the script]
        Unsupported: `stdout`: PBS cannot put {id} into the name of a script's file [remove it, or leave the field out: the default has the id]
        Unsupported: `script_args`: this cluster (pbs) does not support it [remove it from the job, or choose another cluster]
        InvalidSpec: `inherit_env`: qsub cannot undo the -V that the job has [remove one of them]
        InvalidSpec: the job could not be followed: qsub's -I needs a terminal [remove it from the script or from `scheduler_args`]
    "#]].assert_eq(&cases.map(show).concat());
}

#[test]
fn the_token_keeps_the_variables_that_the_site_adds() {
    let server =
        text("qstat-B-json.json").replace("\"mailer\":", "\"default_qsub_arguments\":\"-v SITE=1\",\"mailer\":");
    let pbs = Cluster::open("scheduler: pbs", "alice", [says(capture("qstat-version.txt")), says(server)]);
    assert!(pbs.show(Job { spec: "command: [a]", ..Job::default() }).contains("rmproxy:k:00000001,SITE=1"));
}

#[test]
fn a_job_does_not_inherit_the_hosts_of_the_job_that_submits_it() {
    let pbs = Cluster::pbs("");
    let env = &[("HYDRA_HOST_FILE", "/tmp/rmproxy-mpi.abc/hydra"), ("OMPI_MCA_plm_rsh_agent", "ssh")];
    let job = Job { spec: "command: [a], inherit_env: true", env, ..Job::default() };
    let mut unset = job.plan(&*pbs.scheduler, &pbs.profile, "/run").unwrap().command.unset;
    unset.retain(|name| name.starts_with("HYDRA") || name.starts_with("OMPI"));
    assert_eq!(unset, ["HYDRA_HOST_FILE", "HYDRA_RMK"]);
}

#[test]
fn dependencies() {
    let pbs = Cluster::pbs("");
    let show =
        |after: &[Parent]| pbs.show(Job { script: Some("#PBS -k oed -W depend=after:9\n"), after, ..Job::default() });
    let shown = [
        show(&[parent("1", false, None, Condition::Success), parent("2", true, None, Condition::Any)]),
        show(&[Parent { is_conditional: true, ..parent("1", false, None, Condition::Any) }]),
        pbs.show(Job {
            script: Some("#PBS -k oed -a 0800\n"),
            after: &[Parent { is_conditional: true, ..parent("1", false, None, Condition::Any) }],
            ..Job::default()
        }),
        show(&[parent("2", true, None, Condition::Success)]),
        show(&[parent("2", true, Some(1), Condition::Any)]),
    ];
    expect![[r#"
        ["qsub", "-f", "-W", "depend=after:9,afterok:1,afterany:2[]", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        ["qsub", "-f", "-a", "209912310000", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        waits_for_daemon: this job starts only when rmproxy's daemon has seen job 1 end, since PBS could delete it with that job
        ["qsub", "-f", "-W", "depend=afterany:1", "-v", "RMPROXY_TOKEN=rmproxy:k:00000001", "/run/job.sh"]
        name "job.sh", array None, files Some(["/run/job.sh.o{id}", "/run/job.sh.e{id}"])
        deleted_with_parent: if job 1 never starts because its own `after` is not met, PBS deletes this job with it
        Unsupported: `after`: PBS does not tell reliably whether a whole array succeeded [use `on: any`, or `proxyctl wait` for the array first]
        Unsupported: `after`: PBS cannot wait for one element of an array [name the whole array]
    "#]].assert_eq(&shown.concat());
}

pub(crate) fn outcome(cluster: &Cluster, reply: Output) -> String {
    match cluster.scheduler.read_submit(&Output { program: "qsub".into(), ..reply }) {
        Submitted::Refused(error) => show_error(&error),
        Submitted::RefusedUnlessListed(error) => format!("unless listed: {}", show_error(&error)),
        other => format!("{other:?}\n"),
    }
}

#[test]
fn replies() {
    let refused = |code, name| fails(code, "", &text(&format!("{name}.stderr.txt")));
    let replies = [
        says(capture("qsub_plain.txt")),
        says(format!("Hours left:\n200\n{}", text("qsub_array.txt"))),
        refused(170, "qsub_unknown-queue"),
        refused(188, "qsub_over-queue-limit"),
        refused(2, "qsub_bad-name-slash"),
        refused(187, "qsub_unknown-resource"),
        refused(32, "qsub_hook"),
        refused(162, "server-down_qsub"),
        fails(1, "", "Submits are closed until Monday.\n"),
        fails(183, "", "qsub: End of File\n"),
        fails(124, "", ""),
        says(""),
        Output { ending: Ending::Interrupted("did not answer".into()), ..says("") },
    ];
    let pbs = Cluster::pbs("");
    expect![[r#"
        Accepted { id: "0", diagnostics: [] }
        Accepted { id: "4", diagnostics: [] }
        SchedulerRefused: PBS refused the job: Unknown queue [`proxyctl queues` lists the queues; choose one with `queue`]
        SchedulerRefused: PBS refused the job: Job violates queue and/or server resource limits [compare the request with the limits that `proxyctl queues` and `qstat -Qf` show]
        SchedulerRefused: PBS refused the job: illegal -N value []
        SchedulerRefused: PBS refused the job: Unknown resource: nosuch [check `constraint`, `scheduler_args` and the resources that the profile names]
        SchedulerRefused: PBS refused the job: Your project timed out. 1. Open the portal; 2. Renew it []
        SchedulerUnavailable: qsub: cannot connect to server pbs1 (errno=15010) [no job was queued: try again when PBS answers]
        unless listed: SchedulerRefused: PBS refused the job: Submits are closed until Monday. []
        Unclear("qsub: End of File")
        Unclear("qsub exited with code 124 and said nothing")
        Unclear("qsub succeeded, but its reply does not name one job")
        Unclear("qsub did not answer")
    "#]].assert_eq(&replies.map(|reply| outcome(&pbs, reply)).concat());
}
