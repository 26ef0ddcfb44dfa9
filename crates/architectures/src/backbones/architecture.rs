//! The interface of a backbone.

use burn::prelude::*;
use sfmvit_fusion::StreamConfig;
use sfmvit_vit::ImageVitConfig;

use crate::error::{Result, require};

/// The parts of a model that a backbone is validated against.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackboneInput {
    /// The `[frames, height, width]` of a clip from a square video.
    pub clip_shape: [usize; 3],
    /// Whether clips have that shape for every video.
    pub has_fixed_size: bool,
    /// Whether the head pools boxes from a spatial feature map.
    pub needs_feature_map: bool,
}

/// A backbone's configuration.
pub(super) trait BackboneArchitecture {
    type Network: Module;

    /// Checks that the network can be built, and run on `input`. Returns the rows and columns of its
    /// feature map after the fusion's alignment.
    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]>;

    /// One entry for each feature map that [`forward`](Self::forward) returns.
    fn get_streams(&self) -> Vec<StreamConfig>;

    /// The network's display name, and a summary of its sizes.
    fn describe(&self) -> (&'static str, String);

    fn init_network(&self, device: &Device) -> Self::Network;

    /// Computes feature maps `[batch, time, rows, columns, channels]` from normalised clips.
    fn forward(network: &Self::Network, clips: Tensor<5>) -> Vec<Tensor<5>>;
}

/// Validates `input` for the backbone `name`, which embeds whole images of a fixed size.
pub(super) fn validate_image_vit(
    name: &str,
    config: &ImageVitConfig,
    input: BackboneInput,
) -> Result<()> {
    let (size, [_, height, width]) = (config.image_size, input.clip_shape);
    require(input.has_fixed_size, format!("{name} requires a fixed frame size"))?;
    require(
        [height, width] == [size; 2],
        format!("{name} takes frames of exactly {size} × {size}, got {width} × {height}"),
    )?;
    require(
        !input.needs_feature_map,
        format!("{name} outputs embeddings, but a detection head requires a feature map"),
    )
}
