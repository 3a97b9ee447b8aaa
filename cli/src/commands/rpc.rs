//! `rpc`: any method, by hand.

use crate::{arguments::Options, exit::Outcome, terminal};
use rmproxy_protocol::{ErrorKind, Result, codec::MAX_LINE_BYTES, messages::OutputItem};
use serde_json::{Map, Value};
use std::io::{self, Read};

/// The families of methods that take a `cluster`.
const PER_CLUSTER: [&str; 4] = ["job.", "cluster.", "events.subscribe", "output.subscribe"];

pub(super) async fn call(options: &Options, method: String, mut params: Map<String, Value>) -> Outcome {
    if let Some(cluster) = options.cluster().filter(|_| PER_CLUSTER.iter().any(|start| method.starts_with(start))) {
        params.entry("cluster").or_insert(cluster.into());
    }
    let link = options.connect().await?;
    let result = link.client().call_raw(&method, &params).await?;
    if !method.ends_with(".subscribe") {
        return terminal::print_json(&result);
    }
    loop {
        let notification = link.client().notification().await?;
        terminal::print_json(&notification.parse::<Box<serde_json::value::RawValue>>()?)?;
        if let Ok(OutputItem::End { .. }) = notification.parse() {
            return Ok(());
        }
    }
}

pub(super) fn read_params(argument: Option<&str>) -> Result<Map<String, Value>> {
    let parsed = match argument {
        None => Ok(Map::new()),
        Some("-") => serde_json::from_reader(io::stdin().lock().take(MAX_LINE_BYTES as u64)),
        Some(json) => serde_json::from_str(json),
    };
    parsed.map_err(|error| {
        let hint = format!(r#"write them as in '{{"job": "4711"}}', in {} MiB at most"#, MAX_LINE_BYTES >> 20);
        ErrorKind::InvalidParams.error(format!("the parameters are not a JSON object: {error}")).hint(hint)
    })
}
