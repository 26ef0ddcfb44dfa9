use std::path::PathBuf;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from rendering an overlay or a heatmap grid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The output's extension is not supported.
    #[error("cannot render to {0}: the extension must be .mp4 or .gif")]
    UnsupportedFormat(PathBuf),
    /// The output path is the source video's.
    #[error("cannot render to {0}: it is the source video. Choose another output path")]
    SameFile(PathBuf),
    /// The font could not be read.
    #[error("cannot use {path} as a font: {reason}. Use a TrueType or OpenType file")]
    Font {
        /// The font's path.
        path: PathBuf,
        /// Why it could not be loaded.
        reason: String,
    },
    /// An argument of [`write_heatmap_grid`](crate::write_heatmap_grid) is invalid.
    #[error("cannot draw {path}: {reason}")]
    InvalidHeatmapGrid {
        /// The output path.
        path: PathBuf,
        /// The invalid argument and what is expected.
        reason: String,
    },
    /// Keyframes are not in ascending time order.
    #[error(transparent)]
    Order(#[from] sfmvit_tracking::OutOfOrder),
    /// A GIF or PNG could not be written.
    #[error("cannot write {path}: {reason}. Check the free space")]
    Write {
        /// The output path.
        path: PathBuf,
        /// The underlying error's message.
        reason: String,
    },
    /// A GIF or PNG could not be created or committed to its path.
    #[error(transparent)]
    Output(#[from] sfmvit_files::WriteError),
    /// The video could not be read, or an MP4 could not be written.
    #[error(transparent)]
    Video(#[from] sfmvit_video::Error),
}
