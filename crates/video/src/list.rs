//! Expands a list of paths into videos with unique ids.

use std::collections::HashMap;
use std::fmt;
use std::path::{self, Component, Path, PathBuf};

use crate::address::Address;
use crate::directory::list_video_files;
use crate::error::{Error, Result};
use crate::url::redact_url;
use crate::video::Video;

/// A video to open, and the id to assign with [`Video::with_id`].
#[derive(Clone, PartialEq, Eq)]
pub struct VideoPath {
    /// A file, a frame directory, a live source or a path that does not exist.
    pub path: PathBuf,
    /// Unique among the listed videos that exist.
    pub id: String,
}

impl fmt::Debug for VideoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = redact_url(&self.path.to_string_lossy());
        f.debug_struct("VideoPath").field("path", &path).field("id", &self.id).finish()
    }
}

/// Replaces each directory of videos with its videos, sorted by name, and assigns ids.
///
/// An id is the result of [`Video::get_default_id`] if that is unique. Otherwise it is prefixed
/// with the fewest parent directories that make it unique (`a/c`, `b/c`), and includes the
/// extension if the directory is the same. Returns [`Error::DuplicateVideo`] if a video is listed
/// twice.
pub fn list_videos(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<VideoPath>> {
    let mut videos = Vec::new();
    for path in paths {
        let path = path.as_ref();
        // A directory that cannot be listed fails when it is opened, like any other invalid path.
        let contents = list_video_files(path).unwrap_or_default();
        for path in if contents.is_empty() { vec![path.to_owned()] } else { contents } {
            videos.push(VideoPath { id: get_source_id(&path)?, path });
        }
    }
    let mut existing = Vec::new();
    let mut first_paths = HashMap::new();
    for video in videos.iter_mut().filter(|video| video.path.is_file() || video.path.is_dir()) {
        // A link with a different name has its own id, and may be intentional.
        let canonical =
            (video.path.canonicalize().map_err(Error::read(&video.path))?, video.id.clone());
        if let Some(first) = first_paths.insert(canonical, video.path.clone()) {
            return Err(Error::DuplicateVideo { first, second: video.path.clone() });
        }
        existing.push(video);
    }
    existing.sort_by(|a, b| a.id.cmp(&b.id));
    for group in existing.chunk_by_mut(|a, b| a.id == b.id).filter(|group| group.len() > 1) {
        disambiguate_ids(group)?;
    }
    // Ids can still collide, for example for `c.mp4`, `c.avi` and `c.mp4.avi` in one directory.
    existing.sort_by(|a, b| a.id.cmp(&b.id));
    if let Some([a, b]) = existing.array_windows().find(|[a, b]| a.id == b.id) {
        let (first, second) = (a.path.clone(), b.path.clone());
        return Err(Error::DuplicateId { id: a.id.clone(), first, second });
    }
    Ok(videos)
}

fn get_source_id(path: &Path) -> Result<String> {
    match Address::parse(path.as_os_str()) {
        Some(address) => Ok(address.id),
        None if path.exists() => Video::get_default_id(path),
        None => {
            let name = PathBuf::from(redact_url(&path.to_string_lossy()));
            Ok(name.file_stem().unwrap_or_default().to_string_lossy().into_owned())
        }
    }
}

/// Assigns unique ids to a `group` with equal ids. Equivalent paths produce the same result.
fn disambiguate_ids(group: &mut [&mut VideoPath]) -> Result<()> {
    let components: Vec<_> =
        group.iter().map(|video| split_absolute_path(&video.path)).collect::<Result<_>>()?;
    let parents: Vec<_> = components
        .iter()
        .map(|path_components| &path_components[..path_components.len().max(1) - 1])
        .collect();
    let is_shared = |depth: &usize| {
        parents
            .iter()
            .all(|parent| parent.get(*depth).is_some_and(|name| *name == parents[0][*depth]))
    };
    let common_depth = (0..).take_while(is_shared).count();
    let mut parent_counts = HashMap::<&[String], usize>::new();
    for parent in &parents {
        *parent_counts.entry(&parent[common_depth..]).or_default() += 1;
    }
    let mut suffix_counts = HashMap::<&[String], usize>::new();
    for parent in parent_counts.keys() {
        for start in 0..=parent.len() {
            *suffix_counts.entry(&parent[start..]).or_default() += 1;
        }
    }
    for ((video, parent), path_components) in group.iter_mut().zip(&parents).zip(&components) {
        let parent = &parent[common_depth..];
        let mut suffixes = (0..=parent.len()).rev().map(|start| &parent[start..]);
        let suffix = suffixes.find(|suffix| suffix_counts[suffix] == 1).unwrap_or(parent);
        let name =
            path_components.last().filter(|_| parent_counts[parent] > 1).unwrap_or(&video.id);
        video.id = [suffix, std::slice::from_ref(name)].concat().join("/");
    }
    Ok(())
}

/// Returns the components of the absolute form of `path`, with `..` resolved lexically.
fn split_absolute_path(path: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for component in path::absolute(path).map_err(Error::read(path))?.components() {
        match component {
            Component::ParentDir => _ = names.pop(),
            Component::RootDir | Component::CurDir => {}
            name => names.push(name.as_os_str().to_string_lossy().replace('\\', "/")),
        }
    }
    Ok(names)
}
