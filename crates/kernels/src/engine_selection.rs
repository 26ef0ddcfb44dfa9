//! Per-layer fallbacks from quantised precisions, for shapes where they are too inaccurate.

use crate::attention::AttentionShape;
use crate::engine::{Engine, Precision};
use crate::width_folding;

impl Engine {
    /// Selects the engine for a layer, where `patch_len` is kernel volume × input channels. Only
    /// the narrowest layers fall back to floating point, since bf16 is far less accurate than
    /// int16.
    pub fn for_layer(self, patch_len: usize, output_channels: usize) -> Self {
        self.for_size(patch_len.min(output_channels))
    }

    /// Selects the engine for attention, with the same fallbacks for few keys or small heads.
    pub fn for_attention(self, shape: AttentionShape) -> Self {
        let key_count =
            if self.precision == Precision::Int8 { shape.key_count / 2 } else { shape.key_count };
        self.for_size(key_count.min(2 * shape.head_size))
    }

    fn for_size(self, size: usize) -> Self {
        match size {
            128.. => self,
            // A short reduction does not average out the 8-bit quantisation error.
            _ if self.precision == Precision::Int8 => Self::auto().for_size(size),
            // With width folding, adjacent rows would share one quantisation scale.
            _ if size > width_folding::MAX_FOLDED_CHANNELS => self,
            _ => self.to_floating_point(),
        }
    }
}
