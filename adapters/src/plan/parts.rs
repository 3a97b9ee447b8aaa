//! An array whose indices the scheduler cannot take is submitted in parts: arrays of its own that count from 1.
//!
//! The element at position `n`, from 0, is in the part `n / size`, where its index is `n % size + 1`.

use crate::{
    job::invalid,
    query::Command,
    report::Token,
    scheduler::{ArrayLimits, Parent},
    script::parts::id_gap,
};
use rmproxy_protocol::{ArraySpec, Condition, Diagnostic, Indices, Result};

/// Each costs a submit command while the user waits.
const MAX_PARTS: usize = 128;

pub(super) struct Part {
    /// From 0.
    pub number: usize,
    /// The user's indices.
    pub own: ArraySpec,
    /// What the scheduler is asked for.
    pub native: ArraySpec,
    /// The parts that must end first.
    pub after: Vec<Parent>,
}

/// Empty if the scheduler takes the job as it is.
pub(super) fn split(array: Option<&ArraySpec>, limits: Option<ArrayLimits>, token: &Token) -> Result<Vec<Part>> {
    let (Some(array), Some(ArrayLimits { highest_index, most_elements })) = (array, limits) else {
        return Ok(Vec::new());
    };
    let all = array.indices.as_slice();
    if all.len() <= most_elements as usize && all.last() <= Some(&highest_index) {
        return Ok(Vec::new());
    }
    let size = highest_index.min(most_elements).max(1);
    let chunks = all.chunks(size as usize);
    if chunks.len() > MAX_PARTS {
        let problem = format!("it has {} elements, and this cluster takes {MAX_PARTS} parts of {size}", all.len());
        return Err(invalid("array", problem, "split it, or let each element do more"));
    }
    let throttle = array.throttle.filter(|most| (*most as usize) < all.len());
    let part = |(number, own): (usize, &[u32])| {
        // A scheduler throttles each array by itself, so the parts take turns. Each waits for all before it,
        // because a cancel may end the one just before it early.
        let earlier = (0..number).filter(|_| throttle.is_some()).map(|earlier| Parent {
            id: id_gap(token, earlier),
            is_array: true,
            index: None,
            on: Condition::Any,
            is_command: true,
            is_conditional: false,
        });
        Some(Part {
            number,
            own: ArraySpec { indices: Indices::new(own.iter().copied())?, throttle },
            native: ArraySpec { indices: Indices::new(1..=own.len() as u32)?, throttle },
            after: earlier.collect(),
        })
    };
    Ok(chunks.enumerate().filter_map(part).collect())
}

pub(super) fn note(parts: &[Part]) -> Option<Diagnostic> {
    let listed = match parts.len() {
        0 => return None,
        1 => "with other indices".into(),
        count => format!("as {count} arrays"),
    };
    let message = format!("the array is past this cluster's limit, so the scheduler's own commands show it {listed}");
    Some(Diagnostic::note("array_in_parts", message))
}

/// The command of a later part, with the `ids` of those before it. `None` if it needs one that is not known.
pub fn with_ids(mut command: Command, token: &Token, ids: &[Option<String>]) -> Option<Command> {
    let fill = |text: String| {
        ids.iter().enumerate().try_fold(text, |text, (part, id)| match (id_gap(token, part), id) {
            (gap, _) if !text.contains(&gap) => Some(text),
            (gap, id) => Some(text.replace(&gap, id.as_ref()?)),
        })
    };
    command.args = command.args.into_iter().map(fill).collect::<Option<_>>()?;
    if let Some(script) = &mut command.stdin {
        *script = fill(String::from_utf8_lossy(script).into())?.into();
    }
    Some(command)
}
