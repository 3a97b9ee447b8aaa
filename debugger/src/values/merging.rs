//! Groups ranks by their value of an expression.

use super::summary::{CHECKSUM, FIRST_NAN, is_cut};
use rmproxy_protocol::{
    debug::{Evaluation, ValueGroup, Variable},
    stacks::{Unread, merge_answers},
};

/// Merges each rank's value, or its reason for having none.
pub fn merge(answers: Vec<(u32, Result<Variable, String>)>) -> Evaluation {
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    for (ranks, answer) in merge_answers(answers) {
        match answer {
            Ok(mut variable) => {
                if ranks.len() > 1 && is_cut(&variable.value) && !variable.value.contains(CHECKSUM) {
                    variable.value += " [only what is shown was compared]";
                }
                groups.push(ValueGroup { ranks, variable });
            }
            Err(reason) => unread.push(Unread { ranks, reason, ..Unread::default() }),
        }
    }
    let numbers = Vec::from_iter(groups.iter().filter_map(|group| Some((number(&group.variable.value)?, group))));
    let order = |(a, _): &&(Number, _), (b, _): &&(Number, _)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    let [minimum, maximum] = [numbers.iter().min_by(order), numbers.iter().max_by(order)]
        .map(|extreme| extreme.filter(|_| numbers.len() > 1).map(|(_, group)| (*group).clone()));
    // gdb writes a NaN as `nan(0x8000000000000)`, also inside a struct or array.
    let has_nan = |group: &&ValueGroup| ["nan(0x", FIRST_NAN].iter().any(|it| group.variable.value.contains(it));
    let nan = groups.iter().filter(has_nan).map(|group| &group.ranks).collect();
    Evaluation { groups, minimum, maximum, nan, unread }
}

/// A number, and its exact value if it is an integer, since a large one is rounded as an `f64`.
type Number = (f64, Option<i128>);

/// A character is written as its code and itself, such as `120 'x'`.
fn number(value: &str) -> Option<Number> {
    let digits = value.split_once(" '").map_or(value, |(code, _)| code);
    Some((digits.parse().ok().filter(|number: &f64| !number.is_nan())?, digits.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rmproxy_protocol::Ranks;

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
    fn ranks_that_may_differ_past_what_is_shown_are_not_called_equal() {
        let summed = "[900 numbers, min 1, max 2, first NaN at (700), checksum 0000002a] (1, 2, ...";
        let evaluation = merged(&["{1, 2...}", "{1, 2...}", summed, summed]);
        assert_eq!(text(&evaluation.groups[0]), "0-1 = {1, 2...} [only what is shown was compared]");
        assert_eq!((text(&evaluation.groups[1]), evaluation.nan.len()), (format!("2-3 = {summed}"), 2));
    }

    #[test]
    fn large_integers_are_compared_exactly() {
        assert_eq!(merged(&["9007199254740993", "9007199254740992"]).minimum.unwrap().ranks, Ranks::one(1));
    }

    #[test]
    fn equal_numbers_pointers_and_arrays_have_no_extremes() {
        for values in [["1", "1"], ["0x10", "0x20"], ["{1, 2}", "{1, 3}"]] {
            assert_eq!(merged(&values).minimum, None);
        }
        assert_eq!(merged(&["{1, 2}", "{1, nan(0x8000000000000)}"]).nan, Ranks::one(1));
    }
}
