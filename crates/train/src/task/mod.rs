//! What differs between detection and classification: samples, losses and metrics.

mod classification;
mod detection;
mod ground_truth;
mod interface;

pub(crate) use classification::{ClassificationTask, ClipSample};
pub(crate) use detection::{
    DetectionTask, KeyframeSample, estimate_sample_interval, score_samples,
};
pub(crate) use ground_truth::{GroundTruth, GroundTruthKind};
pub(crate) use interface::{Task, TrainingSample, compute_data_fingerprint};
