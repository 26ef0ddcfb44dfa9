//! Counts of processed and skipped keyframes, for the message that follows each video.

use std::fmt;

use crate::progress::Progress;
use crate::terminal::print_message;

/// The results of one video or of a batch.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub keyframe_count: usize,
    pub box_count: usize,
}

impl Counts {
    pub fn add_keyframe(&mut self, box_count: usize) {
        self.add_counts(Self { keyframe_count: 1, box_count });
    }

    pub fn add_counts(&mut self, other: Self) {
        self.keyframe_count += other.keyframe_count;
        self.box_count += other.box_count;
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { keyframe_count, box_count } = *self;
        let noun = if keyframe_count == 1 { "keyframe" } else { "keyframes" };
        match box_count {
            0 => write!(f, "no people detected on {keyframe_count} {noun}"),
            1 => write!(f, "1 box on {keyframe_count} {noun}"),
            _ => write!(f, "{box_count} boxes on {keyframe_count} {noun}"),
        }
    }
}

/// Reports keyframes that are missing from a regular schedule, because a video has no frames there
/// or a live source is faster than the model.
pub struct GapTracker {
    /// Seconds between keyframes.
    interval: f64,
    is_live: bool,
    previous_time: Option<f64>,
    skipped_count: u64,
}

impl GapTracker {
    pub fn new(interval: f64, is_live: bool) -> Self {
        Self { interval, is_live, previous_time: None, skipped_count: 0 }
    }

    pub fn record_keyframe(&mut self, time: f64, progress: &Progress) {
        let Some(previous) = self.previous_time.replace(time) else { return };
        let missing_count = (((time - previous) / self.interval).round() as u64).saturating_sub(1);
        if missing_count > 0 && !self.is_live {
            let message = format!(
                "note: no keyframes between {previous} and {time} s, where the video has no frames"
            );
            progress.suspend(|| print_message(message));
        } else if missing_count > 0 && self.skipped_count == 0 {
            let message = "note: keyframes are being skipped: the model is slower than the source, \
                           or the source dropped frames";
            progress.suspend(|| print_message(message));
        }
        self.skipped_count += missing_count;
    }

    /// The text of `counts`, followed by the number of skipped keyframes if there are any.
    pub fn format_counts(&self, counts: Counts) -> String {
        match self.skipped_count {
            0 => counts.to_string(),
            skipped_count => format!("{counts}; {skipped_count} keyframes skipped"),
        }
    }
}
