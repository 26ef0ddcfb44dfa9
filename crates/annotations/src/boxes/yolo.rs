//! YOLO label directories: one text file per frame, one `class cx cy w h [score] [track]` line per
//! box.

use std::path::{Path, PathBuf};

use super::collector::BoxCollector;
use super::keyframes::Numbering;
use crate::box_score::BoxScore;
use crate::input::{Input, file_name, list_directory};
use crate::table::{parse_number, parse_u32};
use crate::{BoundingBox, Error, FileLocation, KeyframeId, ParseError, Result, TimeUnit, video_id};
use sfmvit_files::has_extension;

/// File name prefixes that are not video ids. With these, the directory name is the video id.
pub const GENERIC_PREFIXES: [&str; 4] = ["", "frame", "img", "image"];

/// Replaces the `/` of a video id in a file name.
pub const ESCAPED_SLASH: &str = "%2F";

/// Directories that labelling tools create, whose names are not video ids.
const TOOL_DIRECTORIES: [&str; 3] = ["labels", "obj_train_data", "obj_valid_data"];

/// A parsed label file name.
struct LabelName {
    video: String,
    number: f64,
    /// Whether the name follows CVAT's 0-based convention: `frame_000025`.
    is_cvat_frame: bool,
}

pub fn read_boxes(directory: &Path, collector: &mut BoxCollector) -> Result<()> {
    // The directory name may be the video id, so a path such as "." must be canonicalised.
    let canonical_path = directory.canonicalize().map_err(|cause| Error::read(directory, cause))?;
    let files = list_label_files(if directory.file_name().is_some() {
        directory
    } else {
        &canonical_path
    })?;
    if files.is_empty() {
        let error = ParseError::InvalidFormat(
            "the directory has no YOLO labels; expected files named like street_25.txt",
        );
        return Err(error.at(directory, FileLocation::File));
    }
    let parse =
        |path: &PathBuf| parse_name(path).map_err(|error| error.at(path, FileLocation::File));
    let names: Vec<LabelName> = files.iter().map(parse).collect::<Result<_>>()?;
    let is_time_column = collector.column_unit() != TimeUnit::Seconds;
    let is_zero_based = names.iter().any(|name| name.number == 0.0)
        || !is_time_column && names.iter().all(|name| name.is_cvat_frame);
    let numbering = if is_time_column && !is_zero_based {
        Numbering::TimeColumn
    } else {
        Numbering::LabelNames { first_video_frame: (!is_zero_based).into() }
    };
    let unit = collector.frame_unit();
    collector.set_numbering(unit, numbering);
    // With `annotation_fps`, frame numbers are 1-based and are not resolved against a video, so
    // 0-based numbers are converted here.
    let offset = f64::from(is_zero_based && !collector.needs_video());

    for (path, name) in files.iter().zip(names) {
        let (time, frame) = unit
            .resolve(name.number + offset)
            .map_err(|error| error.at(path, FileLocation::File))?;
        let mut keyframe_entry =
            collector.insert_keyframe(KeyframeId { video: name.video.into(), time }, frame);
        let text = Input::open(path)?.into_string()?;
        for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()) {
            let (class, bounds, score) =
                parse_line(text).map_err(|error| error.at(path, FileLocation::Line(line)))?;
            keyframe_entry.add_with_class(class, bounds, score);
        }
    }
    Ok(())
}

/// Lists the label files in `directory` and its immediate subdirectories.
fn list_label_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in list_directory(directory)? {
        if entry.is_dir() {
            files.extend(list_directory(&entry)?);
        } else {
            files.push(entry);
        }
    }
    // Labelling tools write these files next to the label files.
    let list_names = ["classes.txt", "labels.txt", "train.txt", "val.txt", "test.txt"];
    files.retain(|path| has_extension(path, "txt") && !list_names.contains(&&*file_name(path)));
    Ok(files)
}

/// Parses `<video>_<frame>.txt`, or `<video>/<frame>.txt` with an optional generic prefix.
fn parse_name(path: &Path) -> Result<LabelName, ParseError> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let prefix = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = stem[prefix.len()..].parse().map_err(|_| {
        ParseError::InvalidFormat(
            "the name has no frame number; YOLO labels are named like street_25.txt",
        )
    })?;
    let directory =
        path.ancestors().skip(1).map(file_name).find(|name| !TOOL_DIRECTORIES.contains(&&**name));
    let video = match prefix.strip_suffix(['_', '-']).unwrap_or(prefix) {
        generic_prefix if GENERIC_PREFIXES.contains(&generic_prefix) => {
            directory.as_deref().unwrap_or_default()
        }
        video => video,
    };
    Ok(LabelName {
        video: video_id::validate(&video.replace(ESCAPED_SLASH, "/"))?.into(),
        number,
        is_cvat_frame: prefix == "frame_" && stem.len() == "frame_000000".len(),
    })
}

fn parse_line(line: &str) -> Result<(u32, BoundingBox, BoxScore), ParseError> {
    let cells: Vec<&str> = line.split_whitespace().collect();
    let (5..=7, [class, x, y, width, height, extra_cells @ ..]) = (cells.len(), &cells[..]) else {
        let expected = "a YOLO box has 5 (class, centre x, centre y, width, height), an optional \
             score and an optional track id; polygons and keypoints are not supported";
        return Err(ParseError::ColumnCount { found: cells.len(), expected: expected.into() });
    };
    let (x, y) = (parse_number("centre x", x)?, parse_number("centre y", y)?);
    let (width, height) = (parse_number("width", width)?, parse_number("height", height)?);
    // Rounding removes floating-point error: 0.3 + 0.15 is 0.44999999999999996.
    let compute_edge = |center: f64, extent: f64| ((center + extent / 2.0) * 1e9).round() / 1e9;
    let bounds = BoundingBox::new(
        compute_edge(x, -width),
        compute_edge(y, -height),
        compute_edge(x, width),
        compute_edge(y, height),
    )?;
    let extra_values = extra_cells.iter().map(|cell| parse_number("score or track id", cell));
    let score = match extra_values.collect::<Result<Vec<_>, _>>()?[..] {
        [] => BoxScore::Missing,
        [number] => BoxScore::ScoreOrId(number),
        // Ultralytics writes the score first, and some trackers the id.
        [_, score] if score.fract() != 0.0 => BoxScore::Score(score),
        [score, ..] => BoxScore::Score(score),
    };
    Ok((parse_u32("class", class)?, bounds, score))
}
