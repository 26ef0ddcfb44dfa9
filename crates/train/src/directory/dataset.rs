//! The annotations of a dataset directory, for any task.

use std::path::Path;

use sfmvit_annotations::{ClipDataset, Dataset, Error as AnnotationError, ParseError, SpanDataset};
use sfmvit_core::LabelMap;
use sfmvit_models::Fingerprint;

use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::settings::DataSettings;

pub(crate) enum DatasetDirectory {
    Detection(Dataset),
    Classification(ClipDataset),
    Spans(SpanDataset),
}

impl DatasetDirectory {
    pub fn open(path: &Path, split_number: u8) -> Result<Self> {
        path.metadata().map_err(Error::from_io(path))?;
        // Every kind may have a `train.csv`, and only the first two checks read it.
        if SpanDataset::is_dataset(path) {
            return Ok(Self::Spans(SpanDataset::open(path)?));
        }
        if ClipDataset::is_dataset(path) {
            return Ok(Self::Classification(ClipDataset::open(path, split_number)?));
        }
        if !Dataset::is_dataset(path) {
            let reason = format!("this is not a dataset. {}", Dataset::LAYOUT_HINT);
            return Err(Error::from_invalid_data(path, reason));
        }
        match Dataset::open_split(path, split_number) {
            Err(
                error @ AnnotationError::Invalid { cause: ParseError::MissingSplit { .. }, .. },
            ) => Err(Error::InvalidSettings(format!("`data.split` does not fit {error}"))),
            dataset => Ok(Self::Detection(dataset?)),
        }
    }

    /// Turns labelled clips into time spans, so that they train or score a detector.
    pub fn into_detection(self) -> Self {
        match self {
            Self::Classification(dataset) => Self::Spans(SpanDataset::from_clips(&dataset)),
            other => other,
        }
    }

    pub fn is_detection(&self) -> bool {
        !matches!(self, Self::Classification(_))
    }

    pub fn labels(&self) -> &LabelMap {
        match self {
            Self::Detection(dataset) => &dataset.labels,
            Self::Classification(dataset) => &dataset.labels,
            Self::Spans(dataset) => &dataset.labels,
        }
    }

    /// Whether it has tubes of only one action, so that every ground-truth box is a positive.
    pub fn has_single_action_tubes(&self) -> bool {
        matches!(self, Self::Detection(dataset) if dataset.splits[0].annotations.has_tubes && dataset.labels.len() == 1)
    }

    pub fn report_warnings(&self, on_event: EventCallback) {
        let warnings = match self {
            Self::Detection(dataset) => &dataset.warnings,
            Self::Spans(dataset) => &dataset.warnings,
            Self::Classification(_) => return,
        };
        warnings
            .iter()
            .for_each(|warning| on_event(Event::Message(&format!("warning: {warning}"))));
    }

    /// Rejects the `settings` that do not apply to this kind of dataset.
    pub fn validate_settings(&self, settings: &DataSettings) -> Result<()> {
        if let Self::Spans(_) = self {
            settings.validate_single_split()?;
        }
        settings.validate_for_task(
            matches!(self, Self::Detection(dataset) if !dataset.splits[0].annotations.has_tubes),
        )
    }

    /// Returns `settings`, with the dataset's frame rate if they have none.
    pub fn complete_settings(&self, settings: &DataSettings) -> DataSettings {
        let dataset_fps = match self {
            Self::Detection(dataset) => dataset.fps(),
            Self::Classification(dataset) => dataset.fps(),
            Self::Spans(dataset) => dataset.fps(),
        };
        DataSettings { fps: settings.fps.or(dataset_fps), ..settings.clone() }
    }

    pub fn check_for_training(&self) -> Result<()> {
        Ok(match self {
            Self::Detection(dataset) => dataset.check_for_training(),
            Self::Classification(dataset) => dataset.check_for_training(),
            Self::Spans(dataset) => dataset.check_for_training(),
        }?)
    }

    pub fn list_split_names(&self) -> Vec<&'static str> {
        match self {
            Self::Detection(dataset) => dataset.splits.iter().map(|split| split.name).collect(),
            Self::Classification(dataset) => {
                dataset.splits.iter().map(|split| split.name).collect()
            }
            Self::Spans(dataset) => dataset.splits.iter().map(|split| split.name).collect(),
        }
    }

    /// Hashes the annotations of the split `name`. A `best` model records the digest of the split
    /// that selected it.
    pub fn compute_split_digest(&self, name: &str) -> String {
        let mut fingerprint = Fingerprint::default();
        match self {
            Self::Detection(dataset) => {
                for row in dataset.split(name).into_iter().flat_map(|split| &split.annotations.rows)
                {
                    let (video, time) = (&*row.keyframe.video, row.keyframe.time.seconds());
                    fingerprint = fingerprint.with_value((video, time, row.bounds.corners()));
                }
            }
            Self::Classification(dataset) => {
                for clip in dataset.split(name).into_iter().flat_map(|split| &split.clips) {
                    fingerprint = fingerprint.with_value((&clip.name, clip.class));
                }
            }
            Self::Spans(dataset) => {
                for video in dataset.split(name).into_iter().flat_map(|split| &split.videos) {
                    let spans = video.spans.iter().map(|span| (&span.seconds, span.action_index));
                    fingerprint = fingerprint.with_value((&video.id, Vec::from_iter(spans)));
                }
            }
        }
        fingerprint.finish()
    }
}
