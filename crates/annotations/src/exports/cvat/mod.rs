//! The XML format "CVAT for video 1.1".

mod attributes;
mod reader;
mod writer;
mod xml;

pub use reader::read_cvat_tracks;
pub use writer::CvatWriter;
