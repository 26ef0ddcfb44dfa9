/// A keyframe's time is earlier than the previous keyframe's, negative or not finite.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error(
    "keyframe time must be finite and at least {previous_time} s, got {time} s. Pass one video's \
     keyframes in ascending time order"
)]
pub struct OutOfOrder {
    /// The keyframe's time.
    pub time: f64,
    /// The previous keyframe's time, or 0 for the first keyframe.
    pub previous_time: f64,
}

impl OutOfOrder {
    /// Rejects a `time` that is not finite or is less than `previous_time`.
    pub fn check_time(previous_time: f64, time: f64) -> Result<(), Self> {
        if time.is_finite() && time >= previous_time {
            Ok(())
        } else {
            Err(Self { time, previous_time })
        }
    }
}
