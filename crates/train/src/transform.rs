//! The built-in augmentation, and users' transforms.

use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use sfmvit_acar_head::Corners;
use sfmvit_core::BoundingBox;
use sfmvit_models::ModelConfig;
use sfmvit_video::Frame;

use crate::error::{DynError, SampleError};
use crate::sample::{Sample, Target};

/// The built-in augmentation of training samples. The default changes nothing.
///
/// The feature cache stays in use with it, since a clip has only two flips and box jitter does not
/// change the frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Augmentation {
    /// Whether a clip and its boxes are mirrored with probability 0.5. It regularises a large model
    /// on a small dataset, but makes directional actions unlearnable. Serialised as `flip`.
    #[serde(rename = "flip")]
    pub horizontal_flip: bool,
    /// Each edge of a box moves by up to this fraction of the box's size, in 0..0.5.
    pub box_jitter: f64,
}

impl Augmentation {
    /// Augments `sample` as the trainer does, for use in your own transform or training loop.
    pub fn apply(&self, mut sample: Sample, rng: &mut Rng) -> Sample {
        let flip = self.sample_flip(rng);
        if flip {
            sample.frames = sample.frames.iter().map(Frame::flip_horizontal).collect();
        }
        if let Target::Boxes(boxes) = &mut sample.target {
            for person in boxes {
                person.bounds = BoundingBox::clipped(self.augment_box(&person.bounds, flip, rng));
            }
        }
        sample
    }

    pub(crate) fn sample_flip(&self, rng: &mut Rng) -> bool {
        self.horizontal_flip && rng.bool()
    }

    /// Mirrors `bounds` if `flip`, and jitters it. It draws four values from `rng`.
    pub(crate) fn augment_box(&self, bounds: &BoundingBox, flip: bool, rng: &mut Rng) -> Corners {
        let (corners, fraction) = (to_corners(bounds, flip), self.box_jitter as f32);
        let size = [corners[2] - corners[0], corners[3] - corners[1]];
        [0, 1, 2, 3].map(|edge| {
            (corners[edge] + (2.0 * rng.f32() - 1.0) * fraction * size[edge % 2]).clamp(0.0, 1.0)
        })
    }
}

/// Converts `bounds` to a network input, mirrored if `flip`.
pub(crate) fn to_corners(bounds: &BoundingBox, flip: bool) -> Corners {
    let [x1, y1, x2, y2] = bounds.to_f32();
    if flip { [1.0 - x2, y1, 1.0 - x1, y2] } else { [x1, y1, x2, y2] }
}

type Transform = dyn Fn(Sample, &mut Rng) -> Result<Sample, DynError> + Send + Sync;

/// A user's transforms, in the order in which they apply.
#[derive(Clone, Default)]
pub(crate) struct Transforms(pub Vec<Arc<Transform>>);

impl Transforms {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Applies every transform, and validates the result for a model with `config`.
    pub fn apply(
        &self,
        mut sample: Sample,
        rng: &mut Rng,
        config: &ModelConfig,
    ) -> Result<Sample, SampleError> {
        for transform in &self.0 {
            sample = transform(sample, rng).map_err(SampleError::User)?;
        }
        sample.validate(config)?;
        Ok(sample)
    }
}

impl fmt::Debug for Transforms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transforms({})", self.0.len())
    }
}

#[test]
fn augment_box_follows_the_flip_and_stays_within_the_jitter_limit() {
    let bounds = BoundingBox::new(0.125, 0.25, 0.375, 0.75).unwrap();
    let mirrored = to_corners(&bounds, true);
    assert_eq!(mirrored, [0.625, 0.25, 0.875, 0.75]);
    let augmentation = Augmentation { box_jitter: 0.1, ..Augmentation::default() };
    let mut rng = Rng::with_seed(1);
    let boxes = Vec::from_iter((0..500).map(|_| augmentation.augment_box(&bounds, true, &mut rng)));
    for (edge, limit) in [0.025, 0.05, 0.025, 0.05].into_iter().enumerate() {
        let offsets = boxes.iter().map(|corners| (corners[edge] - mirrored[edge]).abs());
        let max_offset = offsets.fold(0.0, f32::max);
        assert!(
            max_offset > 0.9 * limit && max_offset <= limit + 1e-6,
            "edge {edge}: {max_offset}"
        );
    }
}
