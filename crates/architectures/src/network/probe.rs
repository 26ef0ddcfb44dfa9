//! The linear probe: a head that a few examples can train.

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::{sigmoid, softmax};
use sfmvit_core::BoundingBox;

use super::head::Head;
use crate::config::{HeadConfig, ModelConfig, ProbeConfig};
use crate::error::{Error, Result};
use crate::frame_features::FeatureLayout;

/// The lowest log ratio of a box's area to the largest one's.
const MIN_LOG_AREA_RATIO: f64 = -4.0;

/// A linear layer on a crop's [descriptor](FeatureLayout::pool_descriptor), and a gate on its box.
///
/// A crop includes the person's neighbours, so its descriptor alone cannot tell an actor from a
/// bystander. The gate learns from the training data how far the boxes' relative sizes do.
#[derive(Module, Debug)]
pub struct ProbeHead {
    /// `[descriptor values, actions]`.
    pub weight: Param<Tensor<2>>,
    /// `[1, actions]`.
    pub bias: Param<Tensor<2>>,
    /// `[gate inputs, 1]`. A classifier does not use it.
    pub gate: Param<Tensor<2>>,
    #[module(skip)]
    config: ProbeConfig,
}

impl Head for ProbeHead {
    fn new(config: &ModelConfig, device: &Device) -> Result<Self> {
        let HeadConfig::Probe(probe) = config.head else {
            return Err(Error::InvalidConfig("its head is not a linear probe".into()));
        };
        let input_count =
            FeatureLayout::new(&config.backbones).list_descriptor_lengths().iter().sum();
        let create_zeros = |shape: [usize; 2]| Param::from_tensor(Tensor::zeros(shape, device));
        Ok(Self {
            weight: create_zeros([input_count, config.labels.len()]),
            bias: create_zeros([1, config.labels.len()]),
            gate: create_zeros([Self::GATE_INPUT_COUNT, 1]),
            config: probe,
        })
    }

    fn set_dropout(&mut self, _: f32) {}
}

impl ProbeHead {
    /// The length of a row of [`compute_gate_inputs`](Self::compute_gate_inputs).
    pub const GATE_INPUT_COUNT: usize = 3;

    /// For each of one keyframe's `boxes`: a constant, the log ratio of its area to the largest, and
    /// -1 unless it is the largest.
    pub fn compute_gate_inputs(boxes: &[BoundingBox]) -> Vec<[f32; Self::GATE_INPUT_COUNT]> {
        let areas = boxes.iter().map(|bounds| bounds.compute_area().max(f64::EPSILON));
        let max_area = areas.clone().fold(0.0, f64::max);
        let compute_row = |area: f64| {
            let log_ratio = (area / max_area).ln().max(MIN_LOG_AREA_RATIO);
            [1.0, log_ratio as f32, -f32::from(area < max_area)]
        };
        areas.map(compute_row).collect()
    }

    /// Scores `[crops, actions]`, from `[crops, descriptor values]` and `[crops, gate inputs]`.
    pub fn forward(&self, descriptors: Tensor<2>, gate_inputs: Tensor<2>) -> Tensor<2> {
        let logits = descriptors.matmul(self.weight.val()) + self.bias.val();
        Self::compute_scores(self.config, logits, gate_inputs.matmul(self.gate.val()))
    }

    /// Scores from `logits`, `[crops, actions]`, and `gate_logits`, `[crops, 1]`.
    pub fn compute_scores(
        config: ProbeConfig,
        logits: Tensor<2>,
        gate_logits: Tensor<2>,
    ) -> Tensor<2> {
        let action_count = logits.dims()[1];
        let scores = match (config.softmax, config.detection) {
            (false, _) => sigmoid(logits),
            (true, false) => softmax(logits, 1),
            // Having no action is one more class, whose logit is 0.
            (true, true) => softmax(Tensor::cat(vec![logits, gate_logits.zeros_like()], 1), 1)
                .narrow(1, 0, action_count),
        };
        if config.detection { scores * sigmoid(gate_logits) } else { scores }
    }
}
