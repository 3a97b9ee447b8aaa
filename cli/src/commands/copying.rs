//! `put` and `get`.

use crate::{
    arguments::Options,
    exit::{self, Exit, Outcome},
    interrupts::even_if_files_hang,
    terminal::{self, progress, text},
};
use rmproxy_client::copying::{self, Copied, Put};

pub(super) async fn put(options: &Options, paths: Vec<String>) -> Outcome {
    let paths = copying::split(options.project.as_ref(), paths)?;
    let (put, mut link) = (Put::check(&paths)?, options.connect().await?);
    let (copied, target) = even_if_files_hang(put.send(&mut link, options.project.as_ref())).await?;
    print(options, &copied, "sent", &options.host().map_or(target.clone(), |host| format!("{host}:{target}")))
}

pub(super) async fn get(options: &Options, paths: Vec<String>) -> Outcome {
    let paths = copying::split(options.project.as_ref(), paths)?;
    let mut link = options.connect().await?;
    let (copied, mut failures) = even_if_files_hang(copying::get(&mut link, options.project.as_ref(), &paths)).await?;
    failures.dedup();
    failures.iter().for_each(|error| terminal::report(error, options.json));
    if failures.is_empty() {
        print(options, &copied, "copied", &paths.target)
    } else {
        Err(Exit::Code(exit::OWN_FAILURE))
    }
}

fn print(options: &Options, copied: &Copied, verb: &str, target: &str) -> Outcome {
    if options.json {
        return terminal::print_json(copied);
    }
    let (files, size) = (progress::files(copied.files), progress::size(copied.bytes));
    let rest = if copied.unchanged > 0 { format!("; {} there already", copied.unchanged) } else { String::new() };
    terminal::print(&text::line(&format!("{verb} {files} ({size}) to {target}{rest}")))
}
