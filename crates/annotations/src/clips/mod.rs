//! Classification datasets, with one class per video.

mod class_conflicts;
mod classes;
mod directories;
mod kinetics;
mod layout;
mod list;
mod listing;
mod numbered_splits;
mod rows;
mod videos;

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::duplicates::{self, SplitVideo};
use crate::frame_rate::read_frame_rate;
use crate::{DuplicateVideo, FileLocation, Label, LabelMap, ParseError, Result};
use classes::Classes;
use layout::Layout;
use listing::Entry;
pub(crate) use rows::split_cells;
pub(crate) use videos::strip_video_extension;

/// A video and its class.
#[derive(Clone, Debug, PartialEq)]
pub struct LabeledClip {
    /// The video's name in its list, or its path relative to the dataset directory.
    pub name: String,
    /// The video file or frame directory, or `None` if it was not found.
    pub path: Option<PathBuf>,
    /// The index of its class in [`ClipDataset::labels`].
    pub class: usize,
    /// The labelled time range, if the file has the name of the untrimmed video. Some downloaders
    /// give trimmed clips that name too, so a video that ends long before this range does should be
    /// used whole.
    pub seconds: Option<Range<f64>>,
}

/// The training, validation or test split of a [`ClipDataset`].
#[derive(Clone, Debug, PartialEq)]
pub struct ClipSplit {
    /// `train`, `val` or `test`.
    pub name: &'static str,
    /// The videos, in list order; at least one.
    pub clips: Vec<LabeledClip>,
}

impl ClipSplit {
    /// Counts the videos of each class index below `class_count`.
    pub fn count_per_class(&self, class_count: usize) -> Vec<usize> {
        let mut counts = vec![0; class_count];
        for clip in self.clips.iter().filter(|clip| clip.class < class_count) {
            counts[clip.class] += 1;
        }
        counts
    }

    /// Iterates over the names of the listed videos that were not found.
    pub fn iter_missing_names(&self) -> impl Iterator<Item = &str> {
        self.clips.iter().filter(|clip| clip.path.is_none()).map(|clip| clip.name.as_str())
    }
}

/// A classification dataset. Its videos are located but not decoded.
///
/// ```
/// use sfmvit_annotations::ClipDataset;
///
/// let directory = tempfile::tempdir()?;
/// std::fs::write(directory.path().join("train.txt"), "a.mp4 walk\nb.mp4 run\n")?;
///
/// let dataset = ClipDataset::open(directory.path(), 1)?;
/// let clip = &dataset.split("train").unwrap().clips[0];
/// assert_eq!(dataset.labels.get(clip.class).unwrap().name, "walk");
/// assert_eq!(clip.path, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ClipDataset {
    /// The classes.
    pub labels: LabelMap,
    /// The splits that are present, in the order train, val, test; at least one.
    pub splits: Vec<ClipSplit>,
    pub(crate) root: PathBuf,
    pub(crate) is_published: bool,
    explicit_fps: Option<f64>,
}

impl ClipDataset {
    /// Whether `directory` contains a classification dataset, as opposed to boxes, frames or a
    /// model.
    pub fn is_dataset(directory: impl AsRef<Path>) -> bool {
        Layout::find(directory.as_ref()).is_ok()
    }

    /// Reads class directories, plain lists, or the lists of UCF101, HMDB51 or Kinetics.
    /// `split_number` selects one of the three official splits of UCF101 and HMDB51, and must be 1
    /// for other datasets.
    ///
    /// # Errors
    ///
    /// Returns an error if a list is unreadable, a held-out class has no training video, or a video
    /// has two classes. A missing video is not an error.
    pub fn open(directory: impl AsRef<Path>, split_number: u8) -> Result<Self> {
        let root = directory.as_ref();
        let listing = Layout::find(root)?.read(root, split_number)?;
        if let Some(empty) = listing.splits.iter().find(|split| split.entries.is_empty()) {
            let error =
                ParseError::InvalidFormat("this split has no videos; add some, or remove it");
            return Err(error.at(&empty.source, FileLocation::File));
        }
        let classes = Classes::new(&listing)?;
        class_conflicts::check_class_conflicts(&listing.splits, &classes)?;

        let to_clip = |entry: Entry| LabeledClip {
            class: classes.index_of(&entry),
            name: entry.name,
            path: entry.path,
            seconds: entry.seconds,
        };
        let splits = listing.splits.into_iter().map(|split| ClipSplit {
            name: split.name,
            clips: split.entries.into_iter().map(to_clip).collect(),
        });
        Ok(Self {
            splits: splits.collect(),
            labels: classes.labels,
            root: root.to_owned(),
            is_published: listing.is_published,
            explicit_fps: read_frame_rate(&[root])?,
        })
    }

    /// The frame rate of the frame directories, if `fps.txt` specifies one.
    pub fn fps(&self) -> Option<f64> {
        self.explicit_fps
    }

    /// Rejects a training split with one class, and a custom dataset that has
    /// [duplicates](Self::find_duplicates). UCF101, HMDB51 and Kinetics keep their official splits.
    pub fn check_for_training(&self) -> Result<()> {
        if let Some(label) = self.find_single_class() {
            return Err(
                ParseError::SingleClass(label.name.clone()).at(&self.root, FileLocation::File)
            );
        }
        if self.is_published {
            return Ok(());
        }
        duplicates::reject_duplicates(&self.root, self.find_duplicates())
    }

    /// The training split's class, if it has only one.
    pub fn find_single_class(&self) -> Option<&Label> {
        let (first, others) = self.split("train")?.clips.split_first()?;
        self.labels.get(first.class).filter(|_| others.iter().all(|clip| clip.class == first.class))
    }

    /// The held-out videos that are training videos, or byte-for-byte copies under any name.
    pub fn find_duplicates(&self) -> Vec<DuplicateVideo> {
        let videos = self.splits.iter().flat_map(|split| {
            // Different spans of one file are different clips.
            let whole_files = split.clips.iter().filter(|clip| clip.seconds.is_none());
            whole_files.filter_map(|clip| {
                Some(SplitVideo { split: split.name, name: &clip.name, path: clip.path.as_ref()? })
            })
        });
        duplicates::find_duplicates(videos.collect())
    }

    /// The split with this name.
    pub fn split(&self, name: &str) -> Option<&ClipSplit> {
        self.splits.iter().find(|split| split.name == name)
    }

    /// The evaluation split: `val` if present, otherwise `test`.
    pub fn held_out_split(&self) -> Option<&ClipSplit> {
        self.split("val").or_else(|| self.split("test"))
    }
}
