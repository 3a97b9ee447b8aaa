//! `break`, `delete` and `info breakpoints`.

use super::{
    language::{Location, refusal},
    session::once,
    view::{View, show},
};
use crate::{exit::Outcome, terminal::stacks};
use rmproxy_protocol::{
    Result,
    debug::{Breakpoint, BreakpointSpec, DebugBreakParams, DebugDeleteParams, DebugSessionParams},
    methods::{DebugBreak, DebugDelete, DebugStatus},
};

impl View<'_> {
    pub(super) async fn set_breakpoint(&self, location: Location, condition: Option<String>) -> Outcome {
        let mut breakpoint = BreakpointSpec { condition, ranks: self.focus.clone(), ..BreakpointSpec::default() };
        let place = match location {
            Location::Here => Some(self.locate(None, None)?),
            Location::Line(file, line) => Some(self.locate(file, Some(line))?),
            Location::Function(name) => breakpoint.function.replace(name).and(None),
        };
        (breakpoint.file, breakpoint.line) = place.unzip();
        let params = DebugBreakParams { session: self.session.key(), once: once(), breakpoint };
        show(&self.describe(&self.session.link.insist::<DebugBreak>(&params).await?))
    }

    pub(super) async fn delete_breakpoints(&self, ids: Vec<u32>) -> Outcome {
        let set = self.breakpoints().await?;
        if let Some(id) = ids.iter().find(|id| set.iter().all(|breakpoint| breakpoint.id != **id)) {
            return Err(refusal(format!("there is no breakpoint {id}")).hint("`info breakpoints` lists them").into());
        }
        let params = DebugDeleteParams { session: self.session.key(), ids: Some(ids).filter(|ids| !ids.is_empty()) };
        self.session.link.insist::<DebugDelete>(&params).await?;
        Ok(())
    }

    pub(super) async fn list_breakpoints(&self) -> Outcome {
        let lines = Vec::from_iter(self.breakpoints().await?.iter().map(|it| self.describe(it)));
        show(&if lines.is_empty() { "no breakpoints".into() } else { lines.join("\n") })
    }

    async fn breakpoints(&self) -> Result<Vec<Breakpoint>> {
        let params = DebugSessionParams { session: self.session.key() };
        Ok(self.session.link.insist::<DebugStatus>(&params).await?.breakpoints)
    }

    fn describe(&self, Breakpoint { id, spec, place, message }: &Breakpoint) -> String {
        let asked = || {
            let line = spec.file.as_ref().zip(spec.line).map(|(file, line)| format!("{file}:{line}"));
            self.sources.in_text(&line.or(spec.function.clone()).unwrap_or_default())
        };
        let mut text = match place.as_ref().map(|frame| (frame, stacks::place(frame, &self.sources))) {
            Some((frame, place)) if place.is_empty() => format!("breakpoint {id} in {}", frame.function),
            Some((frame, place)) => format!("breakpoint {id} in {} at {place}", frame.function),
            None => format!("breakpoint {id} at {}", asked()),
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
