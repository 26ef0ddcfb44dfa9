//! Reads a video file's properties with `ffprobe`.

use std::cmp::Reverse;
use std::path::Path;

use serde_json::Value;

use super::color::ColorTags;
use super::container::{Container, Integrity};
use super::decode::measure_sample_range;
use super::ffprobe::{Version, parse_number, parse_ratio, run_ffprobe};
use super::file::VideoFile;
use super::orientation::Orientation;
use crate::error::{Error, Result};
use crate::frame::get_buffer_length;
use crate::metadata::Header;

const STREAM_ENTRIES: &str = "stream=index,width,height,sample_aspect_ratio,r_frame_rate,\
    avg_frame_rate,start_time,duration,nb_frames,codec_name,time_base,pix_fmt,color_space,\
    color_transfer,color_primaries:stream_disposition=default:stream_side_data_list:\
    stream_tags=DURATION:format=format_name,duration:library_version=name,major,minor";
const FRAME_ENTRIES: &str = "frame=stream_index,width,height,sample_aspect_ratio,pix_fmt,\
    color_space,color_transfer,color_primaries:frame_side_data_list";

/// Probes the file at `path`. `default_fps` applies if the file stores no frame rate.
pub(crate) fn probe_file(path: &Path, default_fps: f64) -> Result<VideoFile> {
    let integrity = Integrity::inspect(path)?;
    let truncation = integrity.truncation.clone();
    let mut file = read_header(path, default_fps, integrity).map_err(|error| match truncation {
        Some(reason) if error.is_invalid_video() => Error::Truncated { path: path.into(), reason },
        _ => error,
    })?;
    file.color.sample_range = measure_sample_range(&file)?;
    Ok(file)
}

fn read_header(path: &Path, default_fps: f64, integrity: Integrity) -> Result<VideoFile> {
    let entries = format!("{STREAM_ENTRIES}:{FRAME_ENTRIES}");
    // The stream specifier `V` excludes cover art.
    let report = run_ffprobe(path, "V", &entries, &["-read_intervals", "%+#1"])?;
    let format_name = report.format["format_name"].as_str().unwrap_or_default();
    let stream = select_stream(&report.streams)
        .ok_or_else(|| Error::not_video(path, "it has audio or data but no video stream"))?;
    if format_name == "tty" {
        return Err(Error::not_video(path, "it is text"));
    }
    let stream_index = stream["index"].as_u64().unwrap_or(0);
    let frame = match &report.frames[0] {
        frame if frame["stream_index"] == stream_index => frame.clone(),
        _ => probe_first_frame(path, stream_index)?,
    };
    // ffprobe finds no size if a capture starts more than 5 s before its first intra frame.
    let size = get_square_pixel_size(stream)
        .or_else(|| get_square_pixel_size(&frame))
        .ok_or_else(|| Error::decode(path, "its video stream has no frame size"))?;
    let version = Version::from_report(&report);
    let orientation = get_orientation(&frame)
        .map(|orientation| orientation.correct_frame_sign(version))
        .or_else(|| get_orientation(stream))
        .unwrap_or(Orientation::UPRIGHT);
    let (width, height) = orientation.transform_size(size);
    get_buffer_length("the frames", width, height).map_err(|reason| Error::decode(path, reason))?;

    let container = Container::from_format(format_name);
    let stored_fps = match container {
        Container::ImageSequence => None,
        Container::ElementaryStream => probe_bitstream_fps(path, stream)?,
        _ => Some(get_nominal_fps(stream)),
    };
    let duration = get_duration(container, stream, &report.format);
    let get_tag = |key: &str| {
        let tag = frame[key].as_str().or(stream[key].as_str());
        tag.filter(|&tag| tag != "unknown").unwrap_or_default().to_owned()
    };
    Ok(VideoFile {
        path: path.into(),
        header: Header {
            width,
            height,
            fps: stored_fps.unwrap_or(default_fps),
            duration: stored_fps.and(duration),
        },
        has_timestamps: stored_fps.is_some(),
        integrity,
        start_time: parse_number(&stream["start_time"]).unwrap_or(0.0),
        stream_index,
        container,
        codec: get_tag("codec_name"),
        orientation,
        color: ColorTags {
            pixel_format: get_tag("pix_fmt"),
            matrix: get_tag("color_space"),
            transfer: get_tag("color_transfer"),
            primaries: get_tag("color_primaries"),
            sample_range: None,
        },
        version,
    })
}

/// Selects the default stream. Ties are broken by the largest area, then by the lowest index.
fn select_stream(streams: &Value) -> Option<&Value> {
    streams.as_array()?.iter().min_by_key(|stream| {
        let area = stream["width"].as_u64().unwrap_or(0) * stream["height"].as_u64().unwrap_or(0);
        Reverse((area > 0, stream["disposition"]["default"] == 1, area))
    })
}

/// Probes more packets of a stream whose first packet yields no frame, as in a capture that starts
/// inside a GOP.
fn probe_first_frame(path: &Path, stream_index: u64) -> Result<Value> {
    for interval in ["%+#8", "%+#64", "%+#320"] {
        let options = ["-read_intervals", interval];
        let report = run_ffprobe(path, &stream_index.to_string(), FRAME_ENTRIES, &options)?;
        if !report.frames[0].is_null() {
            return Ok(report.frames[0].clone());
        }
    }
    Ok(Value::Null)
}

/// Returns the frame rate that a raw bitstream stores, if any. Without one, ffprobe reports its
/// `-framerate` option or the demuxer's time base, so a sentinel option value distinguishes the
/// cases.
fn probe_bitstream_fps(path: &Path, stream: &Value) -> Result<Option<f64>> {
    const SENTINEL: f64 = 113.0;
    let options = ["-framerate", &SENTINEL.to_string()];
    let report = run_ffprobe(path, "V", "stream=r_frame_rate,avg_frame_rate", &options)?;
    let probed = &report.streams[0];
    // Versions that echo the option as the average rate report H.264's field rate as the base rate.
    let is_field_rate =
        stream["codec_name"] == "h264" && parse_ratio(&probed["avg_frame_rate"]) == Some(SENTINEL);
    let fps = if is_field_rate {
        parse_ratio(&probed["r_frame_rate"]).map(|fps| fps / 2.0)
    } else {
        Some(get_nominal_fps(probed))
    };
    Ok(fps.filter(|&fps| fps != SENTINEL && fps != SENTINEL / 2.0 && fps <= 10_000.0))
}

/// Returns the display matrix of a stream or frame.
fn get_orientation(section: &Value) -> Option<Orientation> {
    let mut side_data = section["side_data_list"].as_array()?.iter();
    side_data.find_map(|data| Orientation::parse_matrix(data["displaymatrix"].as_str()?))
}

fn get_square_pixel_size(stream: &Value) -> Option<(u32, u32)> {
    // An aspect ratio within 1% of square is a scaler's rounding error, and does not justify
    // resampling.
    let aspect =
        parse_ratio(&stream["sample_aspect_ratio"]).filter(|aspect| (aspect - 1.0).abs() > 0.01);
    let width = (parse_number(&stream["width"])? * aspect.unwrap_or(1.0)).round() as u32;
    let height = parse_number(&stream["height"])? as u32;
    (width > 0 && height > 0).then_some((width, height))
}

/// Prefers the base rate, which fits variable timestamps better than the average rate, unless it is
/// the field rate of interlaced video or approaches the container's time base.
fn get_nominal_fps(stream: &Value) -> f64 {
    match (parse_ratio(&stream["r_frame_rate"]), parse_ratio(&stream["avg_frame_rate"])) {
        (Some(base), Some(average))
            if (base / average - 2.0).abs() < 0.01 || base > (2.0 * average).max(240.0) =>
        {
            average
        }
        (base, average) => base.or(average).unwrap_or(25.0),
    }
}

/// Returns the duration that the container declares or ffprobe estimates. It may be inaccurate.
fn get_duration(container: Container, stream: &Value, format: &Value) -> Option<f64> {
    let declared = match container {
        // ffprobe shortens the duration of a truncated AVI file, but not its frame count.
        Container::Avi => parse_number(&stream["nb_frames"])
            .zip(parse_ratio(&stream["time_base"]))
            .map(|(frame_count, time_base)| frame_count * time_base),
        _ => parse_matroska_duration(stream),
    };
    let candidates =
        [declared, parse_number(&stream["duration"]), parse_number(&format["duration"])];
    candidates.into_iter().flatten().find(|&seconds| seconds > 0.0)
}

/// Parses the `DURATION` tag, such as `01:02:03.5`, which is the end time of the track.
fn parse_matroska_duration(stream: &Value) -> Option<f64> {
    let mut parts = stream["tags"]["DURATION"].as_str()?.split(':');
    let end = parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Some(end - parse_number(&stream["start_time"]).unwrap_or(0.0))
}
