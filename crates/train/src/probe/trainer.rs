//! Configuring and running a probe's training.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::prelude::*;
use serde_json::{Value, json};
use sfmvit_core::LabelMap;
use sfmvit_files::AtomicFile;
use sfmvit_inference::{CropEncoder, PersonDetector, ValueCache, compute_text_classifier};
use sfmvit_models::{ArchitectureError, HeadConfig, Model, ModelConfig, ProbeConfig, StorageDtype};
use sfmvit_ops::Precision;

use super::job::Job;
use super::result::ProbeResult;
use super::settings::ProbeSettings;
use crate::directory::DatasetDirectory;
use crate::error::{Error, Result};
use crate::evaluator::{apply_phrases, validate_keyframe_interval};
use crate::event::EventCallback;
use crate::result::EvaluationResult;
use crate::settings::Protocol;

/// The version of `probe.json`.
const FORMAT: u64 = 1;
const RECORD_FILE: &str = "probe.json";
const MODEL_DIRECTORY: &str = "best";

/// Trains an open-vocabulary model on your own actions, from as little as one video of each.
///
/// The backbones stay frozen. The head is linear, starts from the text of the actions' names, and
/// is calibrated on held-out videos. The data determines the task: boxes or time spans train a
/// detector, and labelled clips a classifier.
///
/// ```no_run
/// use sfmvit_models::Model;
/// use sfmvit_train::ProbeTrainer;
///
/// let mut trainer = ProbeTrainer::new(Model::open("sfmvit-open")?, "my-set", "runs/mine");
/// trainer.settings.data.shot_count = Some(5);
/// let result = trainer.run(&burn::prelude::Device::flex(), &mut |_| ())?;
/// println!("{}", result.to_json());
/// let model = Model::open("runs/mine")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ProbeTrainer {
    pub(super) base_model: Model,
    pub(super) data_directory: PathBuf,
    output_directory: PathBuf,
    /// The settings that the run records.
    pub settings: ProbeSettings,
    /// The phrase that each of the dataset's labels starts from, in order, if not its name.
    pub phrases: Option<LabelMap>,
    /// Finds the people. The default is DETR. Use the same one with the trained model.
    pub detector: Option<Arc<dyn PersonDetector>>,
    /// As [`Evaluator::cache`](crate::Evaluator::cache). With one, an interrupted run loses no work.
    pub cache: Option<Arc<dyn ValueCache>>,
    /// Whether the output directory may have a run with the same settings and inputs, which is then
    /// computed again.
    pub resume: bool,
    /// The precision of the backbones' matrix multiplications.
    pub precision: Precision,
}

impl ProbeTrainer {
    /// Creates a trainer with the default settings.
    pub fn new(
        base_model: Model,
        data_directory: impl Into<PathBuf>,
        output_directory: impl Into<PathBuf>,
    ) -> Self {
        Self {
            base_model,
            data_directory: data_directory.into(),
            output_directory: output_directory.into(),
            settings: ProbeSettings::default(),
            phrases: None,
            detector: None,
            cache: None,
            resume: false,
            precision: Precision::Auto,
        }
    }

    /// Trains, and writes the model `best`, `report.html` and `probe.json` to the output directory.
    pub fn run(&self, device: &Device, on_event: EventCallback) -> Result<ProbeResult> {
        let image_size = match &self.base_model.config().head {
            HeadConfig::Text(head) => head.image_size,
            HeadConfig::Probe(_) => return Err(ArchitectureError::TrainedProbe.into()),
            _ => return Err(ArchitectureError::FixedLabels.into()),
        };
        let directory = self.open_dataset()?;
        let record = self.create_record(&directory)?;
        self.check_output_directory(&record)?;
        directory.report_warnings(on_event);
        let labels = directory.labels();
        let text_model =
            apply_phrases(&self.base_model, labels, self.phrases.as_ref(), &self.data_directory)?;
        let probe_config =
            ProbeConfig { image_size, detection: directory.is_detection(), softmax: true };
        let job = Job {
            trainer: self,
            config: ModelConfig {
                head: HeadConfig::Probe(probe_config),
                labels: labels.clone(),
                ..text_model.config().clone()
            },
            probe_config,
            settings: directory.complete_settings(&self.settings.data),
            text_classifier: compute_text_classifier(&text_model, device, self.precision)?,
            encoder: CropEncoder::new(&text_model, device, self.precision, self.cache.clone())?,
        };
        let (model, result) = match &directory {
            DatasetDirectory::Classification(dataset) => job.train_classifier(dataset, on_event)?,
            _ => job.train_detector(&directory, device, on_event)?,
        };
        self.write_run(record, &model, &result)?;
        Ok(result)
    }

    pub(super) fn create_data_error(&self, reason: impl Into<String>) -> Error {
        Error::from_invalid_data(&self.data_directory, reason)
    }

    fn open_dataset(&self) -> Result<DatasetDirectory> {
        let ProbeSettings { data, seed, per_person, keyframe_interval } = &self.settings;
        data.validate()?;
        validate_keyframe_interval(*keyframe_interval)?;
        if data.protocol == Protocol::Published {
            return Err(Error::InvalidSettings(
                "`data.protocol` must be `keyframes` for a linear probe".into(),
            ));
        }
        let mut directory = DatasetDirectory::open(&self.data_directory, data.split_number)?;
        directory.validate_settings(data)?;
        directory.check_for_training()?;
        if !directory.list_split_names().contains(&"train") {
            return Err(self.create_data_error("it has no training split"));
        }
        if let Some(shot_count) = data.shot_count {
            directory.retain_shots(shot_count, *seed);
        }
        Ok(if *per_person { directory.into_detection() } else { directory })
    }

    /// The content of `probe.json` before there is a result.
    fn create_record(&self, directory: &DatasetDirectory) -> Result<Value> {
        let splits = ["train", "val"].map(|name| directory.compute_split_digest(name));
        let detector = self.detector.as_ref().map(|detector| detector.describe_settings());
        let labels = directory.labels().iter().chain(self.phrases.iter().flatten());
        let names = Vec::from_iter(labels.map(|label| &label.name));
        let inputs = self.base_model.compute_fingerprint()?.with_value((splits, detector, names));
        Ok(json!({ "format": FORMAT, "settings": self.settings, "inputs": inputs.finish() }))
    }

    fn check_output_directory(&self, record: &Value) -> Result<()> {
        let path = &self.output_directory;
        if !path.exists() || path.read_dir().map_err(Error::from_io(path))?.next().is_none() {
            return Ok(());
        }
        if !self.resume {
            return Err(Error::RunExists { path: path.clone() });
        }
        let saved = read_record(path).ok_or_else(|| Error::NotARun { path: path.clone() })?;
        let reason = if ["format", "settings"].iter().any(|key| saved[key] != record[key]) {
            format!("its {RECORD_FILE} has different settings")
        } else if saved["inputs"] != record["inputs"] {
            "it has other labels, another base model or another person detector".into()
        } else {
            return Ok(());
        };
        Err(Error::CannotResume { path: path.clone(), reason })
    }

    fn write_run(&self, mut record: Value, model: &Model, result: &ProbeResult) -> Result<()> {
        // Another run may have written the directory in the meantime.
        self.check_output_directory(&record)?;
        let path = &self.output_directory;
        std::fs::create_dir_all(path).map_err(Error::from_io(path))?;
        // The record comes first, so that a run that is killed after it can be resumed.
        record["result"] = result.to_json();
        AtomicFile::write(path.join(RECORD_FILE), format!("{record:#}\n"))?;
        model.update(path.join(MODEL_DIRECTORY), StorageDtype::F32)?;
        let html = match result.held_out.as_ref().map(|scores| &scores.pipeline) {
            Some(EvaluationResult::Detection { summary, .. }) => {
                sfmvit_report::report_html(summary)
            }
            Some(EvaluationResult::Classification(accuracy)) => {
                sfmvit_report::render_accuracy_html(
                    &self.data_directory.to_string_lossy(),
                    accuracy,
                )
            }
            None => return Ok(()),
        };
        Ok(AtomicFile::write(path.join("report.html"), html)?)
    }
}

fn read_record(run_directory: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(run_directory.join(RECORD_FILE)).ok()?).ok()
}
