//! The samples, loss and metrics of action detection.

use std::collections::HashMap;
use std::sync::Arc;

use burn::prelude::*;
use fastrand::Rng;
use sfmvit_acar_head::Actors;
use sfmvit_core::{BoundingBox, Detection, KeyframeId, LabelMap, Prediction, widen};
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_inference::{PersonClip, PersonScorer, Pipeline, ScoreQueue, estimate_interval};
use sfmvit_models::{DetectionHead, FeatureBank, Fingerprint, Sfmvit};
use sfmvit_pruning::CapacityRange;
use sfmvit_video::{Indexed, Sampling};

use super::ground_truth::GroundTruth;
use super::interface::{ProgressCallback, Task, TrainingSample, encode_multi_hot};
use crate::error::Result;
use crate::frame_source::{FrameSource, View};
use crate::loader::DataLoader;
use crate::prefetch::prefetch;
use crate::result::EvaluationResult;
use crate::sample::{LabeledBox, Target};
use crate::settings::{Protocol, Settings};
use crate::transform::{Augmentation, to_corners};

/// One clip and the people on its keyframe.
pub(crate) struct KeyframeSample {
    pub keyframe: KeyframeId,
    /// The time for tracking. That of `keyframe` is only nominal if the annotations count frames.
    pub seconds: f64,
    pub video_index: usize,
    pub frame_numbers: Vec<u64>,
    /// At least one, unless a person detector is yet to run. A detector's boxes have no actions.
    pub boxes: Vec<LabeledBox>,
}

impl KeyframeSample {
    fn create_view(&self, flip: bool) -> View {
        let (video_index, frame_numbers) = (self.video_index, self.frame_numbers.clone());
        View { video_index, frame_numbers, flip, ..View::default() }
    }

    /// The clip, scaled as `sampling` says, with `boxes` as its people.
    pub fn read_clip(
        &self,
        video: &Indexed,
        sampling: &Sampling,
        boxes: impl Iterator<Item = BoundingBox>,
    ) -> Result<PersonClip> {
        let frames = video.read(&self.frame_numbers, sampling.scaling)?;
        Ok(PersonClip { time: self.seconds, frames, people: boxes.map(Into::into).collect() })
    }

    pub fn iter_bounds(&self) -> impl Iterator<Item = BoundingBox> {
        self.boxes.iter().map(|person| person.bounds)
    }
}

pub(crate) struct DetectionTask<'a> {
    pub split_name: &'static str,
    /// Sorted by keyframe.
    pub samples: Vec<KeyframeSample>,
    pub ground_truth: GroundTruth<'a>,
    pub labels: &'a LabelMap,
    pub protocol: Protocol,
    /// The pruning capacities to sweep, if any.
    pub capacity_range: Option<CapacityRange>,
}

/// Calls `process` with the actor features of each sample and flip, before the relation layers.
fn extract_actors<'a>(
    loader: &DataLoader,
    network: &Sfmvit,
    samples: impl Iterator<Item = (&'a KeyframeSample, bool)> + Send,
    mut process: impl FnMut(&'a KeyframeSample, bool, Actors) -> Result<()>,
) -> Result<()> {
    let batches =
        samples.map(|(sample, flip)| Ok((vec![sample.create_view(flip)], (sample, flip))));
    loader.for_each_batch(batches, |clips, (sample, flip)| {
        let features = loader.compute_features(&network.backbones, &clips, &loader.device)?;
        let boxes = sample.iter_bounds().map(|bounds| to_corners(&bounds, flip)).collect();
        let size = loader.source.get_scaled_size(sample.video_index);
        let actors = network.head.extract_actors(features, &[boxes], size);
        process(sample, flip, actors.expect("a sample has a box"))
    })
}

/// The usual seconds between one video's `samples`.
pub(crate) fn estimate_sample_interval(samples: &[KeyframeSample]) -> f64 {
    estimate_interval(&Vec::from_iter(samples.iter().map(|sample| sample.seconds))).unwrap_or(1.0)
}

/// Each sample's scores, `[boxes, actions]`, from the inference pipeline of `ActionDetector`.
pub(crate) fn score_samples(
    samples: &[KeyframeSample],
    scorer: &PersonScorer,
    videos: &[Indexed],
    on_progress: ProgressCallback,
) -> Result<Vec<Vec<f32>>> {
    let read_clip = |sample: &KeyframeSample| {
        let video = &videos[sample.video_index];
        sample.read_clip(video, &scorer.get_sampling(video.size()), sample.iter_bounds())
    };
    prefetch(samples.iter().map(read_clip), |mut clips| {
        let mut scores = Vec::new();
        for video_samples in samples.chunk_by(|a, b| a.video_index == b.video_index) {
            let clips = clips.by_ref().take(video_samples.len());
            let mut pipeline =
                Pipeline::new(scorer, clips, estimate_sample_interval(video_samples));
            while let Some(keyframe) = pipeline.next_keyframe()? {
                let actions = keyframe.actors.iter().flat_map(|actor| &actor.actions);
                scores.push(actions.map(|action| action.score).collect());
                on_progress(scores.len() as f64 / samples.len() as f64)?;
            }
        }
        Ok(scores)
    })
}

impl DetectionTask<'_> {
    /// Scores the split with the inference pipeline of `ActionDetector`.
    pub fn evaluate(
        &self,
        scorer: &PersonScorer,
        videos: &[Indexed],
        on_progress: ProgressCallback,
    ) -> Result<EvaluationResult> {
        let (scores, mut detections) =
            (score_samples(&self.samples, scorer, videos, on_progress)?, Vec::new());
        for (sample, scores) in self.samples.iter().zip(scores) {
            self.append_detections(sample, &scores, &mut detections);
        }
        self.summarize_detections(detections)
    }

    /// Gives each sample its `boxes`, and drops those that then have none.
    pub fn replace_boxes(&mut self, boxes: Vec<Vec<BoundingBox>>) {
        for (sample, boxes) in self.samples.iter_mut().zip(boxes) {
            sample.boxes = boxes.into_iter().map(LabeledBox::without_actions).collect();
        }
        self.samples.retain(|sample| !sample.boxes.is_empty());
    }

    /// Appends a detection for each of `scores`, `[boxes, actions]`.
    fn append_detections(
        &self,
        sample: &KeyframeSample,
        scores: &[f32],
        detections: &mut Vec<Detection>,
    ) {
        for (bounds, box_scores) in sample.iter_bounds().zip(scores.chunks(self.labels.len())) {
            for (label, &score) in self.labels.iter().zip(box_scores) {
                let score = match self.protocol {
                    Protocol::Keyframes => widen(score),
                    Protocol::Published => (f64::from(score) * 1000.0).round() / 1000.0,
                };
                let prediction = Prediction { bounds, action: label.id, score };
                detections.push(Detection { keyframe: sample.keyframe.clone(), prediction });
            }
        }
    }

    fn summarize_detections(&self, detections: Vec<Detection>) -> Result<EvaluationResult> {
        self.ground_truth.score_detections(detections, self.labels, self.capacity_range)
    }
}

impl Task for DetectionTask<'_> {
    type Head = DetectionHead;
    /// A bank for each video id and flip.
    type FeatureBank = HashMap<(Arc<str>, bool), FeatureBank>;
    const METRIC_NAME: &'static str = "frame-mAP";
    const METRIC_KEY: &'static str = "map";

    fn split_name(&self) -> &'static str {
        self.split_name
    }

    fn sample_count(&self) -> usize {
        self.samples.len()
    }

    fn get_target(&self, index: usize) -> Target {
        Target::Boxes(self.samples[index].boxes.clone())
    }

    fn count_loss_terms(&self, index: usize) -> usize {
        self.samples[index].boxes.len() * self.labels.len()
    }

    fn add_to_fingerprint(
        &self,
        index: usize,
        _: &dyn FrameSource,
        fingerprint: Fingerprint,
    ) -> (Fingerprint, usize, u64) {
        let KeyframeSample { video_index, frame_numbers, boxes, .. } = &self.samples[index];
        let corners = Vec::from_iter(boxes.iter().map(|person| person.bounds.corners()));
        let actions = Vec::from_iter(boxes.iter().map(|person| &person.actions));
        let middle_frame = frame_numbers[frame_numbers.len() / 2];
        (fingerprint.with_value((frame_numbers, corners, actions)), *video_index, middle_frame)
    }

    fn sample_view(
        &self,
        index: usize,
        _: &dyn FrameSource,
        _: &Settings,
        _: &mut Rng,
    ) -> Result<View> {
        Ok(self.samples[index].create_view(false))
    }

    fn compute_feature_bank(
        &self,
        loader: &DataLoader,
        network: &Sfmvit,
        augmentation: &Augmentation,
        on_progress: ProgressCallback,
    ) -> Result<Self::FeatureBank> {
        let flips = if augmentation.horizontal_flip { &[false, true][..] } else { &[false] };
        let samples =
            self.samples.iter().flat_map(|sample| flips.iter().map(move |&flip| (sample, flip)));
        let (mut banks, mut clip_count) = (Self::FeatureBank::new(), 0);
        extract_actors(loader, network, samples, |sample, flip, actors| {
            let KeyframeId { video, time } = sample.keyframe.clone();
            let bank = banks.entry((video, flip)).or_insert_with(|| network.head.create_bank());
            bank.insert_features(time.seconds(), actors.context);
            clip_count += 1;
            on_progress(clip_count as f64 / (self.samples.len() * flips.len()) as f64)
        })?;
        Ok(banks)
    }

    fn compute_loss(
        &self,
        head: &DetectionHead,
        features: Vec<PooledFeatureMap>,
        samples: &[TrainingSample],
        source: &dyn FrameSource,
        augmentation: &Augmentation,
        banks: &Self::FeatureBank,
    ) -> Tensor<1> {
        let (mut boxes, mut bank_features) = (Vec::new(), Vec::new());
        for TrainingSample { index, target, flip, jitter_rng } in samples {
            let mut rng = jitter_rng.clone();
            let augment_box =
                |person: &LabeledBox| augmentation.augment_box(&person.bounds, *flip, &mut rng);
            boxes.push(Vec::from_iter(target.boxes().iter().map(augment_box)));

            let KeyframeId { video, time } = self.samples[*index].keyframe.clone();
            let window =
                banks.get(&(video, *flip)).and_then(|bank| bank.get_window(time.seconds()));
            bank_features.push(window.map(Tensor::autodiff));
        }
        let size = source.get_scaled_size(self.samples[samples[0].index].video_index);
        let actors = head.extract_actors(features, &boxes, size).expect("a sample has a box");
        let logits = head.classify(actors, &bank_features);
        let targets = encode_multi_hot(samples, self.labels.len(), &logits.device());
        head.compute_losses(logits, targets).sum()
    }

    fn validate(
        &self,
        loader: &DataLoader,
        network: &Sfmvit,
        on_progress: ProgressCallback,
    ) -> Result<EvaluationResult> {
        let (mut detections, mut sample_count) = (Vec::new(), 0);
        let mut queue = ScoreQueue::new(network.head.create_bank());
        let samples = self.samples.iter().map(|sample| (sample, false));
        extract_actors(loader, network, samples, |sample, _, actors| {
            queue.push(sample.keyframe.time.seconds(), Some(actors), sample);
            sample_count += 1;
            let next_sample = self.samples.get(sample_count);
            let is_last_in_video =
                next_sample.is_none_or(|next| next.keyframe.video != sample.keyframe.video);
            while (is_last_in_video || queue.is_ready())
                && let Some((sample, scores)) = queue.pop(&network.head)?
            {
                self.append_detections(sample, &scores, &mut detections);
            }
            if is_last_in_video {
                queue = ScoreQueue::new(network.head.create_bank());
            }
            on_progress(sample_count as f64 / self.samples.len() as f64)
        })?;
        self.summarize_detections(detections)
    }
}
