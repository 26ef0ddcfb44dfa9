//! Configuring and starting a training run.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{slice, thread};

use burn::prelude::*;
use fastrand::Rng;
use sfmvit_inference::PersonDetector;
use sfmvit_models::Model;
use sfmvit_ops::Precision;
use toml::{Table, Value};

use crate::base_model::{BaseModel, OpenBaseModel};
use crate::dataset::{DataSource, Splits};
use crate::directory::{
    BoxSource, DatasetDirectory, VideoStore, create_classification_task, create_detection_task,
    hold_out_videos,
};
use crate::distributed::{ProcessGroup, create_thread_group};
use crate::error::{DynError, Error, Result};
use crate::evaluator::Evaluator;
use crate::event::{Event, EventCallback};
use crate::result::TrainingResult;
use crate::run_directory::RunDirectory;
use crate::sample::Sample;
use crate::sample_store::{self, SampleStore, TRAIN_SPLIT, VALIDATION_SPLIT};
use crate::settings::{Settings, merge_tables, read_settings_table};
use crate::settings_request::{DatasetInfo, SettingsRequest};
use crate::shard::Shard;
use crate::task::Task;
use crate::training_loop::{RunContext, TrainingData, run_training_loop};
use crate::transform::Transforms;

/// The frame rate that a run of format 1 assumed for frame directories without one.
const FORMAT_1_FPS: f64 = 25.0;

/// Trains a model, and writes checkpoints, reports and the models `best` and `last` to a directory.
#[derive(Clone, Debug)]
pub struct Trainer {
    base_model: BaseModel,
    data: DataSource,
    output_directory: PathBuf,
    request: SettingsRequest,
    transforms: Transforms,
    /// Whether to resume the run in the output directory, if there is one.
    pub resume: bool,
    /// The precision of matrix multiplications. Weights, accumulators and the optimiser's state are
    /// always f32.
    pub precision: Precision,
    /// For a detection dataset in a directory: if set, the best model is also scored with its boxes.
    pub detector: Option<Arc<dyn PersonDetector>>,
    /// When this is set, as on Ctrl-C, the run saves a checkpoint and returns [`Error::Interrupted`].
    pub stop_requested: Arc<AtomicBool>,
}

/// An opened [`DataSource`].
enum OpenData<'a> {
    Directory(&'a Path, Box<DatasetDirectory>),
    Custom(&'a Splits),
}

impl Trainer {
    /// Creates a trainer with the default settings. `data` is a dataset directory or [`Splits`].
    pub fn new(
        base_model: impl Into<BaseModel>,
        data: impl Into<DataSource>,
        output_directory: impl Into<PathBuf>,
    ) -> Self {
        Self {
            base_model: base_model.into(),
            data: data.into(),
            output_directory: output_directory.into(),
            request: SettingsRequest::default(),
            transforms: Transforms::default(),
            resume: false,
            detector: None,
            precision: Precision::Auto,
            stop_requested: Arc::default(),
        }
    }

    /// Returns the default settings for the base model and the data, without any overrides.
    ///
    /// It reads the dataset's labels and task, and opens a pretrained base model, which may download
    /// it. A base model from a training run for the same task has that run's hyperparameters, and any
    /// other has the default [`Recipe`](crate::Recipe).
    pub fn get_default_settings(&self) -> Result<Settings> {
        let (_, info) = self.open_data(self.request.get_split_number(None))?;
        let on_event: EventCallback = &mut |_| ();
        info.create_default_settings(&OpenBaseModel::open(&self.base_model, on_event)?, on_event)
    }

    /// Replaces the default settings. They are validated when the run starts.
    #[must_use]
    pub fn with_settings(mut self, settings: Settings) -> Self {
        self.request.settings = Some(settings);
        self
    }

    /// Overrides a setting by its dotted TOML key, such as `schedule.rate`, as a command line needs.
    /// Overrides take precedence over [`with_settings`](Self::with_settings).
    #[must_use]
    pub fn with_override(mut self, key: &str, value: impl Into<Value>) -> Self {
        let mut value = value.into();
        for part in key.rsplit('.') {
            value = Value::Table(Table::from_iter([(part.into(), value)]));
        }
        if let Value::Table(table) = value {
            merge_tables(&mut self.request.overrides, table);
        }
        self
    }

    /// Overrides every setting that the TOML file `path` has.
    pub fn with_config_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        merge_tables(&mut self.request.overrides, read_settings_table(path.as_ref())?);
        Ok(self)
    }

    /// Appends a transform of training samples, for any kind of dataset.
    ///
    /// Transforms run on loader threads, before resizing and the built-in
    /// [`Augmentation`](crate::Augmentation). They may change the frames, their size and the target,
    /// but not the frame count. The generator depends only on the seed, the epoch and the sample;
    /// use no other randomness, so that the run is reproducible. Transformed clips bypass the feature
    /// cache. Validation and the feature bank use untransformed samples.
    ///
    /// ```
    /// # use sfmvit_train::Trainer;
    /// # let trainer = Trainer::new(sfmvit_models::Preset::SfmvitTiny, "data", "run");
    /// let trainer = trainer.with_transform(|mut sample, rng| {
    ///     let gain = 0.8 + 0.4 * rng.f32();
    ///     for frame in &mut sample.frames {
    ///         let pixels = frame.pixels().iter().map(|&value| (f32::from(value) * gain) as u8);
    ///         *frame = sfmvit_video::Frame::new(frame.width(), frame.height(), pixels.collect())?;
    ///     }
    ///     Ok(sample)
    /// });
    /// ```
    #[must_use]
    pub fn with_transform(
        mut self,
        transform: impl Fn(Sample, &mut Rng) -> Result<Sample, DynError> + Send + Sync + 'static,
    ) -> Self {
        self.transforms.0.push(Arc::new(transform));
        self
    }

    /// Validates the settings and the data, and then trains to the last epoch.
    pub fn run(&self, device: &Device, on_event: EventCallback) -> Result<TrainingResult> {
        self.run_on_devices(slice::from_ref(device), on_event)
    }

    /// As [`run`](Self::run), with each step's micro-batches distributed over `devices`.
    pub fn run_on_devices(
        &self,
        devices: &[Device],
        on_event: EventCallback,
    ) -> Result<TrainingResult> {
        let Some((root_device, worker_devices)) = devices.split_first() else {
            return Err(Error::InvalidSettings("`devices` must not be empty".into()));
        };
        let (root, workers) = create_thread_group(devices.len());
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (group, device) in workers.into_iter().zip(worker_devices) {
                threads.push(scope.spawn(move || self.run_in_group(&group, device, &mut |_| ())));
            }
            let mut result = self.run_in_group(&root, root_device, on_event);
            drop(root);
            for thread in threads {
                let worker_result = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
                // The rank that failed first has the cause; the others only saw it disconnect.
                if matches!(result, Err(Error::RankDisconnected)) && worker_result.is_err() {
                    result = worker_result;
                }
            }
            result
        })
    }

    /// As [`run`](Self::run), as one rank of `group`. Every rank must make the same call, with the
    /// same data and output directory. Only the result of rank 0 has scores.
    pub fn run_in_group(
        &self,
        group: &dyn ProcessGroup,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<TrainingResult> {
        let path = &self.output_directory;
        let saved = RunDirectory::read_settings(path, self.resume)?;
        let split_number = self.request.get_split_number(saved.as_ref());
        let (mut data, info) = self.open_data(split_number)?;
        let settings = match saved {
            Some(saved) => self.request.resolve_for_resume(saved, &self.base_model, &info, path)?,
            None => self.request.resolve_for_new_run(&self.base_model, &info, on_event)?,
        };
        // A base model's run may select another split, which is known only once the labels are.
        if settings.data.split_number != split_number {
            (data, _) = self.open_data(settings.data.split_number)?;
        }
        match &data {
            OpenData::Custom(_) => settings.data.validate_for_custom_dataset()?,
            OpenData::Directory(..) if RunDirectory::has_checkpoint(path) => {}
            OpenData::Directory(_, dataset) => {
                dataset.validate_settings(&settings.data)?;
                dataset.check_for_training()?;
            }
        }
        if self.detector.is_some() && (info.is_custom || !info.is_detection) {
            return Err(Error::InvalidSettings(
                "`detector` applies only to a detection dataset in a directory".into(),
            ));
        }
        if let OpenData::Directory(_, dataset) = &mut data {
            select_videos(dataset, &settings, on_event);
        }
        settings.validate_memory(&self.request.overrides, !sfmvit_ops::is_gpu(device))?;

        let rank = RankRunner { trainer: self, settings: &settings, group, device };
        match &data {
            OpenData::Directory(root, dataset) => {
                let result = rank.train_on_directory(root, dataset, on_event)?;
                rank.score_with_detector(result, root, dataset, on_event)
            }
            OpenData::Custom(splits) => rank.train_on_splits(splits, on_event),
        }
    }

    fn open_data(&self, split_number: u8) -> Result<(OpenData<'_>, DatasetInfo)> {
        Ok(match &self.data {
            DataSource::Directory(path) => {
                let dataset = DatasetDirectory::open(path, split_number)?;
                if matches!(dataset, DatasetDirectory::Spans(_))
                    || dataset.has_single_action_tubes()
                {
                    return Err(Error::DatasetNeedsProbe { path: path.clone() });
                }
                let (labels, is_detection) = (dataset.labels().clone(), dataset.is_detection());
                let info = DatasetInfo { labels, is_detection, is_custom: false };
                (OpenData::Directory(path, Box::new(dataset)), info)
            }
            DataSource::Custom(splits) => {
                let labels = splits.create_label_map()?;
                let is_detection = sample_store::is_detection(splits)?;
                if !is_detection && labels.len() == 1 {
                    return Err(Error::SingleClass);
                }
                (OpenData::Custom(splits), DatasetInfo { labels, is_detection, is_custom: true })
            }
        })
    }
}

/// Draws the shots, and gives a dataset with tubes a val split.
fn select_videos(directory: &mut DatasetDirectory, settings: &Settings, on_event: EventCallback) {
    directory.report_warnings(on_event);
    if let Some(shot_count) = settings.data.shot_count {
        directory.retain_shots(shot_count, settings.seed);
    }
    if let DatasetDirectory::Detection(dataset) = directory
        && dataset.splits[0].annotations.has_tubes
        && let Some(count) = hold_out_videos(dataset, settings.seed)
    {
        let message =
            format!("There is no val split, so {count} of the training videos are held out");
        on_event(Event::Message(&message));
    }
}

/// One rank of a run whose settings are resolved.
struct RankRunner<'a> {
    trainer: &'a Trainer,
    settings: &'a Settings,
    group: &'a dyn ProcessGroup,
    device: &'a Device,
}

impl RankRunner<'_> {
    fn train_on_splits(&self, splits: &Splits, on_event: EventCallback) -> Result<TrainingResult> {
        let store = SampleStore::new(splits, &self.settings.model, on_event)?;
        let validation_split = splits.validation.as_ref().map(|_| VALIDATION_SPLIT);
        let (source, validation_digest) = (&store, None);
        if self.settings.model.head.is_detection() {
            let create_task = |split| store.create_detection_task(split);
            let train = create_task(TRAIN_SPLIT)?;
            let validation = validation_split.map(create_task).transpose()?;
            self.train(&TrainingData { source, train, validation, validation_digest }, on_event)
        } else {
            let create_task = |split| store.create_classification_task(split);
            let (train, validation) = (create_task(TRAIN_SPLIT), validation_split.map(create_task));
            self.train(&TrainingData { source, train, validation, validation_digest }, on_event)
        }
    }

    fn train_on_directory(
        &self,
        root: &Path,
        directory: &DatasetDirectory,
        on_event: EventCallback,
    ) -> Result<TrainingResult> {
        let config = &self.settings.model;
        let mut settings = directory.complete_settings(&self.settings.data);
        if self.settings.format == 1 {
            settings.fps.get_or_insert(FORMAT_1_FPS);
        }
        let mut store = VideoStore::new(config.sampling.scaling, Shard::ALL);
        let create_error = || Error::from_invalid_data(root, "it has no training split");
        let compute_digest = |split_name| directory.compute_split_digest(split_name);
        match directory {
            DatasetDirectory::Spans(_) => Err(Error::DatasetNeedsProbe { path: root.into() }),
            DatasetDirectory::Detection(dataset) => {
                let mut create_task = |split| {
                    let (sampling, store) = (&config.sampling, &mut store);
                    create_detection_task(
                        dataset,
                        split,
                        BoxSource::GroundTruth,
                        sampling,
                        &settings,
                        store,
                        on_event,
                    )
                };
                let train = create_task(dataset.split("train").ok_or_else(create_error)?)?;
                let validation = dataset.held_out_split().map(create_task).transpose()?;
                let validation_digest =
                    validation.as_ref().map(Task::split_name).map(compute_digest);
                let data = TrainingData { source: &store, train, validation, validation_digest };
                self.train(&data, on_event)
            }
            DatasetDirectory::Classification(dataset) => {
                let classes = Vec::from_iter(0..dataset.labels.len());
                let mut create_task = |split| {
                    create_classification_task(
                        root, split, &classes, config, &settings, &mut store, on_event,
                    )
                };
                let train = create_task(dataset.split("train").ok_or_else(create_error)?)?;
                let validation = dataset.held_out_split().map(create_task).transpose()?;
                let validation_digest =
                    validation.as_ref().map(Task::split_name).map(compute_digest);
                let data = TrainingData { source: &store, train, validation, validation_digest };
                self.train(&data, on_event)
            }
        }
    }

    /// Adds the best model's score with [`Trainer::detector`] to `result`.
    fn score_with_detector(
        &self,
        mut result: TrainingResult,
        root: &Path,
        directory: &DatasetDirectory,
        on_event: EventCallback,
    ) -> Result<TrainingResult> {
        let Self { trainer, settings, group, device } = *self;
        if let (Some(detector), Some(split_name), 0) =
            (&trainer.detector, result.validation_split, group.rank())
        {
            let mut evaluator = Evaluator::new(root);
            evaluator.settings = settings.data.clone();
            (evaluator.detector, evaluator.precision) = (Some(detector.clone()), trainer.precision);
            let model = Model::open(&trainer.output_directory)?;
            result.detector_score = Some(
                evaluator.score_split(&model, directory, split_name, device, on_event)?.score(),
            );
        }
        Ok(result)
    }

    /// Initialises the model, opens the run directory and runs the training loop.
    fn train<T: Task>(
        &self,
        data: &TrainingData<T>,
        on_event: EventCallback,
    ) -> Result<TrainingResult> {
        let Self { trainer, settings, group, device } = *self;
        let path = &trainer.output_directory;
        let model = if RunDirectory::has_checkpoint(path) {
            Model::open(path.join("last"))?
        } else {
            OpenBaseModel::open(&trainer.base_model, on_event)?
                .initialize_model(settings, on_event)?
        };
        // Every rank reads the directory before rank 0 changes it, and none writes before it is locked.
        group.barrier()?;
        let directory = match group.rank() {
            0 => RunDirectory::open_writable(path, settings, trainer.resume)?,
            _ => RunDirectory::open_read_only(path),
        };
        group.barrier()?;
        let context = RunContext {
            settings,
            directory,
            model,
            transforms: &trainer.transforms,
            group,
            device: device.clone(),
            requested_precision: trainer.precision,
            precision: trainer.precision.resolve(device),
            stop_requested: &trainer.stop_requested,
        };
        run_training_loop(&context, data, on_event)
    }
}
