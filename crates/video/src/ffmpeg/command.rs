//! Builds ffmpeg command lines and filter expressions for decoding.

use std::io::{self, Read};
use std::process::{Command, Stdio};

use super::container::Container;
use super::ffprobe::Version;
use super::file::VideoFile;
use super::process::create_command;
use crate::url::to_file_url;

/// Creates an ffmpeg command with the decoding options for any input. The caller appends the input.
pub(super) fn create_decode_command() -> Command {
    let mut ffmpeg = create_command("ffmpeg");
    ffmpeg
        .args(["-nostdin", "-nostats", "-noautorotate", "-max_error_rate", "1"])
        // By default ffmpeg closes long forward gaps in the timestamps, which would hide lost data.
        .args(["-dts_delta_threshold", "1e12", "-dts_error_threshold", "1e12"]);
    ffmpeg
}

pub(super) fn create_file_command(
    file: &VideoFile,
    input_options: &[&str],
    filters: &str,
) -> Command {
    let mut ffmpeg = create_decode_command();
    if file.container.is_seekable() || file.container == Container::Avi {
        // The timestamps are then the container's, with or without seeking.
        ffmpeg.arg("-copyts");
    }
    if file.container == Container::Avi {
        // Reads by the index. A sequential read skips damage silently and shifts later timestamps.
        ffmpeg.args(["-fflags", "+sortdts"]);
    }
    if !file.has_timestamps {
        ffmpeg.args(["-r", &file.header.fps.to_string()]);
    }
    ffmpeg.args(input_options).arg("-i").arg(to_file_url(&file.path));
    ffmpeg.args(["-map", &format!("0:{}", file.stream_index)]);
    add_passthrough_options(&mut ffmpeg, filters, file.version);
    ffmpeg
}

/// Applies `filters` to every frame of an output exactly once, without dropping or duplicating
/// frames.
pub(super) fn add_passthrough_options(ffmpeg: &mut Command, filters: &str, version: Version) {
    ffmpeg
        .args(["-vf", filters, version.get_sync_option(), "passthrough"])
        // In the default time base, frames closer than the nominal rate collide and log errors.
        .args(["-enc_time_base", "1:1000000"]);
}

/// Appends a raw video output to `ffmpeg`, and returns the reader for it.
pub(super) fn add_raw_output(ffmpeg: &mut Command) -> io::Result<Box<dyn Read + Send>> {
    let (reader, output) = create_channel()?;
    // Raw output needs no thread pool, which would buffer one frame per core. `direct` writes each
    // frame in one call instead of through a 32 KiB buffer.
    ffmpeg
        .args(["-threads", "1", "-avioflags", "direct", "-f", "rawvideo", "pipe:1"])
        .stdout(output);
    Ok(Box::new(reader))
}

/// On Linux, a Unix socket has a larger buffer and higher throughput than a pipe.
#[cfg(target_os = "linux")]
fn create_channel() -> io::Result<(impl Read + Send, Stdio)> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
    Ok((reader, std::os::fd::OwnedFd::from(writer).into()))
}

#[cfg(not(target_os = "linux"))]
fn create_channel() -> io::Result<(impl Read + Send, Stdio)> {
    let (reader, writer) = io::pipe()?;
    Ok((reader, writer.into()))
}

/// Builds an ffmpeg expression that is true if `matches` is true for any of the sorted `items`. It
/// is a binary search tree, because ffmpeg limits the expression depth.
pub(super) fn build_search_expression<T>(
    items: &[T],
    is_before: &dyn Fn(&T) -> String,
    matches: &dyn Fn(&T) -> String,
) -> String {
    if let [item] = items {
        return matches(item);
    }
    let (left, right) = items.split_at(items.len() / 2);
    let [left_branch, right_branch] =
        [left, right].map(|half| build_search_expression(half, is_before, matches));
    format!("if({},{left_branch},{right_branch})", is_before(&right[0]))
}
