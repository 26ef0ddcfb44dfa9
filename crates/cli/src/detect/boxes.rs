//! `--boxes`: matching a box file to the videos of a batch.

use std::path::Path;

use sfmvit::annotations::{BoxFile, VideoBoxes};

use crate::terminal::print_message;
use crate::videos::{VideoBatch, find_fps, require_timestamps};

/// Gives each video its id in `boxes`, and checks that the boxes' times can be mapped to its frames.
pub fn match_videos(
    boxes: &BoxFile,
    videos: &mut VideoBatch,
    flag_fps: Option<f64>,
) -> anyhow::Result<()> {
    videos.update_ids(|path| find_video_id(boxes, path))?;
    for (path, video) in videos.iter() {
        if find_fps(flag_fps, path)?.is_none() && needs_frame_rate(boxes, video.id()) {
            require_timestamps(video)?;
        }
    }
    Ok(())
}

pub fn print_dropped_counts(boxes: &BoxFile) {
    let dropped = boxes.dropped();
    for (count, reason) in [
        (dropped.no_area_count, "with no area"),
        (dropped.low_score_count, "below --box-score"),
        (dropped.other_class_count, "of other classes"),
    ] {
        if count > 0 {
            print_message(format!("Dropped boxes {reason}: {count}"));
        }
    }
}

/// The longest suffix of `path` that is an id in `boxes`. The file has longer ids if it was written
/// for a batch with several videos of the same name.
fn find_video_id(boxes: &BoxFile, path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    let components = Vec::from_iter(path.iter().map(|name| name.to_string_lossy()));
    let extension =
        path.extension().filter(|_| !path.is_dir()).map(|text| format!(".{}", text.display()));
    for start in 1..components.len() {
        let suffix = components[start..].join("/");
        let stem = extension.as_ref().and_then(|extension| suffix.strip_suffix(extension));
        for id in [Some(suffix.as_str()), stem].into_iter().flatten() {
            if boxes.video(id).is_some() {
                return Some(id.into());
            }
        }
    }
    None
}

/// Whether the frame of any of the video's keyframes depends on the frame rate.
fn needs_frame_rate(boxes: &BoxFile, video_id: &str) -> bool {
    let keyframes = boxes.video(video_id).and_then(VideoBoxes::as_timed).unwrap_or_default();
    keyframes.iter().any(|keyframe| keyframe.frame.is_none() && keyframe.seconds > 0.0)
}
