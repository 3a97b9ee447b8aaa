use super::Sandbox;

const SCENARIOS: [&str; 10] = [
    "exit_code",
    "output",
    "state_visible",
    "hold",
    "lookup_by_key",
    "script_job",
    "cancel",
    "array",
    "dependency",
    "clean_up",
];

impl Sandbox {
    /// Runs the conformance suite. Every scenario must pass, but for those that must be `skipped`.
    #[track_caller]
    pub(crate) fn conforms(&self, cluster: &str, skipped: &[&str]) {
        let ran = self.run(&["--json", "--cluster", cluster, "doctor", "--run", "--timeout", "140s"]);
        let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        assert!(ran.code == 0 && report["ok"] == true, "{report:#}");
        for name in SCENARIOS {
            let check = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).expect(name);
            assert_eq!(check["status"], if skipped.contains(&name) { "skipped" } else { "ok" }, "{check:#}");
        }
        assert_eq!(self.sh("ls -d rmproxy-doctor-* 2>/dev/null || true"), "");
        assert_eq!(self.json(&["rpc", "job.list", r#"{"final":false}"#])["jobs"], serde_json::json!([]));
    }
}
