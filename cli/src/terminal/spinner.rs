//! The one line on standard error that says what is awaited. Only a terminal gets it.
//!
//! Progress-bar libraries pad their line to the terminal's edge, where the `^C` that the terminal
//! echoes wraps around and leaves the line behind.

use super::text;
use std::{
    cell::RefCell,
    io::{self, IsTerminal, Write},
    time::Duration,
};
use tokio::task::JoinHandle;

const FRAMES: &str = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_TIME: Duration = Duration::from_millis(120);
const MENTION_AFTER: Duration = Duration::from_secs(5);
const ERASE_LINE: &str = "\r\x1b[2K";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

#[derive(Default)]
struct Spinner {
    message: String,
    animation: Option<JoinHandle<()>>,
    is_drawn: bool,
}

thread_local! {
    static SPINNER: RefCell<Spinner> = RefCell::default();
}

/// A wait that is over within one frame shows nothing.
pub(crate) fn show(message: &str) {
    if !io::stderr().is_terminal() {
        hide();
    } else if std::env::var_os("TERM").is_some_and(|name| name != "dumb") {
        SPINNER.with_borrow_mut(|spinner| {
            spinner.message = text::line(message);
            spinner.animation.get_or_insert_with(|| tokio::spawn(animate()));
        });
    }
}

/// Like `show`, but a log or an IDE's console hears of it too, in one line, if it lasts.
pub(crate) fn show_or_mention(message: &str) {
    if io::stderr().is_terminal() {
        show(message);
    } else if SPINNER.with_borrow(|spinner| spinner.message != message) {
        hide();
        let line = message.to_owned();
        let mention = tokio::spawn(async move {
            tokio::time::sleep(MENTION_AFTER).await;
            super::note(&line);
        });
        SPINNER.set(Spinner { message: message.into(), animation: Some(mention), is_drawn: false });
    }
}

async fn animate() {
    for frame in FRAMES.chars().cycle() {
        tokio::time::sleep(FRAME_TIME).await;
        SPINNER.with_borrow_mut(|spinner| {
            draw(&format!("{ERASE_LINE}{WRAP_OFF}{frame} {} {WRAP_ON}", spinner.message));
            spinner.is_drawn = true;
        });
    }
}

pub(crate) fn hide() {
    erase();
    if let Some(animation) = SPINNER.take().animation {
        animation.abort();
    }
}

/// Frees the line for a message. The next frame is drawn below it.
pub(super) fn erase() {
    if SPINNER.with_borrow_mut(|spinner| std::mem::take(&mut spinner.is_drawn)) {
        draw(ERASE_LINE);
    }
}

fn draw(sequence: &str) {
    let _ = io::stderr().write_all(sequence.as_bytes());
}
