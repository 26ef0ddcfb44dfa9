//! Matching the video names that people and labelling tools write to a dataset's videos.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use sfmvit_files::{has_generator_mark, is_image_path, is_video_path};

use crate::clips::strip_video_extension;
use crate::dataset::{VideoPaths, find_video_directories};
use crate::input::{file_name, list_directory};
use crate::{ParseError, Result, video_id};

/// The videos of a dataset, each with one canonical id: the shortest that is unambiguous.
pub struct VideoCatalog {
    /// The video directories or, if there is none, the dataset directory.
    pub directories: Vec<PathBuf>,
    pub paths: VideoPaths,
    ids_by_path: BTreeMap<PathBuf, String>,
    paths_by_upload_name: HashMap<String, Vec<PathBuf>>,
}

impl VideoCatalog {
    pub fn new(root: &Path) -> Result<Self> {
        let mut directories = find_video_directories(root, &[]);
        if directories.is_empty() {
            directories.push(root.to_owned());
        }
        let paths = VideoPaths::new(&directories)?;
        let ids_by_path = paths.collect_shortest_ids();
        let mut paths_by_upload_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in ids_by_path.keys() {
            let name = to_upload_name(&file_name(path));
            paths_by_upload_name.entry(name).or_default().push(path.clone());
        }
        Ok(Self { directories, paths, ids_by_path, paths_by_upload_name })
    }

    /// Returns the id and path of the first of `names` that matches a video. A name may have
    /// leading directories, and any video extension or none.
    pub fn find_video(&self, names: &[String]) -> Result<Option<(&str, &Path)>, ParseError> {
        let mut matches = names.iter().map(|name| self.find_match(name, |_, _| true));
        matches.find_map(Result::transpose).transpose()
    }

    /// Like [`find_video`](Self::find_video), but a `name` with directories must end with the
    /// video's relative path.
    pub fn find_listed_video(&self, name: &str) -> Result<Option<(&str, &Path)>, ParseError> {
        self.find_match(name, |name, path| {
            let name = to_missing_id(name.trim_end_matches('/'));
            let is_suffix = |relative: &Path| {
                Path::new(&name).ends_with(to_missing_id(&relative.to_string_lossy()))
            };
            let mut relative_paths =
                self.directories.iter().filter_map(|directory| path.strip_prefix(directory).ok());
            !name.contains('/')
                || relative_paths
                    .any(|relative| is_suffix(relative) || is_suffix(&relative.with_extension("")))
        })
    }

    /// Matches the longest suffix of `name` that has a path for which `is_accepted(name, path)`.
    fn find_match(
        &self,
        name: &str,
        is_accepted: impl Fn(&str, &Path) -> bool,
    ) -> Result<Option<(&str, &Path)>, ParseError> {
        let name = video_id::validate(name)?.replace('\\', "/");
        let separators = name.match_indices('/').map(|(offset, _)| offset + 1);
        let suffixes = [0].into_iter().chain(separators).map(|offset| &name[offset..]);
        let ids = suffixes.flat_map(|id| [id, strip_video_extension(id).unwrap_or(id)]);
        let uploads = self.paths_by_upload_name.get(get_base_name(&name)).map(Vec::as_slice);
        for paths in ids.map(|id| self.paths.find_paths(id)).chain(uploads) {
            let paths = Vec::from_iter(paths.iter().filter(|path| is_accepted(&name, path)));
            match paths[..] {
                [] => {}
                [path] => return Ok(self.ids_by_path.get(path).map(|id| (&**id, &**path))),
                _ => {
                    let (id, paths) = (name.clone(), paths.into_iter().cloned().collect());
                    return Err(ParseError::AmbiguousVideo { id, paths });
                }
            }
        }
        Ok(None)
    }

    /// Iterates over the ids and paths of the videos in the first of the directories, except
    /// those that sfmvit rendered.
    pub fn iter_videos(&self) -> impl Iterator<Item = (&str, &Path)> {
        let videos = self.ids_by_path.iter().map(|(path, id)| (&**id, &**path));
        videos.filter(|(_, path)| path.starts_with(&self.directories[0]) && is_video(path))
    }
}

/// Returns the id of a video that was not found: its `name` without a video extension.
pub fn to_missing_id(name: &str) -> String {
    video_id::normalize(strip_video_extension(name).unwrap_or(name)).into()
}

/// Returns the last component of a path from any operating system.
pub fn get_base_name(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

/// Converts a file name as Label Studio does on upload.
fn to_upload_name(name: &str) -> String {
    let name = video_id::normalize(name).replace(' ', "_");
    name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "")
}

fn is_video(path: &Path) -> bool {
    match list_directory(path) {
        Ok(entries) => entries.iter().filter(|entry| is_image_path(entry)).nth(1).is_some(),
        Err(_) => {
            is_video_path(path) && !(path.is_file() && has_generator_mark(path).unwrap_or(false))
        }
    }
}
