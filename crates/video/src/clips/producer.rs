//! The decoding thread, which samples clips and queues them.

use std::sync::Arc;
use std::time::Instant;

use super::clip::Clip;
use super::pace::RealTimeDetector;
use super::queue::ClipQueue;
use super::sampler::Sampler;
use crate::error::{Error, Result};
use crate::live::{CancellationToken, Pace};
use crate::timeline::Timeline;

/// The number of completed clips that are queued for the consumer.
const QUEUE_CAPACITY: usize = 2;
/// The queue limit in bytes while a source's pace is unknown. The pace is measurable only after any
/// backlog has been read.
const MAX_BACKLOG_BYTES: usize = 256 << 20;

/// The sending side of the queue. It closes the queue on drop, including during a panic.
pub(super) struct Producer {
    pub queue: Arc<ClipQueue>,
    pub pace: Pace,
    pub shutdown: CancellationToken,
}

impl Producer {
    pub fn run(&self, mut timeline: Timeline, mut sampler: Sampler) -> Result<()> {
        let (start, mut detector) = (Instant::now(), RealTimeDetector::default());
        while !sampler.is_done() && !self.shutdown.is_stopped() {
            let entry = match timeline.next().transpose() {
                Err(error @ Error::Damaged { .. }) => {
                    // This error takes precedence over one for a remaining listed keyframe.
                    sampler.push(None);
                    let _ = self.drain_sampler(&mut sampler, &mut detector);
                    return Err(error);
                }
                result => result?,
            };
            if let Some(entry) = &entry {
                detector.record_arrival(entry.end, start.elapsed().as_secs_f64());
            }
            sampler.push(entry);
            self.drain_sampler(&mut sampler, &mut detector)?;
        }
        Ok(())
    }

    fn drain_sampler(&self, sampler: &mut Sampler, detector: &mut RealTimeDetector) -> Result<()> {
        while !self.shutdown.is_stopped()
            && let Some(clip) = sampler.pop()?
        {
            self.enqueue_clip(clip, detector);
        }
        Ok(())
    }

    fn enqueue_clip(&self, clip: Clip, detector: &mut RealTimeDetector) {
        match self.pace {
            Pace::Recorded => _ = self.queue.push(clip, QUEUE_CAPACITY),
            Pace::Auto if !detector.is_real_time() => {
                let frames = clip.frames.iter().chain(&clip.keyframe);
                let clip_bytes: usize = frames.map(|frame| frame.pixels().len()).sum();
                let capacity = (MAX_BACKLOG_BYTES / clip_bytes).clamp(QUEUE_CAPACITY, 1024);
                // Under backpressure, arrival times measure the consumer instead of the source.
                if self.queue.push(clip, capacity) {
                    *detector = RealTimeDetector::default();
                }
            }
            Pace::Auto | Pace::RealTime => self.queue.replace(clip),
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.queue.close();
    }
}
