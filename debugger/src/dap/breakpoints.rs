//! The editor's breakpoints. It can set them before there is a session, so they have ids of their own.

use super::adapter::Adapter;
use rmproxy_protocol::{
    ErrorKind, Ranks, Result, dap,
    debug::{Breakpoint, BreakpointSpec, DebugReplaceParams},
    methods::DebugReplace,
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MOST_BREAKPOINTS: usize = 1_000;

#[derive(Deserialize)]
pub(super) struct InFile {
    source: super::frames::Source,
    breakpoints: Option<Vec<Wanted>>,
    /// The protocol's older form.
    lines: Option<Vec<u32>>,
}

#[derive(Deserialize)]
pub(super) struct OnFunctions {
    breakpoints: Vec<Wanted>,
}

#[derive(Default, Deserialize)]
struct Wanted {
    line: Option<u32>,
    name: Option<String>,
    condition: Option<String>,
    /// Our addition to the protocol.
    ranks: Option<Ranks>,
}

#[derive(Default)]
pub(super) struct Marks {
    /// By the editor's path. Those on functions have none.
    files: BTreeMap<Option<String>, Vec<Mark>>,
    last_id: u32,
}

struct Mark {
    id: u32,
    spec: BreakpointSpec,
    /// What the session has made of it.
    set: Option<Breakpoint>,
}

impl Mark {
    fn describe(&self, line_shift: u32) -> Value {
        let place = self.set.as_ref().and_then(|set| set.place.as_ref());
        let mut shown = json!({"id": self.id, "verified": place.is_some()});
        if let Some(line) = place.and_then(|place| place.line).or(self.spec.line) {
            shown["line"] = line.saturating_sub(line_shift).into();
        }
        if place.is_none() {
            let message = self.set.as_ref().and_then(|set| set.message.as_deref());
            shown["message"] = message.unwrap_or("the job's ranks have not started yet").into();
        }
        shown
    }
}

impl Marks {
    /// Gives those that look different now.
    pub(super) fn update(&mut self, breakpoints: &[Breakpoint], line_shift: u32) -> Vec<Value> {
        let changed = self.files.values_mut().flatten().filter_map(|mark| {
            let old = mark.set.as_ref()?;
            // A state can be older than the reply that placed it.
            let new =
                breakpoints.iter().find(|new| new.id == old.id && (new.place.is_some() || old.place.is_none()))?;
            let before = mark.describe(line_shift);
            mark.set = Some(new.clone());
            Some(mark.describe(line_shift)).filter(|after| *after != before)
        });
        changed.collect()
    }

    /// The editor's id, and whether it is on a function.
    pub(super) fn by_session_id(&self, id: u32) -> Option<(u32, bool)> {
        let mark = self.files.values().flatten().find(|mark| mark.set.as_ref().is_some_and(|set| set.id == id))?;
        Some((mark.id, mark.spec.function.is_some()))
    }

    fn replace(&mut self, file: Option<String>, specs: Vec<BreakpointSpec>) -> Result<()> {
        let others: usize = self.files.iter().filter(|(other, _)| **other != file).map(|(_, marks)| marks.len()).sum();
        if others + specs.len() > MOST_BREAKPOINTS {
            return Err(ErrorKind::LimitExceeded.error(format!("there can be at most {MOST_BREAKPOINTS} breakpoints")));
        }
        let mut old = self.files.remove(&file).unwrap_or_default();
        let marks = Vec::from_iter(specs.into_iter().map(|spec| match old.iter().position(|mark| mark.spec == spec) {
            Some(position) => old.swap_remove(position),
            None => {
                self.last_id += 1;
                Mark { id: self.last_id, spec, set: None }
            }
        }));
        self.files.extend((!marks.is_empty()).then_some((file, marks)));
        Ok(())
    }
}

impl Adapter {
    pub(super) async fn set_in_file(&self, InFile { source, breakpoints, lines }: InFile) -> Result<Value> {
        let path = source.path.ok_or_else(|| ErrorKind::InvalidParams.in_field("source", "it has no `path`"))?;
        let from_lines =
            || lines.into_iter().flatten().map(|line| Wanted { line: Some(line), ..Wanted::default() }).collect();
        self.set(Some(path), breakpoints.unwrap_or_else(from_lines)).await
    }

    pub(super) async fn set_on_functions(&self, OnFunctions { breakpoints }: OnFunctions) -> Result<Value> {
        self.set(None, breakpoints).await
    }

    async fn set(&self, file: Option<String>, wanted: Vec<Wanted>) -> Result<Value> {
        let shift = self.memory.lock().line_shift;
        let specs = wanted.into_iter().map(|Wanted { line, name, condition, ranks }| {
            let (line, function) =
                if file.is_some() { (line.map(|it| it.saturating_add(shift)), None) } else { (None, name) };
            if line.is_none() && function.is_none() {
                let needed = if file.is_some() { "line" } else { "name" };
                return Err(ErrorKind::InvalidParams.in_field("breakpoints", format!("each needs a `{needed}`")));
            }
            Ok(BreakpointSpec {
                file: None,
                line,
                function,
                condition: condition.filter(|it| !it.trim().is_empty()),
                ranks,
            })
        });
        let specs = specs.collect::<Result<_>>()?;
        self.memory.lock().marks.replace(file.clone(), specs)?;
        Ok(json!({"breakpoints": self.apply(&file).await?}))
    }

    /// Sets those that came before the session.
    pub(super) async fn apply_all_breakpoints(&self) {
        let files = Vec::from_iter(self.memory.lock().marks.files.keys().cloned());
        for file in files {
            match self.apply(&file).await {
                Ok(shown) => shown
                    .into_iter()
                    .for_each(|it| self.tell("breakpoint", json!({"reason": "changed", "breakpoint": it}))),
                Err(error) => self.say("important", &dap::with_hint(&error)),
            }
        }
    }

    /// Gives the session a file's breakpoints, if there is a session, and describes them.
    async fn apply(&self, file: &Option<String>) -> Result<Vec<Value>> {
        let params = {
            let memory = self.memory.lock();
            let breakpoints =
                memory.marks.files.get(file).into_iter().flatten().map(|mark| mark.spec.clone()).collect();
            let file = file.as_ref().map(|file| memory.paths.to_cluster(file));
            let has_session = memory.target.as_ref().is_some_and(|target| target.has_session);
            has_session.then(|| DebugReplaceParams { session: self.name.clone(), file, breakpoints })
        };
        let mut set = match params {
            Some(params) => self.daemon.call::<DebugReplace>(params).await?.breakpoints.into_iter(),
            None => Vec::new().into_iter(),
        };
        let memory = &mut *self.memory.lock();
        let described = memory.marks.files.get_mut(file).into_iter().flatten().map(|mark| {
            mark.set = set.next();
            mark.describe(memory.line_shift)
        });
        Ok(described.collect())
    }
}
