//! SigLIP as a backbone. Its feature map is 1 × 1: the embedding of each sampled frame.

use burn::prelude::*;
use sfmvit_clip::{Siglip, SiglipConfig};
use sfmvit_fusion::StreamConfig;
use sfmvit_ops::config::check_range;

use super::architecture::{BackboneArchitecture, BackboneInput, validate_image_vit};
use crate::error::Result;

impl BackboneArchitecture for SiglipConfig {
    type Network = Siglip;

    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
        self.validate().map_err(|error| error.in_field("siglip"))?;
        validate_image_vit("SigLIP", &self.vit, input)?;
        check_range("siglip.frame_count", self.frame_count, 1..=input.clip_shape[0])?;
        Ok([1, 1])
    }

    fn get_streams(&self) -> Vec<StreamConfig> {
        vec![StreamConfig::plain(self.vit.transformer.width)]
    }

    fn describe(&self) -> (&'static str, String) {
        let (transformer, patch_size) = (self.vit.transformer, self.vit.patch_size);
        let sizes = format!("width {}, depth {}", transformer.width, transformer.depth);
        ("SigLIP", format!("{sizes}, patch {patch_size}, on {} of the frames", self.frame_count))
    }

    fn init_network(&self, device: &Device) -> Siglip {
        self.init(device)
    }

    fn forward(network: &Siglip, clips: Tensor<5>) -> Vec<Tensor<5>> {
        vec![network.forward(clips).unsqueeze_dims(&[2, 3])]
    }
}
