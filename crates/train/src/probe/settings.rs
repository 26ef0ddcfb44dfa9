//! The settings of a probe's training.

use serde::Serialize;

use crate::settings::DataSettings;

/// What determines a linear probe, besides its base model, its data and its person detector.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProbeSettings {
    /// How the dataset is read, and how many shots are drawn from it.
    pub data: DataSettings,
    /// Determines the shots and the folds.
    pub seed: u64,
    /// Whether labelled clips train a detector of people's actions, rather than a classifier. Each
    /// clip is then a time span.
    pub per_person: bool,
    /// For time spans and tubes: the approximate seconds between keyframes. The default is 1.
    pub keyframe_interval: f64,
}

impl Default for ProbeSettings {
    fn default() -> Self {
        Self { data: DataSettings::default(), seed: 0, per_person: false, keyframe_interval: 1.0 }
    }
}
