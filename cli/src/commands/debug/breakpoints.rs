//! `break`, `delete` and `info breakpoints`.

use super::{
    language::{Location, refusal},
    session::once,
    view::{View, show},
};
use crate::{exit::Outcome, terminal::stacks};
use rmproxy_protocol::{
    Error, Result,
    debug::{Breakpoint, BreakpointSpec, DebugBreakParams, DebugDeleteParams, DebugSessionParams},
    methods::{DebugBreak, DebugDelete, DebugStatus},
};

impl View<'_> {
    pub(super) async fn set_breakpoint(&mut self, location: Location, condition: Option<String>) -> Outcome {
        let mut breakpoint = BreakpointSpec { condition, ranks: self.focus.clone(), ..BreakpointSpec::default() };
        let place = match location {
            Location::Here => Some(self.locate(None, None)?),
            Location::Line(file, line) => Some(self.locate(file, Some(line))?),
            Location::Function(name) => breakpoint.function.replace(name).and(None),
        };
        (breakpoint.file, breakpoint.line) = place.unzip();
        let params = DebugBreakParams { session: self.session.key(), once: once(), breakpoint };
        let set = self.session.link.insist::<DebugBreak>(&params).await?;
        self.unplaced.extend(set.place.is_none().then(|| set.clone()));
        show(&self.describe(&set))
    }

    /// An error for each breakpoint that was set here, and has never had a place. Until the end, a library may bring one.
    pub(super) fn missed_breakpoints(&mut self) -> Vec<Error> {
        self.forget_placed(&self.session.state().map(|state| state.breakpoints).unwrap_or_default());
        let miss = |it: &Breakpoint| {
            let error = refusal(format!("breakpoint {} at {} was never in effect", it.id, self.asked(&it.spec)));
            error.hint("check the name and the line, and that the file is compiled with -g")
        };
        self.unplaced.iter().map(miss).collect()
    }

    fn forget_placed(&mut self, set: &[Breakpoint]) {
        self.unplaced.retain(|own| !set.iter().any(|it| it.id == own.id && it.place.is_some()));
    }

    pub(super) async fn delete_breakpoints(&mut self, ids: Vec<u32>) -> Outcome {
        let set = self.breakpoints().await?;
        self.forget_placed(&set);
        if let Some(id) = ids.iter().find(|id| set.iter().all(|breakpoint| breakpoint.id != **id)) {
            return Err(refusal(format!("there is no breakpoint {id}")).hint("`info breakpoints` lists them").into());
        }
        let params = DebugDeleteParams { session: self.session.key(), ids: Some(ids).filter(|ids| !ids.is_empty()) };
        self.session.link.insist::<DebugDelete>(&params).await?;
        Ok(())
    }

    pub(super) async fn list_breakpoints(&self) -> Outcome {
        let lines = Vec::from_iter(self.breakpoints().await?.iter().map(|it| self.describe(it)));
        let none = "no breakpoints; `gdb info breakpoints` lists those of `watch` and `tbreak`";
        show(&if lines.is_empty() { none.into() } else { lines.join("\n") })
    }

    async fn breakpoints(&self) -> Result<Vec<Breakpoint>> {
        let params = DebugSessionParams { session: self.session.key() };
        Ok(self.session.link.insist::<DebugStatus>(&params).await?.breakpoints)
    }

    fn asked(&self, spec: &BreakpointSpec) -> String {
        let line = spec.file.as_ref().zip(spec.line).map(|(file, line)| format!("{file}:{line}"));
        self.sources.in_text(&line.or(spec.function.clone()).unwrap_or_default())
    }

    fn describe(&self, Breakpoint { id, spec, place, message }: &Breakpoint) -> String {
        let mut text = match place.as_ref().map(|frame| (frame, stacks::place(frame, &self.sources))) {
            Some((frame, place)) if place.is_empty() => format!("breakpoint {id} in {}", frame.function),
            Some((frame, place)) => format!("breakpoint {id} in {} at {place}", frame.function),
            None => format!("breakpoint {id} at {}", self.asked(spec)),
        };
        text.extend(spec.condition.iter().map(|condition| format!(" if {condition}")));
        text.extend(spec.ranks.iter().map(|ranks| format!(", on {}", ranks.named())));
        if place.is_none() {
            text += ", not in effect yet";
        }
        text.extend(message.iter().map(|message| format!(": {}", self.sources.in_text(message))));
        text
    }
}
