//! Datasets of time spans, which have actions but no boxes.

mod collector;
mod csv;
mod source;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::action_names::normalize_name;
use crate::duplicates::{self, SplitVideo};
use crate::exports::read_timelines;
use crate::frame_rate::read_frame_rate;
use crate::video_catalog::VideoCatalog;
use crate::{
    ClipDataset, ClipSplit, DuplicateVideo, FileLocation, Label, LabelMap, ParseError, Result,
};
pub use collector::SpanCollector;
use source::SpanSource;
pub use source::check_single_source;

/// The classes of a classification dataset whose videos have no action.
const BACKGROUND_CLASSES: [&str; 5] = ["background", "none", "negative", "normal", "other"];

/// A time range in which someone performs an action.
#[derive(Clone, Debug, PartialEq)]
pub struct ActionSpan {
    /// Seconds from the video's first frame. The end is infinite if the span lasts to the last.
    pub seconds: Range<f64>,
    /// The index of the action in [`SpanDataset::labels`].
    pub action_index: usize,
    /// The span's location in its file.
    pub location: FileLocation,
}

/// A video of a [`SpanDataset`].
#[derive(Clone, Debug, PartialEq)]
pub struct SpanVideo {
    /// The video's id.
    pub id: String,
    /// The video file or frame directory, or `None` if it was not found.
    pub path: Option<PathBuf>,
    /// The spans, in file order. A background video has none.
    pub spans: Vec<ActionSpan>,
}

/// The training, validation or test split of a [`SpanDataset`].
#[derive(Clone, Debug, PartialEq)]
pub struct SpanSplit {
    /// `train`, `val` or `test`.
    pub name: &'static str,
    /// The videos, sorted by id; at least one.
    pub videos: Vec<SpanVideo>,
}

impl SpanSplit {
    /// Counts the spans of each action index below `action_count`.
    pub fn count_per_action(&self, action_count: usize) -> Vec<usize> {
        let mut counts = vec![0; action_count];
        let spans = self.videos.iter().flat_map(|video| &video.spans);
        for span in spans.filter(|span| span.action_index < action_count) {
            counts[span.action_index] += 1;
        }
        counts
    }

    /// Counts the videos that have no span.
    pub fn count_background_videos(&self) -> usize {
        self.videos.iter().filter(|video| video.spans.is_empty()).count()
    }

    /// Iterates over the ids of the videos that were not found.
    pub fn iter_missing_ids(&self) -> impl Iterator<Item = &str> {
        self.videos.iter().filter(|video| video.path.is_none()).map(|video| video.id.as_str())
    }
}

/// A dataset of time spans. Its videos are located but not decoded.
///
/// ```
/// use sfmvit_annotations::SpanDataset;
///
/// let directory = tempfile::tempdir()?;
/// std::fs::write(directory.path().join("spans.csv"), "hall.mp4,0:58.5,1:03,falling down\n")?;
///
/// let dataset = SpanDataset::open(directory.path())?;
/// let video = &dataset.split("train").unwrap().videos[0];
/// assert_eq!((video.id.as_str(), &video.spans[0].seconds), ("hall", &(58.5..63.0)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SpanDataset {
    /// The dataset directory.
    pub root: PathBuf,
    /// The actions.
    pub labels: LabelMap,
    /// The splits that are present, in the order train, val, test; at least one.
    pub splits: Vec<SpanSplit>,
    /// Sentences for the user, such as the actions that `labels.txt` drops.
    pub warnings: Vec<String>,
    explicit_fps: Option<f64>,
    is_published: bool,
    /// Whether videos that no file lists were added as background videos.
    has_unlisted_videos: bool,
}

impl SpanDataset {
    /// Whether `directory` contains time spans. Check this before the other kinds of dataset, which
    /// also use the name `train.csv`.
    pub fn is_dataset(directory: impl AsRef<Path>) -> bool {
        SpanSource::find(directory.as_ref()).is_some()
    }

    /// Reads csv files of `video,start,end,action`, or Label Studio's timeline labels.
    ///
    /// # Errors
    ///
    /// Returns an error if a file is invalid, or a name matches several videos. A missing video is
    /// not an error.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        let root = directory.as_ref();
        let source = SpanSource::find(root).ok_or_else(|| {
            let reason = "no time spans were found; expected spans.csv with rows of video, start, \
                          end, action, or Label Studio's timeline labels";
            ParseError::InvalidFormat(reason).at(root, FileLocation::File)
        })?;
        check_single_source(root)?;
        let explicit_fps = read_frame_rate(&[root, &root.join("annotations")])?;
        let catalog = VideoCatalog::new(root)?;
        let mut collector = SpanCollector::new(&catalog);
        let mut has_unlisted_videos = false;
        match source {
            SpanSource::Csv(files) => {
                for (split, path) in files {
                    csv::read_spans(&path, split, &mut collector)?;
                }
                has_unlisted_videos = collector.add_unlisted_videos();
            }
            SpanSource::Timeline(files) => {
                read_timelines(&files, &catalog, explicit_fps, &mut collector)?;
            }
        }
        let (labels, splits, warnings) = collector.into_splits(root)?;
        let root = root.to_owned();
        Ok(Self {
            root,
            labels,
            splits,
            warnings,
            explicit_fps,
            is_published: false,
            has_unlisted_videos,
        })
    }

    /// Converts each clip to one span. The clips of a class named background, none, negative,
    /// normal or other become background videos, provided that another class remains.
    pub fn from_clips(dataset: &ClipDataset) -> Self {
        let is_action = |(_, label): &(usize, &Label)| {
            !BACKGROUND_CLASSES.contains(&normalize_name(&label.name).as_str())
        };
        let (classes, actions): (Vec<_>, Vec<_>) =
            dataset.labels.iter().enumerate().filter(is_action).unzip();
        let actions = (1..).zip(actions).map(|(id, label)| Label { id, ..label.clone() });
        let (labels, classes) = match LabelMap::new(actions.collect()) {
            Ok(labels) => (labels, classes),
            Err(_) => (dataset.labels.clone(), (0..dataset.labels.len()).collect()),
        };
        Self {
            root: dataset.root.clone(),
            labels,
            splits: dataset.splits.iter().map(|split| convert_clips(split, &classes)).collect(),
            warnings: Vec::new(),
            explicit_fps: dataset.fps(),
            is_published: dataset.is_published,
            has_unlisted_videos: false,
        }
    }

    /// The split with this name.
    pub fn split(&self, name: &str) -> Option<&SpanSplit> {
        self.splits.iter().find(|split| split.name == name)
    }

    /// The frame rate of the frame directories, if `fps.txt` specifies one.
    pub fn fps(&self) -> Option<f64> {
        self.explicit_fps
    }

    /// Rejects a dataset that has no training span or has [duplicates](Self::find_duplicates), and
    /// one in which a misspelt name may have turned a video with actions into a background video.
    pub fn check_for_training(&self) -> Result<()> {
        let reject = |error: ParseError| Err(error.at(&self.root, FileLocation::File));
        let train = self.split("train");
        if train.is_none_or(|split| split.count_background_videos() == split.videos.len()) {
            return reject(ParseError::InvalidFormat(
                "the training split has no spans; add rows of video, start, end, action to train.csv",
            ));
        }
        let missing_id = self.splits.iter().flat_map(SpanSplit::iter_missing_ids).next();
        if let Some(id) = missing_id.filter(|_| self.has_unlisted_videos) {
            let reason = "was not found, and may be one of the unlisted videos, which count as \
                          background; correct its name, or remove its rows";
            return reject(ParseError::invalid_value("video", id, reason));
        }
        if self.is_published {
            return Ok(());
        }
        duplicates::reject_duplicates(&self.root, self.find_duplicates())
    }

    /// The held-out videos that are training videos, or byte-for-byte copies under any name.
    pub fn find_duplicates(&self) -> Vec<DuplicateVideo> {
        let videos = self.splits.iter().flat_map(|split| {
            split.videos.iter().filter_map(|video| {
                Some(SplitVideo { split: split.name, name: &video.id, path: video.path.as_ref()? })
            })
        });
        duplicates::find_duplicates(videos.collect())
    }
}

/// `classes` has the class index of each action, in ascending order.
fn convert_clips(split: &ClipSplit, classes: &[usize]) -> SpanSplit {
    let mut videos = BTreeMap::new();
    for clip in &split.clips {
        // Trimmed clips of one Kinetics video have the same name but different files.
        let video = videos.entry((&clip.name, &clip.path)).or_insert_with(|| SpanVideo {
            id: clip.name.clone(),
            path: clip.path.clone(),
            spans: Vec::new(),
        });
        if let Ok(action_index) = classes.binary_search(&clip.class) {
            let seconds = clip.seconds.clone().unwrap_or(0.0..f64::INFINITY);
            video.spans.push(ActionSpan { seconds, action_index, location: FileLocation::File });
        }
    }
    SpanSplit { name: split.name, videos: videos.into_values().collect() }
}
