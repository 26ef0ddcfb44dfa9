//! A model of a Burn user's own, made of every network crate and a `burn::nn` layer.

use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{Linear, LinearConfig};
use burn::prelude::*;
use burn::train::{InferenceStep, RegressionOutput, TrainOutput, TrainStep};
use sfmvit_acar_head::{AcarConfig, AcarHead};
use sfmvit_convivit::{ConViViT, ConViViTConfig};
use sfmvit_fusion::{Fusion, FusionConfig, PooledFeatureMap, StreamConfig};
use sfmvit_slowfast::{SlowFast, SlowFastConfig};
use sfmvit_vit::{Vit, VitConfig};

pub const ACTION_COUNT: usize = 3;
/// Frames, height and width. It gives SlowFast a 3 × 3 map, and the ViT 5 × 5 before alignment.
pub const CLIP_SHAPE: [usize; 3] = [4, 40, 40];
/// The one actor of every clip.
pub const ACTOR_BOX: [f32; 4] = [0.1, 0.1, 0.7, 0.9];

#[derive(Module, Debug)]
pub struct Model {
    pub vit: Vit,
    pub slowfast: SlowFast,
    pub convivit: ConViViT,
    pub fusion: Fusion,
    pub head: AcarHead,
    pub output: Linear,
}

pub fn create_vit_config() -> VitConfig {
    VitConfig {
        patch_size: 8,
        width: 48,
        depth: 1,
        head_count: 2,
        mlp_width: 48,
        ..VitConfig::small()
    }
}

impl Model {
    pub fn new(device: &Device) -> Self {
        let vit = create_vit_config();
        let slowfast =
            SlowFastConfig { slow_width: 2, fast_width: 1, blocks: [1; 4], dilated: true };
        let convivit = ConViViTConfig {
            stages: vec![4, 8],
            width: 8,
            depth: 1,
            head_count: 2,
            ..ConViViTConfig::tiny()
        };
        let mut streams = Vec::from(slowfast.get_output_channels().map(StreamConfig::plain));
        streams.push(StreamConfig::aligned(vit.width));
        let head = AcarConfig {
            channels: streams.iter().map(|stream| stream.channels).sum(),
            reduced_channels: 16,
            hidden_channels: 8,
            action_count: ACTION_COUNT,
        };
        Self {
            vit: vit.init(device),
            slowfast: slowfast.init(device),
            convivit: convivit.init(ACTION_COUNT, device),
            fusion: FusionConfig { streams }.init(device),
            head: head.init(device),
            output: LinearConfig::new(2 * ACTION_COUNT, ACTION_COUNT).init(device),
        }
    }

    /// From `[batch, frames, height, width, 3]` to `[batch, actions]`.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<2> {
        let boxes = vec![vec![ACTOR_BOX]; clips.dims()[0]];
        let [slow, fast] = self.slowfast.forward(clips.clone());
        let maps = [slow, fast, self.vit.forward(clips.clone())];
        let fused = self.fusion.forward(maps.map(PooledFeatureMap::from_map).into());
        let logits = vec![self.head.forward(fused, &boxes), self.convivit.forward(clips)];
        self.output.forward(Tensor::cat(logits, 1))
    }

    pub fn compute_loss(&self, batch: Batch) -> RegressionOutput {
        let output = self.forward(batch.clips);
        let loss = MseLoss::new().forward(output.clone(), batch.targets.clone(), Reduction::Mean);
        RegressionOutput::new(loss, output, batch.targets)
    }
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub clips: Tensor<5>,
    /// One-hot, `[batch, actions]`.
    pub targets: Tensor<2>,
}

impl Batch {
    /// A clip for each of `actions`: a fixed texture that is brighter in the action's colour channel.
    pub fn new(actions: &[usize], device: &Device) -> Self {
        let [frames, height, width] = CLIP_SHAPE;
        let (mut pixels, mut targets) = (Vec::new(), Vec::new());
        for &action in actions {
            for index in 0..frames * height * width * 3 {
                pixels.push((index as f32 * 0.37).sin() * 0.3 + f32::from(index % 3 == action));
            }
            targets.extend((0..ACTION_COUNT).map(|index| f32::from(index == action)));
        }
        let clips = TensorData::new(pixels, [actions.len(), frames, height, width, 3]);
        let targets = TensorData::new(targets, [actions.len(), ACTION_COUNT]);
        Self {
            clips: Tensor::from_data(clips, device),
            targets: Tensor::from_data(targets, device),
        }
    }
}

impl TrainStep for Model {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> TrainOutput<RegressionOutput> {
        let output = self.compute_loss(batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl InferenceStep for Model {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> RegressionOutput {
        self.compute_loss(batch)
    }
}
