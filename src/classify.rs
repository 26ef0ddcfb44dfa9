//! From a video to its action class.

use std::path::Path;
use std::sync::Arc;

use burn::prelude::*;
use sfmvit_convivit::Explanation;
use sfmvit_core::LabelMap;
use sfmvit_inference::ClipScorer;
use sfmvit_models::views::{Crop, Views};
use sfmvit_models::{Model, ModelConfig, create_clip_tensor, read_finite_values, text};
use sfmvit_ops::Precision;
use sfmvit_overlay::{Heatmap, write_heatmap_grid};
use sfmvit_video::{Clips, Frame, Indexed, Keyframes, Video};

use crate::input::resize_clip;
use crate::scores::Scores;
use crate::{Error, Result};

/// Classifies the action in a video. Its scores are probabilities that add up to 1, except with
/// `sfmvit-open` or SigLIP, where each action has a score of its own.
#[derive(Debug)]
pub struct ActionClassifier {
    scorer: ClipScorer,
    config: ModelConfig,
    labels: Arc<LabelMap>,
    device: Device,
    /// How many clips and crops are averaged.
    pub views: Views,
}

impl ActionClassifier {
    /// Loads any path or published name that [`Model::open`] takes, in the default precision.
    pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::new(&Model::open(path)?, device, Precision::Auto)
    }

    /// A classifier for `model`.
    pub fn new(model: &Model, device: &Device, precision: Precision) -> Result<Self> {
        Ok(Self {
            scorer: ClipScorer::new(model, device, precision)?,
            config: model.config().clone(),
            labels: Arc::new(model.config().labels.clone()),
            device: device.clone().without_autodiff(),
            views: model.config().get_views(),
        })
    }

    /// Scores these actions, as in [`ActionDetector::with_actions`](crate::ActionDetector::with_actions).
    pub fn with_actions(
        mut self,
        actions: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let labels = text::create_labels(actions)?;
        self.scorer.set_actions(&labels)?;
        Ok(Self { labels: Arc::new(labels), ..self })
    }

    /// The scores of a whole video, from clips spread over it.
    pub fn classify(&self, video: &Indexed) -> Result<Scores> {
        self.score_clips(&self.read_clips(video, self.views)?)
    }

    /// The scores of one clip, whose frames are of any one size and as many and as far apart as the
    /// model's sampling says.
    pub fn score(&self, frames: &[Frame]) -> Result<Scores> {
        self.score_clips(&[resize_clip(&self.config.sampling, frames)?])
    }

    /// The time and the scores of the clip at 0 s, and of one each `interval` seconds after that.
    pub fn classify_over_time(
        &self,
        video: Video,
        interval: f64,
    ) -> Result<impl Iterator<Item = Result<(f64, Scores)>>> {
        Ok(Clips::new(video, self.config.sampling, Keyframes::Every(interval))?.map(|clip| {
            let clip = clip?;
            Ok((clip.time, self.score_clips(&[clip.frames])?))
        }))
    }

    /// A ConViViT model's activation and attention maps for the middle of a video.
    pub fn explain(&self, video: &Indexed) -> Result<ClipExplanation> {
        let views = Views::ONE;
        let clip = self.read_clips(video, views)?.remove(0);
        let frames = Crop::apply(views.get_crops(&self.config, clip[0].size())[0], &clip)?;
        let network = self.scorer.get_trained_network().ok_or(Error::ExplanationUnsupported)?;
        let maps = network.backbones.explain(&create_clip_tensor(&[&frames], &self.device));
        Ok(ClipExplanation { frames, maps: maps.ok_or(Error::ExplanationUnsupported)? })
    }

    fn read_clips(&self, video: &Indexed, views: Views) -> Result<Vec<Vec<Frame>>> {
        let video = &video.without_clock_jumps();
        Ok(self.scorer.read_clips(video, &(0.0..video.duration()), views)?)
    }

    fn score_clips(&self, clips: &[Vec<Frame>]) -> Result<Scores> {
        Ok(Scores::new(self.scorer.score_clips(clips, self.views)?, self.labels.clone()))
    }
}

/// A clip, and the maps that ConViViT made of it.
#[derive(Clone, Debug)]
pub struct ClipExplanation {
    /// The frames as the model received them.
    pub frames: Vec<Frame>,
    /// Each CNN stage's activation and each block's attention.
    pub maps: Explanation,
}

impl ClipExplanation {
    /// Writes a PNG with a row for each CNN stage, and for the first and the last block's attention.
    pub fn write_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let Explanation { stages, attention } = &self.maps;
        let mut maps: Vec<_> =
            (1..).zip(stages).map(|(stage, map)| (format!("CNN stage {stage}"), map)).collect();
        for (block, maps_of_block) in
            (1..).zip(attention).filter(|&(block, _)| block == 1 || block == attention.len())
        {
            let spatial = if maps_of_block.temporal.is_some() { "spatial" } else { "joint" };
            for (kind, map) in
                [(spatial, &maps_of_block.spatial), ("temporal", &maps_of_block.temporal)]
            {
                maps.extend(
                    map.as_ref().map(|map| (format!("Block {block}: {kind} attention"), map)),
                );
            }
        }
        let to_heatmap = |(title, map): (String, &Tensor<4>)| {
            let [_, time, rows, columns] = map.dims();
            Ok(Heatmap {
                title,
                shape: [time, rows, columns],
                values: read_finite_values(map.clone())?,
            })
        };
        Ok(write_heatmap_grid(
            &self.frames,
            &maps.into_iter().map(to_heatmap).collect::<Result<Vec<_>>>()?,
            path,
        )?)
    }
}
