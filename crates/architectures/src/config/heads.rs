//! The configurations of the heads. To add one, implement [`HeadArchitecture`] for its configuration
//! and add a variant to [`HeadConfig`]. The compiler then reports the two matches to extend.

use serde::{Deserialize, Serialize};
use sfmvit_clip::PromptGeneratorConfig;
use sfmvit_core::LabelMap;
use sfmvit_ops::config::{MAX_CHANNELS, check_range};

use crate::backbones::{BackboneKind, BackbonesConfig};
use crate::error::{Result, require};
use crate::phrases::validate_labels;

/// The configuration of any head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadConfig {
    /// Action detection with the fusion and the ACAR head.
    Detection(DetectionConfig),
    /// Action detection with a linear layer on RoI features.
    Roi(RoiConfig),
    /// Clip classification with a linear layer on pooled features.
    Classification(PooledConfig),
    /// Open-vocabulary detection and classification, by the similarity of visual and text embeddings.
    Text(TextHeadConfig),
    /// Detection or classification with a linear probe on an open-vocabulary model's backbones.
    Probe(ProbeConfig),
}

impl HeadConfig {
    pub(super) fn as_architecture(&self) -> &dyn HeadArchitecture {
        match self {
            Self::Detection(head) => head,
            Self::Roi(head) => head,
            Self::Classification(head) => head,
            Self::Text(head) => head,
            Self::Probe(head) => head,
        }
    }

    /// "detection" or "classification".
    pub fn get_task_name(&self) -> &'static str {
        if self.is_detection() { "detection" } else { "classification" }
    }

    /// Whether the head scores each person's actions.
    pub fn is_detection(&self) -> bool {
        self.as_architecture().is_detection()
    }

    /// Whether the labels are free text. Such a model also classifies whole clips.
    pub fn is_open_vocabulary(&self) -> bool {
        matches!(self, Self::Text(_))
    }

    /// Whether the backbones embed whole crops, one for each person, rather than compute a feature
    /// map of the frame.
    pub fn embeds_crops(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Probe(_))
    }

    /// The size of the square crop of the scaled frames for classification, if there is one.
    pub fn get_crop_size(&self) -> Option<u32> {
        self.as_architecture().get_crop_size()
    }
}

/// The parts of a model that a head is validated against.
#[derive(Clone, Copy)]
pub(super) struct HeadInput<'a> {
    pub backbones: &'a BackbonesConfig,
    /// The rows and columns of each backbone's feature map. There is at least one.
    pub grid_sizes: &'a [[usize; 2]],
    /// Whether clips have the same shape for every video.
    pub has_fixed_size: bool,
    pub labels: &'a LabelMap,
}

/// A head's configuration.
pub(super) trait HeadArchitecture {
    fn is_detection(&self) -> bool;

    /// Checks that the head can be built, and run on `input`.
    fn validate(&self, input: HeadInput) -> Result<()>;

    fn get_crop_size(&self) -> Option<u32> {
        None
    }

    fn get_views(&self) -> Views {
        Views::ONE
    }
}

/// The number of views of a video whose scores are averaged. Duplicate views are computed once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Views {
    /// Clips, evenly spaced over the video.
    #[serde(rename = "clips")]
    pub clip_count: u8,
    /// Crops of each clip, evenly spaced along the frame's long side.
    #[serde(rename = "crops")]
    pub crop_count: u8,
}

impl Views {
    /// The centre crop of the middle clip.
    pub const ONE: Self = Self { clip_count: 1, crop_count: 1 };
}

/// The configuration of the ACAR head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DetectionConfig {
    /// Channels of the fused feature map after its reduction.
    #[serde(rename = "reduced")]
    pub reduced_channels: usize,
    /// Channels of an actor-context map.
    #[serde(rename = "hidden")]
    pub hidden_channels: usize,
    /// The number of leading actions that share a softmax. The others each have a sigmoid.
    #[serde(rename = "softmax_actions")]
    pub softmax_action_count: usize,
    /// Actors also attend to those of keyframes up to this many seconds before and after. 0 disables
    /// the feature bank.
    pub bank_seconds: f64,
}

impl HeadArchitecture for DetectionConfig {
    fn is_detection(&self) -> bool {
        true
    }

    fn validate(&self, input: HeadInput) -> Result<()> {
        let Self { reduced_channels, hidden_channels, softmax_action_count, bank_seconds } = *self;
        let HeadInput { grid_sizes, has_fixed_size, labels, .. } = input;
        check_range("head.detection.reduced", reduced_channels, 1..=MAX_CHANNELS)?;
        check_range("head.detection.hidden", hidden_channels, 1..=MAX_CHANNELS)?;
        check_range("head.detection.softmax_actions", softmax_action_count, 0..=labels.len())?;
        require(
            (0.0..=600.0).contains(&bank_seconds),
            format!("head.detection.bank_seconds must be in 0..=600, got {bank_seconds}"),
        )?;
        require(
            grid_sizes.len() == 1 || has_fixed_size,
            "sampling.scaling must be `stretch` to fuse several backbones",
        )?;
        require(
            grid_sizes.iter().all(|grid_size| *grid_size == grid_sizes[0]),
            format!("the feature maps must have one size to be fused, got {grid_sizes:?}"),
        )?;
        let [rows, columns] = grid_sizes[0];
        require(
            rows >= 3 && columns >= 3,
            format!(
                "the frames are too small for the ACAR head: the feature map must be at least 3 × 3, got {rows} × {columns}"
            ),
        )
    }
}

/// The configuration of the linear RoI head.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoiConfig {
    /// RoIAlign's bins on each axis. The bins are then max-pooled.
    #[serde(rename = "side")]
    pub output_size: usize,
    /// RoIAlign's `aligned` flag.
    pub aligned: bool,
    /// The stride of the backbone's feature map, in pixels.
    #[serde(rename = "cell")]
    pub feature_stride: usize,
    /// Whether the actions share a softmax. Otherwise each has a sigmoid.
    #[serde(default)]
    pub softmax: bool,
}

impl HeadArchitecture for RoiConfig {
    fn is_detection(&self) -> bool {
        true
    }

    fn validate(&self, input: HeadInput) -> Result<()> {
        check_range("head.roi.side", self.output_size, 1..=64)?;
        check_range("head.roi.cell", self.feature_stride, 1..=64)?;
        let backbone_count = input.backbones.len();
        require(
            backbone_count == 1,
            format!("the RoI head takes one backbone, got {backbone_count}"),
        )
    }
}

/// The statistics that the pooled head computes for each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PooledFeatures {
    /// The mean over the clip.
    Mean,
    /// The fraction of the variance that is temporal. It lets frozen image features discriminate
    /// motion, and removes most of the scene's appearance.
    Motion,
    /// Both, concatenated.
    Both,
}

/// The normalisation of the pooled features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PooledNorm {
    /// No normalisation.
    None,
    /// Batch norm. It removes the component that all clips have in common, which would otherwise
    /// dominate the gradient. At inference it is a fixed affine transform.
    Batch,
    /// Layer norm, as in VideoMAE.
    Layer,
}

/// The configuration of the pooled head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PooledConfig {
    /// The statistics of each stream.
    pub features: PooledFeatures,
    /// The normalisation before the linear layer.
    pub norm: PooledNorm,
    /// The size of the square crop of the scaled frames. With `None`, frames are not cropped.
    #[serde(rename = "crop")]
    pub crop_size: Option<u32>,
    /// The views whose scores are averaged.
    pub views: Views,
}

impl HeadArchitecture for PooledConfig {
    fn is_detection(&self) -> bool {
        false
    }

    fn validate(&self, _: HeadInput) -> Result<()> {
        Ok(())
    }

    fn get_crop_size(&self) -> Option<u32> {
        self.crop_size
    }

    fn get_views(&self) -> Views {
        self.views
    }
}

/// The configuration of the open-vocabulary head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextHeadConfig {
    /// The size of the backbones' square input. For classification, scaled frames are cropped to it.
    pub image_size: u32,
    /// Set if X-CLIP is the only backbone. Clips are then classified as in its publisher's code.
    pub prompt_generator: Option<PromptGeneratorConfig>,
}

impl HeadArchitecture for TextHeadConfig {
    fn is_detection(&self) -> bool {
        true
    }

    fn validate(&self, input: HeadInput) -> Result<()> {
        validate_labels(input.labels)?;
        let Some(generator) = &self.prompt_generator else { return Ok(()) };
        generator.validate().map_err(|error| error.in_field("prompt_generator"))?;
        let kinds = input.backbones.list_kinds();
        require(
            kinds == [BackboneKind::Xclip],
            format!("prompt_generator requires X-CLIP as the only backbone, got {kinds:?}"),
        )?;
        let actual = [generator.transformer.width, generator.patch_width];
        let expected =
            Vec::from_iter(input.backbones.get_streams()[..2].iter().map(|stream| stream.channels));
        require(
            expected == actual,
            format!("prompt_generator's widths must be X-CLIP's, {expected:?}, got {actual:?}"),
        )
    }

    fn get_crop_size(&self) -> Option<u32> {
        Some(self.image_size)
    }

    fn get_views(&self) -> Views {
        match self.prompt_generator {
            Some(_) => Views::ONE,
            None => Views { clip_count: 3, crop_count: 1 },
        }
    }
}

/// The configuration of the linear probe.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbeConfig {
    /// The size of the backbones' square input.
    pub image_size: u32,
    /// Whether it scores people, who may have no action, rather than whole clips.
    pub detection: bool,
    /// Whether the actions share a softmax. Otherwise each has a sigmoid.
    pub softmax: bool,
}

impl HeadArchitecture for ProbeConfig {
    fn is_detection(&self) -> bool {
        self.detection
    }

    fn validate(&self, input: HeadInput) -> Result<()> {
        let kinds = input.backbones.list_kinds();
        require(
            kinds.iter().all(|kind| matches!(kind, BackboneKind::Siglip | BackboneKind::Xclip)),
            format!("the probe head takes SigLIP and X-CLIP backbones, got {kinds:?}"),
        )
    }

    fn get_crop_size(&self) -> Option<u32> {
        Some(self.image_size)
    }
}
