//! The supported layouts of detection datasets.

use serde::Serialize;

/// The layout of a dataset directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DatasetKind {
    /// Chaotic World as published: `chaos_train_1fps.csv` and `chaos_test_1fps.csv`.
    ChaoticWorld,
    /// AVA: `ava_train_v2.2.csv` and `ava_val_v2.2.csv`, or version 2.1.
    Ava,
    /// A custom dataset: `train.csv`, `val.csv` and optionally `test.csv`.
    Custom,
    /// JHMDB, UCF101-24 or MultiSports: a tube pickle such as `JHMDB-GT.pkl`.
    Tubes,
    /// Exports in the format "CVAT for video".
    Cvat,
    /// Label Studio's JSON exports, with video rectangles.
    LabelStudio,
}

impl DatasetKind {
    /// The conventional frame rate of the dataset's frame directories, if it has one.
    pub fn fps(self) -> Option<f64> {
        match self {
            Self::ChaoticWorld | Self::Tubes => Some(25.0),
            Self::Ava => Some(30.0),
            Self::Custom | Self::Cvat | Self::LabelStudio => None,
        }
    }
}
