//! Names the job's variables to a launcher that passes on no others.

use super::{ranks::Ranks, torch};
use crate::shell::quote;
use std::collections::BTreeSet;

const USUAL: &str = "PATH LD_LIBRARY_PATH OMP_NUM_THREADS PYTHONUNBUFFERED \
    RMPROXY_KEY RMPROXY_JOB_ID RMPROXY_ARRAY_INDEX RMPROXY_ATTEMPT RMPROXY_INTERCONNECT RMPROXY_TOKEN \
    RMPROXY_FIRST_HOST RMPROXY_LAUNCHER";

/// Shell code that adds `option`, with its `{name}` and `{value}`, to `"$@"` for each variable that is set by then.
pub(super) fn pass_on(ranks: &Ranks, option: &[String]) -> String {
    let of_interconnects = ranks.interconnects.iter().flat_map(|(_, interconnect)| interconnect.env.keys());
    let columns = ranks.input.work.table.iter().flat_map(|table| &table.columns);
    let own = ranks.attributes.env.keys().chain(of_interconnects).chain(columns).map(String::as_str);
    let for_shim = ranks.input.job.backtrace.then_some(rmproxy_protocol::shim::RECORD_AT);
    let for_torch = torch::SHARED.into_iter().filter(|_| ranks.is_torch);
    let names: BTreeSet<_> = USUAL.split(' ').chain(own).chain(for_shim).chain(for_torch).collect();
    // A word with a brace is in single quotes.
    let word =
        |word: &String| quote(word).replace("{name}", "'\"$rmproxy_name\"'").replace("{value}", "'\"$rmproxy_value\"'");
    format!(
        "for rmproxy_name in {}; do\n    \
             eval \"rmproxy_value=\\${{$rmproxy_name-}}; [ -z \\\"\\${{$rmproxy_name+set}}\\\" ]\" || set -- {} \"$@\"\n\
         done",
        Vec::from_iter(names).join(" "),
        option.iter().map(word).collect::<Vec<_>>().join(" ")
    )
}
