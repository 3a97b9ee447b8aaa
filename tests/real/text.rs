//! Text stays text, through `sbatch`, `srun` and `squeue`.

use crate::{
    site::{Site, with_and_without_accounting},
    support::Ran,
};

const AWKWARD: [&str; 3] = [r#"a  'b' "c" $HOME `id` $(id) #d;*"#, "é|100%j%x,=-", "x\n#SBATCH --hold\n\u{1b}[2J\ty"];

with_and_without_accounting!(awkward_text_arrives_as_typed);
fn awkward_text_arrives_as_typed(site: Site) {
    let show = r#"printf '%s|' "$1" "$VALUE" "$SLURM_JOB_NAME" "${PWD##*/}""#;
    site.write("show.sh", format!("#!/bin/sh\n{show}\n"));
    let script = site.path("show.sh").display().to_string();
    let exercise = |text: &str, kind: &str, job: &[&str]| {
        let (value, file) = (format!("VALUE={text}"), format!("{kind} {text}"));
        let options = ["run", "--key", kind, "-J", text, "--cwd", text, "--env", &value, "--stdout", &file];
        let Ran { code, stdout, stderr } = site.run(&[&options, job, &[text]].concat());
        assert_eq!((code, &stdout), (0, &format!("{text}|").repeat(4)), "{kind}: {stderr}");
        assert_eq!(site.read(&format!("{text}/{file}")), stdout);
        assert_eq!(site.json(&["status", kind])["name"], text);
    };
    std::thread::scope(|scope| {
        for (number, text) in AWKWARD.into_iter().enumerate() {
            site.write(&format!("{text}/.keep"), "");
            let (exercise, script) = (&exercise, script.as_str());
            scope.spawn(move || {
                exercise(text, &format!("none{number}"), &["--", "sh", script]);
                exercise(text, &format!("srun{number}"), &["--launcher", "srun", "--", "sh", script]);
                exercise(text, &format!("script{number}"), &[script, "--"]);
            });
        }
    });

    for text in AWKWARD {
        let id = Ran::of(site.command("sbatch").args(["--parsable", "--hold", "-J", text, "show.sh"])).ok();
        assert_eq!(site.json(&["status", id.trim()])["name"], text);
    }
    let table = site.ok("status --all");
    assert!(table.lines().count() == 13 && !table.contains('\u{1b}'), "{table}");
}
