//! The intermediate representation that the readers of all layouts produce.

use std::ops::Range;
use std::path::PathBuf;

use crate::FileLocation;

/// The content of a dataset's lists or class directories, before class indices are assigned.
pub struct Listing {
    /// Whether the lists are those of UCF101, HMDB51 or Kinetics.
    pub is_published: bool,
    pub label_map: Option<PathBuf>,
    pub splits: Vec<ListedSplit>,
}

pub struct ListedSplit {
    pub name: &'static str,
    /// The list file or directory, for error messages.
    pub source: PathBuf,
    pub entries: Vec<Entry>,
}

/// A listed video, with its class as written.
#[derive(Default)]
pub struct Entry {
    pub location: FileLocation,
    pub name: String,
    pub class: String,
    pub path: Option<PathBuf>,
    pub seconds: Option<Range<f64>>,
}
