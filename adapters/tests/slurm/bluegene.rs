//! Replays captures of Slurm 16.05 emulating a BlueGene.

use crate::replay::*;
use expect_test::expect;
use rmproxy_adapters::{
    Command, Output,
    profile::{BlueGeneProfile, Generation},
    scheduler::Scheduler,
};
use rmproxy_protocol::Verb;
use std::sync::Arc;

fn capture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/slurm/captures/{name}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn midplanes(machine: &str, command: &Command) -> Output {
    table(command, "%N|%T|%D|%c|%C|%m|%R", rows(&capture(&format!("{machine}/sinfo-N")).replace('*', "")))
}

fn bluegene(machine: &str) -> Arc<dyn Scheduler> {
    let own = capture(&format!("{machine}/scontrol-show-config_bluegene"));
    let config = format!("SelectType = select/bluegene\nSLURM_VERSION = 16.05.11\n{own}");
    open_with(&profile(), &config, |command| midplanes(machine, command))
}

#[test]
fn a_bluegene_is_detected_and_cannot_suspend() {
    for (machine, generation) in [("bgp", "p"), ("bgq", "q")] {
        let capabilities = bluegene(machine).capabilities();
        assert_eq!(capabilities.bluegene.as_deref(), Some(generation));
        assert!(!capabilities.verbs.contains(&Verb::Suspend));
    }
}

#[test]
fn counts_and_blocks_are_read() {
    let mut text = String::new();
    for name in ["bgp/squeue-o", "bgp/squeue-o_finished", "bgq/squeue-o"] {
        let answer = |command: &Command| table(command, "%i|%T|%D|%C|%N|%r|%k|%j|%S|%M|%l|%Z", rows(&capture(name)));
        for job in bluegene(&name[..3]).poll(vec![]).answer_with(answer).unwrap().into_iter().take(7) {
            let (state, nodes) = (job.status.state.unwrap(), job.nodes.unwrap());
            let indices = job.indices.map(|indices| format!("[{indices}]")).unwrap_or_default();
            text += &format!("{}{indices} {state} {nodes} {:?}\n", job.id, job.status.node_list);
        }
    }
    expect![[r#"
        7 queued 1536 None
        9[2-3] queued 32 None
        8 held 128 None
        2 running 32 Some("bgp000[0]")
        3 running 128 Some("bgp000[4-7]")
        4 running 512 Some("bgp001")
        5 running 2048 Some("bgp[010x021]")
        2 cancelled 32 Some("bgp000[0]")
        3 cancelled 128 Some("bgp000[4-7]")
        5 cancelled 2048 Some("bgp[010x021]")
        6 cancelled 1024 Some("bgp[030x031]")
        9 cancelled 32 None
        9[0] cancelled 32 Some("bgp000[1]")
        9[1] cancelled 32 Some("bgp000[2]")
        7 failed 1536 None
        9[2-3] queued 32 None
        8 held 100 None
        2 running 32 Some("bgq0000[00000x00331]")
        3 running 128 Some("bgq0000[10000x13331]")
        4 running 512 Some("bgq0100")
        5 running 2048 Some("bgq[0010x0111]")
    "#]]
    .assert_eq(&text);
}

#[test]
fn a_midplane_that_is_listed_twice_is_one_node() {
    let nodes = bluegene("bgq").nodes().answer_with(|command| midplanes("bgq", command)).unwrap();
    let first = &nodes[0];
    let text = format!("{} {} {:?}/{:?} of {}", first.name, first.state, first.cpus_allocated, first.cpus, nodes.len());
    expect!["bgq0000 mixed Some(3584)/Some(8192) of 8"].assert_eq(&text);
}

#[test]
fn a_partition_has_its_limits() {
    let answer = |command: &Command| table(command, "%P|%a|%l|%D|%F|%C|%s|%N", rows(&capture("bgp/sinfo-o_partition")));
    expect![[r#"[Queue { name: "main", default: true, available: true, native_state: Some("up"), max_time_seconds: Some(86400), default_time_seconds: None, max_nodes: None, nodes: Some(4096), nodes_idle: Some(288), cpus: Some(16384), cpus_idle: Some(1152), jobs_waiting: None }]"#]].assert_eq(&format!("{:?}", bluegene("bgp").queues().answer_with(answer).unwrap()));
}

#[test]
fn jobs_ask_for_nodes_and_a_held_one_must_fit() {
    let jobs = [
        (
            "bgp",
            "tasks: 4096, bluegene: {mode: VN, conn_type: mesh, geometry: 1x2x1, no_rotate: true, reboot: true, images: {cnload: /i}}",
        ),
        ("bgq", "nodes: 32, tasks_per_node: 32"),
        ("bgp", "nodes: 1536, hold: true"),
        ("bgp", "nodes: 2560, hold: true"),
        ("bgq", "nodes: 1536, hold: true"),
        ("bgp", "hold: true, bluegene: {geometry: 2x1x1, no_rotate: true}"),
    ];
    let show = |(machine, spec)| {
        Job { spec: &format!("command: [a], {spec}"), ..Job::default() }.show(&*bluegene(machine), &profile())
    };
    expect![[r##"
        #SBATCH --job-name=a
        #SBATCH --nodes=1024
        #SBATCH --conn-type=mesh
        #SBATCH --geometry=1x2x1
        #SBATCH --no-rotate
        #SBATCH --reboot
        #SBATCH --cnload-image=/i
        #SBATCH --output=/run/a-%j.err
        #SBATCH --open-mode=append
        #SBATCH --comment=rmproxy:k:00000001
        ["sbatch", "--parsable", "--ignore-pbs"]
        #SBATCH --job-name=a
        #SBATCH --nodes=32
        #SBATCH --output=/run/a-%j.err
        #SBATCH --open-mode=append
        #SBATCH --comment=rmproxy:k:00000001
        ["sbatch", "--parsable", "--ignore-pbs"]
        #SBATCH --job-name=a
        #SBATCH --nodes=1536
        #SBATCH --hold
        #SBATCH --output=/run/a-%j.err
        #SBATCH --open-mode=append
        #SBATCH --comment=rmproxy:k:00000001
        ["sbatch", "--parsable", "--ignore-pbs"]
        InvalidSpec: `nodes`: 2560 nodes make no block on this machine of 1x4x2 midplanes [its larger blocks have 512, 1024, 1536, 2048, 3072, 4096 nodes]
        InvalidSpec: `nodes`: 1536 nodes make no block on this machine of 1x2x2x2 midplanes [its larger blocks have 512, 1024, 2048, 4096 nodes]
        InvalidSpec: `bluegene.geometry`: 2x1x1 does not fit this machine of 1x4x2 midplanes [its larger blocks have 512, 1024, 1536, 2048, 3072, 4096 nodes]
    "##]].assert_eq(&jobs.map(show).concat());
}

#[test]
fn an_ordinary_slurm_is_spared_the_options() {
    let mut profile = profile();
    profile.bluegene = Some(BlueGeneProfile { generation: Some(Generation::P), mode: None, mpirun: None });
    let slurm = open_with(&profile, CURRENT, |_| unreachable!());
    let job = Job { spec: "command: [a], tasks: 8, bluegene: {mode: VN, conn_type: mesh}", ..Job::default() };
    expect![[r##"
        #SBATCH --job-name=a
        #SBATCH --nodes=2
        #SBATCH --output=/run/a-%j.err
        #SBATCH --open-mode=append
        #SBATCH --comment=rmproxy:k:00000001
        ["sbatch", "--parsable", "--ignore-pbs"]
        block_rounded: the node count, 2, is rounded up to a block of 32, which the job holds whole
        bluegene_options_left_out: this Slurm does not run a BlueGene, so it is not given --conn-type
    "##]]
    .assert_eq(&job.show(&*slurm, &profile));
}

#[test]
fn a_script_with_more_ranks_than_cores_overcommits_on_q() {
    let job = Job { spec: "nodes: 32, tasks_per_node: 32", script: Some("#!/bin/sh\n"), ..Job::default() };
    let sbatch = job.plan(&*bluegene("bgq"), &profile(), "/run").unwrap().command;
    assert_eq!(sbatch.args[..2], ["--nodes=32", "--overcommit"]);
}
