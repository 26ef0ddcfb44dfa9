//! Confidence pruning: each keyframe keeps its highest-scored rows, across boxes and actions.
//!
//! ```
//! use sfmvit_pruning::{BoundedHeap, BoundingBox, Capacity, Prediction};
//!
//! let bounds = BoundingBox::new(0.1, 0.1, 0.4, 0.9)?;
//! let mut heap = BoundedHeap::new(Capacity::new(2)?);
//! for (action, score) in [(1, 0.2), (2, 0.9), (3, 0.2), (4, 0.1)] {
//!     heap.push(Prediction { bounds, action, score });
//! }
//! let actions: Vec<u32> = heap.into_sorted_vec().iter().map(|row| row.action).collect();
//! assert_eq!(actions, [2, 1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Pruner`] prunes a whole file, and [`prune_keyframe`] a detector's result. [`sweep`] computes
//! the frame-mAP at every capacity from one matching pass, and [`EvalJob`] evaluates files into a
//! [`Summary`](sfmvit_metrics::Summary).

mod capacity;
mod eval_job;
mod heap;
mod json_lines;
mod keyframe;
mod pruner;
mod sweep;

pub use capacity::{Capacity, CapacityError, CapacityRange};
pub use eval_job::{EvalError, EvalJob, Pruning, SplitFiles};
pub use heap::BoundedHeap;
pub use keyframe::prune_keyframe;
pub use pruner::{PruneCounts, Pruner};
pub use sfmvit_core::{BoundingBox, Prediction};
pub use sweep::sweep;
