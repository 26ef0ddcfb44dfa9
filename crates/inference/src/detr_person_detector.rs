//! Detecting people with DETR.

use std::path::Path;

use burn::prelude::*;
use burn::tensor::activation::softmax;
use sfmvit_core::{BoundingBox, PersonDetection};
use sfmvit_detr::{Detr, DetrConfig};
use sfmvit_models::hub::{DETR_R50, Hub};
use sfmvit_models::{Normalization, Weights, create_clip_tensor, import, read_finite_values};
use sfmvit_ops::{Precision, Prepared, run_in_thread_pool};
use sfmvit_video::{Frame, Scaling};

use crate::Result;
use crate::person_detector::PersonDetector;

/// COCO's id for a person.
const PERSON_CLASS: usize = 1;
/// A box is a duplicate if its IoU with a higher-scored one exceeds this.
const MAX_IOU: f64 = 0.7;
/// A frame is a close-up if a person's long side reaches this fraction of its short side.
const CLOSE_UP_FRACTION: f64 = 1.0 / 3.0;

/// DETR-R50 as a person detector.
#[derive(Debug)]
pub struct DetrPersonDetector {
    network: Prepared<Detr>,
    device: Device,
    /// The digest of the weights and the precision.
    digest: String,
    /// The minimum score of a person that is kept. The default is 0.7.
    pub threshold: f32,
    /// The size at which DETR sees a frame. The default is [`DetrPersonDetector::create_scaling`] of 800.
    pub scaling: Scaling,
    /// The most that `scaling` may enlarge a frame. The default is 2: beyond that, DETR finds fewer
    /// people, and takes longer.
    pub max_upscale: u32,
    /// Whether a frame that would be enlarged by half or more is first tried at its own size, which
    /// is enough if it shows someone close up. The default is true.
    pub tries_native_size: bool,
}

impl DetrPersonDetector {
    /// The published `facebook/detr-resnet-50`, downloaded on first use.
    pub fn download(device: &Device, precision: Precision) -> Result<Self> {
        Self::open(Hub::default().fetch(DETR_R50, &mut |_, _| ())?, device, precision)
    }

    /// DETR-R50 from a file of weights in the layout of `transformers`.
    pub fn open(path: impl AsRef<Path>, device: &Device, precision: Precision) -> Result<Self> {
        let (weights, precision) =
            (Weights::open(path)?, sfmvit_models::resolve_sensitive_precision(precision, device));
        Ok(Self {
            digest: weights.compute_fingerprint()?.with_value(precision).finish(),
            network: import::detr::load(weights, &DetrConfig::r50(), device, precision)?,
            device: device.clone().without_autodiff(),
            threshold: 0.7,
            scaling: Self::create_scaling(800),
            max_upscale: 2,
            tries_native_size: true,
        })
    }

    /// A short side of `size`, and a long side of at most five thirds of that, as DETR was trained.
    pub fn create_scaling(size: u32) -> Scaling {
        Scaling::ShortSide { size, max_long_side: Some(size.saturating_mul(5) / 3) }
    }

    /// The people in one frame, by descending score.
    pub fn detect(&self, frame: &Frame) -> Result<Vec<PersonDetection>> {
        Ok(self.detect_people(std::slice::from_ref(frame))?.concat())
    }

    /// The people in frames of one size.
    fn detect_batch(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        let native_size = frames[0].size();
        let size = get_input_size(self.scaling, self.max_upscale, native_size);
        if !self.tries_native_size || 2 * size.0 < 3 * native_size.0 {
            return self.run_network(frames, size);
        }
        let mut results = self.run_network(frames, native_size)?;
        for (people, frame) in results.iter_mut().zip(frames.chunks(1)) {
            if !is_close_up(people, native_size) {
                *people = self.run_network(frame, size)?.concat();
            }
        }
        Ok(results)
    }

    /// One forward pass, over `frames` at this size.
    fn run_network(
        &self,
        frames: &[Frame],
        (width, height): (u32, u32),
    ) -> Result<Vec<Vec<PersonDetection>>> {
        let scaled = frames.iter().map(|frame| frame.resize(width, height));
        let images = create_clip_tensor(&[&scaled.collect::<Result<Vec<_>, _>>()?], &self.device);
        let output = run_in_thread_pool(&self.device, || {
            self.network.forward(Normalization::IMAGENET.apply(images.squeeze_dim::<4>(0)))
        });
        let query_count = output.boxes.dims()[1];
        let scores = read_finite_values(softmax(output.logits, 2).narrow(2, PERSON_CLASS, 1))?;
        let boxes = read_finite_values(output.boxes)?;
        let per_frame = scores.chunks(query_count).zip(boxes.as_chunks().0.chunks(query_count));
        Ok(per_frame.map(|(scores, boxes)| self.select_people(scores, boxes)).collect())
    }

    fn select_people(&self, scores: &[f32], boxes: &[[f32; 4]]) -> Vec<PersonDetection> {
        let mut people = Vec::new();
        for (&score, &[x, y, width, height]) in scores.iter().zip(boxes) {
            if score >= self.threshold {
                let corners =
                    [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0];
                people.push((score, BoundingBox::clipped(corners)));
            }
        }
        people.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut kept: Vec<PersonDetection> = Vec::new();
        for (score, bounds) in people {
            if kept.iter().all(|other| other.bounds.iou(&bounds) <= MAX_IOU) {
                kept.push(PersonDetection { bounds, score: Some(score) });
            }
        }
        kept
    }
}

impl PersonDetector for DetrPersonDetector {
    fn detect_people(&self, frames: &[Frame]) -> Result<Vec<Vec<PersonDetection>>> {
        let batches = frames.chunk_by(|a, b| a.size() == b.size());
        Ok(batches.map(|batch| self.detect_batch(batch)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn describe_settings(&self) -> String {
        let sizes = (self.scaling, self.max_upscale, self.tries_native_size);
        format!("{:?}", (&self.digest, self.threshold, sizes))
    }
}

fn is_close_up(people: &[PersonDetection], (width, height): (u32, u32)) -> bool {
    let min_length = CLOSE_UP_FRACTION * f64::from(width.min(height));
    people.iter().any(|person| {
        let [x1, y1, x2, y2] = person.bounds.corners();
        ((x2 - x1) * f64::from(width)).max((y2 - y1) * f64::from(height)) >= min_length
    })
}

fn get_input_size(scaling: Scaling, max_upscale: u32, (width, height): (u32, u32)) -> (u32, u32) {
    let scaled = scaling.get_output_size(width, height);
    (
        scaled.0.min(width.saturating_mul(max_upscale)),
        scaled.1.min(height.saturating_mul(max_upscale)),
    )
}

#[test]
fn small_frames_are_enlarged_at_most_by_max_upscale() {
    let get_size = |max_upscale, size| {
        get_input_size(DetrPersonDetector::create_scaling(800), max_upscale, size)
    };
    assert_eq!(get_size(2, (320, 240)), (640, 480));
    assert_eq!(get_size(2, (768, 576)), (1066, 800));
    assert_eq!(get_size(u32::MAX, (320, 240)), (1066, 800));
}
