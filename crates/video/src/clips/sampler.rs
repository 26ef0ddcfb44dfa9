//! Assembles clips from a stream of frames, buffering only the frames that pending clips need.

use std::collections::VecDeque;

use super::clip::Clip;
use super::schedule::{Keyframe, Schedule};
use crate::error::Result;
use crate::frame::Frame;
use crate::sampling::{Sampling, Scaling};
use crate::time::{find_frame_index, is_before};
use crate::timeline::TimelineEntry;

pub(super) struct Sampler {
    sampling: Sampling,
    full_keyframes: bool,
    /// The number of clips still to skip. They are scheduled normally, but never filled.
    skip_count: usize,
    schedule: Schedule,
    /// The latest frame, preceded by any earlier frames that a future clip may need.
    buffer: VecDeque<BufferedFrame>,
    /// The clips that are not yet complete, in time order.
    pending: VecDeque<Clip>,
    is_ended: bool,
    /// The decoder reports damage only at the end of the video, so all of it must be read.
    has_damage: bool,
}

struct BufferedFrame {
    entry: TimelineEntry,
    scaled: Option<Frame>,
}

impl BufferedFrame {
    fn get_scaled_frame(&mut self, scaling: Scaling) -> Result<Frame> {
        if let Some(frame) = &self.scaled {
            return Ok(frame.clone());
        }
        let frame = scaling.apply(&self.entry.frame.load()?)?;
        Ok(self.scaled.insert(frame).clone())
    }
}

impl Sampler {
    pub fn new(
        sampling: Sampling,
        schedule: Schedule,
        full_keyframes: bool,
        skip_count: usize,
    ) -> Self {
        Self {
            sampling,
            full_keyframes,
            skip_count,
            schedule,
            buffer: VecDeque::new(),
            pending: VecDeque::new(),
            is_ended: false,
            has_damage: false,
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_ended || (!self.has_damage && self.schedule.is_done() && self.pending.is_empty())
    }

    /// Appends the next frame, or `None` at the end of the video. Call [`Self::pop`] until it
    /// returns `None` first.
    pub fn push(&mut self, entry: Option<TimelineEntry>) {
        let Some(entry) = entry else {
            self.is_ended = true;
            return;
        };
        self.has_damage |= entry.gaps.iter().any(|gap| gap.is_damage);
        self.schedule.set_gaps(&entry.gaps);
        self.pending.retain(|clip| self.schedule.find_gap(clip.time).is_none());

        // A clip with a known time starts at its first frame. A clip listed by frame number is
        // detected only at its keyframe, so the earlier frames must stay buffered.
        let first_offset =
            if self.schedule.has_numbered() { self.sampling.get_frame_offset(0) } else { 0.0 };
        let is_expired = |buffered: &mut BufferedFrame| {
            !is_before(entry.start + first_offset, buffered.entry.end)
        };
        while self.buffer.pop_front_if(is_expired).is_some() {}

        while let Some(keyframe) = self.schedule.take_numbered(entry.number, entry.start) {
            self.start_clip(keyframe);
        }
        self.buffer.push_back(BufferedFrame { entry, scaled: None });
    }

    /// Returns the next completed clip, or `None` if more frames are required.
    pub fn pop(&mut self) -> Result<Option<Clip>> {
        let Some(decoded_until) = self.buffer.back().map(|latest| latest.entry.end) else {
            return Ok(None);
        };
        // Start clips one at a time, so that memory stays bounded even if a frame lasts for hours.
        loop {
            if let Some(clip) = self.pending.front_mut()
                && is_before(clip.time, decoded_until)
            {
                if self.skip_count > 0 {
                    self.skip_count -= 1;
                    self.pending.pop_front();
                    continue;
                }
                self.fill_clip(0, decoded_until)?;
                let frame_count = self.sampling.frame_count;
                let is_complete = |clip: &mut Clip| clip.frames.len() == frame_count;
                if let Some(clip) = self.pending.pop_front_if(is_complete) {
                    return Ok(Some(clip));
                }
            }
            let first_offset = self.sampling.get_frame_offset(0);
            match self.schedule.take_timed(|time| is_before(time + first_offset, decoded_until)) {
                Some(keyframe) => self.start_clip(keyframe),
                None => break,
            }
        }
        if self.is_ended {
            let out_of_range =
                self.pending.front().map(|clip| Keyframe { index: clip.index, time: clip.time });
            self.schedule.check_exhausted(out_of_range, decoded_until)?;
        } else {
            for clip_index in self.skip_count..self.pending.len() {
                self.fill_clip(clip_index, decoded_until)?;
            }
        }
        Ok(None)
    }

    fn start_clip(&mut self, Keyframe { index, time }: Keyframe) {
        let clip_index = self.pending.partition_point(|clip| clip.time <= time);
        let frames = Vec::with_capacity(self.sampling.frame_count);
        let clip = Clip { time, index, skipped: 0, keyframe: None, frames };
        self.pending.insert(clip_index, clip);
    }

    /// Adds the frames before `decoded_until` seconds to the pending clip at `clip_index`.
    fn fill_clip(&mut self, clip_index: usize, decoded_until: f64) -> Result<()> {
        let clip = &mut self.pending[clip_index];
        if self.full_keyframes && clip.keyframe.is_none() && is_before(clip.time, decoded_until) {
            clip.keyframe =
                Some(find_buffered_frame(&mut self.buffer, clip.time).entry.frame.load()?);
        }
        for frame_index in clip.frames.len()..self.sampling.frame_count {
            let time = clip.time + self.sampling.get_frame_offset(frame_index);
            if !self.is_ended && !is_before(time, decoded_until) {
                break;
            }
            let frame = find_buffered_frame(&mut self.buffer, time)
                .get_scaled_frame(self.sampling.scaling)?;
            clip.frames.push(frame);
        }
        Ok(())
    }
}

fn find_buffered_frame(buffer: &mut VecDeque<BufferedFrame>, time: f64) -> &mut BufferedFrame {
    let buffer = buffer.make_contiguous();
    &mut buffer[find_frame_index(buffer, time, |frame| frame.entry.end)]
}
