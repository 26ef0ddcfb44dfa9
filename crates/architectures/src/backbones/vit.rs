//! The video ViT as a backbone.

use burn::prelude::*;
use sfmvit_fusion::StreamConfig;
use sfmvit_vit::{Vit, VitConfig};

use super::architecture::{BackboneArchitecture, BackboneInput};
use crate::error::{Result, require};

impl BackboneArchitecture for VitConfig {
    type Network = Vit;

    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
        self.validate_input(input.clip_shape).map_err(|error| error.in_field("vit"))?;
        require(
            self.learned_grid.is_none() || input.has_fixed_size,
            "vit.learned_grid requires a fixed frame size",
        )?;
        require(
            !self.first_token_pooling || !input.needs_feature_map,
            "vit.first_token must be false for a detection head, which needs every token",
        )?;
        let [_, rows, columns] = self.get_grid_size(input.clip_shape);
        // The fusion's unpadded 3 × 3 convolution removes one position from each edge.
        Ok([rows, columns].map(|size| size.saturating_sub(2)))
    }

    fn get_streams(&self) -> Vec<StreamConfig> {
        vec![StreamConfig::aligned(self.width)]
    }

    fn describe(&self) -> (&'static str, String) {
        let Self { width, depth, head_count, patch_size, .. } = self;
        ("ViT", format!("width {width}, depth {depth}, {head_count} heads, patch {patch_size}"))
    }

    fn init_network(&self, device: &Device) -> Vit {
        self.init(device)
    }

    fn forward(network: &Vit, clips: Tensor<5>) -> Vec<Tensor<5>> {
        vec![network.forward(clips)]
    }
}
