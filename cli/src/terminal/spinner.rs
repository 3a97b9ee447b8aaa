//! The one line on standard error that says what is awaited. Only a terminal gets it.

use super::text;
use indicatif::{ProgressBar, ProgressStyle};
use std::{
    cell::RefCell,
    io::{self, IsTerminal},
    time::Duration,
};

const FRAME: Duration = Duration::from_millis(120);

thread_local! {
    static SHOWN: RefCell<Option<ProgressBar>> = const { RefCell::new(None) };
}

pub(crate) fn show(message: &str) {
    if io::stderr().is_terminal() {
        SHOWN.with_borrow_mut(|shown| shown.get_or_insert_with(start).set_message(text::line(message)));
    }
}

fn start() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style);
    spinner.enable_steady_tick(FRAME);
    spinner
}

pub(crate) fn hide() {
    if let Some(spinner) = SHOWN.take() {
        spinner.finish_and_clear();
    }
}

/// Takes the spinner off the screen while `print` runs.
pub(super) fn suspend(print: impl FnOnce()) {
    SHOWN.with_borrow(|shown| match shown {
        Some(spinner) => spinner.suspend(print),
        None => print(),
    });
}
