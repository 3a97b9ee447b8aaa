//! Has gdb read a library's symbols only when they are needed. An MPI brings dozens, and each rank's gdb reads its own.

use super::{
    Rank,
    link::{Library, file_name},
};
use crate::{gdb::Failure, mi::Value};
use rmproxy_protocol::stacks::{is_mpi_library, is_runtime_library};

const SYSTEM_FOLDERS: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"];

impl Library {
    pub(super) fn name(&self) -> &str {
        file_name(&self.path)
    }

    /// Whether it may be the user's, or has what values need: libc's threads and `malloc`, and the printers of C++.
    pub(super) fn is_needed(&self) -> bool {
        let (path, name) = (&self.path, self.name());
        let is_foreign = SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it)) || is_mpi_library(name);
        name.starts_with("libc.so") || name.starts_with("libstdc++") || !(is_foreign || name.starts_with("mca_"))
    }

    /// Whether the frame is in this library.
    pub(super) fn has(&self, frame: &Value) -> bool {
        let is_inside = |address| self.code.iter().any(|range| range.contains(&address));
        frame.text("from") == Some(&self.path) || super::link::address(frame, "addr").is_some_and(is_inside)
    }
}

impl Rank {
    pub(super) async fn read_libraries(&mut self, is_wanted: impl Fn(&Library) -> bool) -> Result<(), Failure> {
        let (mut runtimes, mut others) = (Vec::new(), Vec::new());
        for library in self.link.libraries.iter_mut().filter(|it| !it.is_read && is_wanted(it)) {
            library.is_read = true;
            // With the loader's symbols, a `step` need not go through it instruction by instruction.
            let is_folded = is_runtime_library(library.name()) && !is_loader(library.name());
            if is_folded { &mut runtimes } else { &mut others }.push(pattern(&library.path));
        }
        if !runtimes.is_empty() {
            let folders = self.hide_debug_files().await?;
            self.read_matching(&runtimes).await?;
            self.show_debug_files(folders).await?;
        }
        self.read_matching(&others).await
    }

    /// Keeps gdb from the system's separate debug information, and returns its folders.
    ///
    /// libc's frames are folded away, and unpacking its debug information would take most of a gdb's start.
    pub(super) async fn hide_debug_files(&mut self) -> Result<String, Failure> {
        let folders = self.link.run("-gdb-show debug-file-directory").await?.results;
        self.link.console("set debug-file-directory /nonexistent").await?;
        Ok(folders.text("value").unwrap_or("/usr/lib/debug").into())
    }

    pub(super) async fn show_debug_files(&mut self, folders: String) -> Result<(), Failure> {
        self.link.console(&format!("set debug-file-directory {folders}")).await.map(drop)
    }

    /// A library that cannot be read is left as it is.
    async fn read_matching(&mut self, patterns: &[String]) -> Result<(), Failure> {
        if patterns.is_empty() {
            return Ok(());
        }
        match self.link.console(&format!("sharedlibrary {}", patterns.join(r"\|"))).await {
            Err(Failure::Gone) => Err(Failure::Gone),
            _ => Ok(()),
        }
    }
}

pub(super) fn is_loader(library: &str) -> bool {
    library.starts_with("ld-") || library.starts_with("ld64.so")
}

/// A regular expression for the path. It may match a few more.
fn pattern(path: &str) -> String {
    path.chars().map(|c| if c.is_ascii_alphanumeric() || c == '/' { c.to_string() } else { any(c) }).collect()
}

/// gdb may match by bytes.
fn any(character: char) -> String {
    if character.is_ascii() { ".".into() } else { ".*".into() }
}
