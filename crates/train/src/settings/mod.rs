//! The settings of a training run, their defaults, and their TOML form.

mod migration;
mod overrides;
mod recipe;
mod schema;
mod table;
mod validation;

pub(crate) use overrides::read_settings_table;
pub use recipe::Recipe;
pub(crate) use schema::FORMAT;
pub use schema::{
    DataSettings, FrozenBatchNorm, InitialWeights, OptimizerKind, OptimizerSettings, Protocol,
    Schedule, Settings, WeightSource,
};
pub(crate) use table::{get_value, merge_tables};
