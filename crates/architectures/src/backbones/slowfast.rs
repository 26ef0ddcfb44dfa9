//! SlowFast as a backbone. It outputs two feature maps: slow, then fast.

use burn::prelude::*;
use sfmvit_fusion::StreamConfig;
use sfmvit_slowfast::{SlowFast, SlowFastConfig};

use super::architecture::{BackboneArchitecture, BackboneInput};
use crate::error::Result;

impl BackboneArchitecture for SlowFastConfig {
    type Network = SlowFast;

    fn validate_backbone(&self, input: BackboneInput) -> Result<[usize; 2]> {
        self.validate().map_err(|error| error.in_field("slowfast"))?;
        let [_, height, width] = input.clip_shape;
        Ok(self.get_grid_size([height, width]))
    }

    fn get_streams(&self) -> Vec<StreamConfig> {
        self.get_output_channels().map(StreamConfig::plain).into()
    }

    fn describe(&self) -> (&'static str, String) {
        let Self { slow_width, fast_width, blocks, .. } = self;
        ("SlowFast", format!("widths {slow_width} and {fast_width}, blocks {blocks:?}"))
    }

    fn init_network(&self, device: &Device) -> SlowFast {
        self.init(device)
    }

    fn forward(network: &SlowFast, clips: Tensor<5>) -> Vec<Tensor<5>> {
        network.forward(clips).into()
    }
}
