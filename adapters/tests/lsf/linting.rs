use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::lint::{self, Context};
use rmproxy_protocol::{Walltime, lint::DocumentKind};

fn context() -> Context<'static> {
    Context { scheduler: "lsf".parse().ok(), version: None, folder_exists: &|_| false }
}

fn codes(text: &str) -> String {
    let found = lint::script(text, &context()).diagnostics;
    found.iter().map(|it| format!("{:?}:{}", it.severity, it.code)).collect::<Vec<_>>().join(" ")
}

#[test]
fn directives_get_their_codes() {
    for (directive, expected) in [
        ("-J \"a[1-9:2,20]%3\" -W 1:30/model -n4 -gpu - -x -M 4GB # a – remark", ""),
        ("-R 'rusage[mem=4GB] span[hosts=1]' -env 'all,A=$B' -o logs/", ""),
        ("-R \"rusage[tmp=1:mem=4000]\" -M 4000", "Note:missing_unit Note:missing_unit"),
        ("-W 1:30:00 -M lots", "Warning:invalid_time Warning:invalid_size"),
        ("-W 2h -n many", "Error:invalid_time Error:invalid_count"),
        ("-J a[0-9]", "Error:invalid_value"),
        ("-J a[1-$N]", "Error:invalid_value Warning:unexpanded_variable"),
        ("-o $SCRATCH/x -e ~/x", "Warning:unexpanded_variable Warning:unexpanded_tilde"),
        ("-oo logs/%J.out", "Warning:missing_folder"),
        ("-site x -q", "Warning:unknown_option Warning:missing_value"),
        ("-J x (the name)", "Warning:stray_word"),
        ("-J 'x", "Warning:unclosed_quote"),
        ("–n 2", "Warning:pasted_character"),
        ("-n 2\n# BSUB options end here\n##BSUB -W 2h", ""),
        ("-n 2\n# BSUB -q old", "Warning:accidental_directive"),
        ("-n 2\nset -e\n#BSUB -W 2h", "Warning:misplaced_directive Warning:invalid_time"),
    ] {
        assert_eq!(codes(&format!("#!/bin/sh\n#BSUB {directive}\n")), expected, "{directive}");
    }
}

#[test]
fn odd_files_are_named_and_mended() {
    assert_eq!(codes("#BSUB -n 2\n"), "Note:missing_shebang");
    let text = "#!/bin/sh\r\n#BSUB –J “a b”\r\n";
    assert_eq!(codes(text), "Error:windows_line_ends Warning:pasted_character");
    assert_eq!(lint::fixed(text, &context()), "#!/bin/sh\n#BSUB -J \"a b\"\n");
}

#[test]
fn only_what_is_certain_is_requested() {
    let asked = lint::script("#BSUB -W 1:30 -n 4,8 -q short -M 4GB\n", &context()).requested;
    assert_eq!(asked.time.unwrap().value, Walltime::from_seconds(5_400));
    assert_eq!((asked.tasks.unwrap().value, asked.queue.unwrap().value.as_str()), (4, "short"));
    assert_eq!((asked.memory_per_node, asked.memory_per_cpu), (None, None));
    let unsure = "#BSUB -q 'a b' -W 5/model -n 1 -n 2\ntrue\n#BSUB -P late\n";
    assert_eq!(lint::script(unsure, &context()).requested, Default::default());
}

#[test]
fn a_queue_that_may_not_be_read_is_not_held_against_the_cluster() {
    let around =
        lint::LintContext { profile: None, target: None, version: None, env: &Default::default(), folder_exists: None };
    let asks =
        |text: &str| lint::Subject::document(DocumentKind::Script, text.into(), "", &around).asks_for_something();
    assert!(asks("#BSUB -q old\n"));
    assert!(!asks("#BSUB -J x\n# BSUB -q old\n"));
    assert!(!asks("#BSUB -q new\ncat <<END\n#BSUB -q old\nEND\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn fixing_any_directive_ends(text in "(\n#BSUB |\n|\r\n| |-W|-J |-o |\\[|\\]|,|–|“|”|\"|\u{a0}|é|0|\\$a){0,24}") {
        let fixed = lint::fixed(&text, &context());
        prop_assert!(lint::script(&fixed, &context()).diagnostics.iter().all(|it| it.fix.is_none()), "{fixed:?}");
    }
}
