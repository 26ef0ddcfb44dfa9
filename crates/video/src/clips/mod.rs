//! Samples clips around keyframes, prefetching them on a background thread.

mod clip;
mod pace;
mod producer;
mod queue;
mod sampler;
mod schedule;

use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

pub use clip::Clip;
use producer::Producer;
use queue::ClipQueue;
use sampler::Sampler;
pub use schedule::Keyframes;
use schedule::Schedule;

use crate::error::{Error, Result};
use crate::live::{CancellationToken, Pace};
use crate::sampling::Sampling;
use crate::video::{Source, Video};

/// Options for [`Clips::with_options`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ClipOptions {
    /// Whether each clip includes its keyframe at full resolution.
    pub full_keyframes: bool,
    /// The number of initial clips to skip, for resuming an interrupted pass.
    pub skip: usize,
}

/// An iterator over a video's clips in time order, decoded in one pass on a background thread.
///
/// It ends after an error. A damaged file yields every clip whose keyframe decodes, and then
/// [`Error::Damaged`]. Dropping it stops the thread and ffmpeg. For a live video, [`Pace`]
/// determines whether clips are dropped.
#[derive(Debug)]
pub struct Clips {
    queue: Arc<ClipQueue>,
    worker: Option<JoinHandle<Result<()>>>,
    /// The caller's token, for a live video.
    stop: CancellationToken,
    /// Triggered on drop, to stop the worker.
    shutdown: CancellationToken,
    has_child_process: bool,
}

impl Clips {
    /// Starts decoding. A listed keyframe far past the end of the video returns an error
    /// immediately; any other out-of-range keyframe yields an error as the last item.
    pub fn new(video: Video, sampling: Sampling, keyframes: Keyframes) -> Result<Self> {
        Self::with_options(video, sampling, keyframes, ClipOptions::default())
    }

    /// Like [`Clips::new`], but each clip includes its keyframe at full resolution, for a detector.
    pub fn with_keyframes(video: Video, sampling: Sampling, keyframes: Keyframes) -> Result<Self> {
        Self::with_options(
            video,
            sampling,
            keyframes,
            ClipOptions { full_keyframes: true, skip: 0 },
        )
    }

    /// Like [`Clips::new`], with [`ClipOptions`].
    pub fn with_options(
        video: Video,
        sampling: Sampling,
        keyframes: Keyframes,
        ClipOptions { full_keyframes, skip }: ClipOptions,
    ) -> Result<Self> {
        sampling.validate()?;
        let schedule = Schedule::new(&video, keyframes)?;
        let selection = schedule.get_frame_selection(sampling, skip);
        // A clip with `frame_count` 0 always includes its keyframe.
        let sampler =
            Sampler::new(sampling, schedule, full_keyframes || sampling.frame_count == 0, skip);
        let has_child_process = matches!(video.source, Source::File(_) | Source::Live(_));
        let (pace, stop, shutdown) = match &video.source {
            Source::Live(stream) => (stream.pace, stream.stop.clone(), stream.shutdown.clone()),
            _ => (Pace::Recorded, CancellationToken::default(), CancellationToken::default()),
        };
        let name = video.name();
        let timeline = video.into_timeline(selection)?;

        let queue = Arc::new(ClipQueue::default());
        let producer = Producer { queue: Arc::clone(&queue), pace, shutdown: shutdown.clone() };
        let worker = thread::Builder::new().spawn(move || producer.run(timeline, sampler));
        let worker = Some(worker.map_err(|reason| Error::system(Path::new(&name), reason))?);
        Ok(Self { queue, worker, stop, shutdown, has_child_process })
    }
}

impl Iterator for Clips {
    type Item = Result<Clip>;

    fn next(&mut self) -> Option<Self::Item> {
        let clip = self.queue.pop();
        if self.stop.is_stopped() {
            return None;
        }
        if let Some(clip) = clip {
            return Some(Ok(clip));
        }
        // Propagate a panic in the caller's frame iterator instead of ending the video early.
        let result = self.worker.take()?.join().unwrap_or_else(|panic| resume_unwind(panic));
        result.err().map(Err)
    }
}

impl Drop for Clips {
    fn drop(&mut self) {
        self.shutdown.stop();
        self.queue.close();
        // Join only if the worker runs ffmpeg: the caller's frame iterator may block indefinitely.
        if self.has_child_process
            && let Some(worker) = self.worker.take()
        {
            let _ = worker.join();
        }
    }
}
