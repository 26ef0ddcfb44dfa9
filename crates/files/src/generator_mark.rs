//! Recognising the files that sfmvit wrote.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::GENERATOR_MARK;

/// The length of the prefix that is searched.
const HEADER_BYTES: u64 = 1 << 16;

/// Whether the header of the file at `path` contains [`GENERATOR_MARK`].
pub fn has_generator_mark(path: &Path) -> io::Result<bool> {
    let mut header = Vec::new();
    File::open(path)?.take(HEADER_BYTES).read_to_end(&mut header)?;
    Ok(String::from_utf8_lossy(&header).contains(GENERATOR_MARK))
}
