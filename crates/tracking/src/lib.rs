//! Person tracking across sparse keyframes, and the time span of each person's actions.
//!
//! [`Tracker`] and [`Summary`] take keyframes in ascending time order, and their memory use does
//! not grow with a video's length. Create new instances for each video.
//!
//! ```
//! use sfmvit_tracking::{Action, Actor, BoundingBox, Keyframe, Summary, Tracker};
//!
//! let mut tracker = Tracker::new(1.0);
//! let mut summary = Summary::new(1.0, 0.5);
//! let mut spans = Vec::new();
//! for (time, x) in [(0.0, 0.1), (1.0, 0.25), (2.0, 0.4)] {
//!     let bounds = BoundingBox::new(x, 0.2, x + 0.1, 0.8)?;
//!     let ids = tracker.update(time, &[bounds])?;
//!     let actions = vec![Action::new("walk", 0.9)];
//!     let actors = vec![Actor::new(ids[0], bounds, actions)];
//!     spans.extend(summary.update(&Keyframe { time, actors })?);
//! }
//! spans.extend(summary.finish());
//! assert_eq!(spans[0].to_string(), "person 1: walk from 0 s to 2 s (0.90)");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assignment;
mod error;
mod summary;
mod tracker;

pub use error::OutOfOrder;
pub use sfmvit_core::{Action, Actor, BoundingBox, Keyframe};
pub use summary::{Span, Summary};
pub use tracker::Tracker;
