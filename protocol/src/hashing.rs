//! The hash by which both ends compare files.

use sha2::{Digest, Sha256};

#[derive(Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }
}

pub fn of_bytes(bytes: &[u8]) -> String {
    let mut hasher = Hasher::default();
    hasher.add(bytes);
    hasher.hex()
}

/// What stands for the hash of a symbolic link.
pub fn of_link(target: &str) -> String {
    format!("link:{target}")
}

/// The name under which a file grows until it is whole. It is short whatever the file's own name is.
pub fn partial_name(name: &[u8]) -> String {
    format!("{PARTIAL_PREFIX}{}", &of_bytes(name)[..16])
}

pub const PARTIAL_PREFIX: &str = ".rmproxy-part-";

/// Whether the last name in `path` is that of an unfinished file.
pub fn is_partial(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with(PARTIAL_PREFIX))
}
