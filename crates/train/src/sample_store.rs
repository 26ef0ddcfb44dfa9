//! A user's datasets as a frame source and as tasks.

use std::collections::HashSet;

use rayon::prelude::*;
use sfmvit_annotations::Annotation;
use sfmvit_core::KeyframeId;
use sfmvit_metrics::MatchError;
use sfmvit_models::{Fingerprint, ModelConfig};
use sfmvit_video::{Frame, Sampling};

use crate::dataset::{Dataset, Splits};
use crate::error::{Error, Result, SampleError};
use crate::event::{Event, EventCallback};
use crate::frame_source::{FrameIdentity, FrameSource, View};
use crate::sample::{Sample, Target};
use crate::settings::Protocol;
use crate::task::{ClassificationTask, ClipSample, DetectionTask, GroundTruth, KeyframeSample};

pub(crate) const TRAIN_SPLIT: &str = "train";
pub(crate) const VALIDATION_SPLIT: &str = "val";

/// Everything about a sample except its pixels.
struct SampleRecord<'a> {
    dataset: &'a dyn Dataset,
    split: &'static str,
    /// The index in `dataset`.
    index: usize,
    target: Target,
    keyframe: Option<KeyframeId>,
    scaled_size: (u32, u32),
    /// The digest of the frames and `keyframe`.
    digest: String,
}

/// The validated samples of both splits. A video index is an index into `records`.
pub(crate) struct SampleStore<'a> {
    records: Vec<SampleRecord<'a>>,
    config: &'a ModelConfig,
}

/// Whether the first training sample is for detection.
pub(crate) fn is_detection(splits: &Splits) -> Result<bool> {
    if splits.train.is_empty() {
        return Err(Error::EmptyDataset { split: TRAIN_SPLIT });
    }
    Ok(read_sample(&*splits.train, TRAIN_SPLIT, 0)?.target.is_detection())
}

fn read_sample(dataset: &dyn Dataset, split: &'static str, index: usize) -> Result<Sample> {
    let to_error = |cause| Error::InvalidSample { split, index, cause: SampleError::User(cause) };
    dataset.get(index).map_err(to_error)
}

fn compute_digest(frames: &[Frame], keyframe: Option<&KeyframeId>) -> String {
    let keyframe = keyframe.map(|keyframe| (&keyframe.video, keyframe.time.seconds()));
    let mut fingerprint = Fingerprint::default().with_value(keyframe);
    for frame in frames {
        fingerprint = fingerprint.with_value(frame.size()).with_bytes(frame.pixels());
    }
    fingerprint.finish()
}

impl<'a> SampleRecord<'a> {
    fn read(
        dataset: &'a dyn Dataset,
        split: &'static str,
        index: usize,
        config: &ModelConfig,
    ) -> Result<Self> {
        let (sample, keyframe) = (read_sample(dataset, split, index)?, dataset.get_keyframe(index));
        sample.validate(config).map_err(|cause| Error::InvalidSample { split, index, cause })?;
        if config.has_bank() && keyframe.is_none() {
            return Err(Error::InvalidSample { split, index, cause: SampleError::MissingKeyframe });
        }
        // A valid configuration has at least one frame.
        let (width, height) = sample.frames[0].size();
        let scaled_size = config.sampling.scaling.get_output_size(width, height);
        let digest = compute_digest(&sample.frames, keyframe.as_ref());
        Ok(Self { dataset, split, index, target: sample.target, keyframe, scaled_size, digest })
    }
}

impl<'a> SampleStore<'a> {
    /// Reads, validates and hashes every sample. Those without a box are skipped.
    pub fn new(
        splits: &'a Splits,
        config: &'a ModelConfig,
        on_event: EventCallback,
    ) -> Result<Self> {
        let validation = splits.validation.as_deref().map(|dataset| (VALIDATION_SPLIT, dataset));
        let mut records = Vec::new();
        for (split, dataset) in [(TRAIN_SPLIT, &*splits.train)].into_iter().chain(validation) {
            let (stage, sample_count) = (format!("Checking the {split} split"), dataset.len());
            let (previous_count, chunk_size) = (records.len(), 8 * rayon::current_num_threads());
            for start in (0..sample_count).step_by(chunk_size) {
                on_event(Event::Progress(&stage, start as f64 / sample_count as f64));
                let indices = (start..sample_count.min(start + chunk_size)).into_par_iter();
                let chunk: Vec<_> = indices
                    .map(|index| SampleRecord::read(dataset, split, index, config))
                    .collect();
                for record in chunk {
                    records.extend(Some(record?).filter(|record| !record.target.is_empty()));
                }
            }
            if records.len() == previous_count {
                return Err(Error::EmptyDataset { split });
            }
        }
        let store = Self { records, config };
        store.report_leaked_samples(on_event);
        Ok(store)
    }

    fn report_leaked_samples(&self, on_event: EventCallback) {
        let iter_digests = |split| self.iter_split(split).map(|(_, record)| &record.digest);
        let train_digests: HashSet<_> = iter_digests(TRAIN_SPLIT).collect();
        let count =
            iter_digests(VALIDATION_SPLIT).filter(|digest| train_digests.contains(digest)).count();
        if count > 0 {
            on_event(Event::Message(&format!(
                "warning: {count} validation samples are also training samples, so the score is optimistic"
            )));
        }
    }

    /// Iterates over the records of `split`, with their video indices.
    fn iter_split(&self, split: &'static str) -> impl Iterator<Item = (usize, &SampleRecord<'a>)> {
        self.records.iter().enumerate().filter(move |(_, record)| record.split == split)
    }

    fn list_frame_numbers(&self) -> Vec<u64> {
        (1..=self.config.sampling.frame_count as u64).collect()
    }

    pub fn create_classification_task(&self, split: &'static str) -> ClassificationTask<'a> {
        let mut samples = Vec::new();
        for (video_index, record) in self.iter_split(split) {
            if let Target::Class(class) = record.target {
                // An empty span has exactly one clip.
                samples.push(ClipSample { video_index, span: 0.0..0.0, class });
            }
        }
        let (config, views) = (self.config, self.config.get_views());
        ClassificationTask { split_name: split, samples, skipped_count: 0, config, views }
    }

    pub fn create_detection_task(&self, split: &'static str) -> Result<DetectionTask<'a>> {
        let labels = &self.config.labels;
        let (mut samples, mut rows) = (Vec::new(), Vec::new());
        for (video_index, record) in self.iter_split(split) {
            let keyframe = record.keyframe.clone().unwrap_or_else(|| {
                KeyframeId::new(format!("sample {}", record.index), 0.0).expect("0 is a valid time")
            });
            let boxes = record.target.boxes().to_vec();
            for person in &boxes {
                let actions = labels.iter().enumerate();
                for (_, label) in actions.filter(|(index, _)| person.actions.contains(index)) {
                    rows.push(Annotation::new(keyframe.clone(), person.bounds, label.id));
                }
            }
            let frame_numbers = self.list_frame_numbers();
            let seconds = keyframe.time.seconds();
            samples.push(KeyframeSample { keyframe, seconds, video_index, frame_numbers, boxes });
        }
        if split == VALIDATION_SPLIT && rows.is_empty() {
            return Err(MatchError::NoGroundTruth.into());
        }
        samples.sort_by(|a, b| a.keyframe.cmp(&b.keyframe));
        Ok(DetectionTask {
            split_name: split,
            samples,
            ground_truth: GroundTruth {
                name: format!("the {split} split"),
                rows: rows.into(),
                ..GroundTruth::default()
            },
            labels,
            protocol: Protocol::Keyframes,
            capacity_range: None,
        })
    }
}

impl FrameSource for SampleStore<'_> {
    fn describe_video(&self, video_index: usize) -> String {
        let SampleRecord { index, split, .. } = self.records[video_index];
        format!("sample {index} of the {split} split")
    }

    fn get_frame_count(&self, _: usize) -> u64 {
        self.config.sampling.frame_count as u64
    }

    fn get_scaled_size(&self, video_index: usize) -> (u32, u32) {
        self.records[video_index].scaled_size
    }

    fn get_frame_numbers(&self, _: usize, _: f64, _: &Sampling) -> Result<Vec<u64>> {
        Ok(self.list_frame_numbers())
    }

    fn identify_frames(&self, video_index: usize, _: &[u64]) -> FrameIdentity<'_> {
        FrameIdentity::Digest(&self.records[video_index].digest)
    }

    /// Verifies the digest on every read, since features of these frames may be cached under it.
    fn read_frames(&self, view: &View) -> Result<Vec<Frame>> {
        let record @ &SampleRecord { dataset, split, index, .. } = &self.records[view.video_index];
        let Sample { frames, target } = read_sample(dataset, split, index)?;
        let digest = compute_digest(&frames, record.keyframe.as_ref());
        if target != record.target || digest != record.digest {
            return Err(Error::InvalidSample { split, index, cause: SampleError::Changed });
        }
        Ok(frames)
    }
}
