//! Rendering options.

use std::path::PathBuf;

/// Options for an [`Overlay`](crate::Overlay).
#[derive(Debug, Clone, PartialEq)]
pub struct Style {
    /// The nominal keyframe interval in seconds, as passed to the tracker. The default is 1.
    pub interval: f64,
    /// The maximum number of actions in a label. The default is 3; crowded labels show fewer.
    pub actions: usize,
    /// The minimum score of an action in a label. The default is 0.5.
    pub threshold: f32,
    /// A TrueType or OpenType file that takes priority over the built-in DejaVu Sans. Characters
    /// that both lack fall back to the system's fonts.
    pub font: Option<PathBuf>,
}

impl Default for Style {
    fn default() -> Self {
        Self { interval: 1.0, actions: 3, threshold: 0.5, font: None }
    }
}
