//! The key that leaves a job running, and Ctrl-C during a transfer, which reads and writes this machine's files on the
//! thread that hears the signal.

use crate::{exit, terminal};
use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};
use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
};

const PATIENCE: Duration = Duration::from_secs(2);

static IS_TRANSFERRING: AtomicBool = AtomicBool::new(false);

/// What a user presses to leave a job running.
pub(crate) const LEAVE_KEY: &str = if cfg!(windows) { "Ctrl-Break" } else { "Ctrl-\\" };

/// Returns when that key is pressed.
pub(crate) async fn leave_key() -> exit::Exit {
    #[cfg(unix)]
    let presses = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::quit());
    #[cfg(windows)]
    let presses = tokio::signal::windows::ctrl_break();
    let Ok(mut presses) = presses else { return std::future::pending().await };
    presses.recv().await;
    terminal::acknowledge_interrupt();
    exit::Exit::Code(exit::LEFT)
}

/// Runs `transfer` beside a thread that ends the process if a Ctrl-C goes unheard, because a local file system hangs.
pub(crate) async fn even_if_files_hang<T>(transfer: impl Future<Output = T>) -> T {
    let (main, (_running, ended)) = (Handle::current(), oneshot::channel::<()>());
    let (listening, is_listening) = oneshot::channel();
    let watching = async move {
        tokio::select! {
            biased;
            _ = ended => return,
            Ok(()) = tokio::signal::ctrl_c() => {}
            // Polled after the signal, which is only then being listened for.
            Err(()) = async { listening.send(()) } => return,
        }
        if tokio::time::timeout(PATIENCE, main.spawn(async {})).await.is_err() {
            terminal::warn("a file system on this machine does not answer");
            std::process::exit(exit::INTERRUPTED.into());
        }
    };
    // Without the thread, only that case is lost.
    _ = std::thread::Builder::new()
        .spawn(|| Builder::new_current_thread().enable_all().build().map(|it| it.block_on(watching)));
    #[cfg(unix)]
    let _masked = is_listening.await.is_ok().then(Masked::interrupts);
    #[cfg(not(unix))]
    drop(is_listening.await);
    IS_TRANSFERRING.store(true, Ordering::Relaxed);
    let outcome = transfer.await;
    IS_TRANSFERRING.store(false, Ordering::Relaxed);
    outcome
}

/// Keeps SIGINT from this thread while it lives. The kernel would otherwise leave the signal with a thread that hangs.
#[cfg(unix)]
struct Masked(nix::Result<nix::sys::signal::SigSet>);

#[cfg(unix)]
impl Masked {
    fn interrupts() -> Self {
        use nix::sys::signal::{SigSet, SigmaskHow, Signal};
        Self(SigSet::from(Signal::SIGINT).thread_swap_mask(SigmaskHow::SIG_BLOCK))
    }
}

#[cfg(unix)]
impl Drop for Masked {
    fn drop(&mut self) {
        _ = self.0.and_then(|before| before.thread_set_mask());
    }
}

/// Says what may be left, if a Ctrl-C has cut a transfer short.
pub(crate) fn mention_leftovers() {
    if IS_TRANSFERRING.swap(false, Ordering::Relaxed) {
        terminal::note(
            "repeat the command to go on; until then, a large file may stay beside its place as .rmproxy-part-*\n\
             in a project, whatever was overruled so far is kept in .rmproxy/replaced",
        );
    }
}
