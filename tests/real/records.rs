//! A frozen pipeline that fails and is retried, as an ordinary user on a real Slurm.

use crate::{site::Site, support::Ran};

const SWEEP: &str = "#!/bin/sh\n#SBATCH -a 1-3\ntest $SLURM_ARRAY_TASK_ID != 2 && echo old >part$SLURM_ARRAY_TASK_ID\n";
const MERGE: &str = "#!/bin/bash\n#SBATCH -J merge\n#SBATCH -o merged\n\necho $(cat part*)\n";

#[test]
fn a_fixed_sweep_brings_back_its_merge_which_gets_every_part() {
    let site = Site::up(&["slurm"]);
    let typed = |line: &str| {
        Ran::of(site.command("sh").args(["-c", &format!(r#"cd heat && exec "$0" {line}"#)]).arg(&site.binary))
    };
    site.write("heat/.rmproxy.yaml", "remote: on-cluster\nruns: frozen\n");
    site.write("heat/sweep.sbatch", SWEEP);
    site.write("heat/merge.sbatch", MERGE);
    typed("submit --key sweep --hold sweep.sbatch").ok();
    typed("submit --key merge --after sweep merge.sbatch").ok();
    typed("release sweep").ok();
    assert_ne!(typed("wait sweep").code, 0);

    site.write("heat/sweep.sbatch", SWEEP.replace("!= 2 && echo old", "&& echo new"));
    let ran = typed("resubmit sweep --failed --latest --key retry");
    let back = ran.stderr.split("is back as job ").nth(1).unwrap_or_else(|| panic!("{ran:#?}"));
    let merge = back.split(',').next().unwrap();
    typed(&format!("fetch --wait {merge}")).ok();
    assert_eq!(site.sh(&format!("cat heat/runs/{merge}-merge/merged")), "old new old");
    assert_eq!(typed("wait merge").code, 123);
    assert_eq!(typed(&format!("show {merge} --script")).ok(), MERGE);
    assert!(typed("diff sweep retry").ok().contains("\n+test $SLURM_ARRAY_TASK_ID && echo new"));

    typed("clean --yes").ok();
    assert_eq!(site.sh("ls on-cluster.runs | cut -d. -f1 | grep -x -e sweep -e retry -e merge"), "retry\nsweep");
}
