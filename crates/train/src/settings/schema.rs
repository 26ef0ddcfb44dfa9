//! The typed settings, and their keys in `settings.toml`.

use std::f64::consts::PI;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sfmvit_models::{BackboneKind, ModelConfig};

use crate::transform::Augmentation;

/// The version of a run directory: its settings and its checkpoint.
pub(crate) const FORMAT: i64 = 2;
pub(super) const DEFAULT_CACHE_GIGABYTES: f64 = 50.0;

/// The hyperparameters and the architecture of a run.
///
/// Get them from [`Trainer::get_default_settings`](crate::Trainer::get_default_settings), change
/// any field, and pass them to [`Trainer::with_settings`](crate::Trainer::with_settings).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The version of the run's format.
    pub(crate) format: i64,
    /// The preset or model that the run started from.
    #[serde(rename = "from")]
    pub(crate) base_model: String,
    /// The number of epochs.
    pub epochs: usize,
    /// Seeds the initial weights, the sample order, augmentation, transforms and dropout.
    pub seed: u64,
    /// The most clips in one forward pass, which has its own batch statistics. Serialised as `batch`.
    #[serde(rename = "batch")]
    pub micro_batch_size: usize,
    /// The number of micro-batches in one optimiser step. Serialised as `accumulate`.
    #[serde(rename = "accumulate")]
    pub accumulation_steps: usize,
    /// The built-in augmentation. Serialised as the top-level keys `flip` and `box_jitter`.
    #[serde(flatten)]
    pub augmentation: Augmentation,
    /// The dropout probability of the head's features.
    pub dropout: f64,
    /// The backbones of `model` that are kept.
    pub backbones: Vec<BackboneKind>,
    /// The backbones that do not train. Serialised as `frozen`.
    #[serde(rename = "frozen")]
    pub frozen_backbones: Vec<BackboneKind>,
    /// The batch norms whose running statistics are frozen. Serialised as `keep_statistics`.
    #[serde(rename = "keep_statistics")]
    pub freeze_batch_norm: FrozenBatchNorm,
    /// Whether the other batch norms' statistics are recomputed after an epoch that is too short for
    /// their moving averages to converge.
    pub precise_batch_norm: bool,
    /// Whether the features of frozen backbones are cached on disk.
    pub cache: bool,
    /// The feature cache's directory, if not `cache` in the run directory. Runs may use the same one.
    /// Serialised as `cache_folder`.
    #[serde(rename = "cache_folder", skip_serializing_if = "Option::is_none")]
    pub cache_directory: Option<PathBuf>,
    /// The feature cache's size limit. The least recently used entries of other runs are evicted.
    pub cache_gigabytes: f64,
    /// The minimum interval between checkpoints within an epoch.
    pub checkpoint_seconds: f64,
    /// How a dataset directory is read.
    pub data: DataSettings,
    /// The optimiser's hyperparameters.
    pub optimizer: OptimizerSettings,
    /// The learning rate schedule.
    pub schedule: Schedule,
    /// The source of each backbone's initial weights. Serialised as `start`.
    #[serde(rename = "start")]
    pub initial_weights: InitialWeights,
    /// The architecture and preprocessing. Its labels are always replaced by the dataset's.
    pub model: ModelConfig,
}

/// The batch norms whose running statistics are frozen. Their scale and shift still train.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrozenBatchNorm {
    /// Those that start with trained statistics.
    Pretrained,
    /// None.
    None,
    /// Those of the slow pathway.
    Slow,
    /// Those of both SlowFast pathways.
    SlowFast,
    /// All, including those of the fusion and the head.
    All,
}

/// How a dataset directory is read. A user's [`Dataset`](crate::Dataset) requires the default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataSettings {
    /// How annotations become samples.
    pub protocol: Protocol,
    /// Seconds to subtract from annotation times: 900 for AVA's trimmed videos.
    pub time_offset: f64,
    /// The frame rate of videos that store none, such as frame directories, if not the dataset's.
    pub fps: Option<f64>,
    /// Which of the official splits of a benchmark such as HMDB51 or JHMDB. Serialised as `split`.
    #[serde(rename = "split")]
    pub split_number: u8,
    /// Whether missing or unreadable videos are skipped and counted, instead of being an error.
    pub skip_unreadable: bool,
    /// If set, training draws this many videos of each action, by the seed. Serialised as `shots`.
    #[serde(rename = "shots", default, skip_serializing_if = "Option::is_none")]
    pub shot_count: Option<usize>,
}

impl Default for DataSettings {
    fn default() -> Self {
        Self {
            protocol: Protocol::Keyframes,
            time_offset: 0.0,
            fps: None,
            split_number: 1,
            skip_unreadable: false,
            shot_count: None,
        }
    }
}

/// How a detection dataset's annotations become samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// One clip around each keyframe, for all its actors.
    Keyframes,
    /// The SFMViT authors' sampling of Chaotic World: one clip for each row, from its action's span.
    ///
    /// A head with no softmax also gets theirs, over the first 13 actions.
    Published,
}

/// The optimiser's hyperparameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptimizerSettings {
    /// The update rule.
    pub kind: OptimizerKind,
    /// SGD's momentum, or AdamW's β₁.
    pub momentum: f64,
    /// SGD decays every parameter; AdamW exempts biases and norms.
    pub weight_decay: f64,
    /// Gradients are clipped to this global norm. 0 disables clipping. Serialised as `clip`.
    #[serde(rename = "clip")]
    pub max_grad_norm: f64,
}

/// An update rule, as PyTorch defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimizerKind {
    /// With Nesterov momentum and no dampening.
    Sgd,
    /// With β₂ = 0.999 and ε = 1e-8.
    AdamW,
}

/// A learning rate schedule: linear warm-up, step decay and cosine decay, multiplied together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The peak learning rate. Serialised as `rate`.
    #[serde(rename = "rate")]
    pub learning_rate: f64,
    /// The fraction of `learning_rate` at the first step. Serialised as `warmup_from`.
    #[serde(rename = "warmup_from")]
    pub warmup_start_factor: f64,
    /// The duration of the warm-up.
    pub warmup_epochs: f64,
    /// The epochs at which the learning rate is divided by 10. Serialised as `drops`.
    #[serde(rename = "drops")]
    pub milestones: Vec<f64>,
    /// Whether the learning rate follows a cosine decay to zero over the run.
    pub cosine: bool,
}

impl Schedule {
    /// Returns the learning rate at the fractional `epoch` of a run of `epoch_count` epochs.
    pub fn get_learning_rate(&self, epoch: f64, epoch_count: usize) -> f64 {
        let warmup = if epoch < self.warmup_epochs { epoch / self.warmup_epochs } else { 1.0 };
        let decay_count = self.milestones.iter().filter(|&&milestone| milestone <= epoch).count();
        let cosine =
            if self.cosine { (1.0 + (PI * epoch / epoch_count as f64).cos()) / 2.0 } else { 1.0 };
        self.learning_rate
            * (self.warmup_start_factor + (1.0 - self.warmup_start_factor) * warmup)
            * 0.1_f64.powi(decay_count as i32)
            * cosine
    }
}

/// The source of each backbone's initial weights. `None` is an error if the model has the backbone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InitialWeights {
    /// The source for SlowFast.
    pub slowfast: Option<WeightSource>,
    /// The source for the ViT.
    pub vit: Option<WeightSource>,
}

/// The source of one backbone's initial weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected `model`, `random`, `image` or a path")]
pub enum WeightSource {
    /// The base model's weights, which are random for a preset. Serialised as `model`.
    #[serde(rename = "model")]
    BaseModel,
    /// Random weights.
    Random,
    /// Public image weights, downloaded and inflated in time.
    Image,
    /// A checkpoint in the layout that SFMViT's authors start from. Serialised as the path.
    #[serde(untagged)]
    File(PathBuf),
}
