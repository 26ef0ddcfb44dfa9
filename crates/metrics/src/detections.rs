//! Detections grouped by keyframe.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use sfmvit_annotations::{
    Detection, DetectionInput, FileLocation, KeyframeId, LabelMap, Prediction, Result, TimeUnit,
};

use crate::evaluation::{UnannotatedKeyframes, UnannotatedRule};

/// Detections in memory, at 48 bytes per row. Insertion order does not matter.
#[derive(Clone, Debug, Default)]
pub struct Detections(pub(crate) FxHashMap<KeyframeId, Vec<Prediction>>);

impl Detections {
    /// Adds a row.
    pub fn push(&mut self, keyframe: KeyframeId, prediction: Prediction) {
        self.0.entry(keyframe).or_default().push(prediction);
    }

    /// Drops the rows of every keyframe that is not annotated, as the tube benchmarks do for
    /// frame-mAP, and counts those keyframes.
    pub fn remove_unannotated(
        &mut self,
        is_annotated: impl Fn(&KeyframeId) -> bool,
    ) -> UnannotatedKeyframes {
        let count = self.0.extract_if(|keyframe, _| !is_annotated(keyframe)).count();
        UnannotatedKeyframes { rule: UnannotatedRule::Ignored, count }
    }
}

impl Extend<Detection> for Detections {
    fn extend<I: IntoIterator<Item = Detection>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.push(row.keyframe, row.prediction));
    }
}

impl FromIterator<Detection> for Detections {
    fn from_iter<I: IntoIterator<Item = Detection>>(rows: I) -> Self {
        let mut detections = Self::default();
        detections.extend(rows);
        detections
    }
}

/// A detection file, with the locations that [`check`](crate::check) reports in its errors.
#[derive(Clone, Debug)]
pub struct DetectionFile {
    /// The file's path.
    pub path: PathBuf,
    /// The file's rows.
    pub detections: Detections,
    /// The location of each action id's first occurrence.
    pub(crate) action_locations: BTreeMap<u32, FileLocation>,
    /// The keyframes that are listed with no detection.
    pub(crate) empty_keyframes: BTreeSet<KeyframeId>,
    /// The action names that are not in the label map, or `None` if the file uses ids.
    pub(crate) unknown_names: Option<BTreeSet<String>>,
    /// The keyframe and location of the first row.
    pub(crate) first_row: Option<(KeyframeId, FileLocation)>,
}

impl DetectionFile {
    /// Reads AVA csv or JSON Lines whose times are in `unit`. Named actions take their ids from
    /// `labels`.
    pub fn read(path: impl AsRef<Path>, unit: TimeUnit, labels: &LabelMap) -> Result<Self> {
        let path = path.as_ref();
        let mut reader = DetectionInput::open(path, unit)?.into_rows(labels);
        let mut detections = Detections::default();
        let (mut action_locations, mut first_row) = (BTreeMap::new(), None);
        while let Some(row) = reader.next().transpose()? {
            action_locations.entry(row.prediction.action).or_insert_with(|| reader.location());
            first_row.get_or_insert_with(|| (row.keyframe.clone(), reader.location()));
            detections.push(row.keyframe, row.prediction);
        }
        Ok(Self {
            path: path.to_owned(),
            detections,
            action_locations,
            empty_keyframes: reader.empty_keyframes().clone(),
            unknown_names: reader.unknown_names().cloned(),
            first_row,
        })
    }

    pub(crate) fn iter_scores(&self) -> impl Iterator<Item = f64> {
        self.detections.0.values().flatten().map(|row| row.score)
    }

    /// Whether the file has at least one row, and every score is an integer.
    pub(crate) fn has_only_integer_scores(&self) -> bool {
        self.first_row.is_some() && self.iter_scores().all(|score| score.fract() == 0.0)
    }
}
