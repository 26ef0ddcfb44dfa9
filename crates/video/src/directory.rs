//! Lists the videos or the numbered frame images in a directory.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use sfmvit_files::is_video_path;

use crate::error::{Error, Result};
use crate::image_file::is_image_path;

/// Name prefixes of the optical-flow images that frame extractors write beside the RGB frames.
const FLOW_PREFIXES: [&str; 9] =
    ["flow", "flow_x", "flow_y", "flow_u", "flow_v", "x", "y", "u", "v"];
/// A directory with at most this many images per video contains thumbnails, not frames.
const MAX_THUMBNAILS_PER_VIDEO: usize = 4;

/// Lists the entries of `directory`, excluding hidden ones.
fn list_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory).map_err(Error::read(directory))? {
        let entry = entry.map_err(Error::read(directory))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    Ok(paths)
}

/// Lists the video files in `directory`, sorted. Returns none for a frame directory, even if it
/// also contains the source video.
pub(crate) fn list_video_files(directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(select_videos(&list_entries(directory)?))
}

fn select_videos(entries: &[PathBuf]) -> Vec<PathBuf> {
    let is_video = |path: &&PathBuf| is_video_path(path) && !path.is_dir();
    let mut videos: Vec<_> = entries.iter().filter(is_video).cloned().collect();
    if videos.is_empty() {
        return videos;
    }
    // A camera numbers photos and videos in one sequence, as in `IMG_0001.JPG` and `IMG_0002.MOV`.
    let video_sequences: HashSet<_> =
        videos.iter().filter_map(NumberedFile::parse).map(|video| video.sequence).collect();
    let frame_count = parse_images(entries)
        .filter(|image| {
            !video_sequences.contains(&image.sequence)
                && !image.sequence.0.to_lowercase().contains("thumb")
        })
        .count();
    if frame_count > MAX_THUMBNAILS_PER_VIDEO * videos.len() {
        return Vec::new();
    }
    videos.sort_unstable();
    videos
}

fn parse_images(entries: &[PathBuf]) -> impl Iterator<Item = NumberedFile> {
    entries.iter().filter(|path| is_image_path(path)).filter_map(NumberedFile::parse)
}

/// Returns the first frame's file number and the non-empty list of frame files in order. Ignores
/// hidden files, unnumbered files, and optical flow if there are other frames.
pub(crate) fn list_frame_files(directory: &Path) -> Result<(u64, Vec<PathBuf>)> {
    let entries = list_entries(directory)?;
    if let Some(example) = select_videos(&entries).into_iter().next() {
        return Err(Error::VideoDirectory { path: directory.into(), example });
    }
    let mut files: Vec<_> = parse_images(&entries).collect();
    if !files.iter().all(NumberedFile::is_optical_flow) {
        files.retain(|file| !file.is_optical_flow());
    }
    files.sort_unstable();
    if files.is_empty() {
        return Err(Error::NoFrames { directory: directory.into() });
    }
    for [previous, next] in files.array_windows() {
        if previous.sequence != next.sequence || previous.number == next.number {
            let (first, second) = (previous.get_file_name(), next.get_file_name());
            return Err(Error::MixedFrames { directory: directory.into(), first, second });
        }
    }
    for [previous, next] in files.array_windows() {
        if next.number - previous.number > 1 {
            let (missing, after) = (previous.number + 1, previous.get_file_name());
            return Err(Error::FrameNumberGap { directory: directory.into(), missing, after });
        }
    }
    Ok((files[0].number, files.into_iter().map(|file| file.path).collect()))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NumberedFile {
    /// The prefix and suffix around the last number in the file stem.
    sequence: (String, String),
    number: u64,
    path: PathBuf,
}

impl NumberedFile {
    fn parse(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let stem = path.file_stem()?.to_string_lossy();
        let end = stem.rfind(|c: char| c.is_ascii_digit())? + 1;
        let prefix = stem[..end].trim_end_matches(|c: char| c.is_ascii_digit());
        Some(Self {
            sequence: (prefix.into(), stem[end..].into()),
            number: stem[prefix.len()..end].parse().ok()?,
            path: path.into(),
        })
    }

    fn is_optical_flow(&self) -> bool {
        let prefix = self.sequence.0.trim_end_matches(['_', '-']);
        FLOW_PREFIXES.iter().any(|flow_prefix| prefix.eq_ignore_ascii_case(flow_prefix))
    }

    fn get_file_name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }
}
