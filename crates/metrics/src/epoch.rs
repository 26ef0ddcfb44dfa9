//! A training run's history.

use serde::{Deserialize, Serialize};

/// The metrics of one training epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EpochRecord {
    /// The epoch number, from 1.
    pub epoch: usize,
    /// The mean training loss.
    pub loss: f64,
    /// The learning rate.
    #[serde(rename = "rate")]
    pub learning_rate: f64,
    /// Frame-mAP or top-1 on the held-out split, in 0..1, if the epoch was scored.
    pub score: Option<f64>,
    /// The epoch's wall time.
    pub seconds: f64,
}
