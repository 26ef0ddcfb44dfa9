//! Digests for detecting that the inputs of a stored result have changed.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use sha2::{Digest, Sha256};

/// A SHA-256 digest of a sequence of values and files.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint(Sha256);

impl Fingerprint {
    const BLOCK_COUNT: u64 = 16;
    const BLOCK_BYTES: u64 = 4096;

    /// Adds raw bytes.
    pub fn with_bytes(self, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        Self(self.0.chain_update((bytes.len() as u64).to_le_bytes()).chain_update(bytes))
    }

    /// Adds a value's `Debug` text. Use only primitive types if the digest must be stable across
    /// releases.
    pub fn with_value(self, value: impl Debug) -> Self {
        self.with_bytes(format!("{value:?}"))
    }

    /// Adds a file's canonical path, size and modification time, or the fact that it does not exist.
    pub fn with_file_version(self, path: &Path) -> Self {
        let version =
            path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
        self.with_value((path.canonicalize().ok(), version))
    }

    /// Adds a file's size and 64 KiB of its content, in evenly spaced blocks. A copy of the file gives
    /// the same digest.
    pub fn with_file_sample(self, path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let (size, mut sample) = (file.metadata()?.len(), Vec::new());
        let last_offset = size.saturating_sub(Self::BLOCK_BYTES);
        for index in 0..Self::BLOCK_COUNT {
            file.seek(SeekFrom::Start(last_offset * index / (Self::BLOCK_COUNT - 1)))?;
            (&file).take(Self::BLOCK_BYTES).read_to_end(&mut sample)?;
        }
        Ok(self.with_value(size).with_bytes(sample))
    }

    /// The digest, as 64 hexadecimal digits.
    pub fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
