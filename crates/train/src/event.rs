//! Progress reporting.

use std::time::Duration;

use sfmvit_metrics::EpochRecord;
use sfmvit_models::hub::Download;

/// A progress report from training or evaluation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A file of initial weights, and the number of bytes downloaded so far.
    Download(Download<'a>, u64),
    /// The name of a stage, and its completed fraction.
    Progress(&'a str, f64),
    /// The estimated duration of the remaining epochs. It precedes an `Epoch` event, once the epoch
    /// duration is stable.
    RemainingTime(Duration),
    /// An epoch ended.
    Epoch(&'a EpochRecord),
    /// A notice or warning for the user.
    Message(&'a str),
}

/// Callback invoked for each [`Event`].
pub type EventCallback<'a> = &'a mut dyn FnMut(Event);
