//! Arguments of a script that were meant for the scheduler, as in `proxyctl run a.sh --gres=gpu:1`.

use super::{dialects, foreign_options};
use crate::{directive::Dialect, scheduler::SchedulerKind};
use regex::Regex;
use rmproxy_protocol::{Diagnostic, reading::quoted};
use std::sync::LazyLock;

/// Options of a scheduler that many programs have too.
const COMMON: &str = "--batch --begin --comment --error --export --extra --help --input --network --output --prefer \
    --priority --profile --quiet --resources --segment --tmp --usage --verbose --version --wait -help -verbose";

/// The ways in which a shell script, or one in Python or Perl, gets at its arguments.
static READS_ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{?[1-9@*#]|getopt|argv|ARGV|argparse|\bfor \w+(;| do|\n)").expect("the pattern is valid")
});

/// A warning about the first such argument.
pub(crate) fn check(script: &str, arguments: &[String], scheduler: SchedulerKind) -> Option<Diagnostic> {
    if !arguments.iter().any(|word| word.starts_with('-')) {
        return None;
    }
    let code: String = script.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();
    let reads_arguments = READS_ARGUMENTS.is_match(&code);
    // Without a dialect, only a long option is a sign of anything.
    let own = dialects::dialect(script, Some(scheduler));
    let is_option = |name: &str| match own {
        Some(dialect) => dialect.option(name).is_some(),
        None => name.starts_with("--") && dialects::all().any(|dialect: &Dialect| dialect.option(name).is_some()),
    };
    let is_misplaced = |(at, word): &(usize, &String)| {
        let name = word.split('=').next().unwrap_or_default();
        // One letter may be anyone's, unless resources follow, as in `-l gpu=1`.
        let has_resources =
            ["-l", "-R"].contains(&name) && arguments.get(at + 1).is_some_and(|next| next.contains('='));
        let is_telling = (name.len() > 2 || has_resources) && !COMMON.split_whitespace().any(|common| common == name);
        is_option(name) && (!reads_arguments || is_telling && !mentions(&code, name))
    };
    let (at, word) = arguments.iter().enumerate().find(is_misplaced)?;
    let message = format!("{} goes to the script as an argument, and the scheduler does not see it", quoted(word));
    let way = foreign_options::refusal(&arguments[at..]).and_then(|refusal| refusal.hint);
    let hint = format!("if it is for the scheduler: {}", way.as_deref().unwrap_or("pass it on with --scheduler-arg"));
    Some(Diagnostic {
        hint: Some(hint),
        field: Some("script_args".into()),
        ..Diagnostic::warning("scheduler_option_as_argument", message)
    })
}

/// Whether the code compares something with this option, as in `--gres)` or `"--gres"`, and does not just pass it on.
fn mentions(code: &str, name: &str) -> bool {
    let is_pattern = |after: &str| after.trim_start_matches(['=', '*']).starts_with([')', '|', '"', '\'']);
    code.match_indices(name).any(|(at, _)| is_pattern(&code[at + name.len()..]))
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn only_an_argument_that_the_script_has_no_use_for_gets_a_warning() {
        let (deaf, passing) = ("#!/bin/sh\n#SBATCH --gres=gpu:2\n./a\n", "#!/bin/sh\nsrun --gres=gpu:1 ./a \"$@\"\n");
        let parsing = "#!/bin/sh\ncase $1 in --nodes=*) n=${1#*=} ;; esac\n";
        for (scheduler, script, arguments, is_warned) in [
            ("slurm", deaf, "--gres=gpu:1", true),
            ("slurm", deaf, "-w n1", true),
            ("slurm", deaf, "--steps 5 -7", false),
            ("slurm", passing, "in.dat --gres gpu:1", true),
            ("slurm", passing, "--output out.dat --verbose -w 3", false),
            ("slurm", parsing, "--nodes=4", false),
            ("slurm", parsing, "--mail-type=END", true),
            ("gridengine", passing, "-l gpu=1", true),
            ("gridengine", passing, "-pe smp 4", true),
            ("gridengine", passing, "-l 5", false),
            ("pbs", passing, "-l select=2", true),
            ("torque", passing, "-l nodes=2", true),
            ("lsf", passing, "-gpu num=1", true),
            ("custom", passing, "--nodes=2", true),
            ("local", deaf, "--gres=gpu:1", true),
            ("local", "#!/bin/sh\n./a\n", "-n 5", false),
        ] {
            let words: Vec<_> = arguments.split(' ').map(String::from).collect();
            assert_eq!(
                check(script, &words, scheduler.parse().unwrap()).is_some(),
                is_warned,
                "{scheduler}: {arguments}"
            );
        }
    }
}
