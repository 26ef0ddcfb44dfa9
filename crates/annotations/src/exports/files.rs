//! Finding the exports in a dataset directory, and the videos that they refer to.

use std::path::{Path, PathBuf};

use sfmvit_files::{has_extension, has_generator_mark};

use crate::input::{Input, file_name, is_metadata_entry, list_directory};
use crate::split_name::parse_split_name;
use crate::video_catalog::{VideoCatalog, get_base_name, to_missing_id};
use crate::{ParseError, video_id};

/// The length of the prefix from which a file's format is detected.
const PROBE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum ExportFormat {
    Cvat,
    /// The CVAT XML that `detect` writes, which is not ground truth.
    CvatDetections,
    /// Label Studio's video rectangles.
    Rectangles,
    /// Label Studio's timeline labels.
    Timeline,
}

impl ExportFormat {
    /// Lists the files of this format in `root`, its split directories, `annotations/` and the
    /// subdirectories of that.
    pub fn find_files(self, root: &Path) -> Vec<ExportFile> {
        let list_entries = |directory: &Path| {
            let entries = list_directory(directory).unwrap_or_default();
            entries.into_iter().filter(|path| !is_metadata_entry(path))
        };
        let mut files = Vec::new();
        for path in list_entries(root).chain(list_entries(&root.join("annotations"))) {
            let split = parse_split_name(&file_name(&path));
            let is_searched = (split.is_some() || path.parent() != Some(root)) && path.is_dir();
            let paths = if is_searched { list_entries(&path).collect() } else { vec![path] };
            for path in paths.into_iter().filter(|path| self.matches_file(path)) {
                files
                    .push(ExportFile { split: split.or(parse_split_name(&get_stem(&path))), path });
            }
        }
        files
    }

    fn matches_file(self, path: &Path) -> bool {
        let (extension, markers): (_, &[&str]) = match self {
            Self::Cvat | Self::CvatDetections => ("xml", &["<annotations>", "<meta>"]),
            Self::Rectangles => ("json", &["\"videorectangle\""]),
            Self::Timeline => ("json", &["\"timelinelabels\""]),
        };
        has_extension(path, extension)
            && path.is_file()
            && Input::read_prefix(path, PROBE_BYTES)
                .is_ok_and(|prefix| markers.iter().all(|marker| prefix.contains(marker)))
            && (extension != "xml"
                || has_generator_mark(path).unwrap_or(false)
                    == matches!(self, Self::CvatDetections))
    }
}

pub struct ExportFile {
    pub path: PathBuf,
    /// The split that the file or its directory is named after.
    pub split: Option<&'static str>,
}

impl ExportFile {
    /// Returns the id of the video of a task, which has the candidate `names`. The video of a
    /// file's only task may also be named like the file or, if the task has no name, be the
    /// dataset's only video.
    pub fn find_video_id(
        &self,
        catalog: &VideoCatalog,
        mut names: Vec<String>,
        is_only_task: bool,
    ) -> Result<String, ParseError> {
        names.retain(|name| !video_id::trim(name).is_empty());
        let is_unnamed = names.is_empty();
        names.extend(is_only_task.then(|| get_stem(&self.path)));
        let first_name = names.first().ok_or(ParseError::InvalidFormat(
            "the task does not name its video; export each task to a file named like its video",
        ))?;
        if let Some((id, _)) = catalog.find_video(&names)? {
            return Ok(id.into());
        }
        if is_unnamed && let [(id, _)] = Vec::from_iter(catalog.iter_videos().take(2))[..] {
            return Ok(id.into());
        }
        Ok(video_id::validate(&to_missing_id(get_base_name(first_name)))?.into())
    }
}

fn get_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}
