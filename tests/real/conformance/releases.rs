//! What differs between Slurm's releases, held against the one that runs. CI runs these on 22.05 and on 24.11.

use crate::site::{Site, sorted};
use rmproxy_adapters::lint::{self, Context};
use serde_json::json;
use std::collections::BTreeSet;

#[test]
fn the_controller_and_the_nodes_are_of_the_release_that_was_asked_for() {
    let site = Site::up(&["slurm"]);
    let release = site.sh("sbatch --version").rsplit(' ').next().unwrap().to_owned();
    assert_eq!(release.starts_with("22.05"), std::env::var_os("TESTBED_SLURM").is_none(), "{release}");
    assert!(site.ok("run -- srun --version").ends_with(&release));
    assert_eq!(site.sh("sinfo -h -N -O version:20 | sort -u"), release);
    assert!(site.ok("doctor").contains(&release));
}

#[test]
fn the_linter_knows_the_options_that_this_sbatch_has() {
    let site = Site::up(&["slurm"]);
    let (version, help) = (site.sh("sbatch --version"), site.sh("sbatch --help"));
    let context = Context { scheduler: "slurm".parse().ok(), version: Some(&version), folder_exists: &|_| true };
    let table = lint::dialect("", context.scheduler).unwrap().options;
    let listed = help.lines().filter(|line| line.trim_start().starts_with('-'));
    let listed = listed.filter_map(|line| line.split([' ', '=', '[', ',']).find(|word| word.starts_with("--")));
    let names: BTreeSet<_> = table.iter().map(|option| option.name()).chain(listed).collect();
    let is_known = |name: &&str| {
        let found = lint::script(&format!("#!/bin/sh\n#SBATCH {name}=1\n"), &context).diagnostics;
        found.iter().all(|it| it.code != "unknown_option")
    };
    let is_taken =
        |name: &&str| !site.sh(&format!("sbatch {name}=1 --version 2>&1; true")).contains("unrecognized option");
    // sbatch takes an option that it lacks for a longer one that starts so.
    let abbreviates = |name: &&str| !is_known(name) && names.iter().any(|it| it.starts_with(name) && is_known(it));
    let wrong: Vec<_> = names.iter().filter(|name| is_known(name) != is_taken(name) && !abbreviates(name)).collect();
    assert!(wrong.is_empty() && names.len() > 100, "{version}: {wrong:?}");

    let has_segments = is_taken(&"--segment");
    site.write("job.sh", "#!/bin/sh\n#SBATCH --segment=1\n");
    assert_eq!(site.ok("lint job.sh").contains("`--segment` came with 24.05"), !has_segments);
    let cursor = json!({"text": "#!/bin/sh\n#SBATCH --s", "position": {"line": 2, "column": 12}});
    assert_eq!(site.connect().call("script.complete", cursor).to_string().contains("--segment"), has_segments);
}

#[test]
fn output_is_found_under_every_letter_of_a_file_name() {
    let site = Site::up(&["slurm"]);
    for letter in ["%b", "%r", "%S"] {
        site.write("job.sh", format!("#!/bin/sh\n#SBATCH -o out-%j-{letter}\necho hello\n"));
        assert_eq!(site.ok("run job.sh"), "hello", "{letter}");
    }
    site.write("array.sh", "#!/bin/sh\n#SBATCH -a 9,12 -o out-%a-%b\necho element $SLURM_ARRAY_TASK_ID\n");
    let output = site.ok("run --key array array.sh");
    let elements: Vec<_> = sorted(&output).into_iter().filter_map(|line| line.split("element ").nth(1)).collect();
    assert_eq!(BTreeSet::from_iter(elements), ["12", "9"].into(), "{output}");
}
