//! The training loop, for both tasks and every kind of dataset.
//!
//! Every random choice is seeded by the run's seed, the epoch and the step. A checkpoint therefore
//! needs no generator state, and a resumed run ends with the same weights as an uninterrupted one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use burn::prelude::*;
use sfmvit_files::AtomicFile;
use sfmvit_metrics::EpochRecord;
use sfmvit_models::{Model, Network, StorageDtype, Weights};
use sfmvit_ops::{BatchNorm, Layers, Precision, random};
use sfmvit_report::{TrainingReport, render_epochs_csv, render_training_html};

use crate::cache::FeatureCache;
use crate::checkpoint::{Checkpoint, Progress, RunInputs};
use crate::distributed::ProcessGroup;
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::frame_source::FrameSource;
use crate::loader::{DataLoader, LoadedClip};
use crate::optimizer::NetworkOptimizer;
use crate::partition::Partition;
use crate::result::{EvaluationResult, TrainingResult, find_best_epoch};
use crate::run_directory::{RunDirectory, SELECTION_SPLIT_KEY};
use crate::sampler::{EpochSampler, derive_rng};
use crate::settings::Settings;
use crate::task::{Task, TrainingSample, compute_data_fingerprint};
use crate::transform::Transforms;

/// The approximate number of micro-batches that a batch norm's moving average spans.
const BATCH_NORM_WINDOW: usize = 10;

/// The state that is constant during a run.
pub(crate) struct RunContext<'a> {
    pub settings: &'a Settings,
    pub directory: RunDirectory,
    /// Its frozen backbones are final, and its other weights are the initial ones.
    pub model: Model,
    pub transforms: &'a Transforms,
    pub group: &'a dyn ProcessGroup,
    pub device: Device,
    pub requested_precision: Precision,
    /// The precision that `requested_precision` resolves to on `device`.
    pub precision: Precision,
    pub stop_requested: &'a AtomicBool,
}

/// The splits of a run, and the source of their frames.
pub(crate) struct TrainingData<'a, T> {
    pub source: &'a dyn FrameSource,
    pub train: T,
    pub validation: Option<T>,
    /// Identifies the validation split of a dataset directory to the `Evaluator`.
    pub validation_digest: Option<String>,
}

pub(crate) fn run_training_loop<T: Task>(
    context: &RunContext,
    data: &TrainingData<T>,
    on_event: EventCallback,
) -> Result<TrainingResult> {
    match data.validation.as_ref().map(T::split_name) {
        Some("test") => on_event(Event::Message(
            "There is no val split, so the test split selects `best`, whose score is then optimistic; that of `last` is not",
        )),
        None => on_event(Event::Message(
            "There is no val or test split, so epochs are not scored, and `best` is the last",
        )),
        Some(_) => {}
    }
    let mut state = TrainingLoop::new(context, data, on_event)?;
    if state.loader.cache.is_some() && !context.transforms.is_empty() {
        on_event(Event::Message(
            "Transformed clips are not cached, so the frozen backbones run on every training step",
        ));
    }
    let mut was_cache_full = false;
    context.group.barrier()?; // Every rank has read the checkpoint before it changes.
    while state.progress.epochs.len() < context.settings.epochs {
        match state.run_epoch(on_event) {
            Err(Error::Interrupted) => {
                write_checkpoint(
                    context,
                    &state.optimizer,
                    &state.progress,
                    &state.epoch_start_weights,
                )?;
                return Err(Error::Interrupted);
            }
            result => result?,
        }
        if !was_cache_full && state.loader.cache.as_ref().is_some_and(FeatureCache::is_full) {
            was_cache_full = true;
            on_event(Event::Message(
                "The feature cache is full, so some features are recomputed each epoch; raise `cache_gigabytes` to cache them all",
            ));
        }
    }
    Ok(TrainingResult {
        detector_score: None,
        epochs: state.progress.epochs,
        metric_name: T::METRIC_NAME,
        metric_key: T::METRIC_KEY,
        validation_split: state.validation.map(T::split_name),
    })
}

struct TrainingLoop<'a, T: Task> {
    context: &'a RunContext<'a>,
    train: &'a T,
    /// Only rank 0 validates.
    validation: Option<&'a T>,
    validation_digest: Option<&'a str>,
    steps_per_epoch: usize,
    loader: DataLoader<'a>,
    optimizer: NetworkOptimizer<Network<T::Head>>,
    progress: Progress,
    /// The weights that the current epoch's feature bank is computed with.
    epoch_start_weights: Weights,
}

impl<'a, T: Task> TrainingLoop<'a, T> {
    /// Loads the initial weights, or the run's checkpoint if it has one.
    fn new(
        context: &'a RunContext,
        data: &'a TrainingData<T>,
        on_event: EventCallback,
    ) -> Result<Self> {
        let RunContext { settings, transforms, precision, ref directory, ref model, .. } = *context;
        let (sample_count, inputs) =
            (data.train.sample_count(), compute_run_inputs(context, data)?);
        let checkpoint = directory.read_checkpoint()?;
        if let Some(Checkpoint { progress, .. }) = &checkpoint {
            if let Some(reason) = progress.find_conflict(sample_count, &inputs) {
                return Err(Error::CannotResume { path: directory.path.clone(), reason });
            }
            let (epoch_count, step_count) = (progress.epochs.len(), progress.step);
            let message = format!("Resuming after {epoch_count} epochs and {step_count} steps");
            on_event(Event::Message(&message));
        } else if directory.is_writable() {
            model.update(directory.path.join("last"), StorageDtype::F32)?;
        }
        let Checkpoint { progress, weights, optimizer_state, epoch_start_weights } =
            checkpoint.unwrap_or_default();

        let latest = Model::new(model.config().clone(), model.weights().clone().merge(weights))?;
        let Partition { frozen, trainable } =
            Partition::new(&latest, settings, &context.device, precision)?;
        let (frozen_kinds, mut cache) = (frozen.list_kinds(), None);
        if settings.cache && !frozen_kinds.is_empty() {
            let path = settings.cache_directory.clone().unwrap_or(directory.path.join("cache"));
            let max_bytes = (settings.cache_gigabytes * 1e9) as u64;
            cache = Some(FeatureCache::new(&path, max_bytes, model, &frozen_kinds, precision)?);
        }
        let loader = DataLoader {
            source: data.source,
            transforms,
            config: &settings.model,
            frozen_backbones: frozen,
            has_trainable_backbone: !trainable.backbones.list_kinds().is_empty(),
            cache,
            device: context.device.clone().without_autodiff(),
        };
        let steps_per_epoch =
            sample_count.div_ceil(settings.micro_batch_size * settings.accumulation_steps);
        let step_count = progress.epochs.len() * steps_per_epoch + progress.step;
        let mut optimizer = NetworkOptimizer::new(trainable, settings.optimizer.clone());
        optimizer.load_state(&optimizer_state, step_count as u64)?;
        Ok(Self {
            context,
            train: &data.train,
            validation: data.validation.as_ref().filter(|_| directory.is_writable()),
            validation_digest: data.validation_digest.as_deref(),
            steps_per_epoch,
            loader,
            optimizer,
            progress: Progress { sample_count, inputs: Some(inputs), ..progress },
            epoch_start_weights,
        })
    }

    fn run_epoch(&mut self, on_event: EventCallback) -> Result<()> {
        let RunContext { settings, precision, stop_requested, ref directory, .. } = *self.context;
        let (epoch, step_count) = (self.progress.epochs.len(), self.steps_per_epoch);
        let mut on_progress = |stage: &str, fraction: f64| {
            on_event(Event::Progress(stage, fraction));
            let should_stop = directory.is_writable() && stop_requested.load(Ordering::Relaxed);
            if should_stop { Err(Error::Interrupted) } else { Ok(()) }
        };

        let mut bank = T::FeatureBank::default();
        if settings.model.has_bank() {
            if self.progress.step == 0 {
                self.epoch_start_weights = Weights::from_module(self.optimizer.network());
            }
            let network = self.optimizer.network().valid();
            let network =
                self.epoch_start_weights.load_prepared(network, precision, |network| network)?;
            bank = self.train.compute_feature_bank(
                &self.loader,
                &network,
                &settings.augmentation,
                &mut |fraction| on_progress("Filling the feature bank", fraction),
            )?;
        }
        self.run_steps(&bank, &mut on_progress)?;

        let validation_start = Instant::now();
        self.recompute_batch_norm_statistics(&bank)?;
        let validate = |task: &T| {
            let network = self.optimizer.network().valid().prepare(precision);
            task.validate(&self.loader, &network, &mut |fraction| {
                on_progress("Validating", fraction)
            })
        };
        let evaluation = self.validation.map(validate).transpose()?;
        let last_step_epoch = epoch as f64 + (step_count - 1) as f64 / step_count as f64;
        let progress = &mut self.progress;
        progress.epochs.push(EpochRecord {
            epoch: epoch + 1,
            loss: progress.loss_sum / step_count as f64,
            learning_rate: settings.schedule.get_learning_rate(last_step_epoch, settings.epochs),
            score: evaluation.as_ref().map(EvaluationResult::score),
            seconds: progress.seconds + validation_start.elapsed().as_secs_f64(),
        });
        (progress.step, progress.loss_sum, progress.seconds) = (0, 0.0, 0.0);
        self.epoch_start_weights = Weights::default();
        // The checkpoint is written last: if the process dies before that, all this is repeated.
        if directory.is_writable() {
            self.write_models_and_reports(evaluation.as_ref())?;
            write_checkpoint(
                self.context,
                &self.optimizer,
                &self.progress,
                &self.epoch_start_weights,
            )?;
        }
        if let Some(duration) = estimate_remaining_time(&self.progress.epochs, settings.epochs) {
            on_event(Event::RemainingTime(duration));
        }
        on_event(Event::Epoch(&self.progress.epochs[epoch]));
        Ok(())
    }

    /// Runs the remaining optimiser steps of the current epoch.
    fn run_steps(
        &mut self,
        bank: &T::FeatureBank,
        on_progress: &mut dyn FnMut(&str, f64) -> Result<()>,
    ) -> Result<()> {
        let (epoch, step_count) = (self.progress.epochs.len(), self.steps_per_epoch);
        let Self { context, train: task, ref loader, ref mut optimizer, ref mut progress, .. } =
            *self;
        let RunContext { settings, group, .. } = *context;
        let (rank, world_size) = (group.rank(), group.world_size());
        let sampler = EpochSampler { task, loader, settings, epoch, step_count, rank, world_size };
        let stage = format!("Training epoch {} of {}", epoch + 1, settings.epochs);
        let (mut last_checkpoint, mut step_start) = (Instant::now(), Instant::now());
        loader.for_each_batch(sampler.iter_micro_batches(progress.step), |clips, batch| {
            let global_step = (epoch * step_count + progress.step) as u64;
            let seed = derive_rng(&[settings.seed, global_step, !(batch.index as u64) - 1]).u64(..);
            let network = optimizer.network();
            if let Some(loss) = compute_loss(&sampler, network, clips, batch.samples, bank, seed)? {
                optimizer.accumulate_gradients(loss / batch.loss_term_count as f32);
            }
            if !batch.is_last_in_step {
                return Ok(());
            }

            optimizer.all_reduce_gradients(group)?;
            let position = epoch as f64 + progress.step as f64 / step_count as f64;
            let learning_rate = settings.schedule.get_learning_rate(position, settings.epochs);
            progress.loss_sum += optimizer.step(learning_rate)?;
            progress.step += 1;
            progress.seconds += step_start.elapsed().as_secs_f64();
            step_start = Instant::now();
            if context.directory.is_writable()
                && last_checkpoint.elapsed().as_secs_f64() >= settings.checkpoint_seconds
            {
                write_checkpoint(context, optimizer, progress, &self.epoch_start_weights)?;
                last_checkpoint = Instant::now();
            }
            on_progress(&stage, progress.step as f64 / step_count as f64)
        })
    }

    /// Sets the statistics of each unfrozen batch norm to their mean over some micro-batches, under
    /// the current weights. After few steps a moving average is dominated by its initial values and
    /// by old weights, with which a network that fits its training split scores at chance.
    fn recompute_batch_norm_statistics(&mut self, bank: &T::FeatureBank) -> Result<()> {
        let (epoch, step_count) = (self.progress.epochs.len(), self.steps_per_epoch);
        let Self { context, train: task, ref loader, ref mut optimizer, .. } = *self;
        let RunContext { settings, group, .. } = *context;
        let batch_count =
            task.sample_count().div_ceil(settings.micro_batch_size * group.world_size());
        // Initial variances can be thousands of times the true ones, and take longer to decay.
        let min_batch_count = if epoch == 0 { 10 * BATCH_NORM_WINDOW } else { BATCH_NORM_WINDOW };
        if !settings.precise_batch_norm
            || !optimizer.network().has_training_batch_norm()
            || batch_count >= min_batch_count
        {
            return Ok(());
        }

        let sampler =
            EpochSampler { task, loader, settings, epoch, step_count, rank: 0, world_size: 1 };
        let batches = sampler.iter_micro_batches(0).take(BATCH_NORM_WINDOW);
        let mut averaged_count = 0.0;
        loader.for_each_batch(batches, |clips, batch| {
            let momentum = 1.0 / (averaged_count + 1.0);
            optimizer.map_network(|network| network.with_batch_norm_momentum(momentum));
            let network = optimizer.network();
            if compute_loss(&sampler, network, clips, batch.samples, bank, settings.seed)?.is_some()
            {
                averaged_count += 1.0;
            }
            Ok(())
        })?;
        optimizer
            .map_network(|network| network.with_batch_norm_momentum(BatchNorm::DEFAULT_MOMENTUM));
        Ok(())
    }

    fn write_models_and_reports(&self, evaluation: Option<&EvaluationResult>) -> Result<()> {
        let RunContext { settings, directory: RunDirectory { path, .. }, model, .. } = self.context;
        let epochs = &self.progress.epochs;
        let weights = model.weights().clone().merge(Weights::from_module(self.optimizer.network()));
        let write_model = |name: &str, weights: Weights| {
            Model::new(model.config().clone(), weights)?.update(path.join(name), StorageDtype::F32)
        };
        let best_epoch = find_best_epoch(epochs).map(|record| record.epoch);
        if best_epoch == Some(epochs.len()) {
            let mut weights = weights.clone();
            if let Some(digest) = self.validation_digest {
                weights.metadata.insert(SELECTION_SPLIT_KEY.into(), digest.into());
            }
            write_model("best", weights)?;
        }
        write_model("last", weights)?;

        let summary = evaluation.and_then(EvaluationResult::summary);
        let report = TrainingReport {
            title: &path.file_name().unwrap_or_default().to_string_lossy(),
            metric: T::METRIC_NAME,
            split: self.validation.map(T::split_name),
            epochs,
            planned_epochs: settings.epochs,
            best_epoch,
            settings: &settings.to_toml()?,
            accuracy: evaluation.and_then(EvaluationResult::accuracy),
            evaluation: summary.map(|summary| &summary.run.evaluation),
        };
        AtomicFile::write(path.join("metrics.csv"), render_epochs_csv(epochs, T::METRIC_KEY))?;
        Ok(AtomicFile::write(path.join("report.html"), render_training_html(&report))?)
    }
}

fn compute_run_inputs<T: Task>(context: &RunContext, data: &TrainingData<T>) -> Result<RunInputs> {
    let tasks = [&data.train].into_iter().chain(&data.validation);
    let mut fingerprint = compute_data_fingerprint(tasks, data.source)?;
    // A closure cannot be hashed, so only adding or removing a transform is detected.
    if !context.transforms.is_empty() {
        fingerprint = fingerprint.with_value(context.transforms.0.len());
    }
    let precisions = [context.requested_precision, context.precision];
    Ok(RunInputs {
        data_digest: fingerprint.finish(),
        precision: precisions.map(|precision| precision.to_string()),
    })
}

/// Runs the forward pass of a micro-batch, and returns the sum of its loss terms. It returns `None`
/// if there are no samples, or the user's transforms removed every box.
fn compute_loss<T: Task>(
    &EpochSampler { task, loader, settings, .. }: &EpochSampler<T>,
    network: &Network<T::Head>,
    clips: Vec<LoadedClip>,
    samples: Vec<TrainingSample>,
    bank: &T::FeatureBank,
    dropout_seed: u64,
) -> Result<Option<Tensor<1>>> {
    let (mut kept_clips, mut kept_samples) = (Vec::new(), Vec::new());
    for (mut clip, mut sample) in clips.into_iter().zip(samples) {
        sample.target = clip.transformed_target.take().unwrap_or(sample.target);
        if !sample.target.is_empty() {
            kept_clips.push(clip);
            kept_samples.push(sample);
        }
    }
    if kept_samples.is_empty() {
        return Ok(None);
    }
    let device = loader.device.clone().autodiff();
    let features = loader.compute_features(&network.backbones, &kept_clips, &device)?;
    let (head, augmentation) = (&network.head, &settings.augmentation);
    Ok(Some(random::with_seed(dropout_seed, || {
        task.compute_loss(head, features, &kept_samples, loader.source, augmentation, bank)
    })))
}

fn write_checkpoint<M: Module>(
    context: &RunContext,
    optimizer: &NetworkOptimizer<M>,
    progress: &Progress,
    epoch_start_weights: &Weights,
) -> Result<()> {
    context.directory.write_checkpoint(Checkpoint {
        progress: progress.clone(),
        weights: Weights::from_module(optimizer.network()),
        optimizer_state: optimizer.export_state(),
        epoch_start_weights: epoch_start_weights.clone(),
    })
}

/// Returns `None` until two consecutive epochs have similar durations, since the first ones also
/// decode the videos and fill the feature cache.
fn estimate_remaining_time(epochs: &[EpochRecord], planned_count: usize) -> Option<Duration> {
    let [.., previous, last] = epochs else { return None };
    let is_stable = (last.seconds - previous.seconds).abs() <= 0.2 * last.seconds;
    let seconds = last.seconds * planned_count.saturating_sub(epochs.len()) as f64;
    Duration::try_from_secs_f64(seconds).ok().filter(|_| is_stable && seconds > 0.0)
}

#[test]
fn estimate_remaining_time_ignores_warm_up_epochs() {
    let epochs = [57.0, 9.0, 3.2, 3.0].map(|seconds| EpochRecord {
        epoch: 0,
        loss: 0.0,
        learning_rate: 0.0,
        score: None,
        seconds,
    });
    let estimates = [1, 2, 3, 4].map(|count| estimate_remaining_time(&epochs[..count], 40));
    assert_eq!(estimates, [None, None, None, Some(Duration::from_secs(108))]);
}
