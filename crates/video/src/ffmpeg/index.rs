//! Indexes a file's frame timestamps for random access.

use super::clock::Clock;
use super::container::Container;
use super::decode::{decode_at_timestamps, scan_file};
use super::file::VideoFile;
use super::packets::Packets;
use super::selection::{FrameSelection, decode_selection};
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::sampling::Scaling;
use crate::time::is_before;

/// Decoding this many unused frames costs about as much as restarting ffmpeg to seek.
const MIN_SEEK_DISTANCE: usize = 200;
/// The maximum number of frames per ffmpeg process, which keeps the command line within Windows'
/// limit.
const MAX_BATCH_SIZE: usize = 512;
/// The maximum number of frames by which H.264 and HEVC delay a frame's output.
const MAX_REORDER_DEPTH: usize = 16;

pub(crate) struct FileIndex {
    pub file: VideoFile,
    seek_table: Option<SeekTable>,
}

/// The file's timestamps in microseconds, in ascending order.
struct SeekTable {
    frames: Vec<i64>,
    sync_points: SyncPoints,
}

/// The frames at which decoding can start.
enum SyncPoints {
    /// Their timestamps.
    Listed(Vec<i64>),
    /// The demuxer finds them by decoding timestamp, the only kind that AVI stores.
    ByDecodingTimestamp,
    /// Only the first frame.
    First,
}

impl SyncPoints {
    fn new(file: &VideoFile, packets: Option<Packets>, frames: &[i64]) -> Self {
        match packets {
            Some(packets) => Self::Listed(packets.sync_points),
            // A frame in AVI takes its timestamp from the packet at which the decoder outputs it.
            // An H.264 decoder may increase that delay mid-stream, which leaves a gap in the
            // timestamps and offsets the later ones from those after a seek.
            None if file.container == Container::Avi
                && (file.codec != "h264" || is_evenly_spaced(frames)) =>
            {
                Self::ByDecodingTimestamp
            }
            None => Self::First,
        }
    }
}

/// Whether the intervals between `timestamps` are equal, except for rounding.
fn is_evenly_spaced(timestamps: &[i64]) -> bool {
    timestamps.array_windows().all(|&[a, b, c]| b.abs_diff(a).abs_diff(c.abs_diff(b)) <= 2)
}

impl FileIndex {
    /// Returns the index and the frame boundaries: each frame's start time, then the video's end
    /// time.
    pub fn new(file: VideoFile) -> Result<(Self, Vec<f64>)> {
        let packets = Packets::read(&file)?;
        let mut timestamps = Vec::new();
        match &packets {
            Some(Packets { frames: Some(frames), .. }) => {
                timestamps.extend(frames.iter().copied().map(Some));
            }
            _ => _ = scan_file(&file, |timestamp| timestamps.push(timestamp))?,
        }
        let mut clock = Clock::new(file.header.fps, file.has_timestamps);
        let mut boundaries: Vec<f64> =
            timestamps.iter().map(|&timestamp| clock.advance(timestamp)).collect();
        boundaries.push(clock.get_end_time());

        let frames = timestamps.into_iter().collect::<Option<Vec<_>>>();
        let frames = frames.filter(|frames| frames.is_sorted_by(|a, b| a < b));
        let seek_table = frames.map(|frames| SeekTable {
            sync_points: SyncPoints::new(&file, packets, &frames),
            frames,
        });
        Ok((Self { file, seek_table }, boundaries))
    }

    /// Reads the frames at the ascending 0-based `indices`. `boundaries` is from [`Self::new`].
    pub fn read_frames(
        &self,
        indices: &[usize],
        boundaries: &[f64],
        scaling: Scaling,
    ) -> Result<Vec<Frame>> {
        let mut frames = Vec::with_capacity(indices.len());
        if let Some(seek_table) = &self.seek_table {
            let groups = indices.chunk_by(|&a, &b| !seek_table.should_seek(a, b));
            for batch in groups.flat_map(|group| group.chunks(MAX_BATCH_SIZE)) {
                let Some(decoded) = seek_table.read_frames(&self.file, batch, scaling)? else {
                    break;
                };
                frames.extend(decoded);
            }
        }
        if frames.len() < indices.len() {
            frames.extend(self.read_from_start(&indices[frames.len()..], boundaries, scaling)?);
        }
        Ok(frames)
    }

    fn read_from_start(
        &self,
        indices: &[usize],
        boundaries: &[f64],
        scaling: Scaling,
    ) -> Result<Vec<Frame>> {
        let mut timeline = decode_selection(&self.file, FrameSelection::ALL)?;
        let mut entry = timeline.next().expect("a file without frames yields an error")?;
        let mut frames = Vec::with_capacity(indices.len());
        for &index in indices {
            while entry.number <= index as u64
                && !is_before(boundaries[index], entry.end)
                && let Some(next) = timeline.next()
            {
                entry = next?;
            }
            if entry.gaps.iter().any(|gap| gap.is_damage && gap.contains(boundaries[index])) {
                // The decoder's final error lists every missing range.
                let error = timeline.find_map(Result::err);
                return Err(
                    error.unwrap_or_else(|| Error::decode(&self.file.path, "frames are missing"))
                );
            }
            frames.push(scaling.apply(&entry.frame.load()?)?);
        }
        Ok(frames)
    }
}

impl SeekTable {
    /// Returns the timestamp to seek to for the frame at `index`, or `None` to decode from the
    /// start.
    fn find_seek_target(&self, index: usize) -> Option<i64> {
        match &self.sync_points {
            SyncPoints::Listed(timestamps) => {
                let preceding_count =
                    timestamps.partition_point(|&timestamp| timestamp <= self.frames[index]);
                (preceding_count > 1).then(|| timestamps[preceding_count - 1])
            }
            // A sync point that is decoded shortly before the frame may be displayed after it.
            SyncPoints::ByDecodingTimestamp => {
                (index > MIN_SEEK_DISTANCE).then(|| self.frames[index - MAX_REORDER_DEPTH - 1])
            }
            SyncPoints::First => None,
        }
    }

    fn should_seek(&self, from_index: usize, to_index: usize) -> bool {
        let threshold = self.frames.get(from_index + MIN_SEEK_DISTANCE);
        threshold
            .zip(self.find_seek_target(to_index))
            .is_some_and(|(&threshold, seek_target)| seek_target > threshold)
    }

    /// Returns `None` if a frame is not decoded, as when a sync point depends on earlier frames.
    fn read_frames(
        &self,
        file: &VideoFile,
        batch: &[usize],
        scaling: Scaling,
    ) -> Result<Option<Vec<Frame>>> {
        let timestamps: Vec<i64> = batch.iter().map(|&index| self.frames[index]).collect();
        let mut decoded = decode_at_timestamps(file, self.find_seek_target(batch[0]), &timestamps)?;
        let mut frames = Vec::with_capacity(timestamps.len());
        for &expected in &timestamps {
            match decoded.next() {
                Some(Ok((timestamp, frame))) if timestamp == Some(expected) => {
                    frames.push(scaling.apply(&frame)?);
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(frames))
    }
}
