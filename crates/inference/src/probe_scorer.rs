//! Scoring crops with a trained linear probe.

use burn::prelude::*;
use sfmvit_core::BoundingBox;
use sfmvit_models::{Model, ProbeHead, read_finite_values};
use sfmvit_video::Frame;

use crate::Result;
use crate::crop_encoder::CropEncoder;
use crate::track::TrackedClip;

#[derive(Clone, Debug)]
pub(crate) struct ProbeScorer {
    pub encoder: CropEncoder,
    head: ProbeHead,
}

impl ProbeScorer {
    pub fn new(model: &Model, encoder: CropEncoder) -> Result<Self> {
        // The head is too small to gain from a GPU, whose f32 products may be rounded.
        let network = model.create_lazy_network::<ProbeHead>(&Device::flex())?;
        Ok(Self { encoder, head: model.weights().load_part(network, |network| network.head)? })
    }

    /// `[people, actions]` for each clip.
    pub fn score_people(&self, clips: &[TrackedClip]) -> Result<Vec<Vec<f32>>> {
        let mut descriptors =
            self.encoder.encode_people(clips, CropEncoder::describe_crops)?.into_iter();
        let score_clip = |clip: &TrackedClip| {
            let boxes = Vec::from_iter(clip.people.iter().map(|person| person.bounds));
            self.score_descriptors(
                descriptors.by_ref().take(boxes.len()).flatten().collect(),
                &boxes,
            )
        };
        clips.iter().map(score_clip).collect()
    }

    /// The scores of one clip, whose frames have the network's size.
    pub fn score_crop(&self, frames: Vec<Frame>) -> Result<Vec<f32>> {
        self.score_descriptors(self.encoder.describe_crop(frames)?, &[BoundingBox::FRAME])
    }

    /// `descriptors` has a row for each of `boxes`.
    fn score_descriptors(&self, descriptors: Vec<f32>, boxes: &[BoundingBox]) -> Result<Vec<f32>> {
        if boxes.is_empty() {
            return Ok(Vec::new());
        }
        let create_rows = |values: Vec<f32>| {
            let shape = [boxes.len(), values.len() / boxes.len()];
            Tensor::from_data(TensorData::new(values, shape), &Device::flex())
        };
        let gate_inputs = ProbeHead::compute_gate_inputs(boxes).concat();
        let scores = self.head.forward(create_rows(descriptors), create_rows(gate_inputs));
        Ok(read_finite_values(scores)?)
    }
}
