//! The actor-context-actor relation head (Pan et al., 2021): scores each actor's actions from its
//! own features, the scene around it, and the other actors of its clip.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_acar_head::AcarConfig;
//!
//! let device = Device::flex();
//! let config = AcarConfig { channels: 40, reduced_channels: 16, hidden_channels: 8, action_count: 5 };
//! let head = config.init(&device);
//! let maps = Tensor::ones([3, 14, 14, 40], &device); // clips, rows, columns, channels
//! let boxes = [vec![[0.1, 0.1, 0.4, 0.9], [0.5, 0.2, 0.8, 1.0]], vec![], vec![[0.0, 0.0, 1.0, 1.0]]];
//! assert_eq!(head.forward(maps, &boxes).dims(), [3, 5]); // actors of all clips, actions
//! ```

mod relation;
mod roi_align;

use burn::nn::{Dropout, DropoutConfig};
use burn::prelude::*;
use serde::{Deserialize, Serialize};
use sfmvit_ops::config::{MAX_CHANNELS, assert_valid, check_range};
use sfmvit_ops::{Activation, Conv, ConvGeometry, Linear, max_pool, mean_over_time, random};

use relation::Relation;
pub use roi_align::{Corners, roi_align};

pub use sfmvit_ops::{ConfigError, Layers, Precision, PrecisionPolicy, Prepared};

const ROI_SIZE: usize = 7;

/// The sizes of an [`AcarHead`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AcarConfig {
    /// Channels of the input map.
    pub channels: usize,
    /// Channels of the scene and of an actor's own features: 1,024 in the paper.
    pub reduced_channels: usize,
    /// Channels of an actor-context map: 512 in the paper.
    pub hidden_channels: usize,
    /// Logits for each actor.
    pub action_count: usize,
}

impl burn::config::Config for AcarConfig {}

impl AcarConfig {
    /// Checks that the head can be built.
    pub fn validate(&self) -> Result<(), ConfigError> {
        check_range("channels", self.channels, 1..=8 * MAX_CHANNELS)?;
        check_range("reduced_channels", self.reduced_channels, 1..=MAX_CHANNELS)?;
        check_range("hidden_channels", self.hidden_channels, 1..=MAX_CHANNELS)?;
        check_range("action_count", self.action_count, 1..=u32::MAX as usize)
    }

    /// A head with random weights.
    ///
    /// # Panics
    ///
    /// If [`validate`](Self::validate) fails.
    pub fn init(&self, device: &Device) -> AcarHead {
        assert_valid(self.validate());
        let (reduced, hidden) = (self.reduced_channels, self.hidden_channels);
        let create_linear = |inputs, outputs| Linear::without_bias(inputs, outputs, device);
        AcarHead {
            reduce: create_linear(self.channels, reduced),
            context_projection: create_linear(reduced, hidden).with_gain(0.7),
            actor_context_projection: create_linear(reduced, hidden).with_gain(0.7),
            context_conv: Conv::new(hidden, hidden, ConvGeometry::unpadded([1, 3, 3]), device)
                .with_activation(Activation::Relu),
            relations: (0..2).map(|_| Relation::new(hidden, device)).collect(),
            actor_projection: create_linear(reduced, hidden).with_activation(Activation::Relu),
            classifier: create_linear(2 * hidden, self.action_count).with_gain(0.1),
            action_count: self.action_count,
            dropout: DropoutConfig::new(0.2).init(),
        }
    }
}

/// The actors of a batch, clip after clip, before the relation blocks.
#[derive(Clone, Debug)]
pub struct Actors {
    /// The RoI features of each box: `[actors, reduced]`.
    pub features: Tensor<2>,
    /// Each actor's relation to every position: `[actors, rows, columns, hidden]`. A feature bank
    /// stores these.
    pub context: Tensor<4>,
    /// The number of actors in each clip.
    pub counts: Vec<usize>,
}

impl Actors {
    /// The actors of each clip that has any.
    pub fn split_by_clip(self) -> Vec<Self> {
        let (mut clips, mut start) = (Vec::new(), 0);
        for &count in self.counts.iter().filter(|&&count| count > 0) {
            clips.push(Self {
                features: self.features.clone().narrow(0, start, count),
                context: self.context.clone().narrow(0, start, count),
                counts: vec![count],
            });
            start += count;
        }
        clips
    }
}

/// The head. Its input map must be at least 3 cells on each side.
#[derive(Module, Debug)]
pub struct AcarHead {
    reduce: Linear,
    // The paper's one layer over the concatenated scene and actor features, split in two, so that the
    // scene's half runs once for a clip and the actor's once for an actor.
    context_projection: Linear,
    actor_context_projection: Linear,
    context_conv: Conv,
    relations: Vec<Relation>,
    actor_projection: Linear,
    classifier: Linear,
    action_count: usize,
    /// Dropout after each relation block, in training. It starts as the paper's 0.2.
    pub dropout: Dropout,
}

impl AcarHead {
    /// Logits `[actors, actions]`, from `[clips, rows, columns, channels]` and each clip's boxes.
    pub fn forward(&self, maps: Tensor<4>, boxes: &[Vec<Corners>]) -> Tensor<2> {
        let device = maps.device();
        match self.extract_actors(maps, boxes) {
            Some(actors) => self.classify(actors, &[]),
            None => Tensor::zeros([0, self.action_count], &device),
        }
    }

    /// The first half of [`forward`](Self::forward), or `None` if there are no boxes.
    pub fn extract_actors(&self, maps: Tensor<4>, boxes: &[Vec<Corners>]) -> Option<Actors> {
        assert_eq!(maps.dims()[0], boxes.len(), "boxes must have one list for each clip");
        if boxes.iter().all(Vec::is_empty) {
            return None;
        }
        let scenes = self.reduce.forward(maps);
        let projected_scenes = self.context_projection.forward(scenes.clone()).split(1, 0);
        let (mut features, mut pairs) = (Vec::new(), Vec::new());
        for ((scene, projected), boxes) in
            scenes.split(1, 0).into_iter().zip(projected_scenes).zip(boxes)
        {
            if boxes.is_empty() {
                continue;
            }
            let regions = roi_align(scene.squeeze_dim(0), boxes, ROI_SIZE, false);
            let pooled = max_pool(regions, ROI_SIZE, 1, 0); // [actors, 1, 1, reduced]
            pairs.push(projected + self.actor_context_projection.forward(pooled.clone())); // [actors, rows, columns, hidden]
            features.push(pooled.flatten::<2>(1, 3));
        }
        let pairs = burn::tensor::activation::relu(Tensor::cat(pairs, 0));
        Some(Actors {
            features: Tensor::cat(features, 0),
            context: max_pool(self.context_conv.forward(pairs), 3, 2, 1),
            counts: boxes.iter().map(Vec::len).collect(),
        })
    }

    /// The second half of [`forward`](Self::forward). The actors of clip `i` also attend to
    /// `bank[i]`, if there is one: the [`Actors::context`] of other keyframes of their video.
    pub fn classify(&self, actors: Actors, bank: &[Option<Tensor<4>>]) -> Tensor<2> {
        let Actors { features, mut context, counts } = actors;
        for relation in &self.relations {
            context = context.clone()
                + random::apply_dropout(&self.dropout, relation.forward(context, &counts, bank));
        }
        let [count, rows, columns, hidden] = context.dims();
        let related = mean_over_time(context.reshape([count, rows * columns, 1, 1, hidden]));
        let concatenated =
            vec![self.actor_projection.forward(features), related.reshape([count, hidden])];
        self.classifier.forward(Tensor::cat(concatenated, 1))
    }
}
