//! The types that detection, tracking, drawing, scoring and export share.
//!
//! ```
//! use sfmvit_core::{Action, Actor, BoundingBox, Keyframe};
//!
//! let bounds = BoundingBox::new(0.1, 0.25, 0.3, 0.9)?;
//! let actor = Actor::new(7, bounds, vec![Action::new("stand", 0.25), Action::new("walk", 0.75)]);
//! assert_eq!(actor.top(1), [("walk", 0.75)]);
//!
//! let keyframe = Keyframe { time: 2.0, actors: vec![actor] };
//! let json = serde_json::to_string(&keyframe)?;
//! assert!(json.starts_with(r#"{"time":2.0,"people":[{"id":7,"box":[0.1,0.25,0.3,0.9],"#));
//! assert_eq!(serde_json::from_str::<Keyframe>(&json)?, keyframe);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounding_box;
mod labels;
mod prediction;
mod result;
mod time;

pub use bounding_box::{BoundingBox, BoundingBoxError, widen};
pub use labels::{Label, LabelMap, LabelMapError, NameIndex, RelabelError};
pub use prediction::{Detection, Prediction};
pub use result::{Action, Actor, Keyframe, PersonDetection};
pub use time::{KeyframeId, Time, VideoTiming};
