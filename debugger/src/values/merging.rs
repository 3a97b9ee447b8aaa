//! Groups ranks by their value of an expression.

use rmproxy_protocol::{
    Ranks,
    debug::{Evaluation, ValueGroup, Variable},
    stacks::Unread,
};
use std::{collections::HashMap, hash::Hash};

/// Merges each rank's value, or its reason for having none.
pub fn merge(answers: Vec<(u32, Result<Variable, String>)>) -> Evaluation {
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    for (ranks, answer) in group(answers) {
        match answer {
            Ok(variable) => groups.push(ValueGroup { ranks, variable }),
            Err(reason) => unread.push(Unread { ranks, reason, ..Unread::default() }),
        }
    }
    let numbers = Vec::from_iter(groups.iter().filter_map(|group| Some((number(&group.variable.value)?, group))));
    let order = |a: &&(f64, _), b: &&(f64, _)| a.0.total_cmp(&b.0);
    let [minimum, maximum] = [numbers.iter().min_by(order), numbers.iter().max_by(order)]
        .map(|extreme| extreme.filter(|_| numbers.len() > 1).map(|(_, group)| (*group).clone()));
    // gdb writes a NaN as `nan(0x8000000000000)`, also inside a struct or array.
    let nan = groups.iter().filter(|group| group.variable.value.contains("nan(0x")).map(|group| &group.ranks).collect();
    Evaluation { groups, minimum, maximum, nan, unread }
}

/// The ranks that have each answer, by their first rank.
fn group<T: Eq + Hash>(answers: Vec<(u32, T)>) -> Vec<(Ranks, T)> {
    let mut ranks = HashMap::<T, Vec<u32>>::new();
    for (rank, answer) in answers {
        ranks.entry(answer).or_default().push(rank);
    }
    let mut groups = Vec::from_iter(ranks.into_iter().map(|(answer, ranks)| (Ranks::from_iter(ranks), answer)));
    groups.sort_by_key(|(ranks, _)| ranks.first());
    groups
}

/// A character is written as its code and itself, such as `120 'x'`.
fn number(value: &str) -> Option<f64> {
    value.split_once(" '").map_or(value, |(code, _)| code).parse().ok().filter(|number: &f64| !number.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(values: &[&str]) -> Evaluation {
        let answer = |value: &str| match value.strip_prefix('!') {
            Some(reason) => Err(reason.into()),
            None => Ok(Variable { value: value.into(), ..Variable::default() }),
        };
        merge((0..).zip(values.iter().map(|value| answer(value))).collect())
    }

    fn text(group: &ValueGroup) -> String {
        format!("{} = {}", group.ranks, group.variable.value)
    }

    #[test]
    fn the_extremes_and_the_nan_stand_out() {
        let evaluation = merged(&["9", "10", "-nan(0x8000000000000)", "9", "-2.5e-07", "!No symbol"]);
        let groups = Vec::from_iter(evaluation.groups.iter().map(text));
        assert_eq!(groups, ["0,3 = 9", "1 = 10", "2 = -nan(0x8000000000000)", "4 = -2.5e-07"]);
        assert_eq!([evaluation.minimum, evaluation.maximum].map(|it| text(&it.unwrap())), ["4 = -2.5e-07", "1 = 10"]);
        assert_eq!((evaluation.nan, &evaluation.unread[0].ranks), (Ranks::one(2), &Ranks::one(5)));
    }

    #[test]
    fn equal_numbers_pointers_and_arrays_have_no_extremes() {
        for values in [["1", "1"], ["0x10", "0x20"], ["{1, 2}", "{1, 3}"]] {
            assert_eq!(merged(&values).minimum, None);
        }
        assert_eq!(merged(&["{1, 2}", "{1, nan(0x8000000000000)}"]).nan, Ranks::one(1));
    }
}
