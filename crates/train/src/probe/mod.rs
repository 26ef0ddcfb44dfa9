//! Training a linear probe on an open-vocabulary model's frozen backbones.

mod cross_validation;
mod examples;
mod fit;
mod job;
mod people;
mod result;
mod settings;
mod trainer;

pub use result::{HeldOutScores, ProbeResult};
pub use settings::ProbeSettings;
pub use trainer::ProbeTrainer;
