//! Training and evaluation of action detectors and classifiers.
//!
//! A [`ProbeTrainer`] learns your own actions from a few examples, on frozen backbones.
//!
//! A [`Trainer`] trains a whole network. It takes a dataset directory, or the [`Splits`] of your own [`Dataset`]. The data
//! determines the task: boxes with actions train a detector, and labelled clips a classifier. All
//! four cases use the same training loop, feature cache and run directory.
//!
//! ```
//! use burn::prelude::*;
//! use sfmvit_models::{Model, Preset};
//! use sfmvit_synthetic::MotionDataset;
//! use sfmvit_train::{Evaluator, Trainer};
//!
//! let directory = tempfile::tempdir()?;
//! let (data, run) = (directory.path().join("data"), directory.path().join("run"));
//! MotionDataset { train_clip_count: 8, test_clip_count: 4, seed: 0 }.write_boxes(&data)?;
//!
//! let trainer = Trainer::new(Preset::SfmvitTiny, &data, &run);
//! let mut settings = trainer.get_default_settings()?;
//! settings.epochs = 1;
//! settings.schedule.learning_rate = 1e-3;
//!
//! let device = Device::flex();
//! let training = trainer.with_settings(settings).run(&device, &mut |_| ())?;
//! let evaluation = Evaluator::new(&data).run(&Model::open(&run)?, &device, &mut |_| ())?;
//! assert_eq!(Some(evaluation.score()), training.get_best_score());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod base_model;
mod benchmark;
mod cache;
mod checkpoint;
mod dataset;
mod directory;
mod distributed;
mod error;
mod evaluator;
mod event;
mod frame_source;
mod loader;
mod optimizer;
mod partition;
mod people;
mod prefetch;
mod probe;
mod result;
mod run_directory;
mod sample;
mod sample_store;
mod sampler;
mod settings;
mod settings_request;
mod shard;
mod task;
mod tracks;
mod trainer;
mod training_loop;
mod transform;
mod tube_evaluation;

pub use base_model::BaseModel;
pub use benchmark::create_benchmark_step;
pub use cache::DiskCache;
pub use dataset::{DataSource, Dataset, Splits};
#[cfg(feature = "mpi")]
pub use distributed::MpiProcessGroup;
pub use distributed::ProcessGroup;
pub use error::{DynError, Error, Result, SampleError};
pub use evaluator::Evaluator;
pub use event::{Event, EventCallback};
pub use fastrand::Rng;
pub use optimizer::NetworkOptimizer;
pub use probe::{HeldOutScores, ProbeResult, ProbeSettings, ProbeTrainer};
pub use result::{EvaluationResult, TrainingResult};
pub use sample::{LabeledBox, Sample, Target};
pub use settings::{
    DataSettings, FrozenBatchNorm, InitialWeights, OptimizerKind, OptimizerSettings, Protocol,
    Recipe, Schedule, Settings, WeightSource,
};
pub use shard::Shard;
pub use toml::Value;
pub use trainer::Trainer;
pub use transform::Augmentation;
