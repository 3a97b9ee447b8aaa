//! Options that ask for the same thing in different ways, such as `--mem` and `--mem-per-cpu`.
//!
//! sbatch lets its command line override a directive of the same name only. A rival directive makes it refuse the job,
//! or add the two up, and no option undoes one. So a copy of the script is submitted without it.

use super::{directives, lint::seconds, options};
use crate::{
    directive::{
        reading::{GivenOption, Word},
        source::Span,
    },
    job::Attributes,
    scheduler::Submission,
};
use rmproxy_protocol::Diagnostic;

/// Here `--gres` stands only for its GPUs.
const RIVALS: [&[&str]; 6] = [
    &["--mem", "--mem-per-cpu", "--mem-per-gpu"],
    &["--gres", "--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"],
    &["--cpus-per-task", "--cpus-per-gpu"],
    &["--ntasks-per-node", "--ntasks-per-gpu"],
    &["--gpus-per-task", "--ntasks-per-gpu"],
    &["--exclusive", "--oversubscribe"],
];

/// Whether an item in the list of `--gres` asks for GPUs.
pub(super) fn is_gpu(item: &str) -> bool {
    item.trim_start_matches("gres/").split(':').next() == Some("gpu")
}

fn gres_items(option: &GivenOption) -> impl Iterator<Item = &str> {
    option.value().into_iter().flat_map(|list| list.text.split(','))
}

/// The options that a job's fields become, of those that have rivals.
fn from_fields<'a>(attributes: &Attributes) -> impl Iterator<Item = &'a str> {
    let given = [
        ("--mem", attributes.memory.is_some()),
        ("--mem-per-cpu", attributes.memory_per_cpu.is_some()),
        ("--gres", attributes.gpus_per_node.is_some()),
        ("--gpus-per-task", attributes.gpus_per_task.is_some()),
        ("--cpus-per-task", attributes.cpus_per_task.is_some()),
        ("--ntasks-per-node", attributes.tasks_per_node.is_some()),
        ("--exclusive", attributes.exclusive == Some(true)),
    ];
    given.into_iter().filter_map(|(name, is_given)| is_given.then_some(name))
}

/// `given` are the options on sbatch's command line.
fn is_replaced(directive: &GivenOption, given: &[&str], attributes: &Attributes) -> bool {
    let name = directive.name.as_str();
    if name == "--time-min" {
        let shortest = directive.value().and_then(|value| seconds(&value.text));
        return shortest.zip(attributes.time).is_some_and(|(shortest, limit)| shortest > limit.seconds());
    }
    // A list with other resources is overridden by one that keeps those.
    let is_only_gpus = name != "--gres" || gres_items(directive).all(is_gpu);
    let mut groups = RIVALS.iter().filter(|group| group.contains(&name));
    is_only_gpus && !given.contains(&name) && groups.any(|group| given.iter().any(|other| group.contains(other)))
}

/// `None` if the script can be submitted as it is.
pub(super) fn remove_from_script(job: &Submission, notes: &mut Vec<Diagnostic>) -> Option<String> {
    let (script, attributes) = (&job.script?.text, job.attributes);
    let (arguments, _) = options::read(attributes.scheduler_args.iter().map(|text| Word::argument(text)));
    let counts = |option: &&GivenOption| option.name != "--gres" || gres_items(option).any(is_gpu);
    let mut given: Vec<&str> = arguments.iter().filter(counts).map(|option| option.name.as_str()).collect();
    given.extend(from_fields(attributes));
    if given.is_empty() && attributes.time.is_none() {
        return None;
    }
    let reading = directives::read(script);
    let (replaced, kept): (Vec<_>, Vec<_>) = reading.options.iter().partition(|it| is_replaced(it, &given, attributes));
    let mut names: Vec<_> = replaced.iter().map(|option| option.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let names = Some(names.join(" and ")).filter(|names| !names.is_empty() && reading.mistakes.is_empty())?;

    let copy = without(script, replaced.iter().map(|option| extent(script, option)));
    let left = directives::read(&copy);
    let is_exact = left.mistakes.is_empty()
        && left.options.iter().map(words).eq(kept.into_iter().map(words))
        && copy.lines().count() == script.lines().count()
        // It stands for bytes that are not UTF-8, which the copy would lose.
        && !script.contains(char::REPLACEMENT_CHARACTER);
    notes.push(if is_exact {
        let message = format!("the job's options replace the script's {names}, so a copy without that is submitted");
        Diagnostic::note("directive_replaced", message)
    } else {
        let message = format!("the script's {names} counts beside the job's options, and sbatch may refuse the two");
        Diagnostic { hint: Some("remove it from the script".into()), ..Diagnostic::warning("directive_kept", message) }
    });
    is_exact.then_some(copy)
}

fn words(option: &GivenOption) -> (&str, Option<&str>) {
    (&option.name, option.value().map(|value| value.text.as_str()))
}

/// From an option's name to the end of its value, with the quotes around them.
fn extent(script: &str, option: &GivenOption) -> Span {
    let end = option.value().unwrap_or(&option.typed).span.end;
    let (before, after) = (&script[..option.typed.span.start], &script[end..]);
    before.trim_end_matches(['"', '\'']).len()..script.len() - after.trim_start_matches(['"', '\'']).len()
}

/// `spans` are in the order of the text.
fn without(text: &str, spans: impl Iterator<Item = Span>) -> String {
    let (mut rest, mut done) = (String::new(), 0);
    for span in spans {
        rest += &text[done..span.start.max(done)];
        done = span.end.max(done);
    }
    rest + &text[done..]
}
