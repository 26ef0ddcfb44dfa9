//! Detection of the files of a dataset that annotates every frame.

use std::path::{Path, PathBuf};

use super::layout::Layout;
use crate::exports::{ExportFile, ExportFormat};
use crate::input::{file_name, list_directory};

/// The directories of frames that tube datasets use besides the usual ones.
pub const TUBE_FRAME_DIRECTORIES: [&str; 2] = ["Frames", "rgb-images"];

pub enum TubeSource {
    /// The tube pickles. A valid dataset has exactly one.
    Pickles(Vec<PathBuf>),
    Cvat(Vec<ExportFile>),
    LabelStudio(Vec<ExportFile>),
    /// An XML file that `detect` wrote, in a directory with no other source. Opening it is an error.
    Detections(PathBuf),
}

impl TubeSource {
    pub fn find(root: &Path) -> Option<Self> {
        let mut pickles = list_directory(root).ok()?;
        pickles.extend(list_directory(&root.join("annotations")).unwrap_or_default());
        pickles.retain(|path| {
            let name = file_name(path).to_lowercase();
            name.ends_with("-gt.pkl") || name.ends_with("_gt.pkl")
        });
        if !pickles.is_empty() {
            return Some(Self::Pickles(pickles));
        }
        let find_files =
            |format: ExportFormat| Some(format.find_files(root)).filter(|files| !files.is_empty());
        find_files(ExportFormat::Cvat)
            .map(Self::Cvat)
            .or_else(|| find_files(ExportFormat::Rectangles).map(Self::LabelStudio))
            .or_else(|| {
                Some(Self::Detections(ExportFormat::CvatDetections.find_files(root).pop()?.path))
            })
    }
}

/// Whether `root` has the csv files or the tube pickle of a detection dataset.
pub fn has_box_tables(root: &Path) -> bool {
    Layout::find(root).is_ok() || matches!(TubeSource::find(root), Some(TubeSource::Pickles(_)))
}
