//! Reads video files and live streams through `ffmpeg` and `ffprobe` child processes.

pub(crate) mod audio;
mod clock;
mod color;
mod command;
mod container;
mod decode;
mod decoder;
pub(crate) mod ffprobe;
mod file;
mod gaps;
mod index;
mod log;
mod orientation;
mod packets;
mod probe;
pub(crate) mod process;
mod selection;
mod session;
mod stream;
mod stream_info;

pub(crate) use decode::scan_file;
pub(crate) use file::VideoFile;
pub(crate) use gaps::GapDetector;
pub(crate) use index::FileIndex;
pub(crate) use probe::probe_file;
pub(crate) use selection::{FrameSelection, decode_selection};
pub(crate) use stream::{LiveStream, open_stream};
