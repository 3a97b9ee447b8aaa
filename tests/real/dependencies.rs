//! `after`, with parents that wait, have finished, or fail.

use crate::{
    site::{Site, with_and_without_accounting},
    support::until,
};

with_and_without_accounting!(a_job_runs_only_after_its_parent_ended_as_asked);
fn a_job_runs_only_after_its_parent_ended_as_asked(site: Site) {
    let good = site.ok("submit --key good --hold -- touch made");
    let bad = site.ok("submit --key bad --hold -- false");
    let child = site.ok("submit --after good --after bad:failure -- ls made");
    site.slurm_shows(&child, &format!("Dependency=afterok:{good}(unfulfilled),afternotok:{bad}(unfulfilled)"));
    let always = site.ok(&format!("submit --after {bad}:any -- true"));
    let never = site.ok("submit --after bad -- touch wrong");
    site.ok("release good bad");
    site.ok(&format!("wait {child}"));
    site.ok(&format!("wait {always}"));
    let job = site.reaches(&never, "cancelled");
    assert_eq!(job["native_state"], "CANCELLED (DependencyNeverSatisfied)");
    assert!(!site.path("wrong").exists());

    let late = site.ok("submit --hold --after good --after bad:failure -- true");
    site.slurm_shows(&late, "Dependency=(null)");
    for parent in ["bad", "good:failure", "9999"] {
        let message = site.refused(&format!("submit --after {parent} -- true"));
        assert!(message.contains(parent.split(':').next().unwrap()), "{message}");
    }
    until("only the held job is left", || site.sh("squeue --noheader --format=%i") == late);
}
