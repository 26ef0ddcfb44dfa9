//! Finding a detection dataset's videos by id.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::input::{file_name, is_metadata_entry};
use crate::{Error, Result, limits, video_id};
use sfmvit_files::{is_image_path, is_video_file};

/// A directory with this many images before any video is classified as a frame directory without
/// listing its remaining entries.
const FRAME_PROBE_COUNT: usize = 1000;

/// The video files and frame directories that match each id.
#[derive(Clone, Debug, Default)]
pub struct VideoPaths(HashMap<String, Vec<PathBuf>>);

impl VideoPaths {
    /// Indexes the videos in `directories`. If several contain an id, the first takes precedence.
    pub fn new(directories: &[PathBuf]) -> Result<Self> {
        let mut paths_by_id = HashMap::new();
        for directory in directories.iter().rev() {
            let mut videos = Vec::new();
            collect_videos(directory, 0, &mut videos)?;
            videos.sort();
            paths_by_id.extend(index_by_id(directory, &videos));
        }
        Ok(Self(paths_by_id))
    }

    /// More than one path means that `id` is ambiguous.
    pub fn find_paths(&self, id: &str) -> &[PathBuf] {
        let paths = self.0.get(id).or_else(|| self.0.get(&id.replace('\\', "/")));
        paths.map_or(&[], Vec::as_slice)
    }

    /// Maps each video to the shortest id that matches only it.
    pub fn collect_shortest_ids(&self) -> BTreeMap<PathBuf, String> {
        let mut entries = Vec::from_iter(self.0.iter().filter(|(_, paths)| paths.len() == 1));
        entries.sort_by_key(|&(id, _)| (id.len(), id));
        let mut ids_by_path = BTreeMap::new();
        for (id, paths) in entries {
            ids_by_path.entry(paths[0].clone()).or_insert_with(|| id.clone());
        }
        ids_by_path
    }
}

/// `a/c.mp4` has the ids `c`, `c.mp4`, `a/c` and `a/c.mp4`, and the directory `a/c` has `c`, `a/c`
/// and `a/c/`. The last of each is its full id, which it shares with no other video.
fn index_by_id(directory: &Path, videos: &[PathBuf]) -> HashMap<String, Vec<PathBuf>> {
    let mut paths_by_id: HashMap<String, Vec<PathBuf>> = HashMap::new();
    let mut full_ids = Vec::new();
    for path in videos {
        let components = path.strip_prefix(directory).unwrap_or(path).iter();
        let relative = Vec::from_iter(components.map(|part| part.to_string_lossy())).join("/");
        let is_directory = path.is_dir();
        // Ids may contain dots, so only a file's extension is removed.
        let extension =
            path.extension().filter(|_| !is_directory).map(|text| text.to_string_lossy());
        let suffix = extension.map(|extension| format!(".{extension}")).unwrap_or_default();
        let name = file_name(path);
        let ids = [&*name, &*relative].map(|id| [id, id.strip_suffix(&suffix).unwrap_or(id)]);
        for id in ids.as_flattened() {
            let paths = paths_by_id.entry(video_id::normalize(id).into()).or_default();
            if paths.last() != Some(path) {
                paths.push(path.clone());
            }
        }
        let full_id = if is_directory { relative + "/" } else { relative };
        full_ids.push((video_id::normalize(&full_id).into_owned(), vec![path.clone()]));
    }
    paths_by_id.extend(full_ids);
    paths_by_id
}

/// Adds the videos under `directory`, which is `depth` below a video directory.
fn collect_videos(directory: &Path, depth: usize, videos: &mut Vec<PathBuf>) -> Result<()> {
    let to_read_error = |cause| Error::read(directory, cause);
    let entries = match directory.read_dir() {
        Ok(entries) => entries,
        Err(cause) if depth == 0 => return Err(to_read_error(cause)),
        // The error is reported when the video is opened, if the annotations reference it.
        Err(_) => {
            videos.push(directory.to_owned());
            return Ok(());
        }
    };
    let (initial_count, mut image_count, mut has_video_files) = (videos.len(), 0, false);
    for entry in entries {
        let path = entry.map_err(to_read_error)?.path();
        if is_metadata_entry(&path) {
            continue;
        } else if is_image_path(&path) && (depth > 0 || !path.is_dir()) {
            image_count += 1;
            if depth > 0 && image_count >= FRAME_PROBE_COUNT && videos.len() == initial_count {
                break;
            }
        } else if is_video_file(&path) {
            has_video_files = true;
            videos.push(path);
        } else if depth < limits::MAX_DIRECTORY_DEPTH && path.is_dir() {
            collect_videos(&path, depth + 1, videos)?;
        }
    }
    // One image beside videos is a thumbnail, and one video beside frames may be their source.
    let has_frames = image_count > if has_video_files { videos.len() - initial_count } else { 0 };
    if depth > 0 && (has_frames || videos.len() == initial_count) {
        if has_frames {
            let is_source = |path: &mut PathBuf| path.file_stem() == directory.file_name();
            videos.extract_if(initial_count.., is_source).for_each(drop);
        }
        videos.push(directory.to_owned());
    }
    Ok(())
}
