//! DETR (Carion et al., 2020) with a ResNet-50: a fixed number of queries, each of which finds at
//! most one object, so there is no suppression step.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_detr::DetrConfig;
//!
//! let device = Device::flex();
//! let detr = DetrConfig { depth: 1, ..DetrConfig::r50() }.init(&device);
//! let output = detr.forward(Tensor::zeros([1, 64, 96, 3], &device)); // batch, height, width, colour
//! assert_eq!(output.logits.dims(), [1, 100, 92]);
//! assert_eq!(output.boxes.dims(), [1, 100, 4]);
//! ```

use std::f32::consts::TAU;

use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::sigmoid;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, MAX_DEPTH, assert_valid, check_heads, check_range};
use sfmvit_ops::{
    Activation, LayerNorm, Linear, NormPlacement, TransformerBlock, TransformerBlockConfig, random,
};
use sfmvit_resnet::{ResNet, ResNetConfig};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

const NORM_EPSILON: f32 = 1e-5;

/// The sizes of a [`Detr`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DetrConfig {
    /// The image network.
    pub backbone: ResNetConfig,
    /// A token's channels, a multiple of 4.
    pub width: usize,
    /// Attention heads.
    pub head_count: usize,
    /// The MLPs' hidden channels.
    pub mlp_width: usize,
    /// Layers in the encoder, and in the decoder.
    pub depth: usize,
    /// The most objects that it can detect.
    pub query_count: usize,
    /// Classes, with "no object" as the last.
    pub class_count: usize,
}

impl burn::config::Config for DetrConfig {}

impl DetrConfig {
    /// The published DETR-R50. Its classes are COCO's, where 1 is a person.
    pub fn r50() -> Self {
        let backbone = ResNetConfig::image_r50();
        Self {
            backbone,
            width: 256,
            head_count: 8,
            mlp_width: 2048,
            depth: 6,
            query_count: 100,
            class_count: 92,
        }
    }

    /// Checks that the network can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.backbone.validate().map_err(|error| error.in_field("backbone"))?;
        check_heads(self.width, self.head_count)?;
        if !self.width.is_multiple_of(4) {
            return Err(ConfigError(format!("width must be a multiple of 4, got {}", self.width)));
        }
        check_range("mlp_width", self.mlp_width, 1..=MAX_CHANNELS)?;
        check_range("depth", self.depth, 1..=MAX_DEPTH)?;
        check_range("query_count", self.query_count, 1..=MAX_CHANNELS)?;
        check_range("class_count", self.class_count, 1..=MAX_CHANNELS)
    }

    /// A network with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> Detr {
        assert_valid(self.validate());
        let width = self.width;
        // The heads stay in f32: they cost almost nothing, and box coordinates need the precision.
        let create_head_layer = |outputs| Linear::new(width, outputs, device).with_f32_precision();
        let create_hidden = || create_head_layer(width).with_activation(Activation::Relu);
        let encoder = TransformerBlockConfig {
            activation: Activation::Relu,
            norm_placement: NormPlacement::Post,
            ..TransformerBlockConfig::new(width, self.head_count, self.mlp_width, NORM_EPSILON)
        };
        let decoder = TransformerBlockConfig { has_second_attention: true, ..encoder };
        Detr {
            backbone: self.backbone.init(device),
            input_projection: Linear::new(32 * self.backbone.width, width, device),
            encoder: (0..self.depth).map(|_| encoder.init(device)).collect(),
            queries: random::uniform([self.query_count, width], 1.0, device),
            decoder: (0..self.depth).map(|_| decoder.init(device)).collect(),
            norm: LayerNorm::new(width, NORM_EPSILON, device),
            classifier: create_head_layer(self.class_count),
            box_head: vec![create_hidden(), create_hidden(), create_head_layer(4)],
        }
    }
}

/// Each query's prediction.
#[derive(Clone, Debug)]
pub struct DetrOutput {
    /// `[batch, queries, classes]`, for a softmax.
    pub logits: Tensor<3>,
    /// `[batch, queries, 4]`: centre x, centre y, width and height, in fractions of the image.
    pub boxes: Tensor<3>,
}

/// The detector.
#[derive(Module, Debug)]
pub struct Detr {
    backbone: ResNet,
    input_projection: Linear,
    encoder: Vec<TransformerBlock>,
    queries: Param<Tensor<2>>,
    decoder: Vec<TransformerBlock>,
    norm: LayerNorm,
    classifier: Linear,
    box_head: Vec<Linear>,
}

impl Detr {
    /// Detects objects in normalised images `[batch, height, width, 3]`.
    pub fn forward(&self, images: Tensor<4>) -> DetrOutput {
        let map = self.input_projection.forward(self.backbone.forward(images.unsqueeze_dim(1)));
        let [batch, _, rows, columns, width] = map.dims();
        let positions = compute_positions(rows, columns, width, &map.device());
        let mut memory = map.reshape([batch, rows * columns, width]);
        for layer in &self.encoder {
            memory = apply_block(layer, memory, &positions, None);
        }

        let queries = self.queries.val().unsqueeze::<3>();
        let memory = [memory.clone() + positions, memory]; // keys, values
        let mut x = queries.zeros_like().repeat_dim(0, batch);
        for layer in &self.decoder {
            x = apply_block(layer, x, &queries, Some(&memory));
        }
        let x = self.norm.forward(x);
        let mut boxes = x.clone();
        for layer in &self.box_head {
            boxes = layer.forward(boxes);
        }
        DetrOutput { logits: self.classifier.forward(x), boxes: sigmoid(boxes) }
    }
}

/// `positions` are added to the queries and keys alone. `memory` holds the inputs of a decoder's
/// cross-attention keys and values.
fn apply_block(
    block: &TransformerBlock,
    x: Tensor<3>,
    positions: &Tensor<3>,
    memory: Option<&[Tensor<3>; 2]>,
) -> Tensor<3> {
    block.forward_with(x, |index, attention, input, residual| {
        let queries = input.clone() + positions.clone();
        let [keys, values] =
            memory.filter(|_| index == 1).cloned().unwrap_or([queries.clone(), input]);
        attention.forward_with_residual([queries, keys, values], residual)
    })
}

/// `[1, cells, width]`: sinusoids of each cell's row, then of its column.
fn compute_positions(rows: usize, columns: usize, width: usize, device: &Device) -> Tensor<3> {
    let [row_sinusoids, column_sinusoids] =
        [rows, columns].map(|len| compute_sinusoids(len, width));
    let mut values = Vec::with_capacity(rows * columns * width);
    for row in row_sinusoids.chunks(width / 2) {
        for column in column_sinusoids.chunks(width / 2) {
            values.extend_from_slice(row);
            values.extend_from_slice(column);
        }
    }
    Tensor::from_data(TensorData::new(values, [1, rows * columns, width]), device)
}

/// `[len, width / 2]`, for positions that are scaled to 0..2π.
fn compute_sinusoids(len: usize, width: usize) -> Vec<f32> {
    let mut values = Vec::new();
    for index in 0..len {
        let position = (index + 1) as f32 / (len as f32 + 1e-6) * TAU;
        for pair in 0..width / 4 {
            let angle = position / 10_000_f32.powf((4 * pair) as f32 / width as f32);
            values.extend([angle.sin(), angle.cos()]);
        }
    }
    values
}
