//! Draws tracked people and their actions over a video, as MP4 or GIF.
//!
//! Boxes are interpolated between keyframes, and labels are laid out without overlap. MP4 needs
//! ffmpeg and keeps the source's audio; GIF is encoded in Rust. [`write_heatmap_grid`] draws a
//! network's activation or attention maps over a clip's frames.
//!
//! ```
//! use sfmvit_overlay::{Overlay, Style};
//! use sfmvit_tracking::{Action, Actor, BoundingBox, Keyframe};
//! use sfmvit_video::{Frame, Video};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("walk.gif");
//! let gray = Frame::new(160, 90, vec![128; 160 * 90 * 3])?;
//! let video = Video::from_frames("walk", vec![gray; 20], 10.0)?;
//!
//! let mut overlay = Overlay::create(video, &path, Style::default())?;
//! for (time, x) in [(0.0, 0.1), (1.0, 0.5)] {
//!     let bounds = BoundingBox::new(x, 0.3, x + 0.2, 0.9)?;
//!     let actors = vec![Actor::new(1, bounds, vec![Action::new("walk", 0.9)])];
//!     overlay.push(Keyframe { time, actors })?;
//! }
//! assert_eq!(overlay.finish()?.frame_count, 20);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod canvas;
mod error;
mod fonts;
mod gif_writer;
mod grid;
mod heatmap;
mod interpolation;
mod label;
mod layout;
mod overlay;
mod renderer;
mod style;
mod text;

pub use error::{Error, Result};
pub use heatmap::{Heatmap, write_heatmap_grid};
pub use overlay::{Overlay, RenderResult};
pub use style::Style;
