//! Decodes video files. ffmpeg writes raw RGB frames to stdout and their timestamps to its log.

use std::iter;

use super::color::parse_samples;
use super::command::{add_raw_output, build_search_expression, create_file_command};
use super::container::Container;
use super::decoder::{Decoder, RawFrames};
use super::file::VideoFile;
use super::orientation::Orientation;
use super::process::Process;
use super::session::{DecodeSession, build_logging_filter};
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::metadata::ScanResult;
use crate::timeline::LazyFrame;
use crate::tone::{RANGE_FRAME_COUNT, SampleRange, ToneMap};

/// Streams the frames of `file`. Frames for which the expression `predicate` is false are
/// discarded.
pub(super) fn decode_filtered(file: &VideoFile, predicate: Option<&str>) -> Result<Decoder> {
    start_decoder(file, &[], &build_logging_filter(predicate))
}

/// Streams the frames with the ascending container `timestamps`, seeking to the last sync point at
/// or before `seek_target`. Each frame is paired with its timestamp, because some may be missing.
pub(super) fn decode_at_timestamps(
    file: &VideoFile,
    seek_target: Option<i64>,
    timestamps: &[i64],
) -> Result<impl Iterator<Item = Result<(Option<i64>, Frame)>> + use<>> {
    // Add one microsecond so that rounding cannot select the previous sync point.
    let seek_position = seek_target.map(|timestamp| format!("{}us", timestamp.saturating_add(1)));
    let mut options = Vec::new();
    if let Some(seek_position) = &seek_position {
        options.extend(["-noaccurate_seek", "-seek_timestamp", "1", "-ss", seek_position]);
    }
    let end = timestamps[timestamps.len() - 1].saturating_add(1);
    let mut is_selected = build_search_expression(
        timestamps,
        &|timestamp| format!("lt(pts,{timestamp})"),
        &|timestamp| format!("eq(pts,{timestamp})"),
    );
    if seek_target.is_some() && file.container == Container::Avi {
        // An AVI index may flag any packet as a sync point, so frames are valid only from the first
        // one that the decoder reports as a key frame.
        is_selected = format!("st(0,max(ld(0),key));ld(0)*{is_selected}");
    }
    let logging_filter = build_logging_filter(None);
    let filters = format!("settb=AVTB,trim=end_pts={end},select='{is_selected}',{logging_filter}");
    let mut decoder = start_decoder(file, &options, &filters)?;
    Ok(iter::from_fn(move || decoder.read_timestamped_frame().transpose()))
}

fn start_decoder(file: &VideoFile, input_options: &[&str], filters: &str) -> Result<Decoder> {
    // A fixed size also handles non-square pixels and mid-stream resolution changes.
    let (width, height) = (file.header.width, file.header.height);
    let (retag, rotate) = (file.color.build_retag_filter(), file.orientation.build_filter());
    let conversion = file.color.select_conversion();
    let format = conversion.format.get_name();
    let filters = format!("{retag},{filters},{rotate},scale={width}:{height},format={format}");
    let mut ffmpeg = create_file_command(file, input_options, &filters);
    let reader = add_raw_output(&mut ffmpeg).map_err(|reason| Error::system(&file.path, reason))?;
    let (size, orientation) = ((width, height), Orientation::UPRIGHT);
    let frames = RawFrames { reader, size, conversion, orientation };
    Ok(Decoder::new(DecodeSession::start_for_file(ffmpeg, file)?, frames))
}

/// Measures the sample range on evenly spaced frames, if the file's samples are normalised.
pub(super) fn measure_sample_range(file: &VideoFile) -> Result<Option<SampleRange>> {
    let conversion = file.color.select_conversion();
    if !matches!(conversion.tone_map, ToneMap::Normalize(_)) {
        return Ok(None);
    }
    let filters =
        format!("{},format={}", file.color.build_retag_filter(), conversion.format.get_name());
    let step = file.header.duration.unwrap_or(0.0) / RANGE_FRAME_COUNT as f64;
    let mut ranges = Vec::new();
    for index in 0..if step > 0.0 { RANGE_FRAME_COUNT } else { 1 } {
        let mut ffmpeg =
            create_file_command(file, &["-ss", &format!("{:.3}", index as f64 * step)], &filters);
        ffmpeg.args(["-frames:v", "1", "-f", "rawvideo", "pipe:1"]);
        let (bytes, exit) = Process::capture_output(ffmpeg, &file.path)?;
        // The decoder reports damage, but a system failure must not silently change the range.
        if let Some(reason) = &exit.failure {
            let error = exit.attribute_error(&file.path, Error::decode(&file.path, reason));
            if !error.is_invalid_video() {
                return Err(error);
            }
        }
        ranges.push(SampleRange::measure(&Vec::from_iter(parse_samples(&bytes))));
    }
    Ok(SampleRange::merge(ranges))
}

/// Counts the frames of `file` without loop filtering or colour conversion, and passes each
/// timestamp to `on_timestamp`.
pub(crate) fn scan_file(
    file: &VideoFile,
    mut on_timestamp: impl FnMut(Option<i64>),
) -> Result<ScanResult> {
    let mut ffmpeg =
        create_file_command(file, &["-skip_loop_filter", "all"], &build_logging_filter(None));
    ffmpeg.args(["-f", "null", "-"]);
    let mut session = DecodeSession::start_for_file(ffmpeg, file)?;
    while let Some(record) = session.receive_record()? {
        session.create_entry(record, LazyFrame::Discarded);
        on_timestamp(record.timestamp);
    }
    session.finish()
}
