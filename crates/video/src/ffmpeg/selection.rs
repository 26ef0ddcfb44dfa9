//! Discards unused frames inside ffmpeg, before they are converted and written to the pipe.
//!
//! Whether a frame is used depends on the start time of the next frame, which ffmpeg's filters
//! cannot access. The filter therefore selects an extra margin, and if a gap in the timestamps
//! exceeds it, the file is decoded again.

use std::ops::Range;

use super::command::build_search_expression;
use super::decode::decode_filtered;
use super::decoder::Decoder;
use super::file::VideoFile;
use crate::error::Result;
use crate::timeline::{LazyFrame, Timeline, TimelineEntry};

/// The seconds selected before each requested time. It covers a few dropped frames, as at the end
/// of a file that was trimmed without re-encoding.
const MARGIN: f64 = 0.25;
/// The maximum difference between a frame's time and its timestamp, in seconds.
const ROUNDING_TOLERANCE: f64 = 0.001;

/// The maximum number of ranges, which bounds the length of ffmpeg's command line.
const MAX_RANGE_COUNT: usize = 200;

/// The time ranges, in seconds, from which frames may be requested.
#[derive(Debug, Clone)]
pub(crate) enum FrameSelection {
    /// Every frame from this time on.
    From(f64),
    /// Ranges of `duration` seconds every `period` seconds, from `start`.
    Periodic { start: f64, duration: f64, period: f64 },
    /// One or more ranges in ascending order.
    Ranges(Vec<Range<f64>>),
}

impl FrameSelection {
    pub const ALL: Self = Self::From(0.0);

    /// Selects `duration` seconds from each of the ascending `starts`. Merges the closest ranges if
    /// there would be more than `MAX_RANGE_COUNT`.
    pub fn from_start_times(starts: &[f64], duration: f64) -> Self {
        let mut steps: Vec<f64> = starts.array_windows().map(|[a, b]| b - a).collect();
        steps.sort_by(|a, b| b.total_cmp(a));
        let merge_distance =
            steps.get(MAX_RANGE_COUNT - 1).map_or(duration, |step| step.max(duration));
        let to_range = |group: &[f64]| group[0]..group[group.len() - 1] + duration;
        let ranges: Vec<_> =
            starts.chunk_by(|a, b| b - a <= merge_distance).map(to_range).collect();
        if ranges.is_empty() { Self::ALL } else { Self::Ranges(ranges) }
    }

    fn overlaps(&self, entry: &TimelineEntry) -> bool {
        let (frame_start, frame_end) =
            (entry.start - ROUNDING_TOLERANCE, entry.end + ROUNDING_TOLERANCE);
        match *self {
            Self::From(start) => frame_end >= start,
            Self::Periodic { start, duration, period } => {
                frame_end >= start
                    && frame_start <= frame_end - (frame_end - start) % period + duration
            }
            Self::Ranges(ref ranges) => {
                ranges.iter().any(|range| frame_end >= range.start && frame_start <= range.end)
            }
        }
    }

    /// Builds an ffmpeg expression that is true for the selected frames, or `None` if all are
    /// selected.
    fn build_expression(&self, fps: f64) -> Option<String> {
        let tolerance = 3.0 * ROUNDING_TOLERANCE;
        let margin = MARGIN.max(2.0 / fps) + tolerance;
        // Stores in `ld(1)` the time elapsed since `start - margin`.
        let store_elapsed =
            |start: f64| format!("st(0,if(n,ld(0),t));st(1,t-ld(0)-({}))", start - margin);
        match *self {
            Self::Periodic { start, duration, period }
                if margin + duration + tolerance < period =>
            {
                let duration = margin + duration + tolerance;
                Some(format!(
                    "{};gte(ld(1),0)*lt(mod(ld(1),{period}),{duration})",
                    store_elapsed(start)
                ))
            }
            Self::From(start) | Self::Periodic { start, .. } => {
                (start > margin).then(|| format!("{};gte(ld(1),0)", store_elapsed(start)))
            }
            Self::Ranges(ref ranges) => {
                let is_in_range = build_search_expression(
                    ranges,
                    &|range| format!("lt(ld(1),{:.4})", range.start),
                    &|range| {
                        format!(
                            "between(ld(1),{:.4},{:.4})",
                            range.start,
                            range.end + margin + tolerance
                        )
                    },
                );
                Some(format!("{};{is_in_range}", store_elapsed(0.0)))
            }
        }
    }
}

/// Streams the frames of `file`. Frames outside `selection` may be [`LazyFrame::Discarded`].
pub(crate) fn decode_selection(file: &VideoFile, selection: FrameSelection) -> Result<Timeline> {
    let decoder = decode_filtered(file, selection.build_expression(file.header.fps).as_deref())?;
    Ok(Box::new(SelectiveDecoder {
        file: file.clone(),
        selection,
        decoder,
        latest_number: 0,
        has_restarted: false,
    }))
}

struct SelectiveDecoder {
    file: VideoFile,
    selection: FrameSelection,
    decoder: Decoder,
    /// The number of the latest frame that was yielded.
    latest_number: u64,
    /// Whether decoding was restarted because ffmpeg discarded a selected frame.
    has_restarted: bool,
}

impl SelectiveDecoder {
    fn read_entry(&mut self) -> Result<Option<TimelineEntry>> {
        while let Some(entry) = self.decoder.next().transpose()? {
            if entry.number <= self.latest_number {
                continue;
            }
            if !matches!(entry.frame, LazyFrame::Discarded) || !self.selection.overlaps(&entry) {
                self.latest_number = entry.number;
                return Ok(Some(entry));
            }
            // Select every frame from this one on. If that also misses a frame, ffmpeg's time base
            // differs, so select all frames.
            let start = if self.has_restarted { 0.0 } else { entry.start };
            let predicate = FrameSelection::From(start).build_expression(self.file.header.fps);
            self.decoder = decode_filtered(&self.file, predicate.as_deref())?;
            self.has_restarted = true;
        }
        Ok(None)
    }
}

impl Iterator for SelectiveDecoder {
    type Item = Result<TimelineEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_entry().transpose()
    }
}
