//! Reads packet timestamps from a container without decoding.

use std::fs::File;

use super::container::read_at;
use super::ffprobe::{Packet, run_ffprobe};
use super::file::VideoFile;
use crate::error::{Error, Result};

/// Timestamps in microseconds, in ascending order.
pub(super) struct Packets {
    /// The timestamps of the frames at which decoding can start.
    pub sync_points: Vec<i64>,
    /// The timestamps of all frames, or `None` if determining them requires decoding.
    pub frames: Option<Vec<i64>>,
}

impl Packets {
    /// Returns `None` unless the file supports exact seeking.
    pub fn read(file: &VideoFile) -> Result<Option<Self>> {
        if !file.container.is_seekable() {
            return Ok(None);
        }
        let entries = "stream=field_order,time_base:packet=pts,flags,pos";
        let report = run_ffprobe(&file.path, &file.stream_index.to_string(), entries, &[])?;
        let stream = &report.streams[0];
        let list_timestamps = |is_selected: fn(&str) -> bool| {
            let (numerator, denominator) = stream["time_base"].as_str()?.split_once('/')?;
            let (numerator, denominator): (i128, i128) =
                (numerator.parse().ok()?, denominator.parse().ok()?);
            let packets = report.packets.iter().filter(|packet| is_selected(&packet.flags));
            let timestamps = packets.map(|packet| {
                // Halves round away from zero, as in ffmpeg.
                let scaled = i128::from(packet.pts?) * numerator * 1_000_000;
                i64::try_from(
                    (scaled + scaled.signum() * (denominator / 2)).checked_div(denominator)?,
                )
                .ok()
            });
            let mut timestamps = timestamps.collect::<Option<Vec<_>>>()?;
            timestamps.sort_unstable();
            (!timestamps.is_empty()).then_some(timestamps)
        };
        let sync_points = list_timestamps(|flags| flags.contains('K'));
        // Packets with the discard flag `D` are excluded by an edit list.
        let frames = list_timestamps(|flags| !flags.contains('D'));
        let Some((sync_points, frames)) = sync_points.zip(frames) else { return Ok(None) };

        let field_order = stream["field_order"].as_str().unwrap_or("progressive");
        let has_one_frame_per_packet = ["h264", "hevc", "vp9", "av1"]
            .contains(&file.codec.as_str())
            && ["progressive", "unknown"].contains(&field_order)
            && frames.is_sorted_by(|a, b| a < b);
        let is_intact = !report.has_errors
            && file.integrity.truncation.is_none()
            && !has_zeroed_packet(file, &report.packets)?;
        let is_exact = has_one_frame_per_packet && sync_points[0] <= frames[0] && is_intact;
        Ok(Some(Self { sync_points, frames: is_exact.then_some(frames) }))
    }
}

/// Checks the packet bytes directly, because ffprobe reports zeroed packets only for some codecs
/// and versions.
fn has_zeroed_packet(file: &VideoFile, packets: &[Packet]) -> Result<bool> {
    let mut reader = File::open(&file.path).map_err(Error::read(&file.path))?;
    let mut offsets = packets.iter().filter_map(|packet| packet.pos.as_ref()?.parse().ok());
    Ok(offsets.any(|offset| read_at(&mut reader, offset).is_ok_and(|header| header == [0; 8])))
}
