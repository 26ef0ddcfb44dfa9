//! Training on a user's `Dataset`, with typed settings and transforms.

#![cfg(feature = "train")]

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use sfmvit::models::{BackboneKind, HeadConfig, Preset};
use sfmvit::train::{
    Augmentation, DataSource, Dataset, DynError, Error, Event, FrozenBatchNorm, LabeledBox,
    OptimizerKind, Recipe, Rng, Sample, SampleError, Settings, Splits, Target, Trainer,
    TrainingResult, WeightSource,
};
use sfmvit::video::Scaling;
use sfmvit::{ActionClassifier, ActionDetector, BoundingBox, Device, Frame, KeyframeId, Precision};
use tempfile::tempdir;

const FRAME_COUNT: usize = 4;
const CLASS_NAMES: [&str; 2] = ["red", "blue"];

/// Frames of another size than the model input. The left half has the colour of `class`, and the
/// right half that of `right_class`. `variant` sets the green channel.
fn create_frames(class: usize, right_class: usize, variant: usize) -> Vec<Frame> {
    let colors = [[220, 10 * variant as u8, 30], [30, 10 * variant as u8, 220]];
    let row = [colors[class].repeat(24), colors[right_class].repeat(24)].concat();
    vec![Frame::new(48, 40, row.repeat(40)).unwrap(); FRAME_COUNT]
}

fn create_clip(index: usize) -> Sample {
    let class = index % 2;
    Sample { frames: create_frames(class, class, index), target: Target::Class(class) }
}

fn create_box(x1: f64, x2: f64, actions: &[usize]) -> LabeledBox {
    LabeledBox { bounds: BoundingBox::new(x1, 0.1, x2, 0.9).unwrap(), actions: actions.to_vec() }
}

/// Two people, each with the action of their colour. The left one also has action 2.
fn create_keyframe(index: usize) -> Sample {
    let (left, right) = (index % 2, 1 - index % 2);
    let boxes = vec![create_box(0.0, 0.4, &[left, 2]), create_box(0.6, 1.0, &[right])];
    Sample { frames: create_frames(left, right, index), target: Target::Boxes(boxes) }
}

fn create_clip_splits() -> Splits {
    Splits::new(CLASS_NAMES, Vec::from_iter((0..4).map(create_clip)))
        .with_validation(Vec::from_iter((4..6).map(create_clip)))
}

/// The keyframes `first_index..first_index + 4` of one video, in reverse order of time.
struct Keyframes {
    first_index: usize,
}

impl Dataset for Keyframes {
    fn len(&self) -> usize {
        4
    }

    fn get(&self, index: usize) -> Result<Sample, DynError> {
        Ok(create_keyframe(self.first_index + index))
    }

    fn get_keyframe(&self, index: usize) -> Option<KeyframeId> {
        KeyframeId::new(format!("video {}", self.first_index), (4 - index) as f64)
    }
}

fn create_detection_splits(train: impl Dataset + 'static) -> Splits {
    Splits::new(["red", "blue", "left"], train).with_validation(Keyframes { first_index: 4 })
}

/// A trainer of a very small model: the ViT of `sfmvit-tiny`, on the smallest input that its head takes.
fn create_trainer(
    data: impl Into<DataSource>,
    output_directory: &Path,
    configure: impl FnOnce(&mut Settings),
) -> Trainer {
    let mut trainer = Trainer::new(Preset::SfmvitTiny, data, output_directory);
    trainer.precision = Precision::F32;
    let mut settings = trainer.get_default_settings().unwrap();
    (settings.epochs, settings.micro_batch_size) = (2, 2);
    settings.backbones = vec![BackboneKind::Vit];
    settings.model.sampling.frame_count = FRAME_COUNT;
    settings.model.sampling.scaling = Scaling::Stretch { width: 60, height: 60 };
    if let HeadConfig::Detection(head) = &mut settings.model.head {
        (head.reduced_channels, head.hidden_channels) = (16, 16);
    }
    configure(&mut settings);
    trainer.with_settings(settings)
}

fn run_trainer(trainer: &Trainer) -> Result<TrainingResult, Error> {
    trainer.run(&Device::flex(), &mut |_| ())
}

/// Runs `trainer`, and returns each epoch's loss.
fn compute_losses(trainer: &Trainer) -> Vec<f64> {
    run_trainer(trainer).unwrap().epochs.iter().map(|record| record.loss).collect()
}

fn enable_feature_bank(settings: &mut Settings) {
    let HeadConfig::Detection(head) = &mut settings.model.head else { panic!("not a detector") };
    head.bank_seconds = 1.0;
}

/// Freezes the backbone, with its features cached in `directory`.
fn enable_cache(settings: &mut Settings, directory: &Path) {
    settings.frozen_backbones = vec![BackboneKind::Vit];
    settings.cache_directory = Some(directory.into());
}

fn add_noise(mut sample: Sample, rng: &mut Rng) -> Result<Sample, DynError> {
    let offset = rng.u8(1..30);
    for frame in &mut sample.frames {
        let pixels = frame.pixels().iter().map(|value| value.saturating_add(offset));
        *frame = Frame::new(frame.width(), frame.height(), pixels.collect())?;
    }
    Ok(sample)
}

#[test]
fn run_trains_a_classifier_on_clips() {
    let directory = tempdir().unwrap();
    let trainer = create_trainer(create_clip_splits(), directory.path(), |settings| {
        (settings.epochs, settings.micro_batch_size) = (6, 4);
    });
    let result = run_trainer(&trainer).unwrap();
    assert_eq!((result.metric_key, result.validation_split), ("top1", Some("val")));
    assert_eq!(result.get_best_score(), Some(1.0));

    let classifier = ActionClassifier::load(directory.path(), &Device::flex()).unwrap();
    for (class, name) in CLASS_NAMES.into_iter().enumerate() {
        assert_eq!(classifier.score(&create_clip(6 + class).frames).unwrap().top(1)[0].0, name);
    }
}

#[test]
fn run_trains_a_multi_label_detector_on_keyframes() {
    let directory = tempdir().unwrap();
    let mut samples = Vec::from_iter((0..4).map(create_keyframe));
    samples.insert(0, Sample { target: Target::Boxes(Vec::new()), ..create_keyframe(0) });
    let trainer = create_trainer(create_detection_splits(samples), directory.path(), |settings| {
        (settings.epochs, settings.schedule.learning_rate) = (12, 1e-2);
    });
    assert_eq!(run_trainer(&trainer).unwrap().get_best_score(), Some(1.0));

    let detector = ActionDetector::load(directory.path(), &Device::flex()).unwrap();
    let sample = create_keyframe(8);
    let boxes = Vec::from_iter(sample.target.boxes().iter().map(|person| person.bounds));
    let actors = detector.score(&sample.frames, &boxes).unwrap();
    let mut left_actions = Vec::from_iter(actors[0].top(2).into_iter().map(|(name, _)| name));
    left_actions.sort_unstable();
    assert_eq!((left_actions, actors[1].top(1)[0].0), (vec!["left", "red"], "blue"));
}

#[test]
fn resume_reproduces_an_uninterrupted_run_and_rejects_changes() {
    let directory = tempdir().unwrap();
    let create_resumable = |name: &str, first_index, seed| {
        let splits = create_detection_splits(Keyframes { first_index });
        let mut trainer = create_trainer(splits, &directory.path().join(name), |settings| {
            (settings.seed, settings.dropout) = (seed, 0.2);
            settings.augmentation = Augmentation { horizontal_flip: true, box_jitter: 0.1 };
            enable_feature_bank(settings);
        });
        trainer.resume = true;
        trainer
    };
    run_trainer(&create_resumable("whole", 0, 0).with_transform(add_noise)).unwrap();
    let trainer = create_resumable("resumed", 0, 0).with_transform(add_noise);
    let result = trainer.run(&Device::flex(), &mut |event| {
        if let Event::Progress("Training epoch 2 of 2", _) = event {
            trainer.stop_requested.store(true, Ordering::Relaxed);
        }
    });
    assert!(matches!(result, Err(Error::Interrupted)), "{result:?}");

    for (changed, expected) in [
        (create_resumable("resumed", 2, 0).with_transform(add_noise), "changed"),
        (create_resumable("resumed", 0, 0), "changed"),
        (create_resumable("resumed", 0, 1).with_transform(add_noise), "`seed`"),
    ] {
        let result = run_trainer(&changed);
        let Err(Error::CannotResume { reason, .. }) = result else { panic!("{result:?}") };
        assert!(reason.contains(expected), "{reason}");
    }
    run_trainer(&create_resumable("resumed", 0, 0).with_transform(add_noise)).unwrap();
    let read_weights = |name| fs::read(directory.path().join(name).join("last/model.safetensors"));
    assert!(read_weights("whole").unwrap() == read_weights("resumed").unwrap());
}

#[test]
fn cache_is_keyed_by_pixels_and_never_bypasses_a_transform() {
    let directory = tempdir().unwrap();
    let cache = directory.path().join("cache");
    let create_frozen = |name: &str, first_index: usize, is_cached| {
        let samples = Vec::from_iter((first_index..first_index + 4).map(create_clip));
        create_trainer(
            Splits::new(CLASS_NAMES, samples),
            &directory.path().join(name),
            |settings| {
                enable_cache(settings, &cache);
                settings.cache = is_cached;
            },
        )
    };
    let count_entries = || cache.read_dir().unwrap().count();
    let losses = compute_losses(&create_frozen("first", 0, true));
    assert_eq!(count_entries(), 4);

    // Two of these samples are new, and the other two have moved to other indices.
    let shifted_losses = compute_losses(&create_frozen("shifted", 2, true));
    assert_eq!(count_entries(), 6);
    assert_eq!(shifted_losses, compute_losses(&create_frozen("shifted-uncached", 2, false)));

    let [cached, uncached] = [("noise", true), ("noise-uncached", false)]
        .map(|(name, is_cached)| create_frozen(name, 0, is_cached).with_transform(add_noise))
        .map(|trainer| compute_losses(&trainer));
    assert_eq!((&cached, count_entries()), (&uncached, 6));
    assert_ne!(cached, losses);
}

#[test]
fn transform_changes_frames_and_boxes() {
    let directory = tempdir().unwrap();
    let create = |name: &str, samples: Vec<Sample>| {
        create_trainer(create_detection_splits(samples), &directory.path().join(name), |settings| {
            settings.epochs = 1;
        })
    };
    // It changes the frame size, every box and an action.
    let edit_sample = |sample: Sample| {
        let frames = sample.frames.iter().map(|frame| frame.crop(8, 0, 32, 40).unwrap()).collect();
        let boxes = vec![create_box(0.1, 0.5, &[1]), create_box(0.5, 0.9, &[0, 2])];
        Sample { frames, target: Target::Boxes(boxes) }
    };
    let samples = Vec::from_iter((0..4).map(create_keyframe));
    let edited_samples = samples.iter().cloned().map(edit_sample).collect();
    let transformed = create("transformed", samples.clone())
        .with_transform(move |sample, _| Ok(edit_sample(sample)));
    assert_eq!(compute_losses(&transformed), compute_losses(&create("edited", edited_samples)));

    let without_boxes = create("no-boxes", samples)
        .with_transform(|sample, _| Ok(Sample { target: Target::Boxes(Vec::new()), ..sample }));
    assert_eq!(compute_losses(&without_boxes), [0.0]);
}

#[test]
fn transform_applies_to_a_dataset_directory() {
    let directory = tempdir().unwrap();
    let data = directory.path().join("data");
    let dataset =
        sfmvit_synthetic::MotionDataset { train_clip_count: 4, test_clip_count: 4, seed: 0 };
    dataset.write_boxes(&data).unwrap();
    let create = |name: &str| {
        create_trainer(&data, &directory.path().join(name), |settings| {
            (settings.epochs, settings.augmentation.horizontal_flip) = (1, true);
            enable_cache(settings, &directory.path().join("cache"));
        })
    };
    let losses = compute_losses(&create("plain"));
    assert_eq!(compute_losses(&create("identity").with_transform(|sample, _| Ok(sample))), losses);
    assert_ne!(compute_losses(&create("noise").with_transform(add_noise)), losses);
}

#[test]
fn run_on_devices_matches_one_device() {
    let directory = tempdir().unwrap();
    let [one, two] = [1, 2].map(|device_count| {
        let path = directory.path().join(device_count.to_string());
        let splits = create_detection_splits(Keyframes { first_index: 0 });
        let trainer = create_trainer(splits, &path, |settings| {
            settings.freeze_batch_norm = FrozenBatchNorm::All;
            settings.optimizer.kind = OptimizerKind::Sgd;
        });
        let devices = vec![Device::flex(); device_count];
        trainer.with_transform(add_noise).run_on_devices(&devices, &mut |_| ()).unwrap()
    });
    assert!((one.epochs[1].loss - two.epochs[1].loss).abs() < 1e-5, "{one:?} {two:?}");
}

#[test]
fn augmentation_apply_flips_frames_and_boxes_together() {
    let (augmentation, sample) =
        (Augmentation { horizontal_flip: true, box_jitter: 0.0 }, create_keyframe(0));
    let (mut rng, mut flip_count) = (Rng::with_seed(0), 0);
    for _ in 0..20 {
        let Sample { frames, target } = augmentation.apply(sample.clone(), &mut rng);
        let is_flipped = frames != sample.frames;
        assert_eq!(target.boxes()[0].bounds.x1() > 0.5, is_flipped);
        flip_count += usize::from(is_flipped);
    }
    assert!((1..20).contains(&flip_count));
}

#[test]
fn with_recipe_replaces_only_hyperparameters() {
    let trainer = Trainer::new(Preset::SfmvitTiny, create_clip_splits(), "unused");
    let mut defaults = trainer.get_default_settings().unwrap();
    defaults.seed = 7;
    let probe = defaults.clone().with_recipe(Recipe::LinearProbe);
    assert_eq!((probe.seed, probe.schedule.learning_rate), (7, 1e-3));
    assert_eq!(probe.frozen_backbones, probe.backbones);
    assert_eq!(probe.with_recipe(Recipe::EndToEnd), defaults);
}

#[test]
fn run_rejects_invalid_settings() {
    let directory = tempdir().unwrap();
    let check = |expected: &str, configure: fn(&mut Settings)| {
        let result =
            run_trainer(&create_trainer(create_clip_splits(), directory.path(), configure));
        let Err(Error::InvalidSettings(reason)) = result else { panic!("{result:?}") };
        assert!(reason.contains(expected), "{reason}");
    };
    check("`schedule.learning_rate`", |settings| settings.schedule.learning_rate = 0.0);
    check("`frozen_backbones`", |settings| {
        settings.frozen_backbones = vec![BackboneKind::ConViViT]
    });
    check("`data`", |settings| settings.data.fps = Some(30.0));
    check("`model.head`", |settings| settings.model.head = Preset::SfmvitTiny.to_config().head);
}

#[test]
fn run_rejects_invalid_samples_before_creating_the_run() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("run");
    let get_cause = |valid: Sample, invalid: Sample| {
        let splits = Splits::new(["red", "blue", "left"], vec![valid, invalid]);
        match run_trainer(&create_trainer(splits, &path, |_| ())) {
            Err(Error::InvalidSample { split: "train", index: 1, cause }) => cause,
            result => panic!("{result:?}"),
        }
    };
    let with_frames = |frames| get_cause(create_clip(0), Sample { frames, ..create_clip(0) });
    let mut frames = create_clip(0).frames;
    let cause = with_frames(frames[..3].to_vec());
    assert!(matches!(cause, SampleError::FrameCount { expected: 4, found: 3 }));
    assert!(matches!(with_frames(Vec::new()), SampleError::FrameCount { found: 0, .. }));
    frames[2] = frames[2].resize(8, 8).unwrap();
    let cause = with_frames(frames);
    assert!(matches!(cause, SampleError::FrameSize { frame_index: 2, found: (8, 8), .. }));

    let cause = get_cause(create_clip(0), Sample { target: Target::Class(3), ..create_clip(0) });
    assert!(matches!(cause, SampleError::ClassOutOfRange { class: 3, class_count: 3 }));
    let cause = get_cause(create_clip(0), create_keyframe(0));
    assert!(matches!(cause, SampleError::TaskMismatch { expected: "classification" }));
    let with_box = |person| {
        get_cause(
            create_keyframe(0),
            Sample { target: Target::Boxes(vec![person]), ..create_clip(0) },
        )
    };
    let cause = with_box(create_box(0.1, 0.5, &[0, 9]));
    assert!(matches!(cause, SampleError::ClassOutOfRange { class: 9, .. }));
    assert!(matches!(with_box(create_box(0.5, 0.5, &[0])), SampleError::EmptyBox { box_index: 0 }));

    let splits = create_detection_splits(vec![create_keyframe(0)]);
    let result = run_trainer(&create_trainer(splits, &path, enable_feature_bank));
    assert!(matches!(
        result,
        Err(Error::InvalidSample { cause: SampleError::MissingKeyframe, .. })
    ));
    assert!(!path.exists());
}

#[test]
fn run_rejects_empty_datasets() {
    let directory = tempdir().unwrap();
    let run_with_defaults =
        |splits| run_trainer(&Trainer::new(Preset::SfmvitTiny, splits, directory.path()));
    let result = run_with_defaults(Splits::new(CLASS_NAMES, Vec::new()));
    assert!(matches!(result, Err(Error::EmptyDataset { split: "train" })));
    let result = run_with_defaults(Splits::new([""; 0], vec![create_clip(0)]));
    assert!(matches!(result, Err(Error::NoClasses)));
    let splits = create_clip_splits().with_validation(Vec::new());
    let result = run_trainer(&create_trainer(splits, directory.path(), |_| ()));
    assert!(matches!(result, Err(Error::EmptyDataset { split: "val" })));
}

#[test]
fn run_rejects_single_and_duplicate_classes() {
    let directory = tempdir().unwrap();
    let run_with_classes = |names: &[&str]| {
        let splits = Splits::new(names.iter().copied(), vec![create_clip(0)]);
        run_trainer(&Trainer::new(Preset::SfmvitTiny, splits, directory.path()))
    };
    assert!(matches!(run_with_classes(&["red"]), Err(Error::SingleClass)));
    assert!(matches!(run_with_classes(&["red", "red"]), Err(Error::DuplicateClass { .. })));
}

#[test]
fn run_rejects_typed_settings_for_a_missing_backbone() {
    let directory = tempdir().unwrap();
    let trainer = Trainer::new(Preset::ConvivitTiny, create_clip_splits(), directory.path());
    let mut settings = trainer.get_default_settings().unwrap();
    settings.initial_weights.vit = Some(WeightSource::Image);
    let message = run_trainer(&trainer.with_settings(settings)).unwrap_err().to_string();
    assert!(message.contains("`initial_weights.vit` needs the vit backbone"), "{message}");
}

/// One sample that differs on every read.
#[derive(Default)]
struct ChangingDataset(AtomicUsize);

impl Dataset for ChangingDataset {
    fn len(&self) -> usize {
        1
    }

    fn get(&self, _: usize) -> Result<Sample, DynError> {
        Ok(create_clip(2 * self.0.fetch_add(1, Ordering::Relaxed)))
    }
}

#[test]
fn run_reports_changing_samples_and_failing_transforms() {
    let directory = tempdir().unwrap();
    let create = |name: &str, splits| create_trainer(splits, &directory.path().join(name), |_| ());
    let splits = Splits::new(CLASS_NAMES, ChangingDataset::default());
    let result = run_trainer(&create("changing", splits));
    assert!(matches!(result, Err(Error::InvalidSample { cause: SampleError::Changed, .. })));

    let trainer =
        create("failing", create_clip_splits()).with_transform(|_, _| Err("out of range".into()));
    let message = run_trainer(&trainer).unwrap_err().to_string();
    assert!(message.ends_with("of the train split: out of range"), "{message}");
    let trainer = create("truncating", create_clip_splits())
        .with_transform(|sample, _| Ok(Sample { frames: sample.frames[1..].to_vec(), ..sample }));
    let result = run_trainer(&trainer);
    assert!(matches!(result, Err(Error::Transform { cause: SampleError::FrameCount { .. }, .. })));
}
