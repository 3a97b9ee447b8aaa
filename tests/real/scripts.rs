//! The user's own batch scripts, submitted through `proxyctl` or with plain `sbatch`.

use crate::{
    site::{EAGER, GATE, Site, with_and_without_accounting},
    support::until,
};

with_and_without_accounting!(a_script_is_submitted_as_it_is);
fn a_script_is_submitted_as_it_is(site: Site) {
    site.profile("slurm", &format!("{EAGER}defaults: {{queue: debug}}"));
    let script = "#!/bin/sh\n#SBATCH -J mine -N 2 -t 7 --comment=notes\necho \"$1\" $SLURM_JOB_NUM_NODES\nexit 5\n";
    site.write("job.sh", script);
    let id = site.ok("submit --hold -t 9m job.sh -- '-x y'");
    site.slurm_shows(&id, "JobName=mine NumNodes=2-2 TimeLimit=00:09:00 Partition=batch Comment=notes");
    assert_eq!(site.sh(&format!("scontrol write batch_script {id} -")), script.trim());
    site.ok(&format!("release {id}"));
    assert_eq!(site.typed(&format!("wait {id}")).code, 5);
    assert_eq!(site.ok(&format!("logs {id}")), "-x y 2");
    assert_eq!(site.read(&format!("slurm-{id}.out")), "-x y 2\n");

    assert!(site.refused("submit --launcher srun job.sh").contains("launcher"));
    site.write("waits.sh", "#!/bin/sh\n#SBATCH --wait\ntrue\n");
    assert!(site.refused("submit waits.sh").contains("--wait"));
}

#[test]
fn output_goes_where_sbatch_puts_it_and_is_found_there() {
    let site = Site::up(&["slurm"]);
    let cases = [
        ("", ""),
        ("-a 4-5", "[4]"),
        (r#"-J "a \"b\" #" -o %x-%u-%%-%j -e 'b\\\\s%j' --comment mine"#, ""),
        ("--array=3 --out=%A_%a.out -D .", "[3]"),
        ("-a 1 -w n2 -o %N-%j-%3a", "[1]"),
    ];
    let submitters = [("ours", "../opt/proxyctl submit"), ("plain", "sbatch --parsable")];
    let submitted = cases.map(|(directives, element)| {
        submitters.map(|(name, submit)| {
            let folder = format!("{name}{}", fastrand::u32(..));
            site.write(
                &format!("{folder}/job.sh"),
                format!("#!/bin/sh\n#SBATCH {directives}\necho out; echo err >&2\n"),
            );
            (site.sh(&format!("cd {folder} && {submit} job.sh")), folder, element)
        })
    });
    for pair in submitted {
        let [ours, plain] = pair.map(|(id, folder, element)| {
            site.ok(&format!("wait {id}"));
            let logs = site.typed(&format!("logs '{id}{element}'"));
            assert_eq!(format!("{}{}", logs.stdout, logs.stderr), "out\nerr\n", "{id} in {folder}: {logs:#?}");
            site.sh(&format!("cd {folder} && ls | sed -E 's/(^|[-s]){id}([-_.]|$)/\\1ID\\2/'"))
                .lines()
                .map(String::from)
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert_eq!(ours, plain);
    }
}

with_and_without_accounting!(jobs_from_plain_sbatch_are_listed_followed_and_controlled);
fn jobs_from_plain_sbatch_are_listed_followed_and_controlled(site: Site) {
    site.bed.sh("sbatch --hold --wrap=true");
    let id = site.sh(&format!("sbatch --parsable --hold -J outside --wrap='echo one; {GATE}; echo two; exit 6'"));
    let listed = site.result("status");
    let [job] = &listed["jobs"].as_array().unwrap()[..] else { panic!("only the user's job belongs in {listed:#}") };
    assert!(job["id"] == id && job["key"].is_null() && job["kind"] == "external" && job["state"] == "held", "{job:#}");

    site.ok(&format!("release {id}"));
    until("the first line shows", || site.typed(&format!("logs {id}")).stdout == "one\n");
    site.write("go", "");
    assert_eq!(site.ok(&format!("logs -f {id}")), "one\ntwo");
    assert_eq!(site.typed(&format!("wait {id}")).code, 6);

    let id = site.sh("sbatch --parsable --wrap='sleep 600'");
    site.ok(&format!("cancel {id}"));
    assert_eq!(site.typed(&format!("wait {id}")).code, 123);
    site.slurm_shows(&id, "JobState=CANCELLED");
}
