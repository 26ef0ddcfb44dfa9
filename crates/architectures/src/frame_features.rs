//! The per-frame vectors that SigLIP and X-CLIP compute for a crop, and their pooling over time.

use burn::prelude::*;

use crate::backbones::{Backbones, BackbonesConfig, NetworkConfig};

/// The index of X-CLIP's class tokens among its feature maps. Each backbone's first map is its
/// embeddings.
const CLASS_TOKEN_MAP_INDEX: usize = 2;

/// `[clips, values]`: each backbone's frame embeddings, followed by its class tokens if it has any.
pub fn compute_frame_features(backbones: &Backbones, clips: &Tensor<5>) -> Tensor<2> {
    let mut features = Vec::new();
    for kind in backbones.list_kinds() {
        let maps = backbones.forward_backbone(kind, clips);
        let selected = [0, CLASS_TOKEN_MAP_INDEX].into_iter().filter_map(|index| maps.get(index));
        features.extend(selected.map(|map| map.clone().flatten(1, 4)));
    }
    Tensor::cat(features, 1)
}

/// A `[frames, channels]` block of the frame features.
#[derive(Clone, Copy, Debug)]
struct Block {
    frame_count: usize,
    channels: usize,
    /// Whether it is in the space of a text encoder.
    is_embedding: bool,
}

/// The layout of one row of [`compute_frame_features`].
#[derive(Clone, Debug)]
pub struct FeatureLayout(Vec<Block>);

impl FeatureLayout {
    /// The layout for the SigLIP and X-CLIP backbones among `backbones`.
    pub fn new(backbones: &BackbonesConfig) -> Self {
        let mut blocks = Vec::new();
        let mut add_block = |frame_count, channels, is_embedding| {
            blocks.push(Block { frame_count, channels, is_embedding });
        };
        for backbone in backbones.iter() {
            match &backbone.network {
                NetworkConfig::Siglip(config) => {
                    add_block(config.frame_count, config.vit.transformer.width, true);
                }
                NetworkConfig::Xclip(config) => {
                    add_block(config.frame_count, config.integration.width, true);
                    add_block(config.frame_count, config.vit.transformer.width, false);
                }
                _ => {}
            }
        }
        Self(blocks)
    }

    /// The length of one row of frame features.
    pub fn count_values(&self) -> usize {
        self.0.iter().map(|block| block.frame_count * block.channels).sum()
    }

    /// The length of each vector that [`pool_descriptor`](Self::pool_descriptor) concatenates.
    pub fn list_descriptor_lengths(&self) -> Vec<usize> {
        let (embeddings, tokens): (Vec<&Block>, Vec<_>) =
            self.0.iter().partition(|block| block.is_embedding);
        let blocks = embeddings.into_iter().chain(tokens.into_iter().flat_map(|block| [block; 2]));
        blocks.map(|block| block.channels).chain([sfmvit_flow::DESCRIPTOR_LENGTH]).collect()
    }

    /// Each backbone's embedding, averaged over time and L2-normalised, concatenated.
    pub fn pool_embeddings(&self, features: &[f32]) -> Vec<f32> {
        let mut embeddings = Vec::new();
        for (block, values) in self.split_blocks(features).filter(|(block, _)| block.is_embedding) {
            let mean = average_frames(values, block.channels);
            let norm = compute_norm(&mean);
            embeddings.extend(mean.iter().map(|value| value / norm));
        }
        embeddings
    }

    /// The input of the probe head: [`pool_embeddings`](Self::pool_embeddings), the mean of the class
    /// tokens, their change over time, and `motion` from [`sfmvit_flow::describe_motion`].
    pub fn pool_descriptor(&self, features: &[f32], motion: &[f32]) -> Vec<f32> {
        let mut descriptor = self.pool_embeddings(features);
        for (block, values) in self.split_blocks(features).filter(|(block, _)| !block.is_embedding)
        {
            let mean = average_frames(values, block.channels);
            let norm = compute_norm(&mean);
            descriptor.extend(mean.iter().map(|value| value / norm));

            let half_length = block.frame_count.div_ceil(2) * block.channels;
            let earlier = average_frames(&values[..half_length], block.channels);
            let later = average_frames(&values[values.len() - half_length..], block.channels);
            descriptor
                .extend(later.iter().zip(earlier).map(|(later, earlier)| (later - earlier) / norm));
        }
        descriptor.extend(motion);
        descriptor
    }

    fn split_blocks<'a>(
        &self,
        mut features: &'a [f32],
    ) -> impl Iterator<Item = (Block, &'a [f32])> {
        self.0.iter().map(move |&block| {
            let values;
            (values, features) = features.split_at(block.frame_count * block.channels);
            (block, values)
        })
    }
}

fn average_frames(values: &[f32], channels: usize) -> Vec<f32> {
    let frame_count = (values.len() / channels) as f32;
    let get_mean = |channel| values[channel..].iter().step_by(channels).sum::<f32>() / frame_count;
    (0..channels).map(get_mean).collect()
}

fn compute_norm(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON)
}
