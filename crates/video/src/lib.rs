//! Decodes timestamped frames and clips from video files, frame directories, live streams and
//! memory.
//!
//! A [`Video`] is a stream of upright RGB [`Frame`]s that starts at 0 s. [`Clips`] samples a
//! network's input clips from it sequentially, and [`Indexed`] provides random access to the same
//! clips. Files and streams require `ffmpeg` and `ffprobe`; frame directories and in-memory frames
//! do not.
//!
//! ```
//! use sfmvit_video::{Clips, Frame, Keyframes, Sampling, Video};
//!
//! // Three seconds of grey. `Video::open("street.mp4")?` reads a file instead.
//! let gray = Frame::new(64, 48, vec![128; 64 * 48 * 3])?;
//! let video = Video::from_frames("gray", vec![gray; 75], 25.0)?;
//!
//! let mut times = Vec::new();
//! for clip in Clips::new(video, Sampling::default(), Keyframes::Every(1.0))? {
//!     let clip = clip?;
//!     assert_eq!(clip.frames.len(), 32);
//!     assert_eq!(clip.frames[0].width(), 224);
//!     times.push(clip.time);
//! }
//! assert_eq!(times, [0.0, 1.0, 2.0]);
//! # Ok::<(), sfmvit_video::Error>(())
//! ```

mod address;
mod clips;
mod directory;
mod error;
mod ffmpeg;
mod frame;
mod image_file;
mod indexed;
mod list;
mod live;
mod metadata;
mod moment;
mod mp4_writer;
mod sampling;
mod time;
mod timeline;
mod tone;
mod url;
mod video;

pub use clips::{Clip, ClipOptions, Clips, Keyframes};
pub use error::{Error, Result};
pub use frame::{Frame, TimedFrame};
pub use image_file::is_image_path;
pub use indexed::Indexed;
pub use list::{VideoPath, list_videos};
pub use live::{CancellationToken, Live, Pace};
pub use metadata::{Header, ScanResult};
pub use moment::Moment;
pub use mp4_writer::Mp4Writer;
pub use sampling::{Sampling, Scaling};
pub use video::{Frames, Video};
