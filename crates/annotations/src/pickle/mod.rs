//! Python pickles, protocols 0 to 5, read as data.
//!
//! No code is executed. [`machine`] records the objects that a pickle would construct, [`view`]
//! decodes plain values and NumPy arrays from that record, and [`formats`] and [`tubes`] parse the
//! schemas. `serde-pickle` is unsuitable because it discards the arguments that contain an array's
//! data.

mod formats;
mod machine;
mod text;
mod tubes;
mod view;

pub use formats::{read_ground_truth, read_labels, visit_keyframes};
pub use tubes::read_tube_dataset;
