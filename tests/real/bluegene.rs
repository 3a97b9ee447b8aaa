//! BlueGene launches on an ordinary Slurm. L and P use a stand-in for IBM's `mpirun`; Q uses the real `srun`.

use crate::site::{EAGER, Site, sorted};

fn bluegene(site: &mut Site, generation: &str) {
    let mpirun = site.program("ibm/mpirun", include_str!("../stand-ins/bluegene-mpirun"));
    site.profile("slurm", &format!("{EAGER}bluegene: {{generation: {generation}, mpirun: {}}}", mpirun.display()));
    site.user.env.insert("BLUEGENE_GENERATION".into(), generation.into());
}

/// What the stand-in was last given, with a comma between arguments.
fn arguments(site: &Site) -> String {
    site.read("bluegene-mpirun.argv").trim().replace('\n', ",").replace(site.home.to_str().unwrap(), "~")
}

#[test]
fn l_and_p_launch_through_mpirun() {
    let mut site = Site::up(&["slurm"]);
    site.program("rank", "#!/bin/sh\necho $BLUEGENE_SIZE $A $*\nexit $CODE\n");

    bluegene(&mut site, "l");
    let output = site.ok("run -N 2 --mode vn --mapping txyz --env A=b -- ./rank x y");
    assert_eq!(sorted(&output), ["4 b x y"; 4]);
    assert_eq!(arguments(&site), "-np,4,-mode,VN,-cwd,~,-env,A=b BGLMPI_MAPPING=TXYZ,-exe,~/rank,-args,x y");
    assert!(site.refused("run -N 2 --mode dual -- ./rank").contains("DUAL"));

    bluegene(&mut site, "p");
    let clusters = site.result("--cluster slurm clusters");
    assert_eq!(
        clusters["clusters"][0]["capabilities"]["bluegene_choices"]["modes"],
        serde_json::json!(["SMP", "DUAL", "VN"])
    );
    let ran = site.typed("run -n 5 --mode Dual --mapping TXYZ --labels --launcher-verbose 1 --env CODE=9 -- ./rank");
    assert_eq!((ran.code, sorted(&ran.stdout)), (9, vec!["0: 5", "1: 5", "2: 5", "3: 5", "4: 5"]), "{ran:#?}");
    assert_eq!(arguments(&site), "-np,5,-mode,DUAL,-cwd,~,-mapfile,TXYZ,-label,-verbose,1,-env,CODE=9,-exe,~/rank");
    site.slurm_shows("2", "NumNodes=3");

    assert!(site.refused("run -N 2 -n 9 --mode VN -- ./rank").contains('8'));
    assert!(site.refused("run -- ./rank 'two words'").contains("two words"));
    assert_eq!(site.sh("squeue --noheader --states=all | wc -l"), "2");
}

#[test]
fn q_launches_through_srun() {
    let site = Site::up(&["slurm"]);
    site.profile("slurm", &format!("{EAGER}bluegene: {{generation: q}}"));
    let output = site.ok("run -N 2 --tasks-per-node 2 --exclusive --labels -- printenv SLURMD_NODENAME");
    assert_eq!(sorted(&output), ["0: n1", "1: n1", "2: n2", "3: n2"]);
    assert_eq!(site.ok("run -N 1 --tasks-per-node 32 -- printenv SLURMD_NODENAME").lines().count(), 32);
}
