//! Arrays, whole and by the element.

use crate::site::{Site, with_and_without_accounting};
use serde_json::json;

with_and_without_accounting!(each_element_has_its_own_output_and_outcome);
fn each_element_has_its_own_output_and_outcome(site: Site) {
    let ran = site.typed("run --key a -a 0-4:2%2 -- sh -c 'echo $RMPROXY_ARRAY_INDEX; test $RMPROXY_ARRAY_INDEX != 2'");
    assert_eq!((ran.code, ran.stdout.as_str()), (1, "0\n2\n4\n"), "{ran:#?}");
    assert_eq!(site.reaches("a", "failed")["array"]["counts"], json!({"completed": 2, "failed": 1}));
    assert_eq!((site.typed("wait 'a[4]'").code, site.typed("wait '1[2]'").code), (0, 1));
    assert!(site.read("sh-1.out").contains("\n==> a[4]: 2 bytes <==\n4\n"));

    let id = site.ok("submit -a 1-199:2 --hold -- sleep 600");
    let element = |index: u32| format!("{id}[{index}]");
    assert_eq!(site.reaches(&id, "held")["array"]["indices"], "1-199:2");
    site.json(&["release", &element(3)]);
    site.json(&["release", &element(7)]);
    site.reaches(&element(3), "running");
    site.reaches(&element(7), "running");
    site.json(&["cancel", &element(7)]);
    site.reaches(&element(7), "cancelled");
    assert_eq!(site.json(&["status", &id])["array"]["counts"], json!({"held": 98, "running": 1, "cancelled": 1}));

    site.json(&["requeue", &id]);
    assert_eq!(site.reaches(&element(3), "queued")["attempt"], 2);
    site.await_clean_up();
    site.json(&["hold", &id]);
    site.reaches(&element(3), "held");
    site.slurm_shows(&format!("{id}_7"), "JobState=CANCELLED Restarts=0");
    site.json(&["cancel", &id]);
    assert_eq!(site.reaches(&id, "cancelled")["array"]["counts"], json!({"cancelled": 100}));
}

#[test]
fn the_commands_for_old_releases_work_too() {
    let site = Site::up(&["slurm"]);
    site.program("bin/scontrol", "#!/bin/sh\n/usr/bin/scontrol \"$@\" | sed '/^SLURM_VERSION/s/=.*/= 16.05.11/'\n");
    site.write("job.sh", "#!/bin/sh\n#SBATCH -a 1-2\nexit $((SLURM_ARRAY_TASK_ID + 3))\n");
    site.ok("submit --key a job.sh");
    assert_eq!((site.typed("wait 'a[1]'").code, site.typed("wait 'a[2]'").code), (4, 5));
    assert!(site.ok("clusters").contains("16.05.11"));
}
