//! A client of `debug.*`, which writes states in short lines.

use crate::support::{Rpc, Sandbox};
use serde_json::{Value, json};

pub(super) struct Debugger {
    pub rpc: Rpc,
    name: String,
    subscription: Value,
}

impl Debugger {
    /// Submits the spec under the key `job`, and debugs it.
    pub(super) fn launch(user: &Sandbox, job: &str, mut spec: Value) -> Self {
        (spec["wait_for_debugger"], spec["cwd"]) = (json!("10m"), json!(user.home));
        user.connect().submit(job, spec);
        Self::open(user, job, json!({"job": job, "launched": true}))
    }

    pub(super) fn open(user: &Sandbox, name: &str, opening: Value) -> Self {
        Self::open_on(user.connect(), name, opening)
    }

    pub(super) fn open_on(mut rpc: Rpc, name: &str, opening: Value) -> Self {
        let subscription = rpc.call("debug.subscribe", json!({"session": name, "open": opening}));
        Self { rpc, name: name.into(), subscription }
    }

    #[track_caller]
    pub(super) fn call(&mut self, method: &str, mut params: Value) -> Value {
        params["session"] = json!(self.name);
        self.rpc.call(&format!("debug.{method}"), params)
    }

    /// The message of a call that must fail with `kind`.
    #[track_caller]
    pub(super) fn refusal(&mut self, method: &str, mut params: Value, kind: &str) -> String {
        params["session"] = json!(self.name);
        text(&self.rpc.refusal(&format!("debug.{method}"), params, kind)["message"])
    }

    /// The next item of this type.
    #[track_caller]
    pub(super) fn item(&mut self, kind: &str) -> Value {
        std::iter::repeat_with(|| self.rpc.item(&self.subscription)).find(|item| item["type"] == kind).unwrap()
    }

    #[track_caller]
    pub(super) fn settled(&mut self) -> String {
        summary(&self.call("wait", json!({"timeout_seconds": 120})))
    }

    /// Moves the ranks, or all for "", and waits for all.
    #[track_caller]
    pub(super) fn go(&mut self, motion: &str, ranks: &str) -> String {
        self.call("resume", json!({"motion": motion, "ranks": (!ranks.is_empty()).then_some(ranks)}));
        self.settled()
    }

    /// Each value or reason, after its ranks.
    #[track_caller]
    pub(super) fn print(&mut self, params: Value) -> String {
        let found = self.call("evaluate", params);
        let all = [("groups", "value"), ("unread", "reason")].into_iter().flat_map(|(list, field)| {
            let line = move |it: &Value| format!("{}: {}", text(&it["ranks"]), text(&it[field]));
            found[list].as_array().unwrap().iter().map(line)
        });
        Vec::from_iter(all).join(" | ")
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Such as `0 breakpoint @call | 1-2 blocked MPI_Barrier @barrier`. A line is named by its comment in the source.
pub(super) fn summary(state: &Value) -> String {
    let line = |group: &Value| {
        let state = if group["reason"].is_null() { &group["state"] } else { &group["reason"] };
        let words = [&group["ranks"], state, &group["signal"], &group["exit_code"], &group["call"]];
        let words = words.into_iter().filter(|word| !word.is_null()).map(text);
        Vec::from_iter(words.chain(mark(&group["frame"]))).join(" ")
    };
    Vec::from_iter(state["groups"].as_array().unwrap().iter().map(line)).join(" | ")
}

fn mark(frame: &Value) -> Option<String> {
    let source = std::fs::read_to_string(frame["file"].as_str()?).ok()?;
    let line = source.lines().nth(frame["line"].as_u64()? as usize - 1)?;
    Some(format!("@{}", line.split_once(" at: ").map_or(line.trim(), |(_, mark)| mark)))
}
