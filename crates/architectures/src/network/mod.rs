//! A whole network: backbones and a head.

mod detection;
mod head;
mod pooled;
mod probe;
mod roi;
mod text;

use burn::prelude::*;
use sfmvit_acar_head::Corners;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_ops::random;
use sfmvit_weights::Weights;

use crate::backbones::Backbones;
use crate::config::{HeadConfig, ModelConfig};
use crate::error::Result;
pub use detection::DetectionHead;
pub use head::Head;
pub use pooled::PooledHead;
pub use probe::ProbeHead;
pub use text::TextHead;

/// A whole network. Its input is `[batch, frames, height, width, 3]`, with RGB values in 0..1.
#[derive(Module, Debug)]
pub struct Network<H> {
    /// Computes feature maps from clips.
    pub backbones: Backbones,
    /// Computes logits from feature maps.
    pub head: H,
}

/// A network that scores each person's actions.
pub type Sfmvit = Network<DetectionHead>;
/// A network that classifies a clip.
pub type Classifier = Network<PooledHead>;

/// The initial weights of the network for `config`, which depend only on `seed`. No values are
/// generated until they are read.
pub fn create_random_weights(config: &ModelConfig, seed: u64) -> Result<Weights> {
    fn collect_weights<H: Head>(config: &ModelConfig) -> Result<Weights> {
        Ok(Weights::from_module(&Network::<H>::new(config, &Device::flex())?))
    }
    random::with_seed(seed, || match config.head {
        HeadConfig::Detection(_) | HeadConfig::Roi(_) => collect_weights::<DetectionHead>(config),
        HeadConfig::Classification(_) => collect_weights::<PooledHead>(config),
        HeadConfig::Text(_) => collect_weights::<TextHead>(config),
        HeadConfig::Probe(_) => collect_weights::<ProbeHead>(config),
    })
}

impl<H: Head> Network<H> {
    /// A network with random weights.
    pub fn new(config: &ModelConfig, device: &Device) -> Result<Self> {
        config.validate()?;
        Ok(Self {
            backbones: Backbones::new(&config.backbones, device),
            head: H::new(config, device)?,
        })
    }

    /// Every backbone's feature maps, each reduced to a [`PooledFeatureMap`].
    pub fn compute_streams(&self, clips: Tensor<5>) -> Vec<PooledFeatureMap> {
        self.backbones.forward(clips).into_iter().map(PooledFeatureMap::from_map).collect()
    }
}

impl Sfmvit {
    /// Logits `[actors of all clips, actions]`.
    pub fn forward(&self, clips: Tensor<5>, boxes: &[Vec<Corners>]) -> Tensor<2> {
        let [_, _, height, width, _] = clips.dims();
        self.head.forward(self.compute_streams(clips), boxes, (width as u32, height as u32))
    }
}

impl Classifier {
    /// Logits `[clips, actions]`.
    pub fn forward(&self, clips: Tensor<5>) -> Tensor<2> {
        self.head.forward(&self.compute_streams(clips))
    }
}

impl Network<TextHead> {
    /// `[clips, texts]`: the cosine similarity of each clip to the `text` embeddings,
    /// `[texts, channels]`, after the prompt generator conditions them on that clip. `None` if there
    /// is no prompt generator.
    pub fn compare_prompted(&self, clips: Tensor<5>, text: Tensor<2>) -> Option<Tensor<2>> {
        let generator = self.head.prompt_generator.as_ref()?;
        let [frame_embeddings, patch_tokens, _] = self.backbones.forward(clips).try_into().ok()?;
        let text = text::normalize_l2(generator.forward(text, patch_tokens));
        let clip_embeddings = text::pool_embeddings(frame_embeddings).unsqueeze_dim(1);
        Some((text * clip_embeddings).sum_dim(2).squeeze_dim(2))
    }
}
