//! The unit of a time column.

use crate::{ParseError, Time, limits};

/// The unit of a file's time column.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TimeUnit {
    /// Seconds, as in AVA.
    #[default]
    Seconds,
    /// Frame numbers: frame n has the time n / `fps`.
    Frames {
        /// Frames per second.
        fps: f64,
    },
}

impl TimeUnit {
    /// Chaotic World's frame numbers, at 25 fps.
    pub const CHAOTIC_WORLD: Self = Self::Frames { fps: 25.0 };

    /// The frame numbers of tubes, whose files have no frame rate.
    pub(crate) const NOMINAL_FRAMES: Self = Self::Frames { fps: 25.0 };

    /// Converts `value` to a time and, if the unit is frames, a frame number.
    pub(crate) fn resolve(self, value: f64) -> Result<(Time, Option<u64>), ParseError> {
        let to_value_error =
            |field, reason| ParseError::invalid_value(field, &value.to_string(), reason);
        let to_range_error = || to_value_error("time", "is negative or exceeds 4,000,000,000");
        match self {
            Self::Seconds => Ok((Time::from_seconds(value).ok_or_else(to_range_error)?, None)),
            Self::Frames { fps } if !(fps.is_finite() && fps > 0.0) => {
                Err(ParseError::invalid_value("frame rate", &fps.to_string(), "must be above 0"))
            }
            Self::Frames { .. } if value.fract() != 0.0 => Err(to_value_error(
                "frame number",
                "is not an integer; check whether the file's times are in seconds",
            )),
            Self::Frames { fps } => {
                let time = Time::from_seconds(value / fps).filter(|_| value <= limits::MAX_TIME);
                Ok((time.ok_or_else(to_range_error)?, Some(value as u64)))
            }
        }
    }
}
