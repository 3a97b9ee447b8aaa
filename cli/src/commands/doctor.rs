//! `doctor`.

use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    terminal::{self, BAD, BOLD, BUSY, GOOD, WAITING, spinner, text},
};
use rmproxy_protocol::{
    doctor::{Check, CheckStatus, DoctorParams, DoctorReport},
    methods::ClusterDoctor,
};

pub(super) async fn doctor(options: &Options, params: DoctorParams) -> Outcome {
    let link = options.connect().await?;
    spinner::show(if params.run { "checking, and waiting for a few tiny jobs" } else { "checking" });
    let mut report = link.call::<ClusterDoctor>(&params).await?;
    report.checks.extend(link.checks());
    if options.json { terminal::print_json(&report) } else { terminal::print(&draw(&report)) }?;
    if report.ok { Ok(()) } else { Err(Exit::Code(exit::CHECK_FAILED)) }
}

fn draw(report: &DoctorReport) -> String {
    let scheduler: Vec<_> = [&report.scheduler, &report.scheduler_version].into_iter().flatten().cloned().collect();
    let cluster = report
        .cluster
        .as_ref()
        .map(|name| format!(", cluster {name} ({})", scheduler.join(" ")).replace(" ()", ""))
        .unwrap_or_default();
    let heading = text::line(&format!("rmproxy {} on {}{cluster}", report.version, report.system));
    let width = report.checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    let checks = report.checks.iter().map(|check| draw_check(check, width));
    [format!("{BOLD}{heading}{BOLD:#}")].into_iter().chain(checks).collect::<Vec<_>>().join("\n")
}

fn draw_check(check: &Check, width: usize) -> String {
    let style = match check.status {
        CheckStatus::Ok => GOOD,
        CheckStatus::Failed => BAD,
        CheckStatus::Warning => WAITING,
        CheckStatus::Skipped => BUSY,
    };
    let (status, name) = (check.status.to_string(), text::line(&check.name.replace('_', " ")));
    let mut lines = vec![format!("{style}{status:<8}{style:#} {name:<width$}  {}", text::line(&check.message))];
    let said =
        check.scheduler_output.iter().flat_map(|output| output.lines()).map(|line| format!("> {}", text::line(line)));
    let hint = check.hint.iter().map(|hint| format!("{BUSY}fix:{BUSY:#} {}", text::line(hint)));
    lines.extend(said.chain(hint).map(|line| format!("{:indent$}{line}", "", indent = width + 11)));
    lines.join("\n")
}
