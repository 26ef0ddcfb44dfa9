//! X-CLIP as a backbone. It outputs three feature maps: the frame embeddings as a 1 × 1 map, the
//! patch tokens, and the class tokens as a 1 × 1 map.

use burn::prelude::*;
use sfmvit_clip::{Xclip, XclipConfig, XclipFeatures};
use sfmvit_fusion::StreamConfig;

use super::architecture::{BackboneArchitecture, BackboneInput, validate_image_vit};
use crate::error::{Result, require};

impl BackboneArchitecture for XclipConfig {
    type Network = Xclip;

    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
        self.validate().map_err(|error| error.in_field("xclip"))?;
        validate_image_vit("X-CLIP", &self.vit, input)?;
        let (expected, actual) = (self.frame_count, input.clip_shape[0]);
        require(actual == expected, format!("X-CLIP takes {expected} frames, got {actual}"))?;
        Ok([1, 1])
    }

    fn get_streams(&self) -> Vec<StreamConfig> {
        let width = self.vit.transformer.width;
        [self.integration.width, width, width].map(StreamConfig::plain).into()
    }

    fn describe(&self) -> (&'static str, String) {
        let (transformer, patch_size) = (self.vit.transformer, self.vit.patch_size);
        let sizes = format!("width {}, depth {}", transformer.width, transformer.depth);
        ("X-CLIP", format!("{sizes}, patch {patch_size}"))
    }

    fn init_network(&self, device: &Device) -> Xclip {
        self.init(device)
    }

    fn forward(network: &Xclip, clips: Tensor<5>) -> Vec<Tensor<5>> {
        let XclipFeatures { frame_embeddings, patch_tokens, class_tokens } = network.forward(clips);
        let to_map = |vectors: Tensor<3>| vectors.unsqueeze_dims(&[2, 3]);
        vec![to_map(frame_embeddings), patch_tokens, to_map(class_tokens)]
    }
}
