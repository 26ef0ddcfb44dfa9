//! The exports of labelling tools: CVAT for video, and Label Studio.

mod cvat;
mod files;
mod label_studio;
mod tracks;

pub use cvat::{CvatWriter, read_cvat_tracks};
pub use files::{ExportFile, ExportFormat};
pub use label_studio::{read_rectangle_tracks, read_timelines};
pub use tracks::TrackSet;
