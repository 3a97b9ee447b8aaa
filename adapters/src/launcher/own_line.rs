//! Finds the program in a line of `srun` or `mpirun` that the user wrote, so that the shim can go before it.
//!
//! A wrong guess would break the job, so a line with an option that is not listed here has no answer.

use super::{choice::launcher_name, ranks::is_container};

/// A launcher's options, without their dashes, by the number of words that follow: none, one and two.
type Options = [&'static str; 3];

const SRUN: Options = [
    "l u v vv Q O s X K k E label unbuffered verbose quiet overcommit oversubscribe overlap exact exclusive \
     kill-on-bad-exit no-kill preserve-env contiguous",
    "n N c m o e i p t w x r D J G C W ntasks nodes cpus-per-task ntasks-per-node ntasks-per-socket ntasks-per-core \
     threads-per-core distribution output error input partition time nodelist exclude relative chdir job-name gpus \
     gpus-per-node gpus-per-task gpu-bind gres constraint wait cpu-bind cpu_bind mem mem-per-cpu mem-bind mpi hint export",
    "",
];
/// Of Open MPI and Hydra together.
const MPIRUN: Options = [
    "l q v quiet verbose oversubscribe nooversubscribe allow-run-as-root use-hwthread-cpus report-bindings display-map \
     tag-output timestamp-output merge-stderr-to-stdout pernode bynode prepend-rank print-rank-map genvall envall",
    "n np c N H f x npernode npersocket ppn perhost host hosts hostfile machinefile rankfile rf map-by rank-by bind-to \
     cpu-set wdir wd prefix timeout stdin output-filename launcher bootstrap iface genvlist envlist",
    "mca gmca prtemca pmixmca genv env",
];
/// With these the first word is not simply run on the node: it is a list, is copied, or is looked for elsewhere.
const INDIRECT: [&str; 6] = ["multi-prog", "bcast", "container", "app", "configfile", "path"];

/// The index of the program among `words`, the first of which is a launcher.
pub(super) fn program_at(words: &[&str]) -> Option<usize> {
    let options = match launcher_name(words.first()?)? {
        "srun" => SRUN,
        "mpirun" | "mpiexec" | "orterun" | "prterun" => MPIRUN,
        _ => return None,
    };
    let mut at = 1;
    while let Some(option) = words.get(at)?.strip_prefix('-') {
        let name = option.strip_prefix('-').unwrap_or(option);
        let is_short_with_value = options == SRUN && name == option && name.get(1..).is_some_and(|it| !it.is_empty());
        at += 1 + match options.iter().position(|names| names.split(' ').any(|it| it == name)) {
            _ if name.is_empty() || INDIRECT.iter().any(|start| name.starts_with(start)) => return None,
            // Hydra also takes `-genv NAME=VALUE`.
            Some(2) if words.get(at + 1)?.contains('=') => 1,
            Some(values) => values,
            None if name.contains('=') => 0,
            None if is_short_with_value && options[1].split(' ').any(|it| Some(it) == name.get(..1)) => 0,
            None => return None,
        };
    }
    // A colon parts several programs.
    (!words.contains(&":") && !is_container(words[at])).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_or_nothing_is() {
        let lines = [
            ("srun ./a -n 3", Some("./a")),
            ("/usr/bin/srun -n4 -N 2 -l --mpi=pmix --cpu-bind cores python3 a.py", Some("python3")),
            ("mpirun.openmpi -np 4 --oversubscribe --mca btl self,tcp -x A=b a", Some("a")),
            ("mpiexec -genv A b -genv C=d -ppn 2 ./a", Some("./a")),
            ("mpirun --new-option ./hosts ./a", None),
            ("srun -ln 4 ./a", None),
            ("srun -é ./a", None),
            ("srun --container-image=x ./a", None),
            ("srun apptainer exec image a", None),
            ("mpirun -n 1 ./a : -n 2 ./b", None),
            ("mpirun -n", None),
            ("aprun ./a", None),
        ];
        for (line, program) in lines {
            let words = Vec::from_iter(line.split(' '));
            assert_eq!(program_at(&words).map(|at| words[at]), program, "{line}");
        }
    }
}
