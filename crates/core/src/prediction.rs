//! Scored actions.

use std::cmp::Ordering;

use crate::{BoundingBox, KeyframeId};

/// One action of one box, with its score.
///
/// Predictions order by descending score, then by ascending action, x1, y1, x2 and y2.
/// Pruning and frame-mAP both use this order, so neither depends on the order of rows.
#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    /// The person's box.
    pub bounds: BoundingBox,
    /// The action's id in the label map.
    pub action: u32,
    /// The confidence score.
    pub score: f64,
}

impl Ord for Prediction {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Adding zero makes -0 tie with 0.
        let by_score = (other.score + 0.0).total_cmp(&(self.score + 0.0));
        by_score.then_with(|| (self.action, self.bounds).cmp(&(other.action, other.bounds)))
    }
}

impl PartialOrd for Prediction {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Prediction {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Prediction {}

/// One row of a detector's output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Detection {
    /// The video and time.
    pub keyframe: KeyframeId,
    /// The box, action and score.
    pub prediction: Prediction,
}
