//! Shows what the client's library has to say while it works.

use super::{BUSY, labelled, note, progress, say, spinner, warn};
use rmproxy_client::Event;

pub(crate) fn show(event: Event) {
    match event {
        Event::Note(message) => note(message),
        Event::Warning(message) => warn(message),
        // Start-up files on the host colour their banners and lay them out with tabs.
        Event::Login(line) => say(&anstream::adapter::strip_str(line).to_string().replace('\t', "    ")),
        Event::Reconnecting(cause) => {
            // ssh may have to prompt, and the spinner would overwrite that.
            spinner::hide();
            note(&format!("{cause}; reconnecting"));
        }
        Event::Stalled(path) => warn(&format!("waiting for {path}: its file system does not answer")),
        Event::Busy(activity) => spinner::show(activity),
        Event::Moving { progress, file } => spinner::show(&format!("{} {file}", progress::bar(progress))),
        Event::Resumed { file, offset } => note(&format!("resuming {file} after {}", progress::size(offset))),
        Event::Idle => spinner::hide(),
        Event::CopiesKept { host, folder, paths } => {
            let (count, list) = (progress::files(paths.len()), progress::list(paths.iter()));
            let place = host.map_or(folder.into(), |host| format!("{host}:{folder}"));
            note(&format!("the old version of {count} is kept in {place}:{list}"));
        }
        Event::LocalOnly { paths, first } => {
            note(&format!("folders that work only on this machine are not sent:{}", progress::list(paths.iter())));
            labelled(
                "hint",
                BUSY,
                &format!("to silence this, add them to a .gitignore; `exclude: ['!{first}']` sends one"),
            );
        }
    }
}
