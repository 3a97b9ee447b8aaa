//! What the user looks at, which is some ranks and a frame, and how their places are shown.

use super::{
    language::{Location, refusal},
    session::Session,
    source::SourceFiles,
};
use crate::{
    exit::Outcome,
    terminal::{self, editor::above_prompt, stacks, text},
};
use rmproxy_client::project::Sources;
use rmproxy_protocol::{
    Ranks, Result,
    debug::{Breakpoint, DebugRanksParams, DebugState, RankGroup, RankState, RankStatus},
    debug_text,
    methods::DebugStacks,
    stacks::{Frame, Stacks},
};

const LISTED_LINES: u32 = 10;

pub(super) struct View<'a> {
    pub session: &'a Session,
    pub sources: Sources,
    /// `None` is all ranks.
    pub focus: Option<Ranks>,
    /// `None` is the innermost frame of the user's own code.
    pub frame: Option<u32>,
    /// The breakpoints that had no place when they were set here.
    pub unplaced: Vec<Breakpoint>,
    files: SourceFiles,
    /// The file and line of the first rank that was shown.
    here: Option<(String, u32)>,
    /// Where `list` goes on.
    listed: Option<(String, u32)>,
    /// The ranks as the user has last been told.
    told: Vec<RankGroup>,
}

/// Prints text from the cluster.
pub(super) fn show(lines: &str) -> Outcome {
    if lines.is_empty() { Ok(()) } else { above_prompt(|| terminal::print(&text::lines(lines))) }
}

impl<'a> View<'a> {
    pub(super) fn new(session: &'a Session, sources: Sources) -> Self {
        let files = SourceFiles::new(session.link.clone(), sources.clone());
        let (unplaced, told) = (Vec::new(), Vec::new());
        Self { session, sources, focus: None, frame: None, unplaced, files, here: None, listed: None, told }
    }

    pub(super) fn prompt(&self) -> String {
        format!("({}) ", self.focus.as_ref().map_or("all".into(), Ranks::named))
    }

    pub(super) fn forget_frame(&mut self) {
        (self.frame, self.listed) = (None, None);
    }

    /// Those in focus.
    pub(super) fn ranks_that(&self, holds: impl Fn(&RankStatus) -> bool) -> Ranks {
        let groups = self.session.state().map(|state| state.groups).unwrap_or_default();
        let ranks = groups.iter().filter(|group| holds(&group.status)).flat_map(|group| group.ranks.iter());
        ranks.filter(|rank| self.focus.as_ref().is_none_or(|focus| focus.contains(*rank))).collect()
    }

    /// The ranks that have stopped or ended since the user was told.
    fn news(&self, state: &DebugState) -> Ranks {
        let settled =
            state.groups.iter().filter(|it| !matches!(it.status.state, RankState::Running | RankState::Blocked));
        let untold = settled.flat_map(|group| {
            let told = self.told.iter().find(|told| told.status == group.status);
            group.ranks.iter().filter(move |rank| !told.is_some_and(|told| told.ranks.contains(*rank)))
        });
        untold.collect()
    }

    pub(super) fn has_news(&self, state: &DebugState) -> bool {
        !self.news(state).is_empty()
    }

    pub(super) async fn report_news(&mut self) -> Outcome {
        self.report(Some(Ranks::default())).await
    }

    /// Shows where these ranks are, and any others that have news.
    pub(super) async fn report(&mut self, ranks: Option<Ranks>) -> Outcome {
        let Some(state) = self.session.state() else { return Ok(()) };
        let (news, mut places) = (self.news(&state), Vec::new());
        for RankGroup { ranks: group, status } in &state.groups {
            let is_shown =
                |rank: &u32| ranks.as_ref().is_none_or(|ranks| ranks.contains(*rank)) || news.contains(*rank);
            let words = debug_text::status(status, |frame| stacks::place(frame, &self.sources));
            places.push((group.iter().filter(is_shown).collect::<Ranks>(), words, status.frame.clone()));
        }
        places.retain(|(ranks, ..)| !ranks.is_empty());
        self.told = state.groups;
        self.show_places(places).await
    }

    /// A row for each set of ranks, with its source line below. Rows in a run share that.
    async fn show_places(&mut self, unmerged: Vec<(Ranks, String, Option<Frame>)>) -> Outcome {
        let mut places = Vec::<(Ranks, String, Option<Frame>)>::new();
        for (ranks, words, frame) in unmerged {
            match places.iter_mut().find(|place| place.1 == words && place.2 == frame) {
                Some(place) => place.0 = [&place.0, &ranks].into_iter().collect(),
                None => places.push((ranks, words, frame)),
            }
        }
        let rows = debug_text::rows(places.iter().map(|(ranks, words, _)| (ranks, text::line(words))));
        let (mut lines, mut here) = (Vec::new(), None);
        let source = |index: usize| places.get(index)?.2.as_ref().and_then(|it| it.file.clone().zip(it.line));
        for (index, (row, (ranks, ..))) in rows.lines().zip(&places).enumerate() {
            lines.push(row.to_owned());
            if let Some((file, line)) = source(index) {
                if source(index + 1) != source(index) {
                    lines.extend(self.files.numbered(&file, line, 1).await.unwrap_or_default());
                }
                if self.focus.as_ref().is_none_or(|focus| ranks.iter().any(|rank| focus.contains(rank))) {
                    here.get_or_insert((file, line));
                }
            }
        }
        self.here = here.or(self.here.take());
        show(&lines.join("\n"))
    }

    async fn stacks(&self) -> Result<Stacks> {
        let params = DebugRanksParams { session: self.session.key(), ranks: self.focus.clone() };
        self.session.link.insist::<DebugStacks>(&params).await
    }

    pub(super) async fn show_stacks(&self) -> Outcome {
        let Stacks { groups, unread, .. } = self.stacks().await?;
        if !groups.is_empty() {
            terminal::print(&stacks::groups(&groups, &self.sources))?;
        }
        if groups.iter().flat_map(|group| &group.frames).any(|frame| frame.function.starts_with("_PyEval_")) {
            terminal::note("these are the interpreter's frames; after `detach`, `proxyctl stacks` shows Python's own");
        }
        show(&debug_text::rows(unread.iter().map(debug_text::unread)))
    }

    /// Goes to `level`, or stays, and then goes `steps` towards the caller.
    pub(super) async fn choose_frame(&mut self, level: Option<u32>, steps: i64) -> Outcome {
        let mut groups = self.stacks().await?.groups;
        groups.sort_by_key(|group| group.ranks.first());
        let own = groups.first().and_then(|group| group.frames.iter().position(|frame| frame.line.is_some()));
        let wanted = level.or(self.frame).map_or(own.unwrap_or_default() as i64, i64::from) + steps;
        let depth = groups.iter().map(|group| group.frames.len()).max().unwrap_or_default();
        let Some(level) = usize::try_from(wanted).ok().filter(|level| *level < depth) else {
            let hint = format!("the ranks in focus have {depth} of them, counted from 0");
            return Err(refusal(format!("there is no frame {wanted}")).hint(hint).into());
        };
        (self.frame, self.listed) = (Some(level as u32), None);
        let places = groups.into_iter().map(|group| {
            let frame = group.frames.get(level).cloned();
            let words =
                frame.as_ref().map(|it| format!("#{level}  {}  {}", it.function, stacks::place(it, &self.sources)));
            (group.ranks, words.unwrap_or_else(|| format!("no frame {level}")), frame)
        });
        self.show_places(places.collect()).await
    }

    /// The cluster's file, and the line.
    pub(super) fn locate(&self, file: Option<String>, line: Option<u32>) -> Result<(String, u32)> {
        let file = file.map(|file| self.sources.for_debugger(&file)).or(self.here.clone().map(|here| here.0));
        let unknown = || refusal("no source file is known here".into()).hint("name one, as in heat.c:88");
        file.zip(line.or(self.here.as_ref().map(|here| here.1))).ok_or_else(unknown)
    }

    pub(super) async fn list(&mut self, location: Location) -> Outcome {
        let around = |(file, line): (String, u32)| (file, line.saturating_sub(LISTED_LINES / 2).max(1));
        let (mut file, first) = match (location, self.listed.clone()) {
            (Location::Line(file, line), _) => around(self.locate(file, Some(line))?),
            (_, Some(listed)) => listed,
            _ => around(self.locate(None, None)?),
        };
        if let Some((whole, _)) = self.here.as_ref().filter(|here| here.0.ends_with(&format!("/{file}"))) {
            file.clone_from(whole);
        }
        let lines = self.files.numbered(&file, first, LISTED_LINES).await?;
        if lines.is_empty() {
            return Err(refusal(format!("{} has no line {first}", self.sources.in_text(&file))).into());
        }
        self.listed = Some((file, first.saturating_add(LISTED_LINES)));
        show(&lines.join("\n"))
    }
}
