//! Consistency checks between a ground truth, its detections and a label map.
//!
//! Files that are each valid but inconsistent would score near zero with no diagnostic.

mod action_ids;
mod keyframes;
mod mismatch;
mod swapped_files;
mod warnings;

pub use action_ids::check_action_ids;
pub use keyframes::check_keyframes;
pub use mismatch::{Mismatch, MismatchKind};
pub use swapped_files::check_swapped_files;
pub use warnings::collect_warnings;
