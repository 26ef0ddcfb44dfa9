//! Action detection datasets: splits, label map and videos.

mod audit;
mod detection_dataset;
mod finding;
mod kind;
mod layout;
mod split;
mod tube_source;
mod videos;
mod yolo_labels;

pub use audit::{ActionCount, Audit, SplitAudit, VideoLength};
pub use detection_dataset::Dataset;
pub use finding::Finding;
pub use kind::DatasetKind;
pub(crate) use layout::{find_video_directories, has_published_layout};
pub use split::Split;
pub use tube_source::has_box_tables;
pub(crate) use videos::VideoPaths;
pub use yolo_labels::YoloLabels;
