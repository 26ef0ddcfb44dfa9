//! Recognition of video file names, and lookup of the videos in a published list.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use crate::input::{file_name, is_metadata_entry, list_directory};
use crate::limits::MAX_DIRECTORY_DEPTH;
use crate::{Result, video_id};
use sfmvit_files::VIDEO_EXTENSIONS;

/// Returns `name` without its extension, if that is a video extension.
pub fn strip_video_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    VIDEO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

/// Returns the end offset of the last word of `text` that has a video extension.
pub fn find_video_name_end(text: &str) -> Option<usize> {
    let word_ends =
        text.match_indices(char::is_whitespace).map(|(offset, _)| offset).chain([text.len()]);
    let has_extension = |&end: &usize| {
        let max_extension_length = ".dvr-ms".len();
        strip_video_extension(
            &text[text.floor_char_boundary(end.saturating_sub(max_extension_length))..end],
        )
        .is_some()
    };
    word_ends.rev().find(has_extension)
}

/// Lists the entries of `directory`, excluding the metadata of archivers and file servers.
pub fn list_content_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = list_directory(directory)?;
    paths.retain(|path| !is_metadata_entry(path));
    Ok(paths)
}

/// An index of the videos under a directory by name, independent of the subdirectory structure.
pub struct VideoIndex(HashMap<String, Vec<PathBuf>>);

impl VideoIndex {
    /// Searches `root` for `names`, as files with any video extension or as frame directories.
    pub fn new<S: AsRef<str>>(root: &Path, names: impl Iterator<Item = S>) -> Result<Self> {
        let mut paths_by_key: HashMap<_, _> =
            names.map(|name| (to_lookup_key(name.as_ref()), Vec::new())).collect();
        let mut queue = VecDeque::from([(root.to_owned(), 0)]);
        while let Some((directory, depth)) = queue.pop_front() {
            for path in list_content_entries(&directory)? {
                match paths_by_key.get_mut(&to_lookup_key(&file_name(&path))) {
                    Some(paths) => paths.push(path),
                    None if depth < MAX_DIRECTORY_DEPTH && path.is_dir() => {
                        queue.push_back((path, depth + 1))
                    }
                    None => {}
                }
            }
        }
        Ok(Self(paths_by_key))
    }

    /// Among several matches, prefers one in the directory named `class`, then a file, then the
    /// shallowest.
    pub fn find(&self, name: &str, class: &str) -> Option<PathBuf> {
        let is_outside_class_directory =
            |path: &Path| path.parent().is_none_or(|directory| file_name(directory) != class);
        let paths = self.0.get(&to_lookup_key(name))?;
        paths.iter().min_by_key(|path| (is_outside_class_directory(path), path.is_dir())).cloned()
    }
}

/// Case is ignored because copies of UCF101 spell `HandStandPushups` both ways.
fn to_lookup_key(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name);
    video_id::normalize(strip_video_extension(name).unwrap_or(name)).to_lowercase()
}
