//! Atomic output files and media file type detection.
//!
//! ```
//! use sfmvit_files::AtomicFile;
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("result.txt");
//! let file = AtomicFile::create(&path)?;
//! assert!(!path.exists());
//! file.commit_with("complete")?;
//! assert_eq!(std::fs::read_to_string(&path)?, "complete");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod atomic;
mod generator_mark;
mod media;
mod unnamed;

pub use atomic::{AtomicFile, GENERATOR_MARK, WriteError};
pub use generator_mark::has_generator_mark;
pub use media::{VIDEO_EXTENSIONS, has_extension, is_image_path, is_video_file, is_video_path};
pub use unnamed::UnnamedFile;

type Result<T> = std::result::Result<T, WriteError>;
