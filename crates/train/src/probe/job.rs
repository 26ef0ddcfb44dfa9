//! From an opened dataset to a trained model and its held-out scores.

use std::collections::HashSet;

use burn::prelude::*;
use sfmvit_annotations::ClipDataset;
use sfmvit_inference::CropEncoder;
use sfmvit_metrics::Accuracy;
use sfmvit_models::{HeadConfig, Model, ModelConfig, ProbeConfig};

use super::cross_validation::{HeldOutPredictions, fit_and_validate};
use super::examples::Examples;
use super::fit::Fitter;
use super::people::{PeopleCollector, ScoredBox};
use super::result::{HeldOutScores, ProbeResult};
use super::trainer::ProbeTrainer;
use crate::directory::{
    BoxSource, DatasetDirectory, FOLD_COUNT, VideoActions, VideoStore, create_classification_task,
    create_detection_task, create_span_task, order_by_action,
};
use crate::error::{Error, Result};
use crate::event::{Event, EventCallback};
use crate::people::{detect_on_keyframes, open_detector};
use crate::result::EvaluationResult;
use crate::settings::DataSettings;
use crate::shard::Shard;
use crate::task::{DetectionTask, GroundTruthKind, KeyframeSample};

/// Cross-validation scores a detector on only some of the videos, since each costs extra crops.
const MIN_SCORED_VIDEOS: usize = 20;
const MAX_SCORED_VIDEOS: usize = 60;

/// What the training of either task needs.
pub(super) struct Job<'a> {
    pub trainer: &'a ProbeTrainer,
    /// The trained model's, except whether its actions share a softmax.
    pub config: ModelConfig,
    pub probe_config: ProbeConfig,
    pub settings: DataSettings,
    pub encoder: CropEncoder,
    pub text_classifier: Vec<Vec<f32>>,
}

impl Job<'_> {
    pub fn train_classifier(
        &self,
        dataset: &ClipDataset,
        on_event: EventCallback,
    ) -> Result<(Model, ProbeResult)> {
        let labels = &self.config.labels;
        if labels.len() < 2 {
            return Err(Error::SingleClass);
        }
        let (mut store, mut tasks) =
            (VideoStore::new(self.config.sampling.scaling, Shard::ALL), Vec::new());
        let classes = Vec::from_iter(0..labels.len());
        for split in ["train", "val"].into_iter().filter_map(|name| dataset.split(name)) {
            let root = &self.trainer.data_directory;
            tasks.push(create_classification_task(
                root,
                split,
                &classes,
                &self.config,
                &self.settings,
                &mut store,
                on_event,
            )?);
        }
        let mut examples = Examples::default();
        for task in &tasks {
            examples.add_clips(task, &self.encoder, &store.videos, on_event)?;
        }
        let validation_videos: HashSet<usize> = tasks[1..]
            .iter()
            .flat_map(|task| &task.samples)
            .map(|sample| sample.video_index)
            .collect();
        let (model, predictions) = self.fit_model(&examples, &validation_videos, on_event)?;

        let held_out = predictions.map(|HeldOutPredictions { scores, unscorable_videos }| {
            let bags =
                examples.bags.iter().filter(|bag| !unscorable_videos.contains(&bag.video_index));
            let results = bags.map(|bag| (bag.actions[0], scores[bag.instance_indices[0]].clone()));
            let results = Vec::from_iter(results.filter(|(_, scores)| !scores.is_empty()));
            HeldOutScores {
                split_name: get_split_name(&validation_videos),
                video_count: results.len(),
                pipeline: EvaluationResult::Classification(Accuracy::new(labels, &results)),
                ground_truth_boxes: None,
            }
        });
        let video_count = store.videos.len() - validation_videos.len();
        Ok((
            model,
            ProbeResult { labels: labels.clone(), video_count, person_recall: None, held_out },
        ))
    }

    pub fn train_detector(
        &self,
        directory: &DatasetDirectory,
        device: &Device,
        on_event: EventCallback,
    ) -> Result<(Model, ProbeResult)> {
        let (trainer, labels) = (self.trainer, &self.config.labels);
        let mut store = VideoStore::new(self.config.sampling.scaling, Shard::ALL);
        let train = self
            .create_task(directory, "train", &mut store, on_event)?
            .expect("the split was listed");
        let validation = self.create_task(directory, "val", &mut store, on_event)?;
        let validation_samples = validation.iter().flat_map(|task| &task.samples);
        let validation_videos: HashSet<usize> =
            validation_samples.map(|sample| sample.video_index).collect();
        let (mut samples, mut ground_truth) = (train.samples, train.ground_truth);
        let mut scored_videos = select_scored_videos(&samples, trainer.settings.seed);
        if let Some(task) = validation {
            samples.extend(task.samples);
            (ground_truth, scored_videos) = (task.ground_truth, validation_videos.clone());
        }

        let detector = open_detector(
            trainer.detector.as_ref(),
            device,
            trainer.precision,
            trainer.cache.as_ref(),
            on_event,
        )?;
        let detections = detect_on_keyframes(&*detector, &samples, &store.videos, on_event)?;
        drop(detector);
        let has_boxes = ground_truth.kind != GroundTruthKind::Spans;
        let (encoder, videos) = (&self.encoder, &store.videos);
        let people = PeopleCollector { encoder, videos, has_boxes, scored_videos: &scored_videos }
            .collect_people(&samples, detections, on_event)?;
        let (model, predictions) =
            self.fit_model(&people.examples, &validation_videos, on_event)?;

        let mut held_out = None;
        if let Some(HeldOutPredictions { scores, unscorable_videos }) = predictions {
            let scored_videos = &scored_videos - &unscorable_videos;
            let (scored, unscored): (Vec<_>, Vec<_>) =
                samples.iter().partition(|sample| scored_videos.contains(&sample.video_index));
            ground_truth
                .omitted_videos
                .extend(unscored.iter().map(|sample| sample.keyframe.video.to_string()));
            let score_boxes = |boxes: &[ScoredBox]| {
                let boxes = boxes.iter().filter(|scored| {
                    !ground_truth.omitted_videos.contains(&*scored.keyframe.video)
                });
                let detections = boxes.flat_map(|scored| scored.list_detections(labels, &scores));
                ground_truth.score_detections(detections.collect(), labels, None)
            };
            // With one action, every ground-truth box has it, and any model scores 100% on them.
            let scores_annotated = has_boxes && labels.len() > 1;
            if scored
                .iter()
                .flat_map(|sample| &sample.boxes)
                .any(|person| !person.actions.is_empty())
            {
                held_out = Some(HeldOutScores {
                    split_name: get_split_name(&validation_videos),
                    video_count: scored_videos.len(),
                    pipeline: score_boxes(&people.detected_boxes)?,
                    ground_truth_boxes: scores_annotated
                        .then(|| score_boxes(&people.annotated_boxes))
                        .transpose()?,
                });
            }
        }
        let person_recall =
            Some(1.0 - people.missed_count as f64 / people.actor_count.max(1) as f64);
        let video_count = store.videos.len() - validation_videos.len();
        Ok((model, ProbeResult { labels: labels.clone(), video_count, person_recall, held_out }))
    }

    /// The keyframes of the split `name`, if the dataset has it.
    fn create_task<'a>(
        &self,
        directory: &'a DatasetDirectory,
        name: &str,
        store: &mut VideoStore,
        on_event: EventCallback,
    ) -> Result<Option<DetectionTask<'a>>> {
        let (sampling, settings, interval) =
            (&self.config.sampling, &self.settings, self.trainer.settings.keyframe_interval);
        let task = match directory {
            DatasetDirectory::Detection(dataset) => dataset.split(name).map(|split| {
                create_detection_task(
                    dataset,
                    split,
                    BoxSource::Detector { interval },
                    sampling,
                    settings,
                    store,
                    on_event,
                )
            }),
            DatasetDirectory::Spans(dataset) => dataset.split(name).map(|split| {
                create_span_task(dataset, split, sampling, interval, settings, store, on_event)
            }),
            DatasetDirectory::Classification(_) => None,
        };
        task.transpose()
    }

    /// The trained model, and its held-out predictions.
    fn fit_model(
        &self,
        examples: &Examples,
        validation_videos: &HashSet<usize>,
        on_event: EventCallback,
    ) -> Result<(Model, Option<HeldOutPredictions>)> {
        self.check_examples(examples, validation_videos, on_event)?;
        let softmax = examples.bags.iter().all(|bag| bag.actions.len() <= 1);
        let probe_config = ProbeConfig { softmax, ..self.probe_config };
        let fitter = Fitter::new(examples, &self.text_classifier, &self.config, probe_config);
        let validated = fit_and_validate(
            &fitter,
            examples,
            validation_videos,
            self.trainer.settings.seed,
            on_event,
        )?;
        let backbones =
            self.trainer.base_model.weights().clone().filter(|name| name.starts_with("backbones."));
        let config = ModelConfig { head: HeadConfig::Probe(probe_config), ..self.config.clone() };
        Ok((
            Model::new(config, backbones.merge(validated.probe.into_weights()?))?,
            validated.predictions,
        ))
    }

    /// Rejects examples with fewer than two classes, and reports what they lack.
    fn check_examples(
        &self,
        examples: &Examples,
        validation_videos: &HashSet<usize>,
        on_event: EventCallback,
    ) -> Result<()> {
        let bags = Vec::from_iter(
            examples.bags.iter().filter(|bag| !validation_videos.contains(&bag.video_index)),
        );
        let actions: HashSet<usize> =
            bags.iter().flat_map(|bag| bag.actions.iter().copied()).collect();
        let has_background = bags.iter().any(|bag| bag.actions.is_empty());
        if actions.is_empty() {
            return Err(self.trainer.create_data_error(
                "the person detector finds nobody during any of the training split's actions",
            ));
        }
        if actions.len() == 1 && !has_background {
            return Err(self.trainer.create_data_error(
                "every training example has the same action; add another action, or video of people who have none",
            ));
        }
        let mut report = |message: &str| on_event(Event::Message(message));
        for (_, label) in
            self.config.labels.iter().enumerate().filter(|(index, _)| !actions.contains(index))
        {
            report(&format!(
                "warning: {:?} has no training example, so the model will not report it",
                label.name
            ));
        }
        if self.probe_config.detection && !has_background {
            report(
                "warning: every person in the training videos has an action, so the model will give everyone one; add video of people who have none",
            );
        }
        let video_count = examples.list_video_actions().len();
        if video_count > 1 && validation_videos.is_empty() {
            report(&format!(
                "There is no val split, so the {video_count} training videos are held out in turn, in {} folds",
                video_count.min(FOLD_COUNT)
            ));
        }
        Ok(())
    }
}

fn get_split_name(validation_videos: &HashSet<usize>) -> &'static str {
    if validation_videos.is_empty() { "cross-validation" } else { "val" }
}

/// A stratified sample of the videos of `samples`, with at least one of each action.
fn select_scored_videos(samples: &[KeyframeSample], seed: u64) -> HashSet<usize> {
    let mut videos = VideoActions::new();
    for sample in samples {
        let actions = sample.boxes.iter().flat_map(|person| &person.actions);
        videos.entry(sample.video_index).or_default().extend(actions);
    }
    let order = order_by_action(&videos, seed);
    let count =
        (order.len() / FOLD_COUNT).clamp(MIN_SCORED_VIDEOS, MAX_SCORED_VIDEOS).min(order.len());
    let mut selected: HashSet<usize> =
        (0..count).map(|index| order[(2 * index + 1) * order.len() / (2 * count)]).collect();
    let mut actions: HashSet<usize> =
        selected.iter().flat_map(|video| &videos[video]).copied().collect();
    for video in order {
        if videos[&video].iter().any(|action| !actions.contains(action)) {
            actions.extend(&videos[&video]);
            selected.insert(video);
        }
    }
    selected
}
