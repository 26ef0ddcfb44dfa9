//! The interface between the training loop and a split.

use burn::prelude::*;
use fastrand::Rng;
use sfmvit_fusion::PooledFeatureMap;
use sfmvit_models::{Fingerprint, Head, Network};

use crate::error::{Error, Result};
use crate::frame_source::{FrameIdentity, FrameSource, View};
use crate::loader::DataLoader;
use crate::result::EvaluationResult;
use crate::sample::Target;
use crate::settings::Settings;
use crate::transform::Augmentation;

/// Callback invoked with the completed fraction of a stage. An error cancels the stage.
pub(crate) type ProgressCallback<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

/// A sample of a micro-batch, without its frames.
pub(crate) struct TrainingSample {
    /// The index in the task.
    pub index: usize,
    /// Neither flipped nor jittered.
    pub target: Target,
    pub flip: bool,
    pub jitter_rng: Rng,
}

/// One split of a dataset.
pub(crate) trait Task: Sync {
    type Head: Head;
    /// The feature bank, which is computed before an epoch's first step.
    type FeatureBank: Default;
    /// The score's display name.
    const METRIC_NAME: &str;
    /// The score's column in `metrics.csv`.
    const METRIC_KEY: &str;

    fn split_name(&self) -> &'static str;

    fn sample_count(&self) -> usize;

    fn get_target(&self, index: usize) -> Target;

    /// Counts the terms that a sample adds to the loss.
    fn count_loss_terms(&self, index: usize) -> usize;

    /// Adds a sample's annotations to `fingerprint`. It also returns the sample's video index and the
    /// number of its middle frame.
    fn add_to_fingerprint(
        &self,
        index: usize,
        source: &dyn FrameSource,
        fingerprint: Fingerprint,
    ) -> (Fingerprint, usize, u64);

    /// Samples the frames and the crop of a training view, which is not flipped.
    fn sample_view(
        &self,
        index: usize,
        source: &dyn FrameSource,
        settings: &Settings,
        rng: &mut Rng,
    ) -> Result<View>;

    /// Called only for a model that has a feature bank.
    fn compute_feature_bank(
        &self,
        _: &DataLoader,
        _: &Network<Self::Head>,
        _: &Augmentation,
        _: ProgressCallback,
    ) -> Result<Self::FeatureBank> {
        Ok(Self::FeatureBank::default())
    }

    /// Returns the sum of the loss terms of `samples`. There is at least one, and no target is empty.
    fn compute_loss(
        &self,
        head: &Self::Head,
        features: Vec<PooledFeatureMap>,
        samples: &[TrainingSample],
        source: &dyn FrameSource,
        augmentation: &Augmentation,
        bank: &Self::FeatureBank,
    ) -> Tensor<1>;

    /// Scores the split. `network` is prepared for inference, and lacks the frozen backbones, which
    /// `loader` has.
    fn validate(
        &self,
        loader: &DataLoader,
        network: &Network<Self::Head>,
        on_progress: ProgressCallback,
    ) -> Result<EvaluationResult>;
}

/// Hashes every sample of `tasks`: its annotations, and its pixels or the file with its middle frame.
pub(crate) fn compute_data_fingerprint<'a, T: Task + 'a>(
    tasks: impl Iterator<Item = &'a T>,
    source: &dyn FrameSource,
) -> Result<Fingerprint> {
    let (mut fingerprint, mut previous_files) = (Fingerprint::default(), Vec::new());
    for task in tasks {
        for index in 0..task.sample_count() {
            let (video_index, frame_number);
            (fingerprint, video_index, frame_number) =
                task.add_to_fingerprint(index, source, fingerprint);
            match source.identify_frames(video_index, &[frame_number]) {
                FrameIdentity::Digest(digest) => fingerprint = fingerprint.with_bytes(digest),
                FrameIdentity::Files(files) => {
                    for file in files.iter().filter(|file| !previous_files.contains(*file)) {
                        fingerprint =
                            fingerprint.with_file_sample(file).map_err(Error::from_io(file))?;
                    }
                    previous_files = files;
                }
            }
        }
    }
    Ok(fingerprint)
}

/// Encodes the targets of `samples` as `[rows, class_count]`, with a 1 for each positive class.
pub(super) fn encode_multi_hot(
    samples: &[TrainingSample],
    class_count: usize,
    device: &Device,
) -> Tensor<2> {
    let mut values = Vec::new();
    for row in samples.iter().flat_map(|sample| sample.target.list_class_rows()) {
        values.extend((0..class_count).map(|class| f32::from(row.contains(&class))));
    }
    let shape = [values.len() / class_count, class_count];
    Tensor::from_data(TensorData::new(values, shape), device)
}
