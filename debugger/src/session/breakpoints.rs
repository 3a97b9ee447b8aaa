//! `debug.break`, `debug.replace` and `debug.delete`.

use super::{Session, check_line};
use rmproxy_protocol::{ErrorKind, Result, debug::*};

const MOST_BREAKPOINTS: usize = 1_000;

impl Session {
    pub async fn add_breakpoint(
        &self,
        DebugBreakParams { once, breakpoint: spec, .. }: DebugBreakParams,
    ) -> Result<Breakpoint> {
        let adding = async {
            self.check_breakpoints(std::slice::from_ref(&spec))?;
            let mut id = 0;
            self.board.send_modify(|board| id = board.add_breakpoint(spec));
            let refusal = self.set_breakpoints().await.into_iter().find(|(refused, _)| *refused == id);
            match (self.breakpoint(id), refusal) {
                (Some(Breakpoint { place: None, .. }), Some((_, why))) => {
                    self.board.send_modify(|board| board.delete_breakpoints(|it| it.id == id));
                    Err(ErrorKind::InvalidParams.error(format!("gdb refuses the breakpoint: {why}")))
                }
                (breakpoint, _) => breakpoint.ok_or_else(|| ErrorKind::NotFound.error("it has been deleted meanwhile")),
            }
        };
        self.once(once, Box::pin(adding)).await
    }

    pub async fn replace_breakpoints(&self, params: DebugReplaceParams) -> Result<BreakpointList> {
        let DebugReplaceParams { file, breakpoints: mut specs, .. } = params;
        specs.iter_mut().for_each(|spec| spec.file.clone_from(&file));
        self.check_breakpoints(&specs)?;
        let mut ids = Vec::new();
        self.board.send_modify(|board| {
            board.delete_breakpoints(|it| it.spec.file == file && !specs.contains(&it.spec));
            for spec in specs {
                let known = board.breakpoints.iter().find(|it| it.spec == spec).map(|it| it.id);
                ids.push(known.unwrap_or_else(|| board.add_breakpoint(spec)));
            }
        });
        self.set_breakpoints().await;
        Ok(BreakpointList { breakpoints: ids.into_iter().filter_map(|id| self.breakpoint(id)).collect() })
    }

    pub async fn delete_breakpoints(&self, DebugDeleteParams { ids, .. }: DebugDeleteParams) -> Result<BreakpointList> {
        self.check_open()?;
        if let Some(id) = ids.iter().flatten().find(|id| !self.board.borrow().has_given_out(**id)) {
            return Err(ErrorKind::NotFound.error(format!("there is no breakpoint {id}")));
        }
        let is_deleted = |breakpoint: &Breakpoint| ids.as_ref().is_none_or(|ids| ids.contains(&breakpoint.id));
        self.board.send_modify(|board| board.delete_breakpoints(is_deleted));
        self.set_breakpoints().await;
        Ok(BreakpointList { breakpoints: self.board.borrow().breakpoints.clone() })
    }

    pub(super) fn breakpoint_ids(&self) -> Vec<u32> {
        self.board.borrow().breakpoints.iter().map(|it| it.id).collect()
    }

    fn breakpoint(&self, id: u32) -> Option<Breakpoint> {
        self.board.borrow().breakpoints.iter().find(|it| it.id == id).cloned()
    }

    /// Has each gdb take over the session's breakpoints, and returns their refusals.
    async fn set_breakpoints(&self) -> Vec<(u32, String)> {
        if !self.board.borrow().has_begun() {
            return Vec::new();
        }
        let ranks = self.choose(None).await.unwrap_or_default();
        let answers = self.on_each(ranks, |rank| Box::pin(rank.set_breakpoints())).await;
        answers.into_iter().flat_map(|(_, refusals)| refusals.unwrap_or_default()).collect()
    }

    fn check_breakpoints(&self, specs: &[BreakpointSpec]) -> Result<()> {
        self.check_open()?;
        if self.board.borrow().breakpoints.len() + specs.len() > MOST_BREAKPOINTS {
            let message = format!("a session may have {MOST_BREAKPOINTS} breakpoints");
            return Err(ErrorKind::LimitExceeded.error(message).hint("delete some first"));
        }
        for BreakpointSpec { file, line, function, condition, ranks } in specs {
            if !matches!((file, line, function), (Some(_), Some(1..), None) | (_, None, Some(_))) {
                return Err(
                    ErrorKind::InvalidParams.in_field("breakpoint", "give `file` and a `line` from 1, or `function`")
                );
            }
            for (field, text) in [("file", file), ("function", function), ("condition", condition)] {
                text.iter().try_for_each(|text| check_line(field, text))?;
            }
            self.check_ranks(ranks.as_ref())?;
        }
        Ok(())
    }
}
