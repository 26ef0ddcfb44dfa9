//! Starts ffmpeg on a live source, which can be read only once.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use super::clock::Clock;
use super::color::{CLEAR_COLOR_TAGS, Conversion, PixelFormat};
use super::command::{add_passthrough_options, add_raw_output, create_decode_command};
use super::container::Container;
use super::decoder::{Decoder, RawFrames};
use super::ffprobe::Version;
use super::orientation::Orientation;
use super::session::{DecodeSession, Input, build_logging_filter};
use super::stream_info::StreamInfo;
use crate::address::Address;
use crate::error::{Error, Result};
use crate::frame::get_buffer_length;
use crate::live::{CancellationToken, Live, Pace};
use crate::metadata::Header;
use crate::timeline::Timeline;

/// Scales to square pixels, unless the sample aspect ratio is within 1% of square, as for files.
const SQUARE_PIXEL_FILTER: &str = "scale='if(gt(abs(sar-1),0.01),round(iw*sar),iw)':ih";
/// The frame rate if the source reports none, or only its container's time base.
const FALLBACK_FPS: f64 = 25.0;
/// Without `-map`, ffmpeg selects the default video stream, or else the largest.
const VIDEO_ONLY: [&str; 3] = ["-an", "-sn", "-dn"];
/// The concat script's pipe and the protocols that stream URLs use. It excludes local files.
const PROTOCOL_WHITELIST: &str = "pipe,http,https,httpproxy,tcp,tls,udp,rtp,srtp,srt,rtmp,rtmps,\
    ffrtmpcrypt,ffrtmphttp,crypto,data";

/// A live source whose first frame has been received.
pub(crate) struct LiveStream {
    pub name: String,
    pub timeline: Timeline,
    pub has_timestamps: bool,
    pub pace: Pace,
    /// The caller's token, which other streams may share.
    pub stop: CancellationToken,
    /// Cancels only this stream.
    pub shutdown: CancellationToken,
}

/// Starts ffmpeg and blocks until the first frame, which determines the header.
pub(crate) fn open_stream(address: &Address, live_options: Live) -> Result<(Header, LiveStream)> {
    let shutdown = CancellationToken::default();
    let name = Path::new(&address.name);
    let version = Version::query_installed(name)?;
    let mut ffmpeg = create_decode_command();
    ffmpeg.args(["-loglevel", "repeat+level+info"]);
    let script = add_input(&mut ffmpeg, address, live_options.timeout, version);
    // ffmpeg selects the least lossy format, and scales later frames to the size of the first.
    let formats = PixelFormat::ALL.map(PixelFormat::get_name).join("|");
    let conversion_filters = format!("{CLEAR_COLOR_TAGS},{SQUARE_PIXEL_FILTER},format={formats}");
    // A one-frame output logs the properties that `StreamInfo` parses.
    ffmpeg
        .args(VIDEO_ONLY)
        .args(["-vf", &format!("trim=end_frame=1,showinfo,{conversion_filters},showinfo")]);
    ffmpeg.args(["-frames:v", "1", "-flush_packets", "1", "-f", "framecrc", "pipe:2"]);
    ffmpeg.args(VIDEO_ONLY);
    add_passthrough_options(
        &mut ffmpeg,
        &format!("{},{conversion_filters}", build_logging_filter(None)),
        version,
    );
    let reader = add_raw_output(&mut ffmpeg).map_err(|reason| Error::system(name, reason))?;

    let (sender, receiver) = mpsc::channel();
    let mut pending = Some(StreamInfo::default());
    let tokens = [live_options.stop.clone(), shutdown.clone()];
    let input = Input::Live { address: address.clone(), timeout: live_options.timeout, tokens };
    let mut session =
        DecodeSession::start(ffmpeg, name, Clock::new(FALLBACK_FPS, true), input, move |line| {
            if let Some(info) = &mut pending {
                info.parse_line(line);
            }
            if let Some(info) = pending.take_if(|info| info.size.is_some()) {
                // The receiver is dropped once `open_stream` has returned.
                let _ = sender.send(info);
            }
        })?;
    if let Some((script, mut stdin)) = script.zip(session.take_stdin()) {
        // This fails only if ffmpeg has exited, which `finish` reports.
        let _ = stdin.write_all(script.as_bytes());
    }
    // Older versions of ffmpeg write the header even if no frame arrives.
    let (Some(info), Some(first)) = (session.receive(&receiver)?, session.receive_record()?) else {
        session.finish()?;
        return Err(Error::Stopped { video: address.name.clone() });
    };
    let stream = info.get_selected_stream();
    if stream.description.contains("(attached pic)") {
        return Err(address.create_error("it has audio or data but no video stream"));
    }
    let (Some(size), Some(format)) = (info.size, info.output_format) else {
        return Err(address.create_error("ffmpeg did not report the pixel format"));
    };
    get_buffer_length(&address.name, size.0, size.1)?;
    let orientation = info
        .frame_orientation
        .map(|orientation| orientation.correct_frame_sign(version))
        .or(stream.orientation)
        .unwrap_or(Orientation::UPRIGHT);
    let has_timestamps = !is_image_sequence(&info.format_name, &stream.description);
    let declared_fps = info.fps.filter(|fps| (0.001..=240.0).contains(fps)).unwrap_or(FALLBACK_FPS);
    let fps = if has_timestamps { declared_fps } else { live_options.fps };
    session.clock = Clock::new(fps, has_timestamps);

    let conversion = Conversion { format, ..info.color.select_conversion() };
    let mut decoder = Decoder::new(session, RawFrames { reader, size, conversion, orientation });
    decoder.read_first_frame(first)?;
    let (width, height) = orientation.transform_size(size);
    let header = Header { width, height, fps, duration: None };
    let pace = match live_options.pace {
        Pace::Auto if address.is_real_time => Pace::RealTime,
        pace => pace,
    };
    let (name, timeline) = (address.name.clone(), Box::new(decoder));
    Ok((
        header,
        LiveStream { name, timeline, has_timestamps, pace, stop: live_options.stop, shutdown },
    ))
}

fn is_image_sequence(format_name: &str, stream_description: &str) -> bool {
    // The concat demuxer hides the input format, but not ffmpeg's time base for raw MJPEG.
    let is_raw_mjpeg = format_name == "concat"
        && stream_description.contains("Video: mjpeg")
        && [" 25 tbn", " 1200k tbn"].iter().any(|base| stream_description.contains(base));
    is_raw_mjpeg || Container::from_format(format_name) == Container::ImageSequence
}

/// Adds the input arguments. A URL that may contain a password is omitted from the argument list,
/// which other users can read, and is returned in a concat script for ffmpeg's standard input.
fn add_input(
    ffmpeg: &mut Command,
    address: &Address,
    timeout: Duration,
    version: Version,
) -> Option<String> {
    let mut options =
        Vec::from_iter(address.options.iter().map(|&(key, value)| (key, value.to_owned())));
    // Terminates an orphaned ffmpeg on a stalled source. The caller's timeout expires first. In
    // ffmpeg 4, RTSP's `timeout` would select listen mode.
    if let Some(key) = address.timeout_option.filter(|_| !version.is_before_ffmpeg_5())
        && let Ok(microseconds) = i32::try_from(timeout.as_micros() * 2 + 5_000_000)
    {
        options.push((key, microseconds.to_string()));
    }
    if !address.has_secrets {
        for (key, value) in options {
            ffmpeg.arg(format!("-{key}")).arg(value);
        }
        ffmpeg.arg("-i").arg(&address.input);
        if address.is_pipe {
            ffmpeg.stdin(Stdio::inherit());
        }
        return None;
    }
    ffmpeg.args(["-f", "concat", "-safe", "0", "-auto_convert", "0"]);
    ffmpeg.args(["-protocol_whitelist", PROTOCOL_WHITELIST, "-i", "pipe:0"]).stdin(Stdio::piped());
    let quoted = address.input.to_string_lossy().replace('\'', r"'\''");
    let mut script = format!("ffconcat version 1.0\nfile '{quoted}'\n");
    // ffmpeg 4 has no `option` directive.
    if !version.is_before_ffmpeg_5() {
        script.extend(options.iter().map(|(key, value)| format!("option {key} {value}\n")));
    }
    Some(script)
}
