//! The class directory layout: `train/<class>/<video>`.

use std::path::{Path, PathBuf};

use super::listing::{Entry, ListedSplit};
use super::videos::list_content_entries;
use crate::input::file_name;
use crate::limits::MAX_DIRECTORY_DEPTH;
use crate::{FileLocation, ParseError, Result, video_id};
use sfmvit_files::{is_image_path, is_video_file, is_video_path};

pub fn has_classes(split: &Path) -> bool {
    let has_videos = |class: &PathBuf| list_videos(class, 0).is_ok_and(|videos| !videos.is_empty());
    list_content_entries(split).is_ok_and(|classes| classes.iter().any(has_videos))
}

pub fn read_split(root: &Path, name: &'static str, directory: &Path) -> Result<ListedSplit> {
    let mut entries = Vec::new();
    for class in list_content_entries(directory)? {
        if is_video_path(&class) && !class.is_dir() {
            let error =
                ParseError::InvalidFormat("the video has no class; move it into a class directory");
            return Err(error.at(&class, FileLocation::File));
        }
        if class.is_dir() {
            let videos = list_videos(&class, 0)?;
            if videos.is_empty() && !list_content_entries(&class)?.is_empty() {
                let error = ParseError::InvalidFormat(
                    "this class has files but no video; add videos, give each video's frames a \
                     directory of their own, or remove the class",
                );
                return Err(error.at(&class, FileLocation::File));
            }
            entries.extend(videos.into_iter().map(|path| Entry {
                name: path.strip_prefix(root).unwrap_or(&path).display().to_string(),
                class: video_id::normalize(&file_name(&class)).into_owned(),
                path: Some(path),
                ..Entry::default()
            }));
        }
    }
    Ok(ListedSplit { name, source: directory.to_owned(), entries })
}

/// Lists the videos in `directory`, which is `depth` levels below a class directory. A subdirectory
/// with only images is itself a video.
fn list_videos(directory: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let (mut videos, mut has_images) = (Vec::new(), false);
    for path in list_content_entries(directory)? {
        if is_image_path(&path) {
            has_images = true;
        } else if is_video_file(&path) {
            videos.push(path);
        } else if depth < MAX_DIRECTORY_DEPTH && path.is_dir() {
            videos.extend(list_videos(&path, depth + 1)?);
        }
    }
    let is_frame_directory = depth > 0 && has_images && videos.is_empty();
    Ok(if is_frame_directory { vec![directory.to_owned()] } else { videos })
}
