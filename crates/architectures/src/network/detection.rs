//! The head of an action detector.

use burn::prelude::*;
use burn::tensor::activation::{log_sigmoid, log_softmax, sigmoid, softmax};
use sfmvit_acar_head::{AcarConfig, AcarHead, Actors, Corners};
use sfmvit_fusion::{Fusion, FusionConfig, PooledFeatureMap};

use super::head::Head;
use super::roi::RoiHead;
use crate::bank::FeatureBank;
use crate::config::{HeadConfig, ModelConfig};
use crate::error::{Error, Result};

/// The fusion, followed by either the ACAR head or the linear RoI head.
// The two are optional fields, since Burn would put an enum's variant into the tensor names.
#[derive(Module, Debug)]
pub struct DetectionHead {
    /// Fuses the streams into one feature map.
    pub fusion: Fusion,
    /// The ACAR head, or `None` if the model has the linear RoI head.
    pub acar: Option<AcarHead>,
    roi: Option<RoiHead>,
    action_count: usize,
    softmax_action_count: usize,
    bank_seconds: f64,
}

impl Head for DetectionHead {
    fn new(config: &ModelConfig, device: &Device) -> Result<Self> {
        let (mut streams, action_count) = (config.backbones.get_streams(), config.labels.len());
        let channels = streams.iter().map(|stream| stream.channels).sum();
        for stream in &mut streams {
            stream.aligned &= !matches!(config.head, HeadConfig::Roi(_));
        }
        let base = Self {
            fusion: FusionConfig { streams }.init(device),
            acar: None,
            roi: None,
            action_count,
            softmax_action_count: 0,
            bank_seconds: 0.0,
        };
        match &config.head {
            HeadConfig::Detection(head) => {
                let acar = AcarConfig {
                    channels,
                    reduced_channels: head.reduced_channels,
                    hidden_channels: head.hidden_channels,
                    action_count,
                };
                Ok(Self {
                    acar: Some(acar.init(device)),
                    softmax_action_count: head.softmax_action_count,
                    bank_seconds: head.bank_seconds,
                    ..base
                })
            }
            HeadConfig::Roi(head) => Ok(Self {
                roi: Some(RoiHead::new(*head, channels, action_count, device)),
                softmax_action_count: if head.softmax { action_count } else { 0 },
                ..base
            }),
            HeadConfig::Text(_) => {
                Err(Error::OpenVocabulary { operation: "run with a trained head" })
            }
            other => {
                Err(Error::TaskMismatch { actual: other.get_task_name(), expected: "detection" })
            }
        }
    }

    fn set_dropout(&mut self, probability: f32) {
        if let Some(acar) = &mut self.acar {
            acar.dropout.prob = probability.into();
        }
        if let Some(roi) = &mut self.roi {
            roi.dropout.prob = probability.into();
        }
    }
}

impl DetectionHead {
    /// Logits `[actors of all clips, actions]`, without a feature bank. `frame_size` is the frames'
    /// width and height.
    pub fn forward(
        &self,
        streams: Vec<PooledFeatureMap>,
        boxes: &[Vec<Corners>],
        frame_size: (u32, u32),
    ) -> Tensor<2> {
        let device = streams[0].mean.device();
        match self.extract_actors(streams, boxes, frame_size) {
            Some(actors) => self.classify(actors, &[]),
            None => Tensor::zeros([0, self.action_count], &device),
        }
    }

    /// The features of each clip's `boxes` before the relation blocks, or `None` if there is no box.
    pub fn extract_actors(
        &self,
        streams: Vec<PooledFeatureMap>,
        boxes: &[Vec<Corners>],
        frame_size: (u32, u32),
    ) -> Option<Actors> {
        let maps = self.fusion.forward(streams);
        match (&self.acar, &self.roi) {
            (Some(acar), _) => acar.extract_actors(maps, boxes),
            (_, Some(roi)) => roi.extract_actors(maps, boxes, frame_size),
            (None, None) => unreachable!("`new` sets `acar` or `roi`"),
        }
    }

    /// The logits of `actors`. With the ACAR head, those of clip `i` also attend to `bank[i]`.
    pub fn classify(&self, actors: Actors, bank: &[Option<Tensor<4>>]) -> Tensor<2> {
        match (&self.acar, &self.roi) {
            (Some(acar), _) => acar.classify(actors, bank),
            (_, Some(roi)) => roi.classify(actors),
            (None, None) => unreachable!("`new` sets `acar` or `roi`"),
        }
    }

    /// An empty feature bank for one video, with this model's window.
    pub fn create_bank(&self) -> FeatureBank {
        FeatureBank::new(self.bank_seconds)
    }

    /// Scores in 0..1 from logits `[actors, actions]`.
    pub fn compute_scores(&self, logits: Tensor<2>) -> Tensor<2> {
        self.map_action_groups(logits, |logits| softmax(logits, 1), sigmoid)
    }

    /// The binary cross-entropy of each score against `targets`, which are 0 or 1.
    pub fn compute_losses(&self, logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
        let log_positive =
            self.map_action_groups(logits.clone(), |logits| log_softmax(logits, 1), log_sigmoid);
        let log_negative = self.map_action_groups(
            logits,
            |logits| (1.0_f32 - softmax(logits, 1)).clamp_min(1e-12).log(),
            |logits| log_sigmoid(-logits),
        );
        -(log_positive * targets.clone() + log_negative * (1.0_f32 - targets))
    }

    /// Applies one function to the logits of the softmax actions, and another to the rest.
    fn map_action_groups(
        &self,
        logits: Tensor<2>,
        map_softmax_group: impl FnOnce(Tensor<2>) -> Tensor<2>,
        map_sigmoid_group: impl FnOnce(Tensor<2>) -> Tensor<2>,
    ) -> Tensor<2> {
        let softmax_count = self.softmax_action_count;
        let sigmoid_count = logits.dims()[1] - softmax_count;
        let mut groups = Vec::new();
        if softmax_count > 0 {
            groups.push(map_softmax_group(logits.clone().narrow(1, 0, softmax_count)));
        }
        if sigmoid_count > 0 {
            groups.push(map_sigmoid_group(logits.narrow(1, softmax_count, sigmoid_count)));
        }
        Tensor::cat(groups, 1)
    }
}
