//! A person's boxes and scores on some frames, interpolated to those between.

use std::collections::BTreeMap;
use std::ops::Range;

use sfmvit_core::BoundingBox;

/// One person's boxes by frame index. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Track(BTreeMap<u64, [f64; 4]>);

impl Track {
    pub fn new(index: u64, bounds: BoundingBox) -> Self {
        Self([(index, bounds.corners())].into())
    }

    pub fn insert_box(&mut self, index: u64, bounds: BoundingBox) {
        self.0.insert(index, bounds.corners());
    }

    pub fn count_boxes(&self) -> usize {
        self.0.len()
    }

    /// From its first box to its last.
    pub fn get_frames(&self) -> Range<u64> {
        let mut indices = self.0.keys();
        let first = indices.next().copied().unwrap_or(0);
        first..indices.next_back().unwrap_or(&first) + 1
    }

    /// The frame of its middle box.
    pub fn get_middle_frame(&self) -> u64 {
        self.0.keys().nth(self.0.len() / 2).copied().unwrap_or(0)
    }

    /// The box at `index`. Outside its frames, that is the nearest one.
    pub fn interpolate_box(&self, index: u64) -> BoundingBox {
        let corners = interpolate_values(&self.0, index).expect("a track has a box");
        let limit = BoundingBox::OVERHANG;
        let [x1, y1, x2, y2] =
            [0, 1, 2, 3].map(|corner| corners[corner].clamp(-limit, 1.0 + limit));
        BoundingBox::new(x1, y1, x2, y2).expect("the corners are in range")
    }
}

/// Interpolates linearly between the entries around `index`, and repeats the first and the last.
pub(crate) fn interpolate_values(
    entries: &BTreeMap<u64, impl AsRef<[f64]>>,
    index: u64,
) -> Option<Vec<f64>> {
    let (before, after) = (entries.range(..=index).next_back(), entries.range(index..).next());
    let ((&start, earlier), (&end, later)) = (before.or(after)?, after.or(before)?);
    let fraction = if start < end { (index - start) as f64 / (end - start) as f64 } else { 0.0 };
    let pairs = earlier.as_ref().iter().zip(later.as_ref());
    Some(pairs.map(|(earlier, later)| earlier + fraction * (later - earlier)).collect())
}

#[test]
fn interpolate_values_is_linear_inside_and_constant_outside() {
    let entries = BTreeMap::from([(2, [1.0]), (6, [3.0])]);
    let values = [0, 2, 3, 6, 9].map(|index| interpolate_values(&entries, index).unwrap()[0]);
    assert_eq!(values, [1.0, 1.0, 1.5, 3.0, 3.0]);
    assert_eq!(interpolate_values(&BTreeMap::<u64, [f64; 1]>::new(), 0), None);
}
