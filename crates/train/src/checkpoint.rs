//! The state that a run resumes from.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sfmvit_metrics::EpochRecord;
use sfmvit_models::{StorageDtype, Weights, mark_current_format, migrate_weights};

use crate::error::{Error, Result};

const PROGRESS_KEY: &str = "progress";
const WEIGHTS_PREFIX: &str = "weights/";
const OPTIMIZER_STATE_PREFIX: &str = "moments/";
const EPOCH_START_PREFIX: &str = "epoch_start/";

/// The position and history of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Progress {
    /// The size of the training split, which must not change during a run.
    #[serde(rename = "samples")]
    pub sample_count: usize,
    /// The finished epochs.
    pub epochs: Vec<EpochRecord>,
    /// The number of finished steps in the current epoch.
    pub step: usize,
    /// The total loss of those steps.
    #[serde(rename = "loss")]
    pub loss_sum: f64,
    /// The total duration of those steps.
    pub seconds: f64,
    /// Absent in format 1.
    #[serde(default)]
    pub inputs: Option<RunInputs>,
}

/// What determines a run besides its settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunInputs {
    /// The digest of the samples, their frames and the number of the user's transforms.
    #[serde(rename = "data")]
    pub data_digest: String,
    /// The requested precision, and the one that it resolved to on the device.
    pub precision: [String; 2],
}

impl Progress {
    /// Returns the reason why this run cannot resume with `sample_count` samples and `inputs`.
    pub fn find_conflict(&self, sample_count: usize, inputs: &RunInputs) -> Option<String> {
        if self.sample_count != sample_count {
            let saved_count = self.sample_count;
            return Some(format!(
                "it had {saved_count} training samples, and now has {sample_count}"
            ));
        }
        let saved = self.inputs.as_ref()?;
        if saved.data_digest != inputs.data_digest {
            return Some("its videos, annotations or transforms have changed".into());
        }
        // `auto` may resolve differently on another device.
        let [saved_requested, saved_resolved] = &saved.precision;
        let [requested, resolved] = &inputs.precision;
        (saved_requested != requested && saved_resolved != resolved)
            .then(|| format!("its precision was {saved_requested}, and is now {requested}"))
    }
}

/// Everything that a run needs to resume exactly, except its frozen backbones, which are in `last`.
#[derive(Default)]
pub(crate) struct Checkpoint {
    pub progress: Progress,
    pub weights: Weights,
    pub optimizer_state: Weights,
    /// The weights that the current epoch's feature bank was computed with, if it has one.
    pub epoch_start_weights: Weights,
}

impl Checkpoint {
    pub fn read(path: &Path) -> Result<Self> {
        let file = migrate_weights(Weights::open(path)?)?;
        let json = file.metadata.get(PROGRESS_KEY).map_or("", String::as_str);
        let progress = serde_json::from_str(json)
            .map_err(|cause| Error::from_invalid_data(path, format!("it is damaged ({cause})")))?;
        Ok(Self {
            progress,
            weights: file.strip_prefix(WEIGHTS_PREFIX),
            optimizer_state: file.strip_prefix(OPTIMIZER_STATE_PREFIX),
            epoch_start_weights: file.strip_prefix(EPOCH_START_PREFIX),
        })
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let mut file = self
            .weights
            .with_prefix(WEIGHTS_PREFIX)
            .merge(self.optimizer_state.with_prefix(OPTIMIZER_STATE_PREFIX))
            .merge(self.epoch_start_weights.with_prefix(EPOCH_START_PREFIX));
        file = mark_current_format(file);
        let json = serde_json::to_string(&self.progress).expect("progress is plain data");
        file.metadata.insert(PROGRESS_KEY.into(), json);
        Ok(file.save(path, StorageDtype::F32)?)
    }
}
