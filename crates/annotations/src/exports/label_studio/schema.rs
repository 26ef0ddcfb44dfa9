//! The fields that are read from Label Studio's JSON export.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::clips::strip_video_extension;
use crate::input::Input;
use crate::video_catalog::get_base_name;
use crate::{FileLocation, ParseError, Result, limits};

#[derive(Deserialize)]
pub struct ExportedTask {
    annotations: Vec<TaskAnnotation>,
    #[serde(default)]
    data: Map<String, Value>,
    file_upload: Option<Value>,
}

#[derive(Deserialize)]
struct TaskAnnotation {
    #[serde(default)]
    result: Vec<Region>,
    was_cancelled: Option<bool>,
    ground_truth: Option<bool>,
}

/// A result. Those with one `id` describe the same region.
#[derive(Deserialize)]
pub struct Region {
    pub id: Option<String>,
    #[serde(default)]
    pub value: RegionValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RegionValue {
    pub sequence: Vec<RectangleKeyframe>,
    #[serde(rename = "framesCount")]
    pub frame_count: Option<f64>,
    pub duration: Option<f64>,
    pub labels: Vec<String>,
    pub choices: Vec<String>,
    pub ranges: Vec<FrameRange>,
    #[serde(rename = "timelinelabels")]
    pub timeline_labels: Vec<String>,
}

/// A box in percent of the frame size. Its width and height may be negative.
#[derive(Deserialize)]
pub struct RectangleKeyframe {
    pub frame: u32,
    /// Whether the box continues after this frame.
    pub enabled: Option<bool>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub rotation: Option<f64>,
    /// `frame` divided by the project's frame rate.
    pub time: Option<f64>,
}

/// An inclusive range of 1-based frames.
#[derive(Deserialize)]
pub struct FrameRange {
    pub start: u32,
    pub end: u32,
}

/// Reads a list of tasks, or a single task.
pub fn read_tasks(path: &Path) -> Result<Vec<ExportedTask>> {
    let text = Input::open(path)?.into_string_with_limit(limits::MAX_EXPORT_BYTES)?;
    let tasks = if text.trim_start().starts_with('[') {
        serde_json::from_str(&text)
    } else {
        serde_json::from_str(&text).map(|task| vec![task])
    };
    tasks.map_err(|error| {
        let (format, cause) = ("Label Studio's JSON (not JSON-MIN)", error.to_string());
        ParseError::InvalidExport { format, cause }.at(path, FileLocation::File)
    })
}

impl ExportedTask {
    /// Returns the regions of the last annotation that is marked as ground truth or, without one,
    /// of the last annotation. Cancelled annotations are skipped.
    pub fn find_regions(&self) -> Option<&[Region]> {
        let submitted = self.annotations.iter().filter(|item| item.was_cancelled != Some(true));
        Some(&submitted.max_by_key(|item| item.ground_truth == Some(true))?.result)
    }

    /// Lists the names that the task's video may have on disk.
    pub fn list_video_names(&self) -> Vec<String> {
        let known_values = ["video", "video_url"].into_iter().filter_map(|key| self.data.get(key));
        let known_paths = known_values.filter_map(Value::as_str).map(decode_url);
        let other_paths = self.data.values().chain(&self.file_upload).filter_map(Value::as_str);
        let other_paths =
            other_paths.map(decode_url).filter(|path| strip_video_extension(path).is_some());
        let Some(path) = known_paths.chain(other_paths).next() else { return Vec::new() };
        let original_name = strip_upload_prefix(get_base_name(&path)).map(String::from);
        original_name.into_iter().chain([path]).collect()
    }
}

/// Returns the decoded path of a URL. That of local storage is in the parameter `d`.
fn decode_url(url: &str) -> String {
    let path = url.split_once("?d=").map_or(url, |(_, path)| path);
    let path = path.split_once('?').map_or(path, |(path, _)| path);
    percent_decode_str(path).decode_utf8_lossy().into()
}

/// Removes the eight hexadecimal digits and the hyphen that an upload adds.
fn strip_upload_prefix(name: &str) -> Option<&str> {
    let (prefix, rest) = name.split_once('-')?;
    (prefix.len() == 8 && prefix.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(rest)
}
