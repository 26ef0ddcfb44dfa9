//! Label map files.

mod file;
mod lines;
mod numbering;
mod parsed;
mod pbtxt;

use std::path::Path;

use crate::{LabelMap, Result};
pub use file::LabelFile;
pub use numbering::check_numbering;

/// Reads `label { name label_id }` or `item { name id }` blocks, `id: name` lines, a table with
/// a header, plain names (numbered from 1), or the action list of a sample or tube pickle.
///
/// To number plain names as a set of annotations does, use [`LabelFile::resolve_ids`].
pub fn read_label_map(path: impl AsRef<Path>) -> Result<LabelMap> {
    Ok(LabelFile::read(path)?.labels().clone())
}
