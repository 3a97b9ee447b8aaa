//! Values across the ranks of an entry. One that differs is summed up, and unfolds rank by rank.

use super::{
    adapter::Adapter,
    variables::{Handle, Handles, Scope},
};
use crate::values;
use futures_util::future::join_all;
use rmproxy_protocol::{
    Ranks, Result,
    debug::{DebugEvaluateParams, Evaluation, ValueGroup, ValueReference, Variable, Variables},
    methods::DebugEvaluate,
};
use serde_json::{Value, json};

impl Adapter {
    /// The ranks whose values a frame shows.
    pub(super) fn ranks_of(&self, scope: Scope) -> Ranks {
        let memory = self.memory.lock();
        let grouping = memory.grouping.as_ref().filter(|_| scope.is_shared);
        grouping.map_or(Ranks::one(scope.rank), |grouping| grouping.ranks_of(scope.rank))
    }

    /// Lists variables in each rank of `scope`, and merges those of one place and name. Also says if there are more.
    pub(super) async fn list_across<F: Future<Output = Result<Variables>>>(
        &self,
        scope: Scope,
        list: impl Fn(Scope) -> F,
    ) -> Result<(Vec<Evaluation>, bool)> {
        let ranks = Vec::from_iter(self.ranks_of(scope).iter());
        let scope_of = |rank: u32| if rank == scope.rank { scope } else { scope.only(rank) };
        let listings = Vec::from_iter(ranks.iter().map(|rank| list(scope_of(*rank))));
        let lists = join_all(listings).await;
        let Some(longest) = lists.iter().flatten().rev().max_by_key(|list| list.variables.len()) else {
            return lists.into_iter().find_map(Result::err).map_or(Ok((Vec::new(), false)), Err);
        };
        let merged = longest.variables.iter().enumerate().map(|(place, Variable { name, .. })| {
            let answer = |list: &Result<Variables>| {
                let variables = &list.as_ref().map_err(|error| error.message.clone())?.variables;
                variables.get(place).filter(|it| it.name == *name).cloned().ok_or_else(|| format!("there is no {name}"))
            };
            values::merge(ranks.iter().copied().zip(lists.iter().map(answer)).collect())
        });
        Ok((merged.collect(), lists.iter().flatten().any(|list| list.more)))
    }

    /// A row for each set of ranks that have the same value.
    pub(super) async fn rows_by_rank(&self, scope: Scope, of: ValueReference) -> Result<Vec<Value>> {
        let (ValueReference { expression, path }, ranks) = (of, Some(self.ranks_of(scope)));
        let (session, frame) = (self.name.clone(), scope.level);
        let params = DebugEvaluateParams { session, once: None, ranks, thread: None, frame, expression, path };
        let Evaluation { groups, unread, .. } = self.daemon.call::<DebugEvaluate>(params).await?;
        let (handles, mut rows) = (&mut self.memory.lock().handles, Vec::new());
        for ValueGroup { ranks, variable } in &groups {
            let mut row = handles.describe(scope.only(ranks.first().unwrap_or_default()), variable, "value")?;
            row["name"] = ranks.named().into();
            rows.push(row);
        }
        rows.extend(
            unread.iter().map(|it| json!({"name": it.ranks.named(), "value": it.reason, "variablesReference": 0})),
        );
        Ok(rows)
    }
}

impl Handles {
    /// Like `describe`, for a value that may differ between ranks.
    pub(super) fn describe_across(&mut self, scope: Scope, values: &Evaluation, field: &str) -> Result<Value> {
        let first = match &values.groups[..] {
            [] => return Ok(json!({field: summary(values), "variablesReference": 0})),
            [only] if values.unread.is_empty() => return self.describe(scope, &only.variable, field),
            [first, ..] => &first.variable,
        };
        let (mut shown, of) = (json!({field: summary(values), "differs": true}), first.reference.clone());
        first.type_name.iter().for_each(|name| shown["type"] = json!(name));
        let counts = values.groups.iter().map(|group| group.variable.children.filter(|_| group.variable.indexed));
        let count = counts.collect::<Option<Vec<_>>>().and_then(|counts| counts.into_iter().max());
        let handle = match values.groups.iter().all(is_plain) {
            true => Handle::ByRank { scope, of },
            false => Handle::Children { scope, of, from: 0, are_indexed: count.is_some(), differs: true },
        };
        if let Some(count) = count.filter(|count| *count > 0) {
            (shown["indexedVariables"], shown["namedVariables"]) = (count.min(i32::MAX as u64).into(), 1.into());
        }
        shown["variablesReference"] = self.add(handle)?.into();
        Ok(shown)
    }
}

fn is_plain(group: &ValueGroup) -> bool {
    group.variable.children == Some(0)
}

/// One short line, which starts with the odd ranks.
fn summary(Evaluation { groups, minimum, maximum, nan, unread }: &Evaluation) -> String {
    let mut usual = Vec::from_iter(groups.iter().filter(|it| it.ranks.first().is_some_and(|rank| !nan.contains(rank))));
    let mut odd = Vec::from_iter((!nan.is_empty()).then(|| format!("NaN on {}", nan.named())));
    if !unread.is_empty() {
        odd.push(format!("none on {}", Ranks::from_iter(unread.iter().map(|it| &it.ranks)).named()));
    }
    if let [a, b] = usual[..]
        && a.ranks.len() != b.ranks.len()
        && is_plain(a)
    {
        let few = usual.remove(usize::from(b.ranks.len() < a.ranks.len()));
        odd.push(format!("{} on {}", few.variable.value, few.ranks.named()));
    }
    let rest = match (&usual[..], minimum, maximum) {
        ([], ..) => return odd.join(", "),
        ([only], ..) => only.variable.value.clone(),
        (_, Some(least), Some(most)) => format!("{} to {}", least.variable.value, most.variable.value),
        ([first, ..], ..) => {
            let rank = first.ranks.first().unwrap_or_default();
            format!("{} values; rank {rank} has {}", usual.len(), first.variable.value)
        }
    };
    if odd.is_empty() { rest } else { format!("{}, else {rest}", odd.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(values: &[&str], expected: &str) {
        let answer = |value: &&str| match *value {
            "" => Err("No symbol".into()),
            _ => Ok(Variable {
                value: (*value).into(),
                children: Some(value.starts_with('{').into()),
                ..Variable::default()
            }),
        };
        assert_eq!(summary(&values::merge((0..).zip(values.iter().map(answer)).collect())), expected);
    }

    #[test]
    fn the_odd_ranks_come_first() {
        check(&["0", "0", "7", "0"], "7 on rank 2, else 0");
        check(&["3", "-1", "20"], "-1 to 20");
        check(&["1", "1.5", "nan(0x8)"], "NaN on rank 2, else 1 to 1.5");
        check(&["nan(0x8)", "-nan(0x8)"], "NaN on ranks 0-1");
        check(&["1", "", "1"], "none on rank 1, else 1");
        check(&["{a = 1}", "{a = 2}", "{a = 2}"], "2 values; rank 0 has {a = 1}");
    }
}
