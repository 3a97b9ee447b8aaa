//! Placeholders that nothing fills in: ours in the wrong place, ones that we lack, and the schedulers' `%j`.

use super::{
    is_in, warning,
    words::{Role, Word},
};
use crate::job::gaps::{Piece, has_own_index, pieces};
use rmproxy_protocol::{Diagnostic, Spec};

const CODE: &str = "unfilled_placeholder";

/// What people write, without case and `_`; the variable that has the value; and what an output path takes for it.
const MEANINGS: [(&str, &str, &str); 3] = [
    ("index idx arrayindex arrayid taskid taskindex %a %i", "RMPROXY_ARRAY_INDEX", "write {index}"),
    ("id jobid %j", "RMPROXY_JOB_ID", "write {id}"),
    ("rank procid", "RMPROXY_RANK", "all ranks share the file; --labels marks their lines"),
];

/// Programs that fill in `%j` and its like themselves.
const OWN_PATTERNS: &str = "srun sbatch bsub nsys ncu time";

fn meaning(placeholder: &str) -> Option<(&'static str, &'static str)> {
    let name = if placeholder == "%A" { "%j".into() } else { placeholder.to_lowercase().replace(['_', '{', '}'], "") };
    MEANINGS.into_iter().find(|(names, ..)| is_in(names, &name)).map(|(_, variable, in_path)| (variable, in_path))
}

/// Each `{NAME}` that we know a meaning for.
fn braced(text: &str) -> impl Iterator<Item = &str> {
    let names = pieces(text, &[]).into_iter().filter_map(|piece| match piece {
        Piece::Index => Some("{index}"),
        Piece::Unknown(gap) => Some(gap),
        Piece::Text(_) | Piece::Cell(_) => None,
    });
    names.filter(|gap| meaning(gap).is_some())
}

/// A scheduler's `%j` or `%a`, in a word that is no format of `printf` or `date` and no URL.
fn percent(text: &str) -> Option<&str> {
    let is_schedulers = |at: usize| {
        let after = text.get(at + 2..).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
        after && text[at + 1..].starts_with(['a', 'A', 'j', 'J', 'I', 'x'])
    };
    let mut places = text.match_indices('%').map(|(at, _)| at);
    let is_plain = places.clone().all(is_schedulers) && !text.starts_with('+');
    places.find_map(|at| text.get(at..at + 2).filter(|it| is_plain && meaning(it).is_some()))
}

pub(super) fn check(spec: &Spec, words: &[Word]) -> Vec<Diagnostic> {
    let is_sweep = spec.parameters.is_some() || spec.parameters_text.is_some();
    let is_array = is_sweep || spec.array.is_some();
    let fills_percent = words.iter().any(|word| is_in(OWN_PATTERNS, word.text.rsplit('/').next().unwrap_or_default()));
    let mut found = Vec::new();
    let mut report = |field: &str, gap: Option<&str>, fix: &dyn Fn(&str, &str) -> String| {
        let Some((gap, (variable, in_path))) = gap.and_then(|gap| Some((gap, meaning(gap)?))) else { return };
        if !found.iter().any(|it: &Diagnostic| it.field.as_deref() == Some(field)) {
            found.push(warning(CODE, field, format!("nothing is filled in for {gap}"), fix(variable, in_path)));
        }
    };
    let in_command = |variable: &str, _: &str| match variable {
        _ if spec.command.is_none() => "let the script read its scheduler's own variable".to_owned(),
        "RMPROXY_ARRAY_INDEX" if is_array => "write {index}".into(),
        "RMPROXY_ARRAY_INDEX" => "the job is not an array: give --array, and write {index}".into(),
        _ => format!("let the program read the variable {variable}, as in `-- sh -c './a \"${variable}\"'`"),
    };
    for Word { field, text, role, .. } in words.iter().filter(|word| word.role != Role::Text) {
        let is_filled = |gap: &&str| *gap == "{index}" && ((is_array && spec.command.is_some()) || has_own_index(text));
        // A shell's code may hold another language's braces. A sweep says for itself which are no columns.
        let counts = |gap: &&str| !is_sweep && !is_filled(gap) && (*role != Role::ShellCode || !text.contains("f\""));
        let of_scheduler = percent(text).filter(|_| *role == Role::Argument && !fills_percent);
        report(field, braced(text).find(counts).or(of_scheduler), &in_command);
    }
    for value in spec.env.values() {
        let fix = |variable: &str, _: &str| match variable {
            "RMPROXY_RANK" => in_command(variable, ""),
            _ if spec.command.is_none() => in_command(variable, ""),
            _ => format!("set it in `setup`, as in --setup 'export NAME=\"${variable}\"'"),
        };
        report("env", braced(value).next(), &fix);
    }
    for code in &spec.setup {
        let gap = braced(code).find(|gap| ["{index}", "{id}"].contains(gap) && !has_own_index(code));
        report("setup", gap, &|variable, _| format!("this is shell code: write \"${variable}\""));
    }
    for (field, text) in [("name", &spec.name), ("cwd", &spec.cwd)] {
        let gap = text.as_deref().and_then(|text| braced(text).next().or(percent(text)));
        report(field, gap, &|_, _| "it is the same for the whole job: leave that out".into());
    }
    let gap = spec.stdin.as_deref().filter(|_| !is_sweep);
    let gap = gap.and_then(|path| braced(path).find(|gap| *gap != "{index}" || !is_array).or(percent(path)));
    report("stdin", gap, &|_, _| "only an array's {index} is filled in there".into());
    for (field, path) in [("stdout", &spec.stdout), ("stderr", &spec.stderr)] {
        let gap = path.as_deref().and_then(|path| braced(path).find(|gap| !["{index}", "{id}"].contains(gap)));
        report(field, gap, &|_, in_path| in_path.into());
    }
    found
}
