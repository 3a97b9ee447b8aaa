use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_adapters::lint::{self, Context};

fn context() -> Context<'static> {
    Context { scheduler: "gridengine".parse().ok(), version: Some("8.1.9"), folder_exists: &|_| false }
}

fn codes(text: &str) -> String {
    let found = lint::script(text, &context()).diagnostics;
    found.into_iter().map(|it| it.code).collect::<Vec<_>>().join(" ")
}

#[test]
fn directives_get_their_codes() {
    for (lines, expected) in [
        ("#$ -cwd -pe smp 8 -l h_rt=1::,h_vmem=1.5G -p -5 -binding pe linear:2 # a – remark", ""),
        ("#$ -N \"a#b c\"", ""),
        ("#$ -l h_rt=1:30,h_vmem=4GB -j oe -t 0-5", "invalid_time invalid_size invalid_value invalid_value"),
        ("#$ -l h_rt=1h\n#$ -l h_rt=60", ""),
        ("#$ -l h_rt=1h -j oe -clear", "invalid_value"),
        ("#$ -l h_rt=10m", "invalid_time"),
        ("#$ -l h_rt=60, h_vmem=1G", "stray_word"),
        ("#$ -N\n#$ a", "missing_value stray_word"),
        ("#$ -N 01_run", "invalid_name"),
        ("#$ -Na", "unknown_option"),
        ("date\n#$cmd --flag", "accidental_directive unknown_option"),
        ("date\n#$ -cwd", ""),
        (" #$ -cwd", "indented_directive"),
        ("#$ -o $HOME/$JOB_NAME.$TASK_ID -e ~/x", ""),
        ("#$ -o $SCRATCH/x -e ${JOB_ID}.err", "unexpanded_variable unexpanded_variable"),
        ("#$ -o logs/x", ""),
        ("#$ -cwd -o logs/x", "missing_folder"),
        ("#$ –cwd", "pasted_character"),
    ] {
        assert_eq!(codes(&format!("#!/bin/sh\n{lines}\n")), expected, "{lines}");
    }
    assert_eq!(codes("#$ -cwd\n"), "missing_shebang");
    assert_eq!(codes("#$ -S /bin/sh\n"), "");
    assert_eq!(codes("#!/bin/sh\r\n#$ -j y\r\n"), "windows_line_ends");
}

#[test]
fn memory_is_for_each_slot_and_wishes_are_not_requests() {
    let text = "#$ -q a.q -pe smp 8-16 -l h_vmem=4G,h_rt=1:30:0 -soft -q b.q -l h_rt=5\n";
    let asked = lint::script(text, &context()).requested;
    assert_eq!(asked.queue.unwrap().value, "a.q");
    assert_eq!(asked.tasks.unwrap().value, 8);
    assert_eq!(asked.memory_per_cpu.unwrap().value.mebibytes(), 4_096);
    assert_eq!(asked.time.unwrap().value.seconds(), 5_400);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn fixing_ends(text in "(\n#\\$ |\n|\r\n| |#|-l |h_rt|-pe|-o |-cwdd|=|,|:|–|“|”|\"|\u{a0}|é|1|\\$\\{HOME\\}){0,24}") {
        let fixed = lint::fixed(&text, &context());
        prop_assert!(lint::script(&fixed, &context()).diagnostics.iter().all(|it| it.fix.is_none()), "{fixed:?}");
    }
}
