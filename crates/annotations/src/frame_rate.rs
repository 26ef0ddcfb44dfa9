//! Reading `fps.txt`, which specifies the frame rate of a dataset's frame directories.

use std::path::Path;

use crate::table::parse_number;
use crate::{FileLocation, ParseError, Result, read_text, video_id};

const FILE_NAME: &str = "fps.txt";

/// Reads the first `fps.txt` in `directories`. It contains a rate such as `30`, `29.97` or
/// `30000/1001`.
pub fn read_frame_rate(directories: &[&Path]) -> Result<Option<f64>> {
    let mut paths = directories.iter().map(|directory| directory.join(FILE_NAME));
    let Some(path) = paths.find(|path| path.exists()) else { return Ok(None) };
    let text = read_text(&path)?;
    let text = video_id::trim(&text);
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let parse = |part: &str| parse_number("frame rate", part.trim()).ok();
    let fps = parse(numerator).zip(parse(denominator)).map(|(frames, seconds)| frames / seconds);
    fps.filter(|fps| fps.is_finite() && *fps > 0.0).map(Some).ok_or_else(|| {
        let reason = "must be one number above 0, such as 30, 29.97 or 30000/1001";
        ParseError::invalid_value("frame rate", text, reason).at(&path, FileLocation::File)
    })
}

/// Reads the nearest `fps.txt` in the frame directory `video` or its three closest ancestors.
pub fn find_frame_rate(video: &Path) -> Result<Option<f64>> {
    let Ok(video) = std::path::absolute(video) else { return Ok(None) };
    read_frame_rate(&Vec::from_iter(video.ancestors().take(4)))
}
