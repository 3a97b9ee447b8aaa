//! Finds a binary's DWARF, in the file or in a separate one where gdb would look, and asks it for lines.

use super::{
    binary::{map, symbol_in},
    names,
};
use addr2line::Loader;
use memmap2::Mmap;
use object::{Object, read::elf::NativeElfFile};
use rmproxy_protocol::stacks::Frame;
use std::{
    fs::File,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub(super) struct DebugInfo {
    loader: Loader,
    /// A separate file also has the symbols that were stripped.
    separate: Option<Mmap>,
}

impl DebugInfo {
    pub(super) fn find(elf: &NativeElfFile, file: &File, path: &str) -> Option<Self> {
        let folder = Path::new(path).parent()?;
        if elf.has_debug_symbols() {
            return Some(Self { loader: load(elf, file, folder)?, separate: None });
        }
        let id = elf.build_id().ok().flatten();
        let link = elf.gnu_debuglink().ok().flatten();
        let linked = link.and_then(|(name, _)| str::from_utf8(name).ok()).into_iter().flat_map(|name| {
            let mirror = Path::new(DEBUG_FOLDER).join(own_name(folder));
            [folder.join(name), folder.join(".debug").join(name), mirror.join(name)]
        });
        id.and_then(by_build_id).into_iter().chain(linked).find_map(|path| {
            let file = File::open(&path).ok()?;
            let bytes = map(&file)?;
            let separate = NativeElfFile::parse(&bytes[..]).ok().filter(Object::has_debug_symbols)?;
            // The file of another build would give wrong lines.
            let is_of_this_build = match id {
                Some(id) => separate.build_id().ok()? == Some(id),
                None => crc32fast::hash(&bytes) == link?.1,
            };
            let loader = is_of_this_build.then(|| load(&separate, &file, path.parent()?))??;
            Some(Self { loader, separate: Some(bytes) })
        })
    }

    pub(super) fn symbol(&self, address: u64) -> Option<String> {
        symbol_in(&NativeElfFile::parse(&self.separate.as_ref()?[..]).ok()?, address)
    }

    /// The calls that were inlined at an address, and last the function that holds them. Names may be empty.
    pub(super) fn frames(&self, address: u64) -> Vec<Frame> {
        let (mut found, mut frames) = (self.loader.find_frames(address).ok(), Vec::new());
        while let Some(frame) = found.as_mut().and_then(|found| found.next().ok()?) {
            let file = frame.location.as_ref().and_then(|it| it.file).map(|file| names::tidy(file.as_ref()));
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok()).unwrap_or_default();
            let line = frame.location.and_then(|it| it.line);
            frames.push(Frame { file, line, inlined: true, ..Frame::named(name) });
        }
        frames
    }
}

/// Relative, and without the `/proc/PID/root` through which we reach it.
fn own_name(folder: &Path) -> PathBuf {
    folder.components().skip(if folder.starts_with("/proc") { 4 } else { 1 }).collect()
}

fn by_build_id(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
    Some(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

/// Distributions move what a package's files share into one more file, with `dwz`.
fn load(elf: &NativeElfFile, file: &File, folder: &Path) -> Option<Loader> {
    let shared = elf.gnu_debugaltlink().ok().flatten().and_then(|(name, id)| {
        let named = str::from_utf8(name).ok().map(|name| folder.join(name));
        named.into_iter().chain(by_build_id(id)).find(|path| path.is_file())
    });
    Loader::new_with_sup(format!("/proc/self/fd/{}", file.as_raw_fd()), shared).ok()
}
