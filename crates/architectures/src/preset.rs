//! Named architectures.

use std::fmt;

use sfmvit_convivit::ConViViTConfig;
use sfmvit_core::LabelMap;
use sfmvit_slowfast::SlowFastConfig;
use sfmvit_video::{Sampling, Scaling};
use sfmvit_vit::VitConfig;

use crate::backbones::{Backbone, BackbonesConfig, Normalization};
use crate::config::{
    DetectionConfig, HeadConfig, ModelConfig, PooledConfig, PooledFeatures, PooledNorm, Views,
};

/// A named architecture without trained weights, for training or benchmarking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// The paper's SFMViT: ViT-g/14 and SlowFast R50.
    SfmvitGiant,
    /// ViT-S/14 and SlowFast R50, both of which can be initialised from public image models.
    SfmvitSmall,
    /// An SFMViT that trains in minutes on a CPU.
    SfmvitTiny,
    /// ConViViT of width 768 and depth 12, at 224 pixels.
    ConvivitBase,
    /// ConViViT of width 384 and depth 12, at 224 pixels.
    ConvivitSmall,
    /// ConViViT of width 192 and depth 4, at 112 pixels.
    ConvivitTiny,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 6] = [
        Self::SfmvitGiant,
        Self::SfmvitSmall,
        Self::SfmvitTiny,
        Self::ConvivitBase,
        Self::ConvivitSmall,
        Self::ConvivitTiny,
    ];

    /// The preset whose `Display` text is `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|preset| preset.to_string() == name)
    }

    /// The configuration, with 50 numbered placeholder labels.
    pub fn to_config(self) -> ModelConfig {
        match self {
            Self::SfmvitGiant => create_sfmvit_config(
                VitConfig::giant(),
                SlowFastConfig::r50(),
                1024,
                Normalization::KINETICS,
            ),
            Self::SfmvitSmall => {
                let vit = VitConfig {
                    learned_grid: Some([16, 16]),
                    final_norm: true,
                    ..VitConfig::small()
                };
                create_sfmvit_config(vit, SlowFastConfig::r50(), 1024, Normalization::IMAGENET)
            }
            Self::SfmvitTiny => {
                let vit = VitConfig {
                    patch_size: 12,
                    width: 32,
                    depth: 1,
                    head_count: 2,
                    mlp_width: 64,
                    ..VitConfig::small()
                };
                let slowfast =
                    SlowFastConfig { slow_width: 8, fast_width: 8, blocks: [1; 4], dilated: true };
                let scaling = Scaling::Stretch { width: 96, height: 96 };
                let sampling = Sampling { frame_count: 8, stride: 2, fps: 25.0, scaling };
                ModelConfig {
                    sampling,
                    ..create_sfmvit_config(vit, slowfast, 64, Normalization::KINETICS)
                }
            }
            Self::ConvivitBase => create_convivit_config(ConViViTConfig::base(), 224),
            Self::ConvivitSmall => create_convivit_config(ConViViTConfig::small(), 224),
            Self::ConvivitTiny => create_convivit_config(ConViViTConfig::tiny(), 112),
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::SfmvitGiant => "sfmvit-giant",
            Self::SfmvitSmall => "sfmvit-small",
            Self::SfmvitTiny => "sfmvit-tiny",
            Self::ConvivitBase => "convivit-base",
            Self::ConvivitSmall => "convivit-small",
            Self::ConvivitTiny => "convivit-tiny",
        })
    }
}

const LABEL_COUNT: usize = 50;

fn create_sfmvit_config(
    vit: VitConfig,
    slowfast: SlowFastConfig,
    reduced_channels: usize,
    normalization: Normalization,
) -> ModelConfig {
    ModelConfig {
        sampling: Sampling::default(),
        backbones: BackbonesConfig::new([
            Backbone::new(slowfast, normalization),
            Backbone::new(vit, normalization),
        ]),
        head: HeadConfig::Detection(DetectionConfig {
            reduced_channels,
            hidden_channels: reduced_channels / 2,
            softmax_action_count: 0,
            bank_seconds: 0.0,
        }),
        labels: LabelMap::numbered(LABEL_COUNT),
    }
}

fn create_convivit_config(network: ConViViTConfig, crop_size: u32) -> ModelConfig {
    let scaling = Scaling::ShortSide { size: crop_size * 8 / 7, max_long_side: None };
    ModelConfig {
        sampling: Sampling { frame_count: 16, stride: 2, fps: 25.0, scaling },
        backbones: BackbonesConfig::new([Backbone::new(network, Normalization::KINETICS)]),
        head: HeadConfig::Classification(PooledConfig {
            features: PooledFeatures::Mean,
            norm: PooledNorm::Batch,
            crop_size: Some(crop_size),
            views: Views { clip_count: 3, crop_count: 3 },
        }),
        labels: LabelMap::numbered(LABEL_COUNT),
    }
}
