//! A program's values: reading them from one gdb, unfolding them, and merging those of many ranks.

mod fortran;
mod merging;
mod objects;
mod summary;

use crate::gdb::{Failure, Gdb};
use futures_util::future::join_all;
pub use merging::merge;
use objects::Objects;
use rmproxy_protocol::debug::{ValueReference, Variable, Variables};
use std::collections::BTreeSet;

/// Commands to run once in each gdb. A gdb without Python refuses the first, and shows containers as structs.
pub const SETTINGS: &[&str] =
    &["-enable-pretty-printing", "-gdb-set print object on", "-gdb-set max-value-size 1048576"];

/// The most variables of a frame that are listed.
const MOST_VARIABLES: usize = 1_000;
/// How many bytes of a long array are shown after its summary.
const BESIDE_SUMMARY: usize = 100;
/// The most steps from a variable down to a part of it.
const DEEPEST: usize = 100;

/// A frame of a stopped rank.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub thread: u32,
    /// gdb's own level, with no frames folded.
    pub frame: u32,
}

impl Scope {
    fn options(self) -> String {
        format!("--thread {} --frame {}", self.thread, self.frame)
    }
}

/// A frame's arguments and local variables. One that cannot be read has the reason for its value.
pub async fn variables(gdb: &Gdb, scope: Scope) -> Result<Variables, Failure> {
    let listed = gdb.run(&format!("-stack-list-variables {} --no-values", scope.options())).await?.results;
    // Inner blocks come first, and hide the same name in outer ones.
    let mut seen = BTreeSet::new();
    let named = listed.list("variables").iter().filter_map(|it| Some((it.text("name")?, it.get("arg").is_some())));
    let mut named = Vec::from_iter(named.filter(|(name, _)| seen.insert(*name)));
    named.sort_by_key(|(_, is_argument)| !is_argument);

    let objects = &Objects::new(gdb, scope);
    let variables = join_all(named.iter().take(MOST_VARIABLES).map(|&(name, is_argument)| async move {
        let reference = ValueReference { expression: name.into(), path: Vec::new() };
        let object = objects.create_or_explain(name.into(), name.into()).await;
        Variable { is_argument, ..objects.describe(&object, reference).await }
    }));
    let variables = variables.await;
    objects.delete().await?;
    Ok(Variables { variables, more: named.len() > MOST_VARIABLES })
}

/// Up to `count` of a value's fields or elements, from `start` on.
pub async fn children(
    gdb: &Gdb,
    scope: Scope,
    reference: &ValueReference,
    start: u64,
    count: u32,
) -> Result<Variables, Failure> {
    let objects = Objects::new(gdb, scope);
    let listing = async {
        let parent = find(&objects, reference).await?;
        let (children, more) = objects.children(&parent, start..start.saturating_add(count.into())).await?;
        let variables = join_all(children.iter().zip(start..u64::MAX).map(|(child, index)| {
            let path = [&reference.path[..], &[index]].concat();
            objects.describe(child, ValueReference { expression: reference.expression.clone(), path })
        }));
        Ok(Variables { variables: variables.await, more })
    };
    let listed = listing.await;
    objects.delete().await?;
    listed
}

/// The value of an expression, or of a part of it.
pub async fn evaluate(gdb: &Gdb, scope: Scope, reference: &ValueReference) -> Result<Variable, Failure> {
    let objects = Objects::new(gdb, scope);
    let evaluating = async {
        let object = find(&objects, reference).await?;
        let mut variable = objects.describe(&object, reference.clone()).await;
        if summary::is_cut(&variable.value)
            && let Some(expression) = &object.expression
            && let Some(summary) = summary::of(gdb, scope, expression, object.bounds()).await
        {
            let start = &variable.value[..variable.value.floor_char_boundary(BESIDE_SUMMARY)];
            variable.value = format!("{summary} {}, ...", start.rsplit_once(',').map_or(start, |(whole, _)| whole));
        }
        Ok(variable)
    };
    let evaluated = evaluating.await;
    objects.delete().await?;
    evaluated
}

async fn find(objects: &Objects<'_>, reference: &ValueReference) -> Result<objects::Object, Failure> {
    if reference.path.len() > DEEPEST {
        return Err(Failure::Refused(format!("a value unfolds {DEEPEST} levels at most: print a part of it")));
    }
    let mut object = objects.create(reference.expression.clone(), reference.expression.clone()).await?;
    for &index in &reference.path {
        let (children, _) = objects.children(&object, index..index.saturating_add(1)).await?;
        let missing = Failure::Refused(format!("{} has no part number {index}", object.label));
        object = children.into_iter().next().ok_or(missing)?;
    }
    Ok(object)
}
