//! A cluster's profile: which scheduler it has, and what a site or user has set for it.

mod file;
pub mod inside;
pub(crate) mod interconnects;
mod launcher;
mod load;
mod locks;
mod mistake;
mod settings;
mod shipped;
mod template;

pub(crate) use file::ProfileFile;
pub(crate) use launcher::BUILT_IN_LAUNCHERS;
pub use launcher::LauncherProfile;
pub use locks::{LocalCaps, Locks};
pub use settings::{BlueGeneProfile, Generation, InterconnectProfile, LocalProfile, Poll, Profile};
pub use shipped::ShippedProfile;
pub use template::{description, template};

#[cfg(test)]
mod tests;
