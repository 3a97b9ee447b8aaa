//! Attaches a gdb to its rank, and takes a held rank to the start of its program.

use super::{Rank, link::file_name};
use crate::{gdb::Failure, values};
use futures_util::future::join_all;
use rmproxy_protocol::debug::{RankState, RankStatus, StopReason};

pub(super) const ARGUMENTS: &[&str] = &["--interpreter=mi", "--nx", "--quiet"];

/// An older gdb refuses some of these, which does no harm.
const SETTINGS: &[&str] = &[
    "-gdb-set mi-async on",
    "-gdb-set confirm off",
    "-gdb-set pagination off",
    "-gdb-set width 0",
    "-gdb-set debuginfod enabled off",
    "-gdb-set exec-file-mismatch off",
    "-gdb-set auto-solib-add off",
    "-gdb-set print thread-events off",
    "-gdb-set print inferior-events off",
    "-gdb-set unwindonsignal on",
    // Signals that ask for a checkpoint or an end are the program's business. Only crashes stop it.
    r#"-interpreter-exec console "handle all nostop noprint pass""#,
    r#"-interpreter-exec console "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT SIGSYS SIGINT stop print pass""#,
    r#"-interpreter-exec console "handle SIGWINCH SIGSTOP stop print nopass""#,
];

/// Does what glibc's `setlinebuf(stdout)` does, so that a rank's output is seen when it stops, though it goes to a file.
const LINE_BUFFERING: &str = r#"-data-evaluate-expression --language c "*(int *) &_IO_2_1_stdout_ |= 0x200""#;

/// Where programs start. A Fortran program also has a `main`, which the compiler has written.
const MAINS: [&str; 2] = ["MAIN__", "main"];

impl Rank {
    pub(super) async fn attach(&mut self, pid: i32, is_held: bool) -> Result<(), Failure> {
        let gdb = self.link.gdb.clone();
        self.link.during(join_all(SETTINGS.iter().chain(values::SETTINGS).map(|command| gdb.run(command)))).await;
        // This path also leads to a program that has been rebuilt since. The shim's symbols are of no use.
        let load = if is_held { "-file-exec-file" } else { "-file-exec-and-symbols" };
        _ = self.link.run(&format!("{load} /proc/{pid}/exe")).await;
        let folders = self.hide_debug_files().await?;
        self.link.run(&format!("-target-attach {pid}")).await?;
        self.link.until_stopped().await?;
        self.link.stop = None;
        self.show_debug_files(folders).await
    }

    /// Makes the first stop.
    pub(super) async fn begin(&mut self, is_held: bool) -> Result<(), Failure> {
        let has_arrived = !is_held || self.run_to_main().await?;
        if let Ok(reply) = self.link.console("info proc exe").await {
            let path = reply.console.split_once("exe = '").map(|(_, path)| path.trim_end().trim_end_matches('\''));
            self.program = path.map(|path| file_name(path).trim_end_matches(" (deleted)").into());
        }
        if has_arrived {
            if is_held {
                _ = self.link.run(LINE_BUFFERING).await;
            }
            self.link.stop = None;
            let reason = if is_held { StopReason::Entry } else { StopReason::Attach };
            self.halt(RankStatus { reason: Some(reason), ..RankStatus::default() }).await?;
        }
        self.absorb().await?;
        self.catch_aborts().await;
        if self.status.state == RankState::Stopped && !self.stack(None).await?.has_source() {
            let program = self.program.as_deref().unwrap_or("the program");
            let text = format!("{program} has no debug information, so there are no source lines or variables");
            let hint = "compile it with -g; a script that starts the program belongs in the spec's `wrapper`";
            self.board.send_modify(|board| board.remark(self.number, text, Some(hint.into())));
        }
        Ok(())
    }

    /// False if the rank has crashed or ended before.
    async fn run_to_main(&mut self) -> Result<bool, Failure> {
        self.link.console("tcatch exec").await?;
        if !self.run_until("exec").await? {
            return Ok(false);
        }
        for main in MAINS {
            match self.link.console(&format!("tbreak -qualified {main}")).await {
                Ok(reply) if reply.console.contains("Temporary breakpoint") => {
                    let folders = self.hide_debug_files().await?;
                    let has_arrived = self.run_until("breakpoint-hit").await?;
                    return self.show_debug_files(folders).await.map(|()| has_arrived);
                }
                Err(Failure::Gone) => return Err(Failure::Gone),
                _ => {}
            }
        }
        // A stripped program stays at its first instruction.
        Ok(true)
    }

    /// Whether the next stop has this reason.
    async fn run_until(&mut self, reason: &str) -> Result<bool, Failure> {
        loop {
            self.link.stop = None;
            self.link.run("-exec-continue").await?;
            self.link.until_stopped().await?;
            if let Some(stop) = self.link.stop.as_ref().filter(|stop| !super::stops::is_interruption(stop)) {
                return Ok(stop.text("reason") == Some(reason));
            }
        }
    }
}
