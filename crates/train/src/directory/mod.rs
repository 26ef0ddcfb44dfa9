//! Datasets on disk, as a frame source and as tasks.

mod clips;
mod dataset;
mod keyframes;
mod proposals;
mod spans;
mod subsets;
mod tubes;
mod video_store;

pub(crate) use clips::create_classification_task;
pub(crate) use dataset::DatasetDirectory;
pub(crate) use keyframes::{BoxSource, create_detection_task};
pub(crate) use spans::create_span_task;
pub(crate) use subsets::{FOLD_COUNT, VideoActions, hold_out_videos, order_by_action};
pub(crate) use tubes::{TubeVideo, open_tube_videos};
pub(crate) use video_store::VideoStore;
