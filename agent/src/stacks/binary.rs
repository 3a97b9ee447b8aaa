//! A program or library that a process has mapped: its code, its symbols and its rules for unwinding.

use super::{
    debug_info::DebugInfo,
    memory::{self, Mapping},
};
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, NativeEndian, RegisterRule, UnwindSection};
use memmap2::Mmap;
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
    elf::PT_GNU_EH_FRAME,
    read::elf::{NativeElfFile, ProgramHeader},
};
use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    fs::File,
    ops::Range,
    rc::Rc,
};

/// The start of a file has its headers and its build id, and the loader changes nothing there.
const HEAD_BYTES: usize = 1_024;
/// The most that is copied from memory of a library whose file is gone.
const LARGEST_COPY: u64 = 256 << 20;
/// Where ELF's header says where the sections' headers are, and how many: they are not loaded.
const SECTION_FIELDS: [Range<usize>; 2] = [0x28..0x30, 0x3c..0x40];

pub(super) struct Binary {
    pub name: String,
    /// As this process reaches it, also in a container.
    path: String,
    file: Option<File>,
    bytes: Box<dyn AsRef<[u8]>>,
    /// The address of each loaded part of the file.
    segments: Vec<(u64, Range<u64>)>,
    eh_frame_hdr: Option<u64>,
    eh_frame: Option<u64>,
    rules: RefCell<HashMap<u64, Option<Rc<Rules>>>>,
    debug_info: OnceCell<Option<DebugInfo>>,
}

/// How to get from one address to its caller.
pub(super) struct Rules {
    pub function: u64,
    pub frame_address: CfaRule<usize>,
    pub registers: Vec<(gimli::Register, RegisterRule<usize>)>,
    pub is_signal_frame: bool,
}

pub(super) fn map(file: &File) -> Option<Mmap> {
    // SAFETY: a file that is cut short meanwhile ends this process, which is why the agent leaves it to a helper.
    unsafe { Mmap::map(file) }.ok()
}

impl Binary {
    /// The file that was mapped, even if its name now means another. Failing that, what the process's memory has of it.
    pub(super) fn open(pid: i32, mapping: &Mapping, all: &[Mapping]) -> Option<Self> {
        let parts = Vec::from_iter(all.iter().filter(|it| it.identity == mapping.identity && it.path == mapping.path));
        let head = parts.iter().find(|it| it.offset == 0).map(|it| memory::read(pid, it.start, HEAD_BYTES));
        let head = head.filter(|head| !head.is_empty());
        let (path, program) = (format!("/proc/{pid}/root{}", mapping.path), format!("/proc/{pid}/exe"));
        let is_program = std::fs::read_link(&program)
            .is_ok_and(|link| link.to_string_lossy().trim_end_matches(" (deleted)") == mapping.path);
        let by_name = (head.is_some() || !mapping.is_deleted) && mapping.path.starts_with('/');
        let candidates = [(is_program, &program), (by_name, &path), (by_name, &mapping.path)];
        let found = candidates.into_iter().filter(|(is_wanted, _)| *is_wanted).find_map(|(_, path)| {
            let file = File::open(path).ok()?;
            let bytes = map(&file).filter(|bytes| head.as_ref().is_none_or(|head| bytes.starts_with(head)))?;
            Some((Some(file), Box::new(bytes) as Box<dyn AsRef<[u8]>>))
        });
        let (file, bytes) = found.or_else(|| Some((None, Box::new(copy_from_memory(pid, &parts)?))))?;
        let elf = NativeElfFile::parse((*bytes).as_ref()).ok()?;
        let segments = elf.segments().map(|it| (it.address(), it.file_range()));
        let segments = segments.map(|(address, (start, size))| (address, start..start.saturating_add(size))).collect();
        let header = elf.elf_program_headers().iter().find(|it| it.p_type(elf.endian()) == PT_GNU_EH_FRAME);
        Some(Self {
            name: mapping.file_name().into(),
            path: if head.is_some() { path } else { mapping.path.clone() },
            eh_frame_hdr: header.map(|header| header.p_vaddr(elf.endian())),
            eh_frame: elf.section_by_name(".eh_frame").map(|section| section.address()),
            segments,
            file,
            bytes,
            rules: RefCell::default(),
            debug_info: OnceCell::new(),
        })
    }

    fn elf(&self) -> Option<NativeElfFile<'_>> {
        NativeElfFile::parse((*self.bytes).as_ref()).ok()
    }

    /// The address, as the file's own tables count, of a place in the file.
    pub(super) fn address_of(&self, offset: u64) -> Option<u64> {
        let (address, range) = self.segments.iter().find(|(_, range)| range.contains(&offset))?;
        address.checked_add(offset - range.start)
    }

    /// From an address to the end of its segment.
    pub(super) fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.segments.iter().find_map(|(start, range)| {
            let offset = range.start.checked_add(address.checked_sub(*start)?).filter(|it| range.contains(it))?;
            (*self.bytes).as_ref().get(offset as usize..range.end as usize)
        })
    }

    /// `.eh_frame`, and the addresses that its pointers count from.
    pub(super) fn unwind_section(&self) -> Option<(EhFrame<EndianSlice<'_, NativeEndian>>, BaseAddresses)> {
        let address = self.eh_frame.or_else(|| self.index()?.eh_frame_ptr().direct().ok())?;
        let mut section = EhFrame::new(self.bytes_at(address)?, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            section.set_vendor(gimli::Vendor::AArch64);
        }
        let bases = BaseAddresses::default().set_eh_frame(address);
        Some((section, bases.set_eh_frame_hdr(self.eh_frame_hdr.unwrap_or_default())))
    }

    fn index(&self) -> Option<gimli::ParsedEhFrameHdr<EndianSlice<'_, NativeEndian>>> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.eh_frame_hdr?);
        EhFrameHdr::new(self.bytes_at(self.eh_frame_hdr?)?, NativeEndian).parse(&bases, 8).ok()
    }

    pub(super) fn rules(&self, address: u64) -> Option<Rc<Rules>> {
        self.rules.borrow_mut().entry(address).or_insert_with(|| self.find_rules(address).map(Rc::new)).clone()
    }

    fn find_rules(&self, address: u64) -> Option<Rules> {
        let ((section, bases), index) = (self.unwind_section()?, self.index());
        let entry = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
            None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        let (entry, mut context) = (entry.ok()?, gimli::UnwindContext::new());
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;
        Some(Rules {
            function: entry.initial_address(),
            frame_address: row.cfa().clone(),
            registers: row.registers().cloned().collect(),
            is_signal_frame: entry.is_signal_trampoline(),
        })
    }

    /// The function at an address, by the symbols of the file itself.
    pub(super) fn symbol(&self, address: u64) -> Option<String> {
        symbol_in(&self.elf()?, address)
    }

    /// Where the function at an address begins, by the symbols of the file itself.
    pub(super) fn symbol_start(&self, address: u64) -> Option<u64> {
        symbols_at(&self.elf()?, address).next().map(|symbol| symbol.address())
    }

    /// The function whose address the loader puts in a slot of the global offset table.
    pub(super) fn import(&self, slot: u64) -> Option<String> {
        let elf = self.elf()?;
        let (_, relocation) = elf.dynamic_relocations()?.find(|(address, _)| *address == slot)?;
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        Some(elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?.name().ok()?.into())
    }

    pub(super) fn debug_info(&self) -> Option<&DebugInfo> {
        self.debug_info.get_or_init(|| DebugInfo::find(&self.elf()?, self.file.as_ref()?, &self.path)).as_ref()
    }
}

fn symbols_at<'data>(elf: &NativeElfFile<'data>, address: u64) -> impl Iterator<Item = impl ObjectSymbol<'data>> {
    elf.symbols().chain(elf.dynamic_symbols()).filter(move |symbol| {
        address.checked_sub(symbol.address()).is_some_and(|offset| offset < symbol.size())
            && symbol.kind() == SymbolKind::Text
    })
}

/// Of several names, MPI's profiling name, which tells it from a user's function, or else the plainest.
pub(super) fn symbol_in(elf: &NativeElfFile, address: u64) -> Option<String> {
    let underscores = |name: &str| name.bytes().take_while(|byte| *byte == b'_').count();
    let names = symbols_at(elf, address).filter_map(|symbol| symbol.name().ok());
    names.min_by_key(|name| (!name.starts_with("PMPI_"), underscores(name), name.len())).map(String::from)
}

/// The loaded parts of a file, each at its place. They have the rules for unwinding, but no table of sections.
fn copy_from_memory(pid: i32, parts: &[&Mapping]) -> Option<Vec<u8>> {
    let mut image = Vec::new();
    for part in parts.iter().filter(|part| part.is_readable && !part.path.is_empty()) {
        let (start, size) = (part.offset as usize, part.end - part.start);
        let is_elf = || if start == 0 { memory::read(pid, part.start, 4) == b"\x7fELF" } else { !image.is_empty() };
        (part.offset.checked_add(size)? <= LARGEST_COPY && is_elf()).then_some(())?;
        let bytes = memory::read(pid, part.start, size as usize);
        image.resize(image.len().max(start + bytes.len()), 0);
        image[start..][..bytes.len()].copy_from_slice(&bytes);
    }
    // The kernel's own library is mapped whole.
    if NativeElfFile::parse(&image[..]).is_err() {
        for field in SECTION_FIELDS {
            image.get_mut(field)?.fill(0);
        }
    }
    Some(image)
}
