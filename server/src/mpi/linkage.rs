//! Follows a program's libraries as the dynamic loader would, until one is an MPI. It blocks.

use crate::limits;
use elf::{ElfStream, abi, endian::AnyEndian};
use parking_lot::Mutex;
use rmproxy_adapters::mpi::kind_of_library;
use rmproxy_protocol::MpiKind;
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

pub(super) struct MpiLibrary {
    pub kind: MpiKind,
    pub name: String,
    pub path: Option<PathBuf>,
    /// It was found through a path that is written in the program or one of its libraries.
    pub is_pinned: bool,
    pub needs: Vec<String>,
}

/// What an ELF file asks of the loader.
#[derive(Default)]
struct Object {
    /// The loader passes over libraries of another word size or processor.
    machine: (bool, u16),
    needs: Vec<String>,
    rpath: Option<String>,
    runpath: Option<String>,
}

/// Device, inode and time of change.
type Identity = (u64, u64, i64, i64);

static OBJECTS: Mutex<BTreeMap<Identity, Option<Arc<Object>>>> = Mutex::new(BTreeMap::new());

static SYSTEM_FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut folders = configured_folders("/etc/ld.so.conf".as_ref(), 3);
    folders.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(PathBuf::from));
    folders
});

fn configured_folders(file: &Path, depth: u8) -> Vec<PathBuf> {
    let text = fs::read_to_string(file).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    let folders = lines.flat_map(|line| match line.strip_prefix("include") {
        Some(pattern) if depth > 0 => {
            let files = glob::glob(&file.with_file_name("").join(pattern.trim()).to_string_lossy());
            files.into_iter().flatten().flatten().flat_map(|file| configured_folders(&file, depth - 1)).collect()
        }
        _ => Vec::from_iter(line.starts_with('/').then(|| line.into())),
    });
    folders.collect()
}

fn object(path: &Path) -> Option<Arc<Object>> {
    let found = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let identity = (found.dev(), found.ino(), found.ctime(), found.ctime_nsec());
    if let Some(known) = OBJECTS.lock().get(&identity) {
        return known.clone();
    }
    let read = parse(File::open(path).ok()?).map(Arc::new);
    let mut objects = OBJECTS.lock();
    if objects.len() >= limits::LINKED_FILES {
        objects.clear();
    }
    objects.insert(identity, read.clone());
    read
}

fn parse(file: File) -> Option<Object> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let dynamic = *elf.section_headers().iter().find(|section| section.sh_type == abi::SHT_DYNAMIC)?;
    let strings = *elf.section_headers().get(dynamic.sh_link as usize)?;
    if dynamic.sh_size.max(strings.sh_size) > limits::ELF_SECTION_BYTES {
        return None;
    }
    let mut object =
        Object { machine: (elf.ehdr.class == elf::file::Class::ELF64, elf.ehdr.e_machine), ..Object::default() };
    let is_wanted = |tag| [abi::DT_NEEDED, abi::DT_RPATH, abi::DT_RUNPATH].contains(&tag);
    let entries = elf.dynamic().ok()??.iter().filter(|entry| is_wanted(entry.d_tag));
    let entries: Vec<_> = entries.take(limits::LINKED_FILES).map(|entry| (entry.d_tag, entry.d_val())).collect();
    let strings = elf.section_data_as_strtab(&strings).ok()?;
    for (tag, offset) in entries {
        let text = strings.get(offset as usize).ok().filter(|text| text.len() <= limits::ELF_TEXT_BYTES)?.to_owned();
        match tag {
            abi::DT_NEEDED => object.needs.push(text),
            abi::DT_RPATH => object.rpath = Some(text),
            _ => object.runpath = Some(text),
        }
    }
    Some(object)
}

/// `search_path` is the job's LD_LIBRARY_PATH, whose relative folders start at `cwd`.
pub(super) fn find_mpi(program: &Path, search_path: &str, cwd: &Path) -> Option<MpiLibrary> {
    let folders = |list: Option<&str>, owner: &Path| -> Vec<PathBuf> {
        let origin = owner.parent().unwrap_or(cwd).to_string_lossy();
        let list = list.filter(|list| !list.is_empty()).into_iter().flat_map(|list| list.split(':'));
        list.map(|folder| cwd.join(folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin))).collect()
    };
    let program = program.canonicalize().ok()?;
    let (root, from_environment) = (object(&program)?, folders(Some(search_path), &program));
    let (mut seen, mut looks) = (BTreeSet::new(), 0);
    let mut unread = VecDeque::from([(program, root.clone(), Vec::new())]);
    while let Some((path, owner, inherited)) = unread.pop_front() {
        // RPATH holds for a file's indirect needs too, and RUNPATH turns it off.
        let own = folders(owner.rpath.as_deref().filter(|_| owner.runpath.is_none()), &path);
        let (rpath, runpath) = ([own, inherited].concat(), folders(owner.runpath.as_deref(), &path));
        let first = if owner.runpath.is_none() { &rpath[..] } else { &[] };
        let places = [(first, true), (&from_environment, false), (&runpath, true), (&SYSTEM_FOLDERS, false)];
        for name in owner.needs.iter().filter(|name| seen.insert(name.to_string())) {
            let candidates =
                places.iter().flat_map(|(all, is_pinned)| all.iter().map(|folder| (folder.join(name), *is_pinned)));
            let found = candidates.inspect(|_| looks += 1).find_map(|(path, is_pinned)| {
                object(&path).filter(|found| found.machine == root.machine).map(|found| (path, found, is_pinned))
            });
            let needs = found.as_ref().map(|(_, found, _)| found.needs.clone()).unwrap_or_default();
            if let Some(kind) = kind_of_library(name.rsplit('/').next()?, &needs) {
                let (path, is_pinned) = found.map_or((None, false), |(path, _, is_pinned)| (Some(path), is_pinned));
                return Some(MpiLibrary { kind, name: name.clone(), path, is_pinned, needs });
            } else if seen_enough(looks, unread.len()) {
                return None;
            }
            unread.extend(found.map(|(path, found, _)| (path, found, rpath.clone())));
        }
    }
    None
}

/// The MPI that `dlopen` finds by its usual names: in one of the folders `own`, or else wherever the loader looks.
pub(super) fn first_installed(own: &[PathBuf], search_path: &str, cwd: &Path) -> Option<MpiLibrary> {
    const NAMES: [&str; 3] = ["libmpi.so", "libmpi.so.12", "libmpi.so.40"];
    let listed = search_path.split(':').filter(|folder| !folder.is_empty()).map(|folder| cwd.join(folder));
    let usual: Vec<_> = listed.chain(SYSTEM_FOLDERS.iter().cloned()).collect();
    let pinned = own.iter().flat_map(|folder| NAMES.map(|name| (folder.join(name), true)));
    let others = NAMES.iter().flat_map(|name| usual.iter().map(move |folder| (folder.join(name), false)));
    pinned.chain(others).find_map(|(path, is_pinned)| {
        let needs = object(&path)?.needs.clone();
        let name = path.canonicalize().ok()?.file_name()?.to_str()?.to_owned();
        Some(MpiLibrary { kind: kind_of_library(&name, &needs)?, name, path: Some(path), is_pinned, needs })
    })
}

fn seen_enough(looks: usize, waiting: usize) -> bool {
    looks > limits::LIBRARY_LOOKS || waiting > limits::LINKED_FILES
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_program_has_no_mpi(damage in prop::collection::vec((0usize..2_048, any::<bool>(), any::<u8>()), 0..40)) {
            let mut bytes = fs::read("/bin/sh").unwrap();
            let last = bytes.len() - 1;
            // The headers are at both ends.
            for (at, from_end, byte) in damage {
                bytes[if from_end { last - at } else { at }] = byte;
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(file.path(), bytes).unwrap();
            prop_assert!(find_mpi(file.path(), "", "/".as_ref()).is_none());
        }
    }
}
