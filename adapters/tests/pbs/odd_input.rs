//! Whatever the parsers are given, they do not panic, and users' text stays text.

use crate::{replay::*, support::*};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use rmproxy_protocol::JobRef;

const XML: &str = "<Data><Job><Job_Id>1[2].a</Job_Id><Job_Owner>alice@a</Job_Owner><job_state>C</job_state>\
    <Resource_List><walltime>1:00</walltime></Resource_List><exit_status>271</exit_status></Job>\
    <Node><name>a</name><jobs>0-3/1.a</jobs><status>physmem=1kb</status></Node></Data>";

fn splice(text: &str, at: Index, odd: &str) -> String {
    let at = at.index(text.len());
    [&text[..at], odd, &text[at..]].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_replies_give_an_error_or_usable_ids(at: Index, odd in "[\\[\\]{}<>/\"\\\\,:. \t\n9é-]{0,12}") {
        let cases = [
            (Cluster::pbs(""), text("qstat-t-json_array-running.json")),
            (Cluster::old_pbs(), text("qstat-f_running.txt")),
            (Cluster::torque("", "alice"), XML.into()),
        ];
        for (Cluster { scheduler, .. }, reply) in cases {
            let reply = splice(&reply, at, &odd);
            let answer = |command: &rmproxy_adapters::Command| says(if command.program == "qselect" { "1.a" } else { &reply });
            for row in scheduler.poll(Vec::new()).answer_with(answer).unwrap_or_default() {
                prop_assert_eq!(row.id.parse::<JobRef>().map(|job| job.name), Ok(row.id));
            }
            _ = (scheduler.nodes().answer_with(answer), scheduler.locate_output("1", None).answer_with(answer));
            scheduler.read_submit(&says(splice("12[].a", at, &odd)));
        }
    }

    #[test]
    fn a_cut_reply_is_never_a_list(at: Index) {
        let invalid_json = text("release_qstat-json_env-numbers.json");
        for (cluster, reply) in [(Cluster::pbs(""), invalid_json), (Cluster::torque("", "alice"), XML.into())] {
            let part = &reply[..1 + at.index(reply.trim_end().len() - 1)];
            let answer = |command: &rmproxy_adapters::Command| says(if command.program == "qselect" { "1.a" } else { part });
            prop_assert!(cluster.scheduler.poll(Vec::new()).answer_with(answer).is_err());
        }
    }

    #[test]
    fn any_directive_leaves_the_token_in_place(line in "[-NvoJtlWk =,:'\"\\\\#\n1é]{0,24}") {
        for cluster in [Cluster::pbs(""), Cluster::torque("", "alice")] {
            let job = Job { script: Some(&format!("#PBS -{line}")), ..Job::default() };
            if let Ok(plan) = job.plan(&*cluster.scheduler, &cluster.profile, "/run") {
                prop_assert!(plan.command.args[plan.command.args.len() - 2].starts_with("RMPROXY_TOKEN="));
            }
        }
    }

    #[test]
    fn text_never_adds_an_option(text in "[a =,:+'\"\\\\#\n-]{1,6}", field in "name|queue|account|constraint|reservation") {
        for cluster in [Cluster::pbs(""), Cluster::torque("", "alice")] {
            let spec = format!("command: [a], {field}: {text:?}");
            let shown = cluster.show(Job { spec: &spec, ..Job::default() });
            prop_assert!(shown.starts_with("#PBS") || shown.contains(&format!("`{field}`")), "{shown}");
            for directive in shown.lines().filter(|line| line.starts_with("#PBS")) {
                prop_assert_eq!(shlex::split(&directive[4..]).map(|words| words.len()), Some(2), "{}", directive);
            }
        }
    }
}
