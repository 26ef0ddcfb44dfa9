//! Selects and copies the audio stream for a rendered video.

use std::process::Command;

use super::ffprobe::run_ffprobe;
use super::file::VideoFile;
use super::process::{Process, create_command};
use crate::error::{Error, Result};
use crate::url::to_file_url;

/// A frame longer than this many seconds precedes a clock jump, which is removed from the output:
/// MP4 limits a frame's duration, and the audio would need an equally long silence.
pub(crate) const MAX_FRAME_DURATION: f64 = 3600.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audio {
    Absent,
    Undecodable,
    /// The index among the file's audio streams.
    Stream(usize),
}

/// Finds the first audio stream of which ffmpeg can transcode a packet.
pub(crate) fn select_audio(file: &VideoFile) -> Result<Audio> {
    let report = run_ffprobe(&file.path, "a", "stream=index", &[])?;
    let stream_count = report.streams.as_array().map_or(0, Vec::len);
    for index in 0..stream_count {
        let mut ffmpeg = create_command("ffmpeg");
        ffmpeg.args(["-nostdin", "-nostats", "-max_error_rate", "1", "-i"]);
        ffmpeg.arg(to_file_url(&file.path)).args(["-map", &format!("0:a:{index}")]);
        ffmpeg.args(["-c:a", "aac", "-frames:a", "1", "-f", "framecrc", "pipe:1"]);
        let (output, exit) = Process::capture_output(ffmpeg, &file.path)?;
        let has_packet = String::from_utf8_lossy(&output).lines().any(|row| row.starts_with("0,"));
        if has_packet && exit.failure.is_none() {
            return Ok(Audio::Stream(index));
        }
        if let Some(reason) = exit.log.system_error {
            return Err(Error::system(&file.path, reason));
        }
    }
    Ok(if stream_count == 0 { Audio::Absent } else { Audio::Undecodable })
}

/// Adds an audio stream of `file` as input 1, shifted so that the first frame is at 0 s.
pub(crate) fn add_audio(ffmpeg: &mut Command, file: &VideoFile, index: usize) {
    // Removes the clock jumps that the video stream drops too. `ld(0)` is their total.
    let remove_jumps = format!(
        "asetpts='st(1,T-PREV_INT);st(0,ld(0)+if(gt(ld(1),{MAX_FRAME_DURATION}),ld(1)));\
         PTS-ld(0)/TB'"
    );
    ffmpeg
        .args(["-max_error_rate", "1", "-copyts"])
        .args(["-itsoffset", &format!("{:.6}", -file.start_time), "-i"])
        .arg(to_file_url(&file.path))
        .args(["-map", &format!("1:a:{index}"), "-map_chapters", "-1", "-c:a", "aac"])
        // Trims audio before 0 s, and pads a delayed start and gaps with silence.
        .args(["-af", &format!("{remove_jumps},aresample=async=1:first_pts=0")]);
}
