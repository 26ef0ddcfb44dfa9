//! Combines ffmpeg's raw frames and logged timestamps into timeline entries.

use std::io::Read;

use super::color::Conversion;
use super::orientation::Orientation;
use super::session::{DecodeSession, FrameRecord};
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::timeline::{LazyFrame, TimelineEntry};

/// ffmpeg's raw output, and the conversions that remain to produce upright 8-bit RGB.
pub(super) struct RawFrames {
    pub reader: Box<dyn Read + Send>,
    pub size: (u32, u32),
    pub conversion: Conversion,
    pub orientation: Orientation,
}

pub(super) struct Decoder {
    session: DecodeSession,
    frames: RawFrames,
    /// The lookahead frame, whose end time is the next frame's start time.
    lookahead: Option<TimelineEntry>,
    /// The error to yield after `lookahead`.
    final_error: Option<Error>,
    is_finished: bool,
}

impl Decoder {
    pub fn new(session: DecodeSession, frames: RawFrames) -> Self {
        Self { session, frames, lookahead: None, final_error: None, is_finished: false }
    }

    /// Reads the first frame, whose record the caller has already received.
    pub fn read_first_frame(&mut self, first: FrameRecord) -> Result<()> {
        self.lookahead = self.read_entry(Some(first))?;
        Ok(())
    }

    /// Reads the next frame with its container timestamp, bypassing the timeline.
    pub fn read_timestamped_frame(&mut self) -> Result<Option<(Option<i64>, Frame)>> {
        let Some(record) = self.session.receive_record()? else { return Ok(None) };
        Ok(self.read_pixels()?.map(|frame| (record.timestamp, frame)))
    }

    /// Returns `None` if ffmpeg has exited.
    fn read_pixels(&mut self) -> Result<Option<Frame>> {
        let RawFrames { ref mut reader, size: (width, height), conversion, orientation } =
            self.frames;
        let length = width as usize * height as usize * conversion.format.get_bytes_per_pixel();
        let mut bytes = Vec::with_capacity(length);
        let result = reader.take(length as u64).read_to_end(&mut bytes);
        if result.map_err(|reason| Error::system(&self.session.name, reason))? < length {
            return Ok(None);
        }
        let frame = Frame::new(width, height, conversion.convert_to_rgb24(bytes))?;
        orientation.rotate_frame(frame).map(Some)
    }

    /// Reads the frame for `record`, as [`DecodeSession::create_entry`] returns it.
    fn read_entry(&mut self, record: Option<FrameRecord>) -> Result<Option<TimelineEntry>> {
        let frame = match record {
            Some(FrameRecord { is_selected: true, .. }) => {
                self.read_pixels()?.map(LazyFrame::Decoded)
            }
            Some(_) => Some(LazyFrame::Discarded),
            None => None,
        };
        let Some((record, frame)) = record.zip(frame) else {
            self.session.finish()?;
            if record.is_some() && !self.session.is_stopped() {
                return Err(self.session.create_error("ffmpeg wrote fewer frames than timestamps"));
            }
            return Ok(None);
        };
        Ok(Some(self.session.create_entry(record, frame)))
    }
}

impl Iterator for Decoder {
    type Item = Result<TimelineEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.is_finished {
            match self.session.receive_record().and_then(|record| self.read_entry(record)) {
                Ok(Some(mut next)) => {
                    if let Some(entry) = &mut self.lookahead {
                        entry.end = next.start;
                        entry.gaps.append(&mut next.gaps);
                    }
                    if let Some(entry) = self.lookahead.replace(next) {
                        return Some(Ok(entry));
                    }
                }
                Ok(None) => self.is_finished = true,
                Err(error) => {
                    // After any other error, the end time of `lookahead` is unknown.
                    self.lookahead.take_if(|_| !matches!(error, Error::Damaged { .. }));
                    (self.is_finished, self.final_error) = (true, Some(error));
                }
            }
        }
        self.lookahead.take().map(Ok).or_else(|| self.final_error.take().map(Err))
    }
}
