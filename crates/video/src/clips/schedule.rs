//! Schedules keyframes in time order.

use crate::error::{Error, Result, check_moment, check_range};
use crate::ffmpeg::{self, FrameSelection};
use crate::metadata::ScanResult;
use crate::moment::Moment;
use crate::sampling::Sampling;
use crate::timeline::Gap;
use crate::video::{Source, Video};

/// The times on which clips are centred.
#[derive(Debug, Clone, PartialEq)]
pub enum Keyframes {
    /// At this interval in seconds, from 0 s to the end of the video, except in gaps.
    Every(f64),
    /// At these moments, in any order. A moment outside the video is an error.
    At(Vec<Moment>),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Keyframe {
    pub index: usize,
    pub time: f64,
}

/// The keyframes whose clips have not been started.
#[derive(Debug)]
pub(super) struct Schedule {
    video_name: String,
    keyframes: Keyframes,
    /// The gaps adjacent to the latest frame that exclude keyframes.
    gaps: Vec<Gap>,
    /// The index of the next periodic keyframe.
    next_index: usize,
    /// The listed keyframes with a known time, in descending order.
    timed: Vec<Keyframe>,
    /// The frame number and index of each listed keyframe whose time requires decoding, in
    /// descending order.
    numbered: Vec<(u64, usize)>,
}

impl Schedule {
    pub fn new(video: &Video, keyframes: Keyframes) -> Result<Self> {
        let header = video.header();
        let mut schedule = Self {
            video_name: video.name(),
            keyframes,
            gaps: Vec::new(),
            next_index: 0,
            timed: Vec::new(),
            numbered: Vec::new(),
        };
        let moments = match &schedule.keyframes {
            Keyframes::Every(interval) => {
                check_range("the keyframe interval in seconds", *interval, 0.001..=1e9)?;
                return Ok(schedule);
            }
            Keyframes::At(moments) => moments,
        };
        for &moment in moments {
            check_moment(moment, &schedule.video_name)?;
        }
        let length = measure_length(video, moments)?;
        for (index, &moment) in moments.iter().enumerate() {
            if let Some(ScanResult { frame_count, duration }) = length
                && !moment.is_within(duration, frame_count)
            {
                return Err(schedule.create_range_error(index, duration));
            }
            match (moment, &video.source) {
                (Moment::Seconds(time), _) => schedule.timed.push(Keyframe { index, time }),
                (Moment::Frame(number), Source::File(_) | Source::Live(_)) => {
                    schedule.numbered.push((number, index))
                }
                (Moment::Frame(number), _) => {
                    let time = (number - 1) as f64 / header.fps;
                    schedule.timed.push(Keyframe { index, time });
                }
            }
        }
        schedule.timed.sort_by(|a, b| a.time.total_cmp(&b.time));
        schedule.timed.reverse();
        schedule.numbered.sort_unstable_by(|a, b| b.cmp(a));
        Ok(schedule)
    }

    /// Returns the time ranges that clips sample from, excluding the first `skip_count` keyframes.
    pub fn get_frame_selection(&self, sampling: Sampling, skip_count: usize) -> FrameSelection {
        let first_offset = sampling.get_frame_offset(0);
        let duration = sampling.get_frame_offset(sampling.frame_count.max(1) - 1) - first_offset;
        match self.keyframes {
            Keyframes::Every(period) => FrameSelection::Periodic {
                start: skip_count as f64 * period + first_offset,
                duration,
                period,
            },
            Keyframes::At(_) if self.has_numbered() => FrameSelection::ALL,
            Keyframes::At(_) => {
                let skip_count = skip_count.min(self.timed.len().saturating_sub(1));
                let remaining = self.timed.iter().rev().skip(skip_count);
                let starts = Vec::from_iter(remaining.map(|keyframe| keyframe.time + first_offset));
                FrameSelection::from_start_times(&starts, duration)
            }
        }
    }

    /// Sets the gaps adjacent to the latest frame. Listed keyframes inside a clock jump are kept: a
    /// jump is indistinguishable from a long still frame, and the list implies that those times
    /// exist.
    pub fn set_gaps(&mut self, gaps: &[Gap]) {
        let is_periodic = matches!(self.keyframes, Keyframes::Every(_));
        self.gaps = gaps.iter().filter(|gap| gap.is_damage || is_periodic).cloned().collect();
    }

    pub fn find_gap(&self, time: f64) -> Option<&Gap> {
        self.gaps.iter().find(|gap| gap.contains(time))
    }

    /// Removes and returns the next keyframe with a known time, if `is_due(time)`. Keyframes in a
    /// gap are dropped.
    pub fn take_timed(&mut self, is_due: impl Fn(f64) -> bool) -> Option<Keyframe> {
        loop {
            let keyframe = match self.keyframes {
                Keyframes::At(_) => self.timed.pop_if(|keyframe| is_due(keyframe.time))?,
                Keyframes::Every(interval) => {
                    let index = self.next_index;
                    // Rounded so that 3 x 0.1 is written as 0.3.
                    let time = (index as f64 * interval * 1e9).round() / 1e9;
                    if !is_due(time) {
                        return None;
                    }
                    // Skip a gap of any duration in one step.
                    let gap_end = self.find_gap(time).map_or(0.0, |gap| gap.range.end);
                    self.next_index = (index + 1).max((gap_end / interval) as usize);
                    Keyframe { index, time }
                }
            };
            if self.find_gap(keyframe.time).is_none() {
                return Some(keyframe);
            }
        }
    }

    /// Removes and returns a keyframe listed as frame `number`, which was decoded at `time`.
    pub fn take_numbered(&mut self, number: u64, time: f64) -> Option<Keyframe> {
        // Frames that were lost to damage have no keyframe.
        while self.numbered.pop_if(|(listed, _)| *listed < number).is_some() {}
        let (_, index) = self.numbered.pop_if(|(listed, _)| *listed == number)?;
        Some(Keyframe { index, time })
    }

    pub fn has_numbered(&self) -> bool {
        !self.numbered.is_empty()
    }

    /// Whether every keyframe has been started.
    pub fn is_done(&self) -> bool {
        matches!(self.keyframes, Keyframes::At(_)) && self.timed.is_empty() && !self.has_numbered()
    }

    /// At the end of the video, returns an error if a listed keyframe remains. `started` is the
    /// first keyframe that was started but lies past `duration`.
    pub fn check_exhausted(&self, started: Option<Keyframe>, duration: f64) -> Result<()> {
        let timed = started.or(self.timed.last().copied());
        let numbered = self.numbered.last().map(|&(_, index)| index);
        match (&self.keyframes, timed.map(|keyframe| keyframe.index).or(numbered)) {
            (Keyframes::At(_), Some(index)) => Err(self.create_range_error(index, duration)),
            _ => Ok(()),
        }
    }

    fn create_range_error(&self, index: usize, duration: f64) -> Error {
        let moment = match &self.keyframes {
            Keyframes::At(moments) => moments[index],
            Keyframes::Every(interval) => Moment::Seconds(index as f64 * interval),
        };
        Error::KeyframeOutOfRange { video: self.video_name.clone(), index, moment, duration }
    }
}

/// Returns the video's length if it allows rejecting one of `moments` before any clip is processed.
fn measure_length(video: &Video, moments: &[Moment]) -> Result<Option<ScanResult>> {
    let header = video.header();
    let Some(duration) = header.duration else { return Ok(None) };
    match &video.source {
        Source::Directory { files, .. } => {
            Ok(Some(ScanResult { frame_count: files.len() as u64, duration }))
        }
        Source::File(file) => {
            let limit = duration + 1.0 + 1.0 / header.fps;
            if moments.iter().all(|moment| moment.is_within(limit, (limit * header.fps) as u64)) {
                return Ok(None);
            }
            // A header may understate the duration, so decode the file before rejecting a keyframe.
            match ffmpeg::scan_file(file, |_| ()) {
                Err(Error::Damaged { .. }) => Ok(None),
                scan => scan.map(Some),
            }
        }
        Source::Memory(_) | Source::Live(_) => Ok(None),
    }
}
