//! Whichever interconnect is free first, and never a mixture.

use crate::site::{EAGER, GATE, Site};

/// `launcher_args` reach Open MPI's ranks as variables.
fn interconnects(prefix: &str) -> String {
    let entry = |name| {
        format!("{name}: {{match: {prefix}{name}, env: {{NET: {name}0}}, launcher_args: [--mca, fabric, {name}1]}}")
    };
    format!("interconnects: {{{}, {}}}\n", entry("ib"), entry("myri"))
}

/// `whole` is the size of one fabric.
fn takes_the_free_one(site: &Site, whole: &str) {
    for (full, free) in [("ib", "myri"), ("myri", "ib")] {
        site.ok(&format!("submit --key fill-{full} {whole} --interconnect {full} --launcher none -- sh -c '{GATE}'"));
        site.reaches(&format!("fill-{full}"), "running");
        let show = "sh -c 'echo $RMPROXY_INTERCONNECT $NET $OMPI_MCA_fabric'";
        let output = site.ok(&format!("run --key on-{free} -n 2 --interconnect any -- {show}"));
        assert_eq!(output, format!("{free} {free}0 {free}1\n{free} {free}0 {free}1"));
        assert_eq!(site.reaches(&format!("on-{free}"), "completed")["interconnect"], free);
        let status = site.ok(&format!("status on-{free}"));
        assert!(status.lines().any(|line| line.split_whitespace().eq(["interconnect", free])), "{status}");
        let gate = site.write("go", "");
        site.reaches(&format!("fill-{full}"), "completed");
        std::fs::remove_file(gate).unwrap();
    }
}

fn slurm() -> Site {
    let site = Site::up(&["slurm"]);
    site.profile("slurm", &format!("{EAGER}{}", interconnects("")));
    site
}

#[test]
fn slurm_gives_the_free_fabric() {
    let site = slurm();
    takes_the_free_one(&site, "-N 2 -n 8");
    assert_eq!(site.ok("run -N 2 -C myri --interconnect ib,myri --launcher none -- printenv NET"), "myri0");
}

#[test]
fn grid_engine_gives_the_free_fabric() {
    let site = Site::without_profile(&["sge"]);
    let profile = EAGER.replace("slurm", "gridengine");
    site.profile("ge", &format!("{profile}defaults: {{inherit_env: true}}\n{}", interconnects("mpi_")));
    takes_the_free_one(&site, "-n 4");
    assert!(site.refused("submit -n 5 --interconnect any -- true").contains("no interconnect has 5 slots"));
}

#[test]
fn too_large_a_job_is_refused_and_a_mixture_fails_before_the_program() {
    let site = slurm();
    let refusal = site.refused("submit -N 3 --interconnect any -- true");
    assert!(refusal.contains("no interconnect has 3 nodes with 3 CPUs: ib has 2 nodes with 8 CPUs"), "{refusal}");
    assert_eq!(site.sh("squeue --noheader --states=all"), "");

    // Slurm mixes only when the job is changed behind its back, here to the partition of n1 and n3.
    let id = site.ok("submit --hold -N 2 --interconnect any -- touch started");
    site.bed.sh(&format!("scontrol update job={id} Features= && scontrol update job={id} Partition=debug"));
    site.ok(&format!("release {id}"));
    let job = site.reaches(&id, "failed");
    assert_eq!(job["reason"], "its nodes share none of the interconnects ib, myri, so the program was not started");
    assert!(job["interconnect"].is_null() && !site.path("started").exists(), "{job:#}");
}
