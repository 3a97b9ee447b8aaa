use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::lint::{self, Context};

fn context() -> Context<'static> {
    Context { scheduler: "slurm".parse().ok(), version: Some("22.05.8"), folder_exists: &|_| false }
}

fn codes(text: &str) -> String {
    let found = lint::script(text, &context()).diagnostics;
    found.into_iter().map(|it| it.code).collect::<Vec<_>>().join(" ")
}

#[test]
fn directives_get_their_codes() {
    for (directive, expected) in [
        ("--time=1-12 --mem=4GB -N1 -n 4 # a – remark", ""),
        ("-t 1h --mem=1.5G -n 0", "invalid_time invalid_size invalid_count"),
        ("--job-name=x (sets the name)", "stray_word"),
        ("-o $SCRATCH/x -e ~/x", "unexpanded_variable unexpanded_tilde"),
        ("-o logs/%A_%a.out", "missing_folder"),
        (r"-J a\ b", "stray_word"),
        ("–N 2", "pasted_character"),
    ] {
        assert_eq!(codes(&format!("#!/bin/sh\n#SBATCH {directive}\n")), expected, "{directive}");
    }
}

#[test]
fn the_options_follow_the_release() {
    for (directive, releases) in [
        ("--segment=2", "unknown_option|unknown_option|||"),
        ("--power=level", "||unknown_option|unknown_option|unknown_option"),
        ("--oom-kill-step", "unknown_option|unknown_option|||"),
        ("--spread-segments", "unknown_option|unknown_option|unknown_option||"),
        ("--mem-update=20@10", "unknown_option|unknown_option|unknown_option|unknown_option|"),
        ("-c 2 --cpus-per-gpu=2", "|conflicting_options|conflicting_options|conflicting_options|conflicting_options"),
    ] {
        let text = format!("#!/bin/sh\n#SBATCH {directive}\n");
        let codes = |version| -> String {
            lint::script(&text, &Context { version, ..context() }).diagnostics.into_iter().map(|it| it.code).collect()
        };
        let found = ["23.02.7", "23.11.10", "24.11.5", "25.11.0", "26.05.1"].map(|version| codes(Some(version)));
        assert_eq!((found.join("|"), codes(None)), (releases.into(), String::new()), "{directive}");
    }
}

#[test]
fn a_mangled_script_is_mended() {
    let text = "\u{feff}#SBATCH –partiton=a\r\n #SBATCH -J “a b”\r\nset -e\r\n#SBATCH -N 2\r\n";
    let mended = "#!/bin/bash\n#SBATCH --partition=a\n#SBATCH -J \"a b\"\n#SBATCH -N 2\nset -e\n";
    assert_eq!(lint::fixed(text, &context()), mended);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn ranges_lie_in_the_text_and_fixing_ends(
        text in "(\n#SBATCH |\n|\r\n| |#!/bin/sh|--tme|-t|-o|=|–|“|”|\"|\u{a0}|\u{feff}|é|1|\\$a){0,24}"
    ) {
        let lines: Vec<_> = text.split('\n').collect();
        for range in lint::script(&text, &context()).diagnostics.iter().filter_map(|it| it.range) {
            prop_assert!(range.start <= range.end);
            prop_assert!(range.end.column as usize <= lines[range.end.line as usize - 1].chars().count() + 1);
        }
        let fixed = lint::fixed(&text, &context());
        prop_assert!(lint::script(&fixed, &context()).diagnostics.iter().all(|it| it.fix.is_none()), "{fixed:?}");
    }
}
