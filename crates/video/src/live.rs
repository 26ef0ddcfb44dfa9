//! Options for live sources: pipes, cameras and network streams.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::metadata::DEFAULT_FPS;

/// Options for [`Video::live_with`](crate::Video::live_with).
#[derive(Debug, Clone)]
pub struct Live {
    /// The timeout for each frame, including the first. The default is 20 s.
    pub timeout: Duration,
    /// Whether a slow consumer of [`Clips`](crate::Clips) drops clips or blocks the source.
    pub pace: Pace,
    /// Cancels the stream. Clone it to cancel from another thread.
    pub stop: CancellationToken,
    /// The frame rate of a source without timestamps, such as raw MJPEG. The default is 25.
    pub fps: f64,
}

impl Default for Live {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(20),
            pace: Pace::Auto,
            stop: CancellationToken::default(),
            fps: DEFAULT_FPS,
        }
    }
}

/// The policy for a consumer that is slower than its source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pace {
    /// `RealTime` for cameras, RTSP, RTMP, UDP and SRT. Pipes, HTTP and TCP drop nothing until
    /// their timestamps are detected to track the wall clock.
    #[default]
    Auto,
    /// Drops older clips, so that the consumer receives the newest.
    RealTime,
    /// Applies backpressure to the source, so that the consumer receives every clip.
    Recorded,
}

/// Ends a live video without an error. Clones share one flag.
#[derive(Debug, Clone, Default)]
pub struct CancellationToken(Arc<AtomicBool>);

impl CancellationToken {
    /// Cancels the stream. Queued clips are dropped.
    pub fn stop(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Returns whether [`CancellationToken::stop`] has been called.
    pub fn is_stopped(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
