//! Bounding boxes in normalised coordinates.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A box as fractions of the frame: left, top, right and bottom, each nominally in 0..1.
///
/// Detected boxes often extend outside the frame. Clipping would change their IoU, so coordinates up
/// to [`BoundingBox::OVERHANG`] outside 0..1 are preserved. A box may have zero area; see
/// [`BoundingBox::has_area`].
///
/// Boxes order by x1, y1, x2, y2, and serialise as those four numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f64; 4]", into = "[f64; 4]")]
pub struct BoundingBox([f64; 4]);

/// A coordinate is NaN or outside the normalised range.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "the box {0:?} is not within 0..1; if these are pixel coordinates, divide x by the frame's \
     width and y by its height"
)]
pub struct BoundingBoxError([f64; 4]);

impl BoundingBox {
    /// The maximum distance of a coordinate outside 0..1.
    pub const OVERHANG: f64 = 0.5;
    /// The whole frame.
    pub const FRAME: Self = Self([0.0, 0.0, 1.0, 1.0]);

    /// Creates a box from its corners.
    ///
    /// # Errors
    ///
    /// If a coordinate is NaN or more than [`Self::OVERHANG`] outside 0..1, as pixel coordinates are.
    pub fn new(x1: f64, y1: f64, x2: f64, y2: f64) -> Result<Self, BoundingBoxError> {
        let corners = [x1, y1, x2, y2];
        let valid_range = -Self::OVERHANG..=1.0 + Self::OVERHANG;
        if corners.iter().all(|value| valid_range.contains(value)) {
            // Adding zero turns -0 into 0, so that equal boxes have equal bits.
            Ok(Self(corners.map(|value| value + 0.0)))
        } else {
            Err(BoundingBoxError(corners))
        }
    }

    /// Creates a box from a network's x1, y1, x2, y2, clipped to 0..1. NaN becomes 0.
    pub fn clipped(corners: [f32; 4]) -> Self {
        Self(corners.map(|value| if value > 0.0 { widen(value.min(1.0)) } else { 0.0 }))
    }

    /// The left edge.
    pub fn x1(&self) -> f64 {
        self.0[0]
    }

    /// The top edge.
    pub fn y1(&self) -> f64 {
        self.0[1]
    }

    /// The right edge.
    pub fn x2(&self) -> f64 {
        self.0[2]
    }

    /// The bottom edge.
    pub fn y2(&self) -> f64 {
        self.0[3]
    }

    /// x1, y1, x2, y2.
    pub fn corners(&self) -> [f64; 4] {
        self.0
    }

    /// x1, y1, x2, y2, as network inputs.
    pub fn to_f32(&self) -> [f32; 4] {
        self.0.map(|value| value as f32)
    }

    /// Whether both the width and the height are positive.
    pub fn has_area(&self) -> bool {
        self.x1() < self.x2() && self.y1() < self.y2()
    }

    /// Intersection over union: 1 for equal boxes, 0 if they are disjoint or either has zero area.
    pub fn iou(&self, other: &Self) -> f64 {
        let width = self.x2().min(other.x2()) - self.x1().max(other.x1());
        let height = self.y2().min(other.y2()) - self.y1().max(other.y1());
        let intersection = width.max(0.0) * height.max(0.0);
        if intersection > 0.0 {
            intersection / (self.compute_area() + other.compute_area() - intersection)
        } else {
            0.0
        }
    }

    /// The width times the height, as a fraction of the frame.
    pub fn compute_area(&self) -> f64 {
        (self.x2() - self.x1()) * (self.y2() - self.y1())
    }
}

impl Eq for BoundingBox {}

impl Ord for BoundingBox {
    fn cmp(&self, other: &Self) -> Ordering {
        // No coordinate is NaN.
        self.0.partial_cmp(&other.0).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for BoundingBox {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for BoundingBox {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.map(f64::to_bits).hash(state);
    }
}

impl TryFrom<[f64; 4]> for BoundingBox {
    type Error = BoundingBoxError;

    fn try_from([x1, y1, x2, y2]: [f64; 4]) -> Result<Self, BoundingBoxError> {
        Self::new(x1, y1, x2, y2)
    }
}

impl From<BoundingBox> for [f64; 4] {
    fn from(bounds: BoundingBox) -> Self {
        bounds.0
    }
}

/// Returns the `f64` with the same decimal form as `value`: 0.1, where a cast yields
/// 0.10000000149011612.
///
/// The conversion is strictly monotonic, and a cast to `f32` recovers `value`.
pub fn widen(value: f32) -> f64 {
    let parsed = value.to_string().parse().ok();
    parsed.filter(|&parsed| parsed as f32 == value).unwrap_or(value.into())
}
