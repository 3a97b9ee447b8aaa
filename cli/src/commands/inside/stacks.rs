//! `stacks`: where each rank of a running job is.

use crate::{
    arguments::Options,
    exit::Outcome,
    terminal::{self, BUSY, stacks as printing},
};
use clap::Args;
use rmproxy_client::project::Sources;
use rmproxy_protocol::{
    JobRef,
    messages::Feature,
    methods::JobStacks,
    stacks::{self, Activity, Frame, StacksParams, Unread},
};

#[derive(Args)]
#[command(after_help = "Examples:\n  proxyctl stacks 4711\n  proxyctl stacks --interval 5 '4712[7]'")]
pub(crate) struct Stacks {
    /// A running job's id or key
    job: JobRef,
    /// The pause between the two looks that tell stuck from busy, up to 10; 0 looks once [default: 0.05]
    #[arg(long, value_name = "SECONDS", value_parser = interval)]
    interval: Option<f64>,
    /// Also show the insides of MPI, Python and the system's libraries, and idle threads
    #[arg(long)]
    full: bool,
}

fn interval(text: &str) -> Result<f64, &'static str> {
    stacks::check_interval(text.parse().unwrap_or(f64::NAN))
}

pub(crate) async fn stacks(options: &Options, Stacks { job, interval, full }: Stacks) -> Outcome {
    let mut link = options.connect().await?;
    link.require(Feature::Stacks)?;
    let sources = Sources::find(options.project.as_ref(), &link);
    let params = StacksParams { cluster: options.cluster(), job, interval_seconds: interval, full };
    let (mut found, sources) = (link.insist::<JobStacks>(&params).await?, sources.await);
    if options.json {
        printing::localize(&mut found.groups, &sources);
        return terminal::print_json(&found);
    }
    let draw = if full { printing::groups_at_length } else { printing::groups };
    terminal::print(&draw(&found.groups, &sources))?;
    remark_on(&found);
    Ok(())
}

fn remark_on(stacks::Stacks { groups, unread, interval_seconds }: &stacks::Stacks) {
    for Unread { run, ranks, reason, hint } in unread {
        let run = run.as_ref().map(|run| format!("run {run}, ")).unwrap_or_default();
        let whose = if ranks.is_empty() { String::new() } else { format!("{}: ", ranks.named()) };
        terminal::warn(&format!("{run}{whose}{reason}"));
        hint.iter().for_each(|hint| terminal::labelled("hint", BUSY, hint));
    }
    let mut activities = groups.iter().flat_map(|group| &group.activities).map(|it| it.activity);
    if activities.any(|it| matches!(it, Activity::Waiting | Activity::Blocked)) {
        let longer = if *interval_seconds < 5.0 { "; --interval 5 watches for longer" } else { "" };
        terminal::note(&format!("\"stuck?\" means that no progress showed in {interval_seconds} s{longer}"));
    }
    let mut frames = groups.iter().flat_map(|group| &group.frames);
    if frames.clone().all(|frame| frame.line.is_none()) {
        let is_stripped = frames.any(|frame| frame.function == Frame::UNKNOWN);
        let more = if is_stripped { ", and leave it unstripped" } else { "" };
        terminal::note(&format!("for source lines, build the program with -g{more}"));
    }
}
