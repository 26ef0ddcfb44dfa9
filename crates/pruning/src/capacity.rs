//! The maximum number of rows per keyframe, and ranges of it.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The maximum number of rows per keyframe, in `1..=`[`Capacity::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capacity(usize);

/// An inclusive range of capacities, written `50..2200`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CapacityRange {
    first: Capacity,
    last: Capacity,
}

/// An invalid [`Capacity`] or [`CapacityRange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CapacityError {
    /// The capacity is not an integer in `1..=`[`Capacity::MAX`].
    #[error("capacity must be an integer from 1 to {}", Capacity::MAX)]
    OutOfRange,
    /// The range is not of the form `FIRST..LAST` with `FIRST <= LAST`.
    #[error("capacity range must be FIRST..LAST with FIRST <= LAST, such as 50..2200")]
    InvalidRange,
    /// The range has more than [`CapacityRange::MAX_COUNT`] capacities.
    #[error("capacity range must contain at most {} capacities", CapacityRange::MAX_COUNT)]
    RangeTooLarge,
}

impl Capacity {
    /// The largest capacity: 20,000 people on a keyframe, with 50 actions each.
    pub const MAX: usize = 1_000_000;

    /// Creates a capacity of `row_count` rows.
    pub fn new(row_count: usize) -> Result<Self, CapacityError> {
        if (1..=Self::MAX).contains(&row_count) {
            Ok(Self(row_count))
        } else {
            Err(CapacityError::OutOfRange)
        }
    }

    /// The number of rows.
    pub fn get(self) -> usize {
        self.0
    }
}

impl FromStr for Capacity {
    type Err = CapacityError;

    fn from_str(text: &str) -> Result<Self, CapacityError> {
        Self::new(text.trim().parse().map_err(|_| CapacityError::OutOfRange)?)
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl CapacityRange {
    /// The maximum number of capacities in a range.
    pub const MAX_COUNT: usize = 100_000;

    /// Creates the range `first..=last`.
    pub fn new(first: usize, last: usize) -> Result<Self, CapacityError> {
        let range = Self { first: Capacity::new(first)?, last: Capacity::new(last)? };
        match last.checked_sub(first) {
            None => Err(CapacityError::InvalidRange),
            Some(difference) if difference >= Self::MAX_COUNT => Err(CapacityError::RangeTooLarge),
            Some(_) => Ok(range),
        }
    }

    /// Creates the range `1..=last`, with `last` clamped to `1..=`[`Self::MAX_COUNT`].
    pub fn up_to(last: usize) -> Self {
        Self { first: Capacity(1), last: Capacity(last.clamp(1, Self::MAX_COUNT)) }
    }

    /// Converts to a range of integers.
    pub fn to_range(self) -> RangeInclusive<usize> {
        self.first.0..=self.last.0
    }
}

impl FromStr for CapacityRange {
    type Err = CapacityError;

    fn from_str(text: &str) -> Result<Self, CapacityError> {
        let (first, last) = text.split_once("..").ok_or(CapacityError::InvalidRange)?;
        let last = last.strip_prefix('=').unwrap_or(last);
        Self::new(first.parse::<Capacity>()?.0, last.parse::<Capacity>()?.0)
    }
}
