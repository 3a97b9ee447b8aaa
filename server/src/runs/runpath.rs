//! Makes the stored copy of a program or library load its run's libraries.
//!
//! CMake, Meson and libtool write the build folder's absolute path into what they link. It is replaced in place by
//! one from `$ORIGIN`, which holds in every run. `LD_LIBRARY_PATH` would not do: an RPATH outranks it.

use super::paths::Roots;
use crate::limits;
use elf::{ElfStream, abi, endian::AnyEndian};
use std::{fs::File, io, os::unix::fs::FileExt, path::Path};

/// `path` is the file's in the project. False if a path into the shared folder was too short to be replaced.
pub(super) fn relocate(file: &File, path: &str, roots: &Roots) -> io::Result<bool> {
    let (mut magic, mut all_fit) = ([0; 4], true);
    if file.read_exact_at(&mut magic, 0).is_err() || magic != abi::ELFMAGIC {
        return Ok(true);
    }
    for (offset, old) in loader_paths(file.try_clone()?).unwrap_or_default() {
        let new = from_origin(&old, path, roots);
        if new.len() > old.len() {
            all_fit = false;
        } else if new != old {
            // The rest stays, since the linker may let a symbol's name share the end of this text.
            file.write_all_at(&[new.as_bytes(), b"\0"].concat(), offset)?;
        }
    }
    Ok(all_fit)
}

/// The texts that tell the loader where libraries are, each with its place in the file.
fn loader_paths(file: File) -> Option<Vec<(u64, String)>> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let dynamic = *elf.section_headers().iter().find(|section| section.sh_type == abi::SHT_DYNAMIC)?;
    let section = *elf.section_headers().get(dynamic.sh_link as usize)?;
    if dynamic.sh_size.max(section.sh_size) > limits::ELF_SECTION_BYTES {
        return None;
    }
    let is_wanted = |tag| [abi::DT_NEEDED, abi::DT_RPATH, abi::DT_RUNPATH].contains(&tag);
    let entries = elf.dynamic().ok()??.iter().filter(|entry| is_wanted(entry.d_tag));
    let offsets: Vec<_> = entries.take(limits::LINKED_FILES).map(|entry| entry.d_val()).collect();
    let strings = elf.section_data_as_strtab(&section).ok()?;
    let read = |offset: u64| {
        let text = strings.get(offset as usize).ok().filter(|text| text.len() <= limits::ELF_TEXT_BYTES)?;
        Some((section.sh_offset.checked_add(offset)?, text.to_owned()))
    };
    Some(offsets.into_iter().filter_map(read).collect())
}

fn from_origin(list: &str, path: &str, roots: &Roots) -> String {
    let origin = Path::new(path).parent().unwrap_or("".as_ref());
    let moved = |entry: &str| {
        let inside = roots.inside(entry.as_ref())?;
        let (up, rest) =
            origin.ancestors().enumerate().find_map(|(up, above)| Some((up, inside.strip_prefix(above).ok()?)))?;
        Some(format!("$ORIGIN{}/{}", "/..".repeat(up), rest.display()).trim_end_matches('/').to_owned())
    };
    list.split(':').map(|entry| moved(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_into_the_shared_folder_change() {
        let roots = Roots::of("/nowhere/heat".as_ref());
        for (list, path, expected) in [
            ("/nowhere/heat/build", "build/heat", "$ORIGIN"),
            ("/opt/mpi/lib:/nowhere/heat/build/lib::", "build/bin/heat", "/opt/mpi/lib:$ORIGIN/../lib::"),
            ("/nowhere/heat", "a/b/heat", "$ORIGIN/../.."),
            ("/nowhere/heat/lib/libm.so", "heat", "$ORIGIN/lib/libm.so"),
            ("/nowhere/heat2:libc.so.6:$ORIGIN/x", "heat", "/nowhere/heat2:libc.so.6:$ORIGIN/x"),
        ] {
            assert_eq!(from_origin(list, path, &roots), expected);
        }
    }
}
