//! Keeps a gdb's breakpoints the same as the session's.

use super::{Rank, stack::frame_of};
use crate::{
    gdb::Failure,
    mi::{Value, quote},
};
use rmproxy_protocol::{debug::BreakpointSpec, stacks::Frame};

impl Rank {
    /// Returns the session's ids of the breakpoints that gdb has refused, with its reasons.
    pub(crate) async fn set_breakpoints(&mut self) -> Result<Vec<(u32, String)>, Failure> {
        let mut wanted = self.board.borrow().breakpoints.clone();
        wanted.retain(|it| it.spec.ranks.as_ref().is_none_or(|ranks| ranks.contains(self.number)));
        let deleted = Vec::from_iter(self.breakpoints.extract_if(.., |id, _| wanted.iter().all(|it| it.id != *id)));
        for number in deleted.into_iter().filter_map(|(_, number)| number) {
            _ = self.link.run(&format!("-break-delete {number}")).await;
        }
        wanted.retain(|it| !self.breakpoints.contains_key(&it.id));
        let mut refused = Vec::new();
        for breakpoint in wanted {
            let (number, place) = match self.insert(&breakpoint.spec).await {
                Ok(inserted) => inserted,
                Err(Failure::Refused(why)) => {
                    refused.push((breakpoint.id, why.clone()));
                    (None, Err(why))
                }
                Err(gone) => return Err(gone),
            };
            self.breakpoints.insert(breakpoint.id, number);
            self.board.send_if_modified(|board| board.place(breakpoint.id, place));
        }
        Ok(refused)
    }

    /// gdb's number, and the place or why there is none yet.
    async fn insert(&mut self, spec: &BreakpointSpec) -> Result<(Option<u32>, Result<Frame, String>), Failure> {
        let options = [
            ("-c", spec.condition.as_deref().map(quote)),
            ("--source", spec.file.as_deref().map(quote)),
            ("--function", spec.function.as_deref().map(quote)),
            ("--line", spec.line.map(|line| line.to_string())),
        ];
        let options =
            String::from_iter(options.iter().filter_map(|(name, it)| Some(format!(" {name} {}", it.as_ref()?))));
        let command = format!("-break-insert{options}");
        let mut reply = self.link.run(&command).await;
        if reply.as_ref().is_err_and(Failure::may_work_as_c) {
            // A breakpoint keeps the language that it was made in. The option `--language` does not reach its condition.
            self.link.run("-gdb-set language c").await?;
            reply = self.link.run(&command).await.or(reply);
            self.link.run("-gdb-set language auto").await?;
        }
        let (reply, why) = match reply {
            Err(Failure::Refused(why)) => {
                self.read_libraries(|_| true).await?;
                let reply = self.link.run(&format!("-break-insert -f{options}")).await?;
                // A library that is opened later may have the code.
                self.link.run("-gdb-set auto-solib-add on").await?;
                (reply, why)
            }
            reply => (reply?, "gdb has not found the place".into()),
        };
        let inserted = reply.results.get("bkpt");
        Ok((inserted.and_then(|it| it.number("number")), inserted.and_then(place_of).ok_or(why)))
    }

    /// Tells of the pending breakpoints that gdb has found a place for.
    pub(super) fn update_breakpoints(&mut self) {
        for (number, breakpoint) in std::mem::take(&mut self.link.modified) {
            if let Some((id, place)) = self.breakpoint_id(number).zip(place_of(&breakpoint)) {
                self.board.send_if_modified(|board| board.place(id, Ok(place)));
            }
        }
    }

    pub(super) fn breakpoint_id(&self, number: u32) -> Option<u32> {
        self.breakpoints.iter().find(|(_, it)| **it == Some(number)).map(|(id, _)| *id)
    }
}

/// The first place of a breakpoint.
fn place_of(breakpoint: &Value) -> Option<Frame> {
    let location = breakpoint.list("locations").first().unwrap_or(breakpoint);
    location.text("addr").filter(|address| *address != "<PENDING>")?;
    let mut place = frame_of(location);
    // Without debug information, there is only something like `<work+4>`.
    if let Some(name) = location.text("at").and_then(|at| at.split(['<', '+', '>', '@']).nth(1)) {
        place.function = name.into();
    }
    Some(place)
}
