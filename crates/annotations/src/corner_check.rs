//! Detection of boxes in the format x, y, width, height.

use crate::{BoundingBox, ParseError};

/// Counts inverted boxes. A single one is valid, but many indicate the format x, y, width, height.
#[derive(Debug, Default)]
pub(crate) struct CornerCheck {
    inverted_count: u64,
    total_count: u64,
}

impl CornerCheck {
    pub fn add(&mut self, bounds: BoundingBox) {
        self.total_count += 1;
        self.inverted_count += u64::from(bounds.x2() < bounds.x1() || bounds.y2() < bounds.y1());
    }

    /// Fails if at least 5 boxes, and more than a fifth of all boxes, are inverted.
    pub fn validate(&self) -> Result<(), ParseError> {
        let Self { inverted_count, total_count } = *self;
        if inverted_count >= 5 && inverted_count * 5 > total_count {
            return Err(ParseError::InvertedBoxes { inverted_count, total_count });
        }
        Ok(())
    }
}
