//! ConViViT's encoder as a backbone.

use burn::prelude::*;
use sfmvit_convivit::{ConViViTConfig, Encoder};
use sfmvit_fusion::StreamConfig;

use super::architecture::{BackboneArchitecture, BackboneInput};
use crate::error::Result;

impl BackboneArchitecture for ConViViTConfig {
    type Network = Encoder;

    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
        self.validate_input(input.clip_shape).map_err(|error| error.in_field("convivit"))?;
        let [_, rows, columns] = self.get_grid_size(input.clip_shape);
        Ok([rows, columns])
    }

    fn get_streams(&self) -> Vec<StreamConfig> {
        vec![StreamConfig::plain(self.width)]
    }

    fn describe(&self) -> (&'static str, String) {
        let Self { width, depth, stages, attention, .. } = self;
        let sizes = format!("width {width}, depth {depth}, CNN stages {stages:?}");
        ("ConViViT", format!("{sizes}, {attention:?} attention"))
    }

    fn init_network(&self, device: &Device) -> Encoder {
        self.init_encoder(device)
    }

    fn forward(network: &Encoder, clips: Tensor<5>) -> Vec<Tensor<5>> {
        vec![network.forward(clips)]
    }
}
