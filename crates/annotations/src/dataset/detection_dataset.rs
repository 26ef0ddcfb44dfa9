//! Loading and validation of a detection dataset.

use std::path::{Path, PathBuf};

use super::kind::DatasetKind;
use super::layout::{Layout, find_video_directories};
use super::split::Split;
use super::tube_source::{TUBE_FRAME_DIRECTORIES, TubeSource};
use super::videos::VideoPaths;
use crate::duplicates::{self, SplitVideo};
use crate::exports::{TrackSet, read_cvat_tracks, read_rectangle_tracks};
use crate::frame_rate::read_frame_rate;
use crate::input::Input;
use crate::spans::check_single_source;
use crate::split_name::check_single_split;
use crate::video_catalog::VideoCatalog;
use crate::{
    Annotations, DuplicateVideo, Exclusions, FileLocation, LabelMap, ParseError, Result,
    check_numbering, pickle,
};

/// An action detection dataset. Its annotations are loaded, and its videos are located but not
/// opened.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The dataset directory.
    pub root: PathBuf,
    /// The dataset's layout.
    pub kind: DatasetKind,
    /// The label map.
    pub labels: LabelMap,
    /// The splits that are present; at least one.
    pub splits: Vec<Split>,
    /// The directories that were searched for videos.
    pub video_directories: Vec<PathBuf>,
    /// Sentences for the user, such as the actions that `labels.txt` drops.
    pub warnings: Vec<String>,
    videos: VideoPaths,
    explicit_fps: Option<f64>,
}

impl Dataset {
    /// A description of the minimal layouts, for error messages about a directory that is not a
    /// dataset.
    pub const LAYOUT_HINT: &str = "For detection a dataset needs train.csv, labels.txt and \
         videos/; for classification, train/<class>/<video>. Videos with spans.csv, or with an \
         export of CVAT or Label Studio, are a dataset too";

    /// The id of a video that Chaotic World annotates but does not distribute.
    pub const UNPUBLISHED_VIDEO: &str = "XGXJVBCQ";

    /// Whether `directory` contains a dataset's annotations, as opposed to frames or a model.
    /// The XML that `detect` writes counts, so that [`open`](Self::open) can explain its rejection.
    pub fn is_dataset(directory: impl AsRef<Path>) -> bool {
        Layout::find(directory.as_ref()).is_ok() || TubeSource::find(directory.as_ref()).is_some()
    }

    /// Reads the dataset in `directory`. Missing videos are not an error; [`Dataset::audit`] lists
    /// them.
    ///
    /// # Errors
    ///
    /// Returns an error if a file is unreadable, the action ids do not match the label map's
    /// numbering, or a video id matches several files.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        Self::open_split(directory, 1)
    }

    /// Like [`open`](Self::open), for the 1-based `split_number` of a tube pickle. It must be 1 for
    /// other datasets.
    pub fn open_split(directory: impl AsRef<Path>, split_number: u8) -> Result<Self> {
        let root = directory.as_ref();
        let dataset = match Layout::find(root) {
            Ok(layout) => Self::read_csv_files(root, &layout)?,
            Err(error) => {
                Self::read_tubes(root, TubeSource::find(root).ok_or(error)?, split_number)?
            }
        };
        if dataset.kind != DatasetKind::Tubes {
            check_single_split(root, split_number)?;
        }
        dataset.splits.iter().try_for_each(|split| dataset.check_ids(split))?;
        Ok(dataset)
    }

    fn read_csv_files(root: &Path, layout: &Layout) -> Result<Self> {
        let mut splits = Vec::new();
        for files in &layout.splits {
            let annotations = Annotations::read(&files.annotations)?;
            let exclusions = match &files.exclusions {
                Some(path) => Exclusions::read(path, annotations.unit)?,
                None => Exclusions::default(),
            };
            splits.push(Split { name: files.name, annotations, exclusions });
        }
        let video_directories = find_video_directories(root, &[]);
        let used_ids =
            splits.iter().flat_map(|split| split.annotations.collect_action_ids().into_keys());
        Ok(Self {
            root: root.to_owned(),
            kind: layout.kind,
            labels: layout.load_labels(root, &used_ids.collect())?,
            splits,
            warnings: Vec::new(),
            videos: VideoPaths::new(&video_directories)?,
            video_directories,
            explicit_fps: read_frame_rate(&[root, &layout.directory])?,
        })
    }

    fn read_tubes(root: &Path, source: TubeSource, split_number: u8) -> Result<Self> {
        let explicit_fps = read_frame_rate(&[root, &root.join("annotations")])?;
        let from_tracks = |kind, tracks: TrackSet, catalog: VideoCatalog| {
            let (labels, splits, warnings) = tracks.into_splits(root)?;
            let (video_directories, videos) = (catalog.directories, catalog.paths);
            Ok(Self {
                root: root.into(),
                kind,
                labels,
                splits,
                video_directories,
                warnings,
                videos,
                explicit_fps,
            })
        };
        match source {
            TubeSource::Cvat(files) => {
                check_single_source(root)?;
                let catalog = VideoCatalog::new(root)?;
                from_tracks(DatasetKind::Cvat, read_cvat_tracks(&files, &catalog)?, catalog)
            }
            TubeSource::LabelStudio(files) => {
                check_single_source(root)?;
                let catalog = VideoCatalog::new(root)?;
                let tracks = read_rectangle_tracks(&files, &catalog, explicit_fps)?;
                from_tracks(DatasetKind::LabelStudio, tracks, catalog)
            }
            TubeSource::Detections(path) => {
                let reason = "this file contains sfmvit's detections, which are not ground truth; \
                              correct it in CVAT and export it or, if it is already corrected, \
                              remove its comment \"Generated by sfmvit\"";
                Err(ParseError::InvalidFormat(reason).at(&path, FileLocation::File))
            }
            TubeSource::Pickles(paths) => {
                let [path] = &paths[..] else {
                    let reason = "the directory contains several *-GT.pkl files; keep one";
                    return Err(ParseError::InvalidFormat(reason).at(root, FileLocation::File));
                };
                let (labels, [train, test]) =
                    pickle::read_tube_dataset(Input::open(path)?, split_number)?;
                let splits = [("train", train), ("test", test)].map(|(name, annotations)| Split {
                    name,
                    annotations,
                    exclusions: Exclusions::default(),
                });
                let video_directories = find_video_directories(root, &TUBE_FRAME_DIRECTORIES);
                Ok(Self {
                    root: root.to_owned(),
                    kind: DatasetKind::Tubes,
                    labels,
                    splits: splits.into(),
                    warnings: Vec::new(),
                    videos: VideoPaths::new(&video_directories)?,
                    video_directories,
                    explicit_fps,
                })
            }
        }
    }

    /// The split with this name.
    pub fn split(&self, name: &str) -> Option<&Split> {
        self.splits.iter().find(|split| split.name == name)
    }

    /// The evaluation split: `val` if present, otherwise `test`.
    pub fn held_out_split(&self) -> Option<&Split> {
        self.split("val").or_else(|| self.split("test"))
    }

    /// The file or frame directory of the video `id`, if exactly one matches.
    pub fn video_path(&self, id: &str) -> Option<&Path> {
        if let [path] = self.videos.find_paths(id) { Some(path) } else { None }
    }

    /// The frame rate of the frame directories: that in `fps.txt`, otherwise [`DatasetKind::fps`].
    pub fn fps(&self) -> Option<f64> {
        self.explicit_fps.or(self.kind.fps())
    }

    /// Rejects a custom dataset if `val` or `test` contains a training video or an exact copy of
    /// one. Published benchmarks keep their official splits.
    pub fn check_for_training(&self) -> Result<()> {
        let is_published = match self.kind {
            DatasetKind::ChaoticWorld | DatasetKind::Tubes => true,
            // Custom datasets often reuse AVA's file names, but not its actions.
            DatasetKind::Ava => LabelMap::ava().iter().all(|label| self.labels.contains(label.id)),
            DatasetKind::Custom | DatasetKind::Cvat | DatasetKind::LabelStudio => false,
        };
        if is_published {
            Ok(())
        } else {
            duplicates::reject_duplicates(&self.root, self.find_duplicates())
        }
    }

    /// Rejects datasets of CVAT and Label Studio, which have no rows for people without an action.
    pub fn check_for_yolo_export(&self) -> Result<()> {
        if matches!(self.kind, DatasetKind::Cvat | DatasetKind::LabelStudio) {
            let reason = "people with no action are not read from CVAT or Label Studio exports, so \
                          YOLO would learn them as background; export YOLO labels from the \
                          labelling tool instead";
            return Err(ParseError::InvalidFormat(reason).at(&self.root, FileLocation::File));
        }
        Ok(())
    }

    /// The held-out videos that have a training video's id or content.
    pub(super) fn find_duplicates(&self) -> Vec<DuplicateVideo> {
        let training_ids = self.split("train").map(Split::collect_video_ids).unwrap_or_default();
        let (mut duplicates_by_id, mut videos) = (Vec::new(), Vec::new());
        for split in &self.splits {
            for id in split.collect_video_ids() {
                if split.name != "train" && training_ids.contains(id) {
                    let (video, training_video) = (id.into(), id.into());
                    duplicates_by_id.push(DuplicateVideo {
                        split: split.name,
                        video,
                        training_video,
                    });
                } else if let Some(path) = self.video_path(id) {
                    videos.push(SplitVideo { split: split.name, name: id, path });
                }
            }
        }
        [duplicates_by_id, duplicates::find_duplicates(videos)].concat()
    }

    /// Rejects action ids that look shifted against the label map, and ambiguous video ids.
    fn check_ids(&self, split: &Split) -> Result<()> {
        let annotations = &split.annotations;
        check_numbering(&self.labels, &annotations.collect_action_ids())
            .map_err(|(location, error)| error.at(&annotations.path, location))?;
        for id in split.collect_video_ids() {
            if let paths @ [_, _, ..] = self.videos.find_paths(id) {
                let first_row = annotations.rows.iter().find(|row| &*row.keyframe.video == id);
                let error = ParseError::AmbiguousVideo { id: id.into(), paths: paths.into() };
                return Err(error.at(
                    &annotations.path,
                    first_row.map_or(FileLocation::File, |row| row.location),
                ));
            }
        }
        Ok(())
    }
}
