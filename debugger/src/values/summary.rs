//! Sums up an array that is too long to print, so that ranks which differ past the printed part are told apart.

use super::{Scope, fortran::Bounds};
use crate::{gdb::Gdb, mi::quote};
use serde::Deserialize;
use serde_json::json;

/// These stand in the text of a summary.
pub(super) const CHECKSUM: &str = ", checksum ";
pub(super) const FIRST_NAN: &str = ", first NaN at ";

#[derive(Deserialize)]
struct Summary {
    count: u64,
    checksum: u32,
    limits: Option<[String; 2]>,
    first_nan: Option<u64>,
}

/// Whether gdb, or we, left out a part of a value.
pub(super) fn is_cut(value: &str) -> bool {
    value.ends_with("...") || value.contains("...}") || value.contains("...)")
}

/// `None` unless gdb has Python, and the value is numbers that follow one another in memory.
pub(super) async fn of(gdb: &Gdb, scope: Scope, expression: &str, bounds: Option<Bounds>) -> Option<String> {
    // A string in JSON is one in Python too.
    let python = format!("python exec({}); rmproxy_summary({})", json!(include_str!("summary.py")), json!(expression));
    let reply = gdb.run(&format!("-interpreter-exec {} console {}", scope.options(), quote(&python))).await.ok()?;
    let Summary { count, checksum, limits, first_nan } = serde_json::from_str(&reply.console).ok()?;
    let limits = limits.map(|[least, greatest]| format!(", min {least}, max {greatest}")).unwrap_or_default();
    let place = |index| bounds.map_or(format!("element {index}"), |bounds| bounds.subscripts(index));
    let nan = first_nan.map(|index| format!("{FIRST_NAN}{}", place(index))).unwrap_or_default();
    Some(format!("[{count} numbers{limits}{nan}{CHECKSUM}{checksum:08x}]"))
}
