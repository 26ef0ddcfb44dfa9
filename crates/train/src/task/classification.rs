//! The samples, loss and metrics of video classification.

use std::ops::Range;

use burn::prelude::*;
use burn::tensor::activation::log_softmax;
use fastrand::Rng;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_inference::{ClipScorer, average_probabilities};
use sfmvit_metrics::Accuracy;
use sfmvit_models::views::{Crop, Views, get_clip_time};
use sfmvit_models::{Classifier, Fingerprint, ModelConfig, PooledHead};
use sfmvit_video::Indexed;

use super::interface::{ProgressCallback, Task, TrainingSample, encode_multi_hot};
use crate::error::Result;
use crate::frame_source::{FrameSource, View};
use crate::loader::DataLoader;
use crate::prefetch::prefetch;
use crate::result::EvaluationResult;
use crate::sample::Target;
use crate::settings::Settings;
use crate::transform::Augmentation;

/// A labelled part of a video.
pub(crate) struct ClipSample {
    pub video_index: usize,
    /// The labelled time range, in seconds.
    pub span: Range<f64>,
    /// The index of the model's output.
    pub class: usize,
}

pub(crate) struct ClassificationTask<'a> {
    pub split_name: &'static str,
    pub samples: Vec<ClipSample>,
    /// The number of unreadable videos that were skipped.
    pub skipped_count: usize,
    pub config: &'a ModelConfig,
    pub views: Views,
}

impl ClassificationTask<'_> {
    /// Scores the split with the inference code of `ActionClassifier`.
    pub fn evaluate(
        &self,
        scorer: &ClipScorer,
        videos: &[Indexed],
        on_progress: ProgressCallback,
    ) -> Result<EvaluationResult> {
        let read_clips = |sample: &ClipSample| {
            scorer.read_clips(&videos[sample.video_index], &sample.span, self.views)
        };
        let mut results = Vec::new();
        prefetch(self.samples.iter().map(read_clips), |clips_by_sample| {
            for (sample, clips) in self.samples.iter().zip(clips_by_sample) {
                results.push((sample.class, scorer.score_clips(&clips?, self.views)?));
                on_progress(results.len() as f64 / self.samples.len() as f64)?;
            }
            Ok(self.summarize_results(&results))
        })
    }

    /// `results` holds each sample's class and scores.
    fn summarize_results(&self, results: &[(usize, Vec<f32>)]) -> EvaluationResult {
        let mut accuracy = Accuracy::new(&self.config.labels, results);
        accuracy.skipped_count = self.skipped_count;
        EvaluationResult::Classification(accuracy)
    }

    fn create_view(
        &self,
        &ClipSample { video_index, .. }: &ClipSample,
        source: &dyn FrameSource,
        seconds: f64,
        crop: Option<Crop>,
    ) -> Result<View> {
        let frame_numbers =
            source.get_frame_numbers(video_index, seconds, &self.config.sampling)?;
        Ok(View { video_index, frame_numbers, crop, ..View::default() })
    }

    fn list_evaluation_views(
        &self,
        sample: &ClipSample,
        source: &dyn FrameSource,
    ) -> Result<Vec<View>> {
        let crops = self.views.get_crops(self.config, source.get_scaled_size(sample.video_index));
        let mut views = Vec::new();
        for seconds in self.views.get_clip_times(&self.config.sampling, &sample.span) {
            for &crop in &crops {
                views.push(self.create_view(sample, source, seconds, crop)?);
            }
        }
        Ok(views)
    }
}

impl Task for ClassificationTask<'_> {
    type Head = PooledHead;
    type FeatureBank = ();
    const METRIC_NAME: &'static str = "top-1";
    const METRIC_KEY: &'static str = "top1";

    fn split_name(&self) -> &'static str {
        self.split_name
    }

    fn sample_count(&self) -> usize {
        self.samples.len()
    }

    fn get_target(&self, index: usize) -> Target {
        Target::Class(self.samples[index].class)
    }

    fn count_loss_terms(&self, _: usize) -> usize {
        1
    }

    fn add_to_fingerprint(
        &self,
        index: usize,
        source: &dyn FrameSource,
        fingerprint: Fingerprint,
    ) -> (Fingerprint, usize, u64) {
        let ClipSample { video_index, ref span, class } = self.samples[index];
        let middle_frame = source.get_frame_count(video_index).div_ceil(2);
        (fingerprint.with_value((span.start, span.end, class)), video_index, middle_frame)
    }

    fn sample_view(
        &self,
        index: usize,
        source: &dyn FrameSource,
        settings: &Settings,
        rng: &mut Rng,
    ) -> Result<View> {
        let sample = &self.samples[index];
        if !settings.frozen_backbones.is_empty() {
            // A frozen backbone's features are cached for each view, so the views must be few.
            let mut views = self.list_evaluation_views(sample, source)?;
            return Ok(views.swap_remove(rng.u32(..views.len() as u32) as usize));
        }
        let seconds = get_clip_time(&self.config.sampling, &sample.span, rng.f64());
        let size = source.get_scaled_size(sample.video_index);
        let crop = Crop::from_fractions(self.config, size, [rng.f64(), rng.f64()]);
        Ok(View { read_ahead: true, ..self.create_view(sample, source, seconds, crop)? })
    }

    fn compute_loss(
        &self,
        head: &PooledHead,
        features: Vec<PooledFeatureMap>,
        samples: &[TrainingSample],
        _: &dyn FrameSource,
        _: &Augmentation,
        (): &(),
    ) -> Tensor<1> {
        let logits = head.forward(&features);
        let targets = encode_multi_hot(samples, self.config.labels.len(), &logits.device());
        -(log_softmax(logits, 1) * targets).sum()
    }

    fn validate(
        &self,
        loader: &DataLoader,
        network: &Classifier,
        on_progress: ProgressCallback,
    ) -> Result<EvaluationResult> {
        let batches = self
            .samples
            .iter()
            .map(|sample| Ok((self.list_evaluation_views(sample, loader.source)?, sample.class)));
        let mut results = Vec::new();
        loader.for_each_batch(batches, |clips, class| {
            let mut logits = Vec::new();
            for clip in clips.chunks(1) {
                let features = loader.compute_features(&network.backbones, clip, &loader.device)?;
                logits.push(network.head.forward(&features));
            }
            results.push((class, average_probabilities(Tensor::cat(logits, 0))?));
            on_progress(results.len() as f64 / self.samples.len() as f64)
        })?;
        Ok(self.summarize_results(&results))
    }
}
