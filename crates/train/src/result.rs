//! The results of training and evaluation.

use sfmvit_core::Detection;
use sfmvit_metrics::{Accuracy, EpochRecord, Summary};

/// The history of a finished run.
#[derive(Clone, Debug)]
pub struct TrainingResult {
    /// Each epoch's loss and score.
    pub epochs: Vec<EpochRecord>,
    /// The score's display name: "frame-mAP" or "top-1".
    pub metric_name: &'static str,
    /// The score's key in files: "map" or "top1".
    pub metric_key: &'static str,
    /// The name of the split that was scored, if any.
    pub validation_split: Option<&'static str>,
    /// The best model's frame-mAP on that split with [`Trainer::detector`](crate::Trainer::detector).
    pub detector_score: Option<f64>,
}

impl TrainingResult {
    /// Returns the epoch whose model is in `best`.
    pub fn find_best_epoch(&self) -> Option<&EpochRecord> {
        find_best_epoch(&self.epochs)
    }

    /// Returns the score of that epoch.
    pub fn get_best_score(&self) -> Option<f64> {
        self.find_best_epoch()?.score
    }
}

/// Returns the epoch with the highest score. The last wins a tie.
pub(crate) fn find_best_epoch(epochs: &[EpochRecord]) -> Option<&EpochRecord> {
    epochs.iter().max_by(|a, b| a.score.unwrap_or(0.0).total_cmp(&b.score.unwrap_or(0.0)))
}

/// A model's metrics on a split.
#[derive(Clone, Debug)]
pub enum EvaluationResult {
    /// The result of a detector.
    Detection {
        /// The frame-mAP and its details.
        summary: Box<Summary>,
        /// Every action of every box.
        detections: Vec<Detection>,
    },
    /// The result of a classifier.
    Classification(Accuracy),
}

impl EvaluationResult {
    /// The frame-mAP or the top-1 accuracy, in 0..1.
    pub fn score(&self) -> f64 {
        match self {
            Self::Detection { summary, .. } => summary.run.evaluation.map,
            Self::Classification(accuracy) => accuracy.top1,
        }
    }

    /// The metrics of a detector.
    pub fn summary(&self) -> Option<&Summary> {
        if let Self::Detection { summary, .. } = self { Some(summary) } else { None }
    }

    /// The metrics of a classifier.
    pub fn accuracy(&self) -> Option<&Accuracy> {
        if let Self::Classification(accuracy) = self { Some(accuracy) } else { None }
    }
}
