//! A model's configuration: everything except its weights.

mod heads;

use serde::{Deserialize, Serialize};
use sfmvit_core::LabelMap;
use sfmvit_ops::config::{MAX_CHANNELS, check_range};
use sfmvit_video::{Sampling, Scaling};

use crate::backbones::{BackboneInput, BackbonesConfig};
use crate::error::{Error, Result, require};
use heads::HeadInput;
pub use heads::{
    DetectionConfig, HeadConfig, PooledConfig, PooledFeatures, PooledNorm, ProbeConfig, RoiConfig,
    TextHeadConfig, Views,
};

/// The maximum frame count, height and width of a clip.
const MAX_CLIP_SIZE: usize = 2048;

/// A model's architecture, preprocessing and labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    /// How a clip's frames are sampled and scaled.
    pub sampling: Sampling,
    /// The networks that compute feature maps from the clip.
    pub backbones: BackbonesConfig,
    /// The network that computes logits from the feature maps.
    pub head: HeadConfig,
    /// The actions, in the order of the logits.
    pub labels: LabelMap,
}

impl ModelConfig {
    /// The `[frames, height, width]` of a clip from a square video.
    pub fn get_clip_shape(&self) -> [usize; 3] {
        let scaled_size = self.sampling.scaling.get_output_size(1, 1);
        let (width, height) = self.head.get_crop_size().map_or(scaled_size, |size| (size, size));
        [self.sampling.frame_count, height as usize, width as usize]
    }

    /// The default views for classifying a video.
    pub fn get_views(&self) -> Views {
        self.head.as_architecture().get_views()
    }

    /// Whether the head uses a feature bank.
    pub fn has_bank(&self) -> bool {
        matches!(&self.head, HeadConfig::Detection(head) if head.bank_seconds > 0.0)
    }

    /// Checks that the network can be built and run. Errors name the serialised keys.
    pub fn validate(&self) -> Result<()> {
        self.validate_preprocessing()?;
        check_range("the label count", self.labels.len(), 1..=MAX_CHANNELS)?;
        require(!self.backbones.is_empty(), "backbones is empty; expected at least one backbone")?;

        let has_fixed_size = matches!(self.sampling.scaling, Scaling::Stretch { .. })
            || self.head.get_crop_size().is_some();
        let input = BackboneInput {
            clip_shape: self.get_clip_shape(),
            has_fixed_size,
            needs_feature_map: self.head.is_detection() && !self.head.embeds_crops(),
        };
        let mut grid_sizes = Vec::new();
        for backbone in self.backbones.iter() {
            grid_sizes.push(backbone.validate(input)?);
        }

        let (backbones, labels) = (&self.backbones, &self.labels);
        let input = HeadInput { backbones, grid_sizes: &grid_sizes, has_fixed_size, labels };
        self.head.as_architecture().validate(input)
    }

    fn validate_preprocessing(&self) -> Result<()> {
        self.sampling
            .validate()
            .map_err(|cause| Error::InvalidConfig(format!("in `sampling`, {cause}")))?;
        let names = ["sampling.frames", "the clip height", "the clip width"];
        for (name, size) in names.into_iter().zip(self.get_clip_shape()) {
            check_range(name, size, 1..=MAX_CLIP_SIZE)?;
        }
        require(
            !matches!(self.sampling.scaling, Scaling::ShortSide { max_long_side: Some(_), .. }),
            "sampling.scaling.short_side.max_long must not be set, as it can make the short side too small",
        )?;
        if let Some(crop_size) = self.head.get_crop_size() {
            let (width, height) = self.sampling.scaling.get_output_size(1, 1);
            require(
                crop_size <= width.min(height),
                format!("the crop size ({crop_size}) exceeds the frame size ({width} × {height})"),
            )?;
        }
        Ok(())
    }
}
