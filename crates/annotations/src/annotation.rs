//! One row of ground truth.

use std::ops::Range;

use crate::{BoundingBox, FileLocation, KeyframeId};

/// One ground-truth action of one person.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    /// The video and time.
    pub keyframe: KeyframeId,
    /// The person's box.
    pub bounds: BoundingBox,
    /// The action's id in the label map. The 0-based ids of Chaotic World files are converted.
    pub action: u32,
    /// The 1-based frame number, if the file has one.
    pub frame: Option<u64>,
    /// The person id, if the file has a non-negative integer one.
    pub person: Option<u64>,
    /// The action's frame range, if the file has one.
    pub span: Option<Range<u64>>,
    /// The row's location in its file.
    pub location: FileLocation,
}

impl Annotation {
    /// Creates an annotation with only the fields that evaluation requires.
    pub fn new(keyframe: KeyframeId, bounds: BoundingBox, action: u32) -> Self {
        Self {
            keyframe,
            bounds,
            action,
            frame: None,
            person: None,
            span: None,
            location: FileLocation::File,
        }
    }
}
