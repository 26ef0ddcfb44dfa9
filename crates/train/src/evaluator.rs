//! Evaluating a model on a dataset directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::prelude::*;
use sfmvit_annotations::{BoxFile, BoxSettings, Dataset, TimeUnit};
use sfmvit_core::{LabelMap, NameIndex};
use sfmvit_inference::{ClipScorer, PersonDetector, PersonScorer, ValueCache};
use sfmvit_models::views::Views;
use sfmvit_models::{HeadConfig, Model, ModelConfig};
use sfmvit_ops::Precision;
use sfmvit_pruning::CapacityRange;

use crate::directory::{
    BoxSource, DatasetDirectory, VideoStore, create_classification_task, create_detection_task,
    create_span_task, open_tube_videos,
};
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::people::{detect_on_keyframes, open_detector};
use crate::result::EvaluationResult;
use crate::run_directory::SELECTION_SPLIT_KEY;
use crate::settings::DataSettings;
use crate::shard::Shard;
use crate::task::{DetectionTask, GroundTruth, GroundTruthKind};
use crate::tube_evaluation::TubeScorer;

/// Scores a model on the test split of a dataset directory or, if it has none, on its val split.
#[derive(Clone, Debug)]
pub struct Evaluator {
    data_directory: PathBuf,
    /// How the dataset is read.
    pub settings: DataSettings,
    /// The split to score, if not the default: `train`, `val` or `test`.
    pub split_name: Option<String>,
    /// For detection: a file of a person detector's boxes, to score instead of the ground-truth
    /// boxes. A pickle's times are in the unit of the annotations. Boxes on unannotated keyframes of
    /// the split's videos are false positives.
    pub boxes: Option<(PathBuf, BoxSettings)>,
    /// For detection: finds the people, so that the score is that of the whole pipeline. Without one,
    /// the ground-truth boxes are scored, or DETR's for time spans and for tubes of one action.
    pub detector: Option<Arc<dyn PersonDetector>>,
    /// For time spans and tubes: the approximate seconds between keyframes. The default is 1.
    pub keyframe_interval: f64,
    /// Keeps the crop features of an open-vocabulary model or a linear probe, and the default
    /// detector's boxes. Wrap your own detector in a [`CachedDetector`](sfmvit_inference::CachedDetector).
    pub cache: Option<Arc<dyn ValueCache>>,
    /// For detection: the pruning capacities to sweep. The score is then that of the best.
    pub sweep: Option<CapacityRange>,
    /// For classification: the clips and crops to average, if not the model's default.
    pub views: Option<Views>,
    /// For an open-vocabulary model: the phrase for each of the dataset's labels, in order, if not
    /// its name.
    pub phrases: Option<LabelMap>,
    /// The precision of matrix multiplications.
    pub precision: Precision,
    /// The subset of the split's videos to score. They are ordered by name.
    pub shard: Shard,
}

impl Evaluator {
    /// Creates an evaluator for the dataset in `data_directory`.
    pub fn new(data_directory: impl Into<PathBuf>) -> Self {
        Self {
            data_directory: data_directory.into(),
            settings: DataSettings::default(),
            split_name: None,
            boxes: None,
            detector: None,
            keyframe_interval: 1.0,
            cache: None,
            sweep: None,
            views: None,
            phrases: None,
            precision: Precision::Auto,
            shard: Shard::ALL,
        }
    }

    /// Validates every video, and then scores `model`.
    pub fn run(
        &self,
        model: &Model,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<EvaluationResult> {
        self.settings.validate()?;
        validate_keyframe_interval(self.keyframe_interval)?;
        if self.boxes.is_some() && self.detector.is_some() {
            return Err(Error::InvalidSettings("set `boxes` or `detector`, but not both".into()));
        }
        let mut directory =
            DatasetDirectory::open(&self.data_directory, self.settings.split_number)?;
        directory.validate_settings(&self.settings)?;
        if matches!(model.config().head, HeadConfig::Probe(head) if head.detection) {
            directory = directory.into_detection();
        }
        directory.report_warnings(on_event);
        let split_name = self.select_split(&directory)?;
        let selection_digest = model.weights().metadata.get(SELECTION_SPLIT_KEY);
        let mut warning = None;
        if selection_digest == Some(&directory.compute_split_digest(split_name)) {
            let text = warning.insert(format!(
                "this model is the epoch that scored best on this same split ({split_name}), so the score is optimistic; score a separate test split, or the run's `last`"
            ));
            on_event(Event::Message(&format!("warning: {text}")));
        }
        let mut result = self.score_split(model, &directory, split_name, device, on_event)?;
        match &mut result {
            EvaluationResult::Detection { summary, .. } => summary.warnings.extend(warning),
            EvaluationResult::Classification(accuracy) => accuracy.warnings.extend(warning),
        }
        Ok(result)
    }

    /// Reads the file [`boxes`](Self::boxes), with the time unit of `dataset`.
    pub fn read_proposals(&self, dataset: &Dataset) -> Result<Option<BoxFile>> {
        let Some((path, settings)) = &self.boxes else { return Ok(None) };
        let is_pickle =
            path.extension().is_some_and(|extension| extension == "pkl" || extension == "pickle");
        let settings = match dataset.splits[0].annotations.unit {
            TimeUnit::Frames { fps } => BoxSettings {
                frame_numbers: settings.frame_numbers || is_pickle,
                annotation_fps: Some(fps),
                ..*settings
            },
            _ => *settings,
        };
        Ok(Some(BoxFile::read(path, &settings)?))
    }

    fn create_data_error(&self, reason: impl Into<String>) -> Error {
        Error::from_invalid_data(&self.data_directory, reason)
    }

    fn select_split(&self, directory: &DatasetDirectory) -> Result<&'static str> {
        let names = directory.list_split_names();
        let candidates = self.split_name.as_deref().map_or(vec!["test", "val"], |name| vec![name]);
        for candidate in &candidates {
            if let Some(name) = names.iter().find(|&name| name == candidate) {
                return Ok(name);
            }
        }
        let (candidates, names) = (candidates.join(" or "), names.join(" and "));
        Err(self.create_data_error(format!("it has no {candidates} split, only {names}")))
    }

    pub(crate) fn score_split(
        &self,
        model: &Model,
        directory: &DatasetDirectory,
        split_name: &str,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<EvaluationResult> {
        let is_open_vocabulary = model.config().head.is_open_vocabulary();
        let model = if is_open_vocabulary {
            &apply_phrases(model, directory.labels(), self.phrases.as_ref(), &self.data_directory)?
        } else {
            model
        };
        let config = model.config();
        if !is_open_vocabulary && config.head.is_detection() != directory.is_detection() {
            let expected = if directory.is_detection() { "detection" } else { "classification" };
            let found = config.head.get_task_name();
            return Err(
                sfmvit_models::ArchitectureError::TaskMismatch { actual: found, expected }.into()
            );
        }
        let settings = directory.complete_settings(&self.settings);
        let mut store = VideoStore::new(config.sampling.scaling, self.shard);
        match directory {
            DatasetDirectory::Detection(dataset) => {
                let split = dataset.split(split_name).expect("the split was listed");
                let (labels, sampling) =
                    (&self.match_labels(config, &dataset.labels)?, &config.sampling);
                if split.annotations.has_tubes {
                    self.reject_box_file("tubes")?;
                    let labeled_videos =
                        &open_tube_videos(dataset, split, &settings, &mut store, on_event)?;
                    let needs_detector =
                        self.detector.is_some() || directory.has_single_action_tubes();
                    let detector =
                        needs_detector.then(|| self.open_detector(device, on_event)).transpose()?;
                    let (videos, interval) = (&store.videos, self.keyframe_interval);
                    let detections =
                        TubeScorer { labeled_videos, videos, labels, sampling, interval }
                            .compute_detections(
                                &self.load_person_scorer(model, device)?,
                                detector.as_deref(),
                                on_event,
                            )?;
                    let rows = labeled_videos.iter().flat_map(|video| {
                        video.rows.values().flatten().chain(&video.rows_past_end)
                    });
                    let ground_truth = GroundTruth {
                        kind: GroundTruthKind::Tubes { frame_step: split.annotations.frame_step },
                        rows: rows.copied().cloned().collect(),
                        ..GroundTruth::from_split(dataset, split)
                    };
                    return ground_truth.score_detections(detections, labels, self.sweep);
                }
                let box_file = self.read_proposals(dataset)?;
                let source = match (&box_file, &self.detector) {
                    (Some(file), _) => BoxSource::File(file),
                    (None, Some(_)) => BoxSource::Detector { interval: self.keyframe_interval },
                    (None, None) => BoxSource::GroundTruth,
                };
                let task = create_detection_task(
                    dataset, split, source, sampling, &settings, &mut store, on_event,
                )?;
                let task = DetectionTask { labels, ..task };
                self.score_keyframes(
                    task,
                    self.detector.as_deref(),
                    model,
                    &store,
                    device,
                    on_event,
                )
            }
            DatasetDirectory::Spans(dataset) => {
                self.reject_box_file("time spans")?;
                let split = dataset.split(split_name).expect("the split was listed");
                let (labels, interval) =
                    (&self.match_labels(config, &dataset.labels)?, self.keyframe_interval);
                let task = create_span_task(
                    dataset,
                    split,
                    &config.sampling,
                    interval,
                    &settings,
                    &mut store,
                    on_event,
                )?;
                let detector = self.open_detector(device, on_event)?;
                self.score_keyframes(
                    DetectionTask { labels, ..task },
                    Some(&*detector),
                    model,
                    &store,
                    device,
                    on_event,
                )
            }
            DatasetDirectory::Classification(dataset) => {
                if self.boxes.is_some() || self.sweep.is_some() || self.detector.is_some() {
                    let reason = "`boxes`, `detector` and `sweep` apply only to detection";
                    return Err(Error::InvalidSettings(reason.into()));
                }
                if config.labels.len() < 2 {
                    return Err(self.create_data_error(
                        "a classifier with one class is always correct, so it cannot be scored",
                    ));
                }
                let class_indices = match is_open_vocabulary {
                    true => Vec::from_iter(0..dataset.labels.len()),
                    false => self.match_classes(&dataset.labels, &config.labels)?,
                };
                let mut task = create_classification_task(
                    &self.data_directory,
                    dataset.split(split_name).expect("the split was listed"),
                    &class_indices,
                    config,
                    &settings,
                    &mut store,
                    on_event,
                )?;
                task.views = self.views.unwrap_or(task.views);
                let scorer =
                    ClipScorer::with_cache(model, device, self.precision, self.cache.clone())?;
                task.evaluate(&scorer, &store.videos, &mut report_progress(on_event))
            }
        }
    }

    fn reject_box_file(&self, dataset_kind: &str) -> Result<()> {
        let reason =
            format!("`boxes` does not apply to a dataset of {dataset_kind}; set `detector`");
        if self.boxes.is_some() { Err(Error::InvalidSettings(reason)) } else { Ok(()) }
    }

    fn open_detector(
        &self,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<Arc<dyn PersonDetector>> {
        open_detector(self.detector.as_ref(), device, self.precision, self.cache.as_ref(), on_event)
    }

    fn load_person_scorer(&self, model: &Model, device: &Device) -> Result<PersonScorer> {
        Ok(PersonScorer::with_cache(model, device, self.precision, self.cache.clone())?)
    }

    fn score_keyframes(
        &self,
        mut task: DetectionTask,
        detector: Option<&dyn PersonDetector>,
        model: &Model,
        store: &VideoStore,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<EvaluationResult> {
        if let Some(detector) = detector {
            task.replace_boxes(detect_on_keyframes(
                detector,
                &task.samples,
                &store.videos,
                on_event,
            )?);
        }
        task.capacity_range = self.sweep;
        task.evaluate(
            &self.load_person_scorer(model, device)?,
            &store.videos,
            &mut report_progress(on_event),
        )
    }

    /// Returns a detector's labels, in the order of its outputs, with the dataset's ids.
    fn match_labels(&self, config: &ModelConfig, dataset_labels: &LabelMap) -> Result<LabelMap> {
        let labels = match config.head {
            HeadConfig::Text(_) => Some(dataset_labels.clone()),
            HeadConfig::Probe(_) => match_label_subset(&config.labels, dataset_labels),
            _ => config.labels.match_names(dataset_labels),
        };
        labels.ok_or_else(|| Error::LabelMismatch { path: self.data_directory.clone() })
    }

    /// Returns the model's output index for each of the dataset's classes, matched by name.
    fn match_classes(
        &self,
        dataset_labels: &LabelMap,
        model_labels: &LabelMap,
    ) -> Result<Vec<usize>> {
        let find_index = |name: &str| {
            let index = model_labels.iter().position(|label| label.name == name);
            index.ok_or_else(|| self.create_data_error(format!("the model has no class {name:?}")))
        };
        dataset_labels.iter().map(|label| find_index(&label.name)).collect()
    }
}

/// As [`LabelMap::match_names`], but the model may have more actions. Those get unused ids.
fn match_label_subset(model_labels: &LabelMap, dataset_labels: &LabelMap) -> Option<LabelMap> {
    let (names, mut ids) = (NameIndex::new(model_labels), vec![None; model_labels.len()]);
    for label in dataset_labels {
        let index = names.find_indices(&label.name).iter().find(|&&index| ids[index].is_none())?;
        ids[*index] = Some(label.id);
    }
    let mut unused_ids = (1..).filter(|&id| !dataset_labels.contains(id));
    model_labels.with_ids(ids.into_iter().filter_map(|id| id.or_else(|| unused_ids.next()))).ok()
}

/// Returns the open-vocabulary `model` with a phrase for each of the dataset's `labels`.
pub(crate) fn apply_phrases(
    model: &Model,
    labels: &LabelMap,
    phrases: Option<&LabelMap>,
    data_directory: &Path,
) -> Result<Model> {
    let phrases = phrases.unwrap_or(labels);
    let (action_count, phrase_count) = (labels.len(), phrases.len());
    if phrase_count != action_count {
        let reason =
            format!("it has {action_count} actions, but {phrase_count} phrases were given");
        return Err(Error::from_invalid_data(data_directory, reason));
    }
    Ok(model.clone().with_labels(phrases.clone())?)
}

pub(crate) fn validate_keyframe_interval(seconds: f64) -> Result<()> {
    if seconds.is_finite() && seconds > 0.0 {
        return Ok(());
    }
    Err(Error::InvalidSettings(format!("`keyframe_interval` must be above 0, got {seconds}")))
}

fn report_progress(on_event: EventCallback) -> impl FnMut(f64) -> Result<()> {
    |fraction| {
        on_event(Event::Progress("Testing", fraction));
        Ok(())
    }
}
