//! Cancelling, holding, suspending, requeueing, signalling and updating jobs.

use super::{
    environment::client,
    job_row::{self, JobId, is_number},
    table::Table,
};
use crate::{
    query::{Command, Ending, Output, Query},
    scheduler::{Control, Setting, Update, update::in_whole_minutes},
    shell::ShellFile,
};
use rmproxy_protocol::{Error, ErrorKind, Signal, State, Verb};
use std::collections::BTreeSet;

/// Steps that hold the daemons of an `mpirun`, and not the program.
const MPI_DAEMONS: [&str; 4] = ["orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy"];
/// The script of a command job passes these on, in the way that suits its launcher.
const FORWARDED: [&str; 13] =
    ["HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "URG", "XCPU", "VTALRM", "PROF", "WINCH"];
const RANGES_PER_ARGUMENT: usize = 1_000;

/// scontrol would also bring back a job that was just cancelled. One element has the id of the array itself.
pub(super) const REQUEUE_FROM_INSIDE: ShellFile = ShellFile(include_str!("requeue.sh"));

pub(super) const END_PROCESSES: ShellFile = ShellFile(include_str!("end_processes.sh"));

/// Elements of an array, or `None` for a job that is not one.
type Elements = BTreeSet<Option<u32>>;

pub(super) fn unknown_job(id: &str) -> Error {
    ErrorKind::UnknownJob.error(format!("Slurm has no job {id}")).hint("it forgets a job a few minutes after its end")
}

pub(super) fn failure(id: &str, output: &Output) -> Error {
    let said = output.stderr_text();
    let says = |texts: &[&str]| texts.iter().any(|text| said.contains(text));
    if says(&["Invalid job id"]) {
        unknown_job(id).scheduler_output(said.trim())
    } else if !matches!(output.ending, Ending::Exited(_)) || says(&["Unable to contact", "timed out", "Zero Bytes"]) {
        output.failure(ErrorKind::SchedulerUnavailable)
    } else if says(&["already finished", "already complet", "is pending", "no longer pending", "not running"]) {
        output.failure(ErrorKind::InvalidState)
    } else if says(&["permission denied"]) {
        output.failure(ErrorKind::SchedulerRefused).hint("only Slurm's operators can undo their own hold or suspension")
    } else {
        output.failure(ErrorKind::SchedulerRefused)
    }
}

pub(super) fn apply(control: Control) -> Query<()> {
    let id = control.id.clone();
    if !is_number(&id) {
        return Query::Done(Err(unknown_job(&id)));
    }
    if control.verb == Verb::Cancel {
        return cancel(id, &control.indices);
    }
    // Only those in the right state are named: scancel retries a signal to a waiting job for minutes,
    // and scontrol would requeue an array's finished elements too.
    active_elements(&control).and_then(move |(active, partly_waits)| {
        let with = |keep: &dyn Fn(&str) -> bool| -> Elements {
            active.iter().filter(|(_, word)| keep(word)).map(|(element, _)| *element).collect()
        };
        let in_state = |states: &[State]| with(&|word| job_row::state(word, "").is_some_and(|s| states.contains(&s)));
        let on_nodes = with(&|word| matches!(word, "RUNNING" | "STOPPED" | "SIGNALING"));
        let scontrol = |elements: &Elements| command("scontrol", &[&control.verb.to_string()], &id, elements);
        let commands: Vec<_> = match (control.verb, control.signal) {
            (Verb::Hold | Verb::Release, _) => {
                let waiting = scontrol(&in_state(&[State::Queued, State::Held]));
                match (waiting, scontrol(&with(&|word| word == "COMPLETING"))) {
                    (Some(waiting), Some(completing)) => return with_requeued(id, waiting, completing),
                    (waiting, completing) => vec![waiting, completing],
                }
            }
            (Verb::Requeue, _) => vec![scontrol(&in_state(&[State::Running, State::Suspended]))],
            (Verb::Suspend, _) => to_every_process(Signal::STOP, &id, &on_nodes).into(),
            (Verb::Resume, _) => {
                let [steps, script] = to_every_process(Signal::CONT, &id, &with(&|word| word == "STOPPED"));
                vec![steps, script, scontrol(&with(&|word| word == "SUSPENDED"))]
            }
            (_, Some(signal @ (Signal::STOP | Signal::CONT))) => to_every_process(signal, &id, &on_nodes).into(),
            (_, Some(Signal::KILL)) => vec![scancel(Signal::KILL, Some("--full"), &id, &on_nodes)],
            (_, Some(signal)) if control.forwards_signals && FORWARDED.contains(&signal.to_string().as_str()) => {
                vec![scancel(signal, Some("--batch"), &id, &on_nodes)]
            }
            (_, Some(signal)) if !on_nodes.is_empty() => {
                return to_the_program(signal, control, on_nodes, partly_waits);
            }
            _ => Vec::new(),
        };
        if commands.iter().all(Option::is_none) {
            let now = active.first().map_or("has ended".into(), |(_, word)| format!("is {word}"));
            return Query::Done(Err(
                ErrorKind::InvalidState.error(format!("cannot {} job {id}: it {now}", control.verb))
            ));
        }
        run_all(id, commands, partly_waits)
    })
}

/// A requeued element is COMPLETING at first, like one that has ended. Slurm holds the one and refuses the other.
fn with_requeued(id: String, waiting: Command, completing: Command) -> Query<()> {
    run_all(id.clone(), vec![Some(waiting)], false).and_then(move |()| {
        Query::read(completing, move |output| {
            let has_ended = output.stderr_text().contains("already finished");
            if output.succeeded() || has_ended { Ok(()) } else { Err(failure(&id, &output)) }
        })
    })
}

fn cancel(id: String, indices: &[u32]) -> Query<()> {
    let elements = if indices.is_empty() { [None].into() } else { indices.iter().copied().map(Some).collect() };
    cancel_all(job_arguments(&id, &elements), id)
}

/// The low byte of `ESLURM_ALREADY_DONE`. `scancel` exits with it, and says nothing, if the job ends while it retries.
const ALREADY_DONE: i32 = 229;

/// `id` names the `jobs` in an error.
fn cancel_all(jobs: Vec<String>, id: String) -> Query<()> {
    // Only with --verbose does scancel mention an unknown job, and it exits 0 even then.
    let arguments = std::iter::once("--verbose".into()).chain(jobs);
    Query::read(client("scancel", arguments), move |output| {
        let said = output.stderr_text();
        let mut errors = said.lines().filter(|line| line.contains("Kill job error")).peekable();
        let has_errors = errors.peek().is_some();
        let is_quietly_done = output.succeeded() || output.ending == Ending::Exited(ALREADY_DONE);
        let is_done = if has_errors { errors.all(|line| line.contains("already complet")) } else { is_quietly_done };
        if is_done { Ok(()) } else { Err(failure(&id, &output)) }
    })
}

pub(super) fn together(verb: Verb, jobs: &[Control]) -> Query<bool> {
    let ids: Vec<_> = jobs.iter().map(|job| job.id.clone()).collect();
    if !ids.iter().all(|id| is_number(id)) {
        return Query::ready(false);
    }
    let list = ids.join(",");
    let sent = match verb {
        Verb::Cancel => cancel_all(ids, list),
        _ => run_all(list.clone(), vec![Some(client("scontrol", [verb.to_string(), list]))], false),
    };
    sent.map(|()| true)
}

pub(super) fn update(Update { id, setting, .. }: Update) -> Query<Setting> {
    if !is_number(&id) {
        return Query::Done(Err(unknown_job(&id)));
    }
    let setting = if let Setting::Time(time) = setting { Setting::Time(in_whole_minutes(time)) } else { setting };
    let assignment = match &setting {
        Setting::Time(time) => format!("TimeLimit={}", time.seconds() / 60),
        Setting::Queue(queue) => format!("Partition={queue}"),
        Setting::Name(name) => format!("JobName={name}"),
    };
    Query::read(client("scontrol", ["update".into(), format!("JobId={id}"), assignment]), move |output| {
        if output.succeeded() {
            return Ok(setting);
        }
        let error = failure(&id, &output);
        Err(match (error.kind, setting) {
            (ErrorKind::SchedulerRefused, Setting::Time(_)) => {
                error.hint("the partition or the site may allow no more; `proxyctl queues` shows the limits")
            }
            (ErrorKind::SchedulerRefused, Setting::Queue(_)) => error.hint("`proxyctl queues` lists the partitions"),
            (ErrorKind::SchedulerRefused, Setting::Name(_)) => Error { hint: None, ..error },
            _ => error,
        })
    })
}

/// Reads two fields of each row that squeue has for a job.
fn ask_squeue(id: &str, options: &[&str], fields: [&str; 2]) -> Query<Vec<(String, String)>> {
    let (table, id) = (Table::new(), id.to_owned());
    let (jobs, format) = (format!("--jobs={id}"), format!("--format={}", table.format(fields)));
    Query::read(client("squeue", [options, &["--all", &jobs, &format]].concat()), move |output| {
        if output.stderr_text().contains("Invalid job id") {
            return Err(failure(&id, &output));
        }
        let mut rows = Vec::new();
        table.rows(&output, 2, |row| {
            rows.push((row[0].into(), row[1].into()));
            Some(())
        })?;
        Ok(rows)
    })
}

fn elements_of(printed_id: &str) -> Vec<Option<u32>> {
    let indices = JobId::parse(printed_id).and_then(|id| id.indices);
    indices.map_or(vec![None], |indices| indices.as_slice().iter().copied().map(Some).collect())
}

/// Elements that have not ended, each with Slurm's word for its state.
type Active = Vec<(Option<u32>, String)>;

/// The chosen ones, and whether any element waits while others do not.
fn active_elements(control: &Control) -> Query<(Active, bool)> {
    let chosen: Elements = control.indices.iter().copied().map(Some).collect();
    ask_squeue(&control.id, &[], ["%i", "%T"]).map(move |rows| {
        let all = rows.iter().flat_map(|(id, word)| elements_of(id).into_iter().map(|element| (element, word.clone())));
        let active = all.filter(|(element, _)| chosen.is_empty() || chosen.contains(element)).collect();
        (active, rows.len() > 1 && rows.iter().any(|(_, word)| word == "PENDING"))
    })
}

/// `scontrol suspend` is for operators. This is what an owner can do, and Slurm shows it as STOPPED.
/// It takes two commands, because in some releases `--full` reaches srun but not its tasks.
fn to_every_process(signal: Signal, id: &str, elements: &Elements) -> [Option<Command>; 2] {
    [scancel(signal, None, id, elements), scancel(signal, Some("--full"), id, elements)]
}

/// A program under srun is signalled through its step, because srun answers TERM, HUP and QUIT by
/// killing its tasks. Any other is reached along with the script.
fn to_the_program(signal: Signal, control: Control, elements: Elements, partly_waits: bool) -> Query<()> {
    ask_squeue(&control.id, &["--steps"], ["%i", "%j"]).and_then(move |steps| {
        let holds_program = |(id, name): &(String, String)| {
            let (job, step) = id.split_once('.')?;
            (is_number(step) && !MPI_DAEMONS.contains(&name.as_str()) && name != super::way_in::STEP_NAME)
                .then(|| elements_of(job))
        };
        let with_steps: Elements = steps.iter().filter_map(holds_program).flatten().collect();
        let commands = vec![
            scancel(signal, None, &control.id, &(&elements & &with_steps)),
            scancel(signal, Some("--full"), &control.id, &(&elements - &with_steps)),
        ];
        run_all(control.id, commands, partly_waits)
    })
}

fn scancel(signal: Signal, scope: Option<&str>, id: &str, elements: &Elements) -> Option<Command> {
    // By number, because scancel knows only some of the names.
    let signal = format!("--signal={}", signal.number());
    command("scancel", &[&[signal.as_str()], scope.as_slice()].concat(), id, elements)
}

fn command(program: &str, options: &[&str], id: &str, elements: &Elements) -> Option<Command> {
    let options = options.iter().map(|option| (*option).to_owned());
    (!elements.is_empty()).then(|| client(program, options.chain(job_arguments(id, elements))))
}

/// `12`, or `12_[1-3,7]`. These commands know no step in a range.
fn job_arguments(id: &str, elements: &Elements) -> Vec<String> {
    if elements.contains(&None) {
        return vec![id.into()];
    }
    let indices: Vec<u32> = elements.iter().flatten().copied().collect();
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let ranges: Vec<_> = indices.chunk_by(|a, b| b - a == 1).map(range).collect();
    ranges.chunks(RANGES_PER_ARGUMENT).map(|ranges| format!("{id}_[{}]", ranges.join(","))).collect()
}

/// While elements of an array wait, Slurm delivers a signal to another and yet answers "try again". scancel does, ten
/// times and after five seconds at the earliest, so it is stopped before that.
fn without_retries(scancel: Command) -> Command {
    let args = ["4", "scancel", "--verbose"].map(String::from).into_iter().chain(scancel.args).collect();
    Command { program: "timeout".into(), args, ..scancel }
}

fn run_all(id: String, commands: Vec<Option<Command>>, partly_waits: bool) -> Query<()> {
    commands.into_iter().flatten().fold(Query::ready(()), |earlier, command| {
        let (id, may_retry) = (id.clone(), partly_waits && command.program == "scancel");
        let read = move |output: Output| {
            let was_delivered = may_retry && output.stderr_text().contains("transitional state, retrying");
            if output.succeeded() || was_delivered { Ok(()) } else { Err(failure(&id, &output)) }
        };
        earlier.and_then(move |()| Query::read(if may_retry { without_retries(command) } else { command }, read))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_ends_while_scancel_retries_is_cancelled() {
        let is_done = |code| {
            let Query::Run(_, read) = cancel_all(vec!["7".into()], "7".into()) else { return false };
            let ending = Ending::Exited(code);
            let output = Output { program: "scancel".into(), ending, stdout: Vec::new(), stderr: Vec::new() };
            matches!(read(output), Query::Done(Ok(())))
        };
        assert_eq!([0, 229, 1].map(is_done), [true, true, false]);
    }
}
