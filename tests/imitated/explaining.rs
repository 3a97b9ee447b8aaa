//! `explain` and `resubmit` over the stand-in's commands.

use crate::{
    lsf, pbs,
    user::{User, end},
};
use serde_json::json;

fn scenario(user: &User, takes_any_indices: bool) {
    let parent = user.ok("submit --key parent --hold -- nosuch-tool");
    user.ok("submit --key child --after parent -- true");
    user.ok("submit --key sweep -a 1-5 -- sh -c 'case $RMPROXY_ARRAY_INDEX in 1|2|5) exit 4; esac'");
    let found = user.result("explain child");
    assert_eq!((&found["cause"], &found["blocked_by"]), (&json!("dependency"), &json!([parent.trim()])), "{found:#}");
    user.ok("release parent");
    for (job, cause) in [("parent", "command_not_found"), ("child", "dependency_failed"), ("sweep", "exit_code")] {
        end(user, job);
        let found = user.result(&format!("explain {job}"));
        assert!(found["cause"] == cause && !found["details"].to_string().contains("records alone"), "{found:#}");
    }
    if takes_any_indices {
        assert_eq!(user.result("resubmit sweep --failed --key again")["array"]["indices"], "1-2,5");
    } else {
        assert!(user.refused("resubmit sweep --failed").contains("for r in 1-2 5; do"));
        assert_eq!(user.result("resubmit sweep --array 5 --key again")["array"]["indices"], "5");
    }
    assert_eq!(end(user, "again"), "failed");
}

#[test]
fn on_pbs() {
    scenario(&pbs::user("pbs"), false);
}

#[test]
fn on_torque() {
    scenario(&pbs::user("torque"), true);
}

#[test]
fn on_lsf() {
    scenario(&lsf::user(), true);
}
