//! The error that the consistency checks return.

use std::path::{Path, PathBuf};

use sfmvit_annotations::FileLocation;

/// An inconsistency between input files.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{location}: {reason}", path.display())]
pub struct Mismatch {
    /// The kind of inconsistency.
    pub kind: MismatchKind,
    /// The file that is most likely wrong.
    pub path: PathBuf,
    /// The location in `path` of a row that shows the inconsistency.
    pub location: FileLocation,
    /// The evidence and the remedy.
    pub reason: String,
}

/// The kind of a [`Mismatch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MismatchKind {
    /// The ground truth and the detections are swapped.
    SwappedFiles,
    /// The video ids or times differ.
    Keyframes,
    /// The detections' times are frame numbers.
    FrameNumbers,
    /// The action ids are numbered differently.
    ActionIds,
    /// No action name is in the label map.
    ActionNames,
}

impl Mismatch {
    pub(super) fn new(
        kind: MismatchKind,
        path: &Path,
        location: FileLocation,
        reason: String,
    ) -> Self {
        Self { kind, path: path.to_owned(), location, reason }
    }
}
