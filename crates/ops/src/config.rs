//! Checks that network configurations share.

use std::fmt::Debug;
use std::ops::RangeInclusive;

/// The most channels of a layer: far above any real model, and low enough that no product overflows.
pub const MAX_CHANNELS: usize = 32_768;
/// The most blocks in a network or stage.
pub const MAX_DEPTH: usize = 256;

/// Why a network cannot be built, or cannot run on an input. The message names the field and its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl ConfigError {
    /// The same error, for a configuration that is the field `parent` of another.
    pub fn in_field(self, parent: &str) -> Self {
        Self(format!("{parent}.{}", self.0))
    }
}

/// Checks that the field `name` is in `range`.
pub fn check_range<T: PartialOrd + Debug>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), ConfigError> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(ConfigError(format!("{name} must be in {range:?}, got {value:?}")))
}

/// Checks the fields `width` and `head_count` of an attention layer.
pub fn check_heads(width: usize, head_count: usize) -> Result<(), ConfigError> {
    check_range("width", width, 1..=MAX_CHANNELS)?;
    if head_count > 0 && width.is_multiple_of(head_count) {
        return Ok(());
    }
    Err(ConfigError(format!("width ({width}) must be divisible by the head count ({head_count})")))
}

/// Checks the field `epsilon` of a norm.
pub fn check_epsilon(epsilon: f64) -> Result<(), ConfigError> {
    if epsilon > 0.0 {
        return Ok(());
    }
    Err(ConfigError(format!("epsilon must be above 0, got {epsilon}")))
}

/// Panics with the error in `validation`, as the `init` of a `burn::nn` configuration does.
#[track_caller]
pub fn assert_valid(validation: Result<(), ConfigError>) {
    if let Err(error) = validation {
        panic!("invalid configuration: {error}");
    }
}
