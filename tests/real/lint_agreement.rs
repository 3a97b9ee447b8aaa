//! The linter's verdicts against those of a real sbatch and a real qsub, on seeded scripts.

use crate::{site::Site, support::Ran};
use fastrand::Rng;
use rmproxy_adapters::lint::{self, Context};
use rmproxy_protocol::Severity;
use std::collections::BTreeMap;

const SCRIPTS: usize = 400;

struct Subject {
    scheduler: &'static str,
    testbed: &'static str,
    prefix: &'static str,
    version: &'static str,
    /// Shell code that succeeds if the scheduler takes the file `job.sh`.
    judge: &'static str,
    /// Directives, separated by `|`, that the testbed has room for.
    plain: &'static str,
    /// Mistakes, and valid directives that look like mistakes. Only the scheduler says which is which.
    odd: &'static str,
}

const SLURM: Subject = Subject {
    scheduler: "slurm",
    testbed: "slurm",
    prefix: "#SBATCH",
    version: "sbatch --version",
    judge: "sbatch --test-only job.sh",
    plain: "--time=10|-t 1:30|--time 0:05:00|-N1|--nodes=1|-n 1|--ntasks=1|-c 1|--mem=10M|--mem 20|-J name|\
        --job-name=\"a b\"|-o out.%j|--error=err.txt|--mail-type=END,FAIL|--array=1-4%2|--requeue|--export=ALL|\
        --comment='a # b'|-N 1 -n 1 # a remark|--no-kill|--open-mode=append",
    odd: "--time=1h|--time=1:2:3:4|-t 1.5|--time=0-0|--time=0-|-t UNLIMITED|--time=|--time = 5|-t $T|-t :5|-t 5:|\
        -t 0:90|-t +5|--time=0-0:5|--tim=5|--time-m=1|-time=5|--mem=1.5G|--mem=10MB|--mem=10m|--mem=10MiB|--mem=M|\
        --mem=0|--mem=+10|--mem=10 M|--mem=1024K|--mem-per-cpu=10|-n 0|-n x|-n +1|-n 1.0|-c 0|-c one|-N 1-1|-N x|\
        -N 0|--nodes=1,|--ntasks-per-node=0|--ntasks-per-node=1|--array=1..4|--array=[1-4]|--array=1,3|\
        --array=4-1|--array=1-9:2|--mail-type=end|--mail-type=DONE|--mail-type=END,DONE|--mail-type=TIME_LIMIT_50|\
        -J a b|-J a (the name)|-J \"a|-J a\\ b|-J a#b|-J \"\"|-J é|-J “a”|-J “a b”|–N 1|—time=5|-N\u{a0}1|\
        -J a\u{a0}b|--job_name=a|--tme=5|--exclusive=user|--nice 5|--nice=5|--requeue=1|-o $HOME/x|-o ~/x|\
        -o logs/x|-J|--|-|words|--open-mode=x|--begin=soon|--signal=B:USR1@60|--wait-all-nodes=1",
};

const GRID_ENGINE: Subject = Subject {
    scheduler: "gridengine",
    testbed: "sge",
    prefix: "#$",
    version: "qstat -help | head -n 1",
    // -verify leaves out what the master checks: resources, names and indices.
    judge: "qsub -verify job.sh && qsub -h job.sh",
    plain: "-cwd|-V|-j y|-N name|-S /bin/sh|-l h_rt=0:10:00|-l h_rt=600,h_vmem=1G|-l h_vmem=500M|-pe mpi_ib 2|\
        -q ib.q|-o out.$JOB_ID|-e $HOME/err|-m abe|-t 1-4|-r n|-v A=1,B=2|-cwd -j yes # a remark|-p -5|-notify",
    odd: "-l h_rt=1:30|-l h_rt=1h|-l h_rt=1-00:00:00|-l h_rt=1::|-l h_rt=1.5|-l h_rt=10m|-l h_rt=infinity|\
        -l h_rt=:5:|-l h_rt=0x10|-l h_rt=1:90:90|-l h_rt=1:0:0:0|-l h_rt=|-l h_rt|-l h_rt=$T|-l h_rt=\"1:0:0\"|\
        -l h_rt = 5|-l h_rt=60, h_vmem=1G|-l \"h_rt=60, h_vmem=1G\"|-l h_rt=60,|-l s_rt=30s|-l h_vmem=4GB|\
        -l h_vmem=1.5G|-l h_vmem=4g|-l h_vmem=1e9|-l h_vmem=G|-l mem_free=1Gi|-l walltime=1:00:00|-l|-soft|-hard|\
        -clear|-j oe|-j Y|-j true|-j|-r yes|-R maybe|-Na|-N a b|-N \"a b\"|-N \"a|-N \"a#b\"|-N 1a|-N a/b|-N a:b|\
        -N .a|-N none|-N é|-N “a”|-N -a|-N|-m END|-m n|-m a,b|-t 0-5|-t 5-1|-t 1-9:2|-t 1-5%2|-t 1,3|-t x|\
        -t 1-4 -tc 2|-tc x|-pe mpi_ib|-pe mpi_ib 1-2|-pe mpi_ib -2|-pe mpi_ib $N|-pe mpi_* 2|-binding linear:1|\
        -binding pe linear:1|–cwd|-j\u{a0}y|--cwd|-cdw|-cwd;|-cwd \\|-o $SCRATCH/x|-o ~/x|-o a,b|words|-a soon",
};

fn script(subject: &Subject, rng: &mut Rng, odd: Option<&str>) -> String {
    let plain: Vec<_> = subject.plain.split('|').collect();
    let mut directives: Vec<_> = (0..rng.usize(1..5)).map(|_| plain[rng.usize(..plain.len())]).collect();
    if let Some(odd) = odd {
        directives.insert(rng.usize(..=directives.len()), odd);
    }
    let mut lines: Vec<_> = directives.iter().map(|text| format!("{} {text}", subject.prefix)).collect();
    let (at, mut start, mut end) = (rng.usize(..lines.len()), "#!/bin/sh\n", "\n");
    match rng.usize(..40) {
        0 => start = "",
        1 => start = "\n#!/bin/sh\n",
        2 => start = "\u{feff}#!/bin/sh\n",
        3 => end = "\r\n",
        4 | 5 => lines.insert(at, "set -e".into()),
        6 | 7 => lines[at].insert(0, ' '),
        8 => lines[at].insert(0, '#'),
        9 => lines[at] = lines[at].replacen(' ', "\t", 1),
        10 => lines[at] = lines[at].replacen(' ', "", 1),
        11 => lines.push("#$command file".into()),
        _ => {}
    }
    format!("{start}{}\ntrue\n", lines.join("\n")).replace('\n', end)
}

fn compare(subject: &Subject) {
    let site = Site::without_profile(&[subject.testbed]);
    let version = site.sh(subject.version);
    let context =
        Context { scheduler: subject.scheduler.parse().ok(), version: Some(&version), folder_exists: &|_| true };
    let (mut rng, mut odd) = (Rng::with_seed(1), subject.odd.split('|').cycle());
    let (mut counts, mut false_alarms) = (BTreeMap::<_, usize>::new(), Vec::new());
    for number in 0..SCRIPTS {
        let text = script(subject, &mut rng, if number % 4 == 0 { None } else { odd.next() });
        let file = site.program("job.sh", &text);
        let run = |code: &str| Ran::of(site.command("/bin/sh").args(["-c", code]).current_dir(file.parent().unwrap()));
        let answer = run(subject.judge);
        let found = lint::script(&text, &context).diagnostics;
        let has = |severity| found.iter().any(|it| it.severity == severity);
        let verdict = match (answer.code == 0, has(Severity::Error)) {
            (true, false) => "accepted, no error",
            (true, true) if run("./job.sh").code != 0 => "accepted but cannot be executed, error",
            (true, true) => {
                false_alarms.push(format!("{text:?}: {:?}", found.iter().map(|it| &it.message).collect::<Vec<_>>()));
                "accepted, error"
            }
            (false, true) => "refused, error",
            (false, false) if has(Severity::Warning) => "refused, warning",
            (false, false) => {
                println!("missed {text:?}: {:?}", answer.stderr);
                "refused, nothing"
            }
        };
        *counts.entry(verdict).or_default() += 1;
    }
    println!("{}, {SCRIPTS} scripts: {counts:#?}", version.trim());
    assert!(false_alarms.is_empty(), "false alarms:\n{}", false_alarms.join("\n"));
    // A scheduler that is down refuses everything, and a linter that is silent raises no false alarm.
    assert!(counts["accepted, no error"] > SCRIPTS / 3 && counts["refused, error"] > SCRIPTS / 6);
}

#[test]
fn with_sbatch() {
    compare(&SLURM);
}

#[test]
fn with_qsub() {
    compare(&GRID_ENGINE);
}
