//! The environment of a job's script, for the programs that join the job.

use crate::{
    messages::{Environment, Marks},
    processes::{Finder, Process},
};

/// A process with one of these is a rank or part of a step, and its variables would mislead a new launcher.
const OF_A_STEP: [&str; 6] =
    ["SLURM_STEP_ID", "PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID", "RMPROXY_RANK"];

/// `None` if the script does not run on this node. It blocks.
pub(crate) fn of_script(marks: Marks) -> Option<Environment> {
    choose(Finder::new(marks).list())
}

/// The kernel shows what a process started with, so the script's own exports and modules are seen only in a program
/// that it has started. Its subshells show the same as itself.
fn choose(mut processes: Vec<Process>) -> Option<Environment> {
    processes.retain(|process| OF_A_STEP.iter().all(|name| !process.env.contains_key(*name)));
    let mut shells = vec![processes.first()?.stat.pid];
    for process in &processes[1..] {
        if shells.contains(&process.stat.parent) {
            if process.env != processes[0].env {
                return Some(Environment::clone(&process.env));
            }
            shells.push(process.stat.pid);
        }
    }
    Some(Environment::clone(&processes[0].env))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(processes: &[(i32, i32, &str)]) -> Option<String> {
        let process = |&(pid, parent, name): &(i32, i32, &str)| {
            let stat = crate::proc::Stat { pid, parent, ..Default::default() };
            Process { stat, env: Environment::from([(name.into(), String::new())]).into() }
        };
        choose(processes.iter().map(process).collect())?.into_keys().next()
    }

    #[test]
    fn the_first_program_of_the_script_gives_the_environment() {
        assert_eq!(
            chosen(&[(2, 1, "SCRIPT"), (3, 2, "SCRIPT"), (4, 1, "JOINED"), (5, 3, "MODULES")]).unwrap(),
            "MODULES"
        );
        assert_eq!(chosen(&[(2, 1, "SCRIPT"), (3, 2, "PMI_RANK")]).unwrap(), "SCRIPT");
        assert_eq!(chosen(&[(3, 2, "SLURM_STEP_ID")]), None);
    }
}
