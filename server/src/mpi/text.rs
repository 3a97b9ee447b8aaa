//! Reads the start of a program, which may be a script. It blocks.

use std::{fs::File, io::Read, path::Path};

/// How much of a program's text is read.
const TEXT_BYTES: u64 = 64 << 10;

/// The start of a file. It is empty for anything but a readable file.
pub(super) fn head(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(TEXT_BYTES).read_to_end(&mut bytes));
    }
    bytes
}
