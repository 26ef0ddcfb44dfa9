//! One ffmpeg decoding pass over a video, tracked through the timestamps in its log.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::sleep;
use std::time::Duration;

use super::clock::Clock;
use super::container::{Container, Integrity};
use super::file::VideoFile;
use super::gaps::GapDetector;
use super::log::{Corruption, Log};
use super::process::Process;
use crate::address::Address;
use crate::error::{Error, Result};
use crate::live::CancellationToken;
use crate::metadata::ScanResult;
use crate::timeline::{Gap, LazyFrame, TimelineEntry};

/// The interval at which a blocking receive checks the cancellation tokens.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The frame timeout for a file, which only guards against a hung ffmpeg.
const FILE_TIMEOUT: Duration = Duration::from_secs(600);
/// How long to wait for cancellation after ffmpeg is interrupted, because a service manager signals
/// ffmpeg and the caller together.
const STOP_GRACE_PERIOD: Duration = Duration::from_millis(200);

/// Builds filters that log `frame:3 pts:120000 pts_time:0.12` and `selected=1` for each frame, at
/// any log level. A frame for which the expression `predicate` is false is logged with `selected=0`
/// and discarded.
pub(super) fn build_logging_filter(predicate: Option<&str>) -> String {
    let print = "metadata=print:key=selected:direct=1:file='pipe\\:2'";
    match predicate {
        None => format!("settb=AVTB,metadata=add:key=selected:value=1,{print}"),
        Some(predicate) => format!(
            "settb=AVTB,metadata=add:key=selected:value=0,\
             metadata=modify:key=selected:value=1:enable='{predicate}',{print},\
             metadata=select:key=selected:value=1"
        ),
    }
}

/// The logged metadata of one frame.
#[derive(Clone, Copy)]
pub(super) struct FrameRecord {
    /// The timestamp in microseconds, if the frame has one.
    pub timestamp: Option<i64>,
    /// Whether ffmpeg outputs the frame's pixels.
    pub is_selected: bool,
    /// The most severe corruption logged shortly before the frame.
    corruption: Option<Corruption>,
}

/// Parses a line from [`build_logging_filter`]. The inner `None` is a frame without a timestamp.
fn parse_timestamp(line: &str) -> Option<Option<i64>> {
    // Another thread's log prefix may come first.
    let (_, fields) = line.rsplit_once("frame:")?;
    let (fields, _) = fields.split_once(" pts_time:")?;
    let (_, timestamp) = fields.split_once(" pts:")?;
    Some(timestamp.trim().parse().ok())
}

pub(super) enum Input {
    File(VideoFile),
    Live { address: Address, timeout: Duration, tokens: [CancellationToken; 2] },
}

pub(super) struct DecodeSession {
    /// The video's name in error messages.
    pub name: PathBuf,
    pub clock: Clock,
    /// The number of the latest frame. Frames that were lost to damage are counted.
    frame_number: u64,
    gap_detector: GapDetector,
    missing: Vec<Range<f64>>,
    input: Input,
    process: Process,
    records: Receiver<FrameRecord>,
}

impl DecodeSession {
    pub fn start_for_file(ffmpeg: Command, file: &VideoFile) -> Result<Self> {
        let clock = Clock::new(file.header.fps, file.has_timestamps);
        Self::start(ffmpeg, &file.path, clock, Input::File(file.clone()), |_| ())
    }

    pub fn start(
        ffmpeg: Command,
        name: &Path,
        clock: Clock,
        input: Input,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self> {
        let (sender, records) = mpsc::channel();
        let mut pending_timestamp = None;
        let process = Process::start(ffmpeg, name, move |line, log| {
            on_line(line);
            let is_selected = line.ends_with("selected=1");
            if let Some(timestamp) = parse_timestamp(line) {
                pending_timestamp = Some(timestamp);
            } else if let Some(timestamp) =
                pending_timestamp.take_if(|_| is_selected || line.ends_with("selected=0"))
            {
                // The receiver is dropped only while ffmpeg is being terminated.
                let _ = sender.send(FrameRecord {
                    timestamp,
                    is_selected,
                    corruption: log.count_frame(),
                });
            }
        })?;
        Ok(Self {
            name: name.into(),
            clock,
            frame_number: 0,
            gap_detector: GapDetector::default(),
            missing: Vec::new(),
            input,
            process,
            records,
        })
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.process.child.stdin.take()
    }

    /// Returns the next frame record, or `None` when [`Self::finish`] should be called.
    pub fn receive_record(&self) -> Result<Option<FrameRecord>> {
        self.receive(&self.records)
    }

    /// Receives a message from the log thread. Returns `None` if the log ends or the session is
    /// cancelled.
    pub fn receive<T>(&self, receiver: &Receiver<T>) -> Result<Option<T>> {
        let timeout = match &self.input {
            Input::File(_) => FILE_TIMEOUT,
            Input::Live { timeout, .. } => *timeout,
        };
        // Counting polls excludes any time during which the process was suspended.
        for _ in 0..=timeout.div_duration_f64(POLL_INTERVAL) as u64 {
            if self.is_stopped() {
                return Ok(None);
            }
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                received => return Ok(received.ok()),
            }
        }
        let video = self.name.display().to_string();
        Err(Error::Stalled { video, seconds: timeout.as_secs_f64() })
    }

    /// Creates the timeline entry for a frame. Its `end` assumes that it is the last frame, and its
    /// `gaps` precede it.
    pub fn create_entry(&mut self, record: FrameRecord, frame: LazyFrame) -> TimelineEntry {
        let (previous, fps) = (self.clock.get_latest_time(), self.clock.fps);
        if previous.is_none()
            && record.corruption >= Some(Corruption::RejectedPacket)
            && let Some(origin) = self.get_declared_start()
        {
            self.clock.set_origin(origin);
        }
        // The first RTP frame has no timestamp, and ffmpeg's guess may be later than the second's.
        if let (Input::Live { .. }, 1, Some(timestamp)) =
            (&self.input, self.frame_number, record.timestamp)
        {
            self.clock.reset_origin_unless_later(timestamp);
        }
        let start = self.clock.advance(record.timestamp);
        let gap = match previous {
            Some(previous) => self.gap_detector.detect_gap(previous, start, fps, record.corruption),
            None => (start > 0.0).then_some(Gap { range: 0.0..start, is_damage: true }),
        };
        if let Some(Gap { range, is_damage: true }) = &gap {
            self.frame_number += ((range.end - range.start) * fps).round() as u64;
            self.missing.push(range.clone());
        }
        self.frame_number += 1;
        let (number, end) = (self.frame_number, self.clock.get_end_time());
        TimelineEntry { number, start, end, frame, gaps: Vec::from_iter(gap) }
    }

    /// Returns the timestamp of a file's first frame in seconds, even if that frame does not
    /// decode.
    fn get_declared_start(&self) -> Option<f64> {
        let Input::File(file) = &self.input else { return None };
        match file.container {
            Container::Mp4 => Some(file.start_time),
            // ffprobe's start time is that of the first readable packet.
            Container::Matroska | Container::Avi => Some(0.0),
            _ => None,
        }
    }

    /// Whether a live source was cancelled.
    pub fn is_stopped(&self) -> bool {
        let Input::Live { tokens, .. } = &self.input else { return false };
        tokens.iter().any(CancellationToken::is_stopped)
    }

    pub fn create_error(&self, reason: &str) -> Error {
        match &self.input {
            Input::File(_) => Error::decode(&self.name, reason),
            Input::Live { address, .. } if reason.contains("does not contain any stream") => {
                address.create_error("it has audio or data but no video stream")
            }
            Input::Live { address, .. } => address.create_error(reason),
        }
    }

    /// Waits for ffmpeg to exit, and returns an error unless the whole video was decoded.
    pub fn finish(&mut self) -> Result<ScanResult> {
        let result =
            ScanResult { frame_count: self.frame_number, duration: self.clock.get_end_time() };
        if self.is_stopped() {
            return Ok(result);
        }
        let exit = self.process.finish(&self.name);
        if exit.is_err() && matches!(self.input, Input::Live { .. }) {
            sleep(STOP_GRACE_PERIOD);
        }
        if self.is_stopped() {
            return Ok(result);
        }
        let exit = exit?;
        let mut missing = self.missing.clone();
        missing.extend(self.find_missing_tail(&exit.log));
        let error = if result.frame_count == 0 {
            self.create_error(
                &exit.log.join_errors().unwrap_or_else(|| "no frame was decoded".into()),
            )
        } else if let Some(reason) = &exit.failure
            && missing.last().is_none_or(|range| range.start < result.duration)
        {
            self.create_error(reason)
        } else if !missing.is_empty() {
            Error::Damaged { path: self.name.clone(), missing }
        } else {
            return Ok(result);
        };
        Err(exit.attribute_error(&self.name, error))
    }

    /// Returns the missing time range after the last decoded frame, if the video ended prematurely.
    fn find_missing_tail(&self, log: &Log) -> Option<Range<f64>> {
        let end = self.clock.get_end_time();
        let Input::File(file) = &self.input else {
            return log.has_unexpected_eof.then_some(end..f64::INFINITY);
        };
        let Integrity { ref truncation, is_fragmented, has_zero_tail } = file.integrity;
        let has_decode_error =
            log.is_recent(Corruption::ConcealedFrame) || log.is_recent(Corruption::RejectedPacket);
        // In MPEG-TS, a corrupt packet indicates packet loss. In other containers it indicates a
        // short read.
        let is_truncated = truncation.is_some()
            || log.has_unexpected_eof
            || (has_zero_tail && has_decode_error)
            || (log.is_recent(Corruption::CorruptPacket) && file.container != Container::MpegTs);
        let corruption = log.get_recent_corruption();
        match file.header.duration.filter(|_| !(is_fragmented && is_truncated)) {
            Some(duration) if duration > end + 1.5 / file.header.fps => {
                // The AVI demuxer skips zeros without a message.
                let is_zeroed = has_zero_tail && file.container == Container::Avi;
                (is_truncated || is_zeroed || corruption.is_some()).then_some(end..duration)
            }
            None if corruption == Some(Corruption::InvalidContainer) => Some(end..f64::INFINITY),
            _ => is_truncated.then_some(end..f64::INFINITY),
        }
    }
}
