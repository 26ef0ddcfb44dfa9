//! Options for reading box files.

/// Options for reading a [`BoxFile`](crate::BoxFile).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BoxSettings {
    /// Whether the times of an AVA csv or a proposal pickle are frame numbers. Default: `false`.
    /// Chaotic World's csv, sample pickles and YOLO labels always have frame numbers, but this
    /// makes YOLO labels 1-based and assigns frame n the time at which it ends.
    pub frame_numbers: bool,
    /// The frame rate with which the dataset's annotations assign frame n the time n / rate, as in
    /// Chaotic World. Default: `None`, so frame numbers are resolved with a
    /// [`VideoTiming`](crate::VideoTiming).
    pub annotation_fps: Option<f64>,
    /// Boxes whose maximum score is below this threshold are dropped. Default: `None`.
    pub min_score: Option<f64>,
    /// The YOLO class id of a person, or `None` to keep every class. Default: 0, as in COCO.
    pub yolo_class: Option<u32>,
}

impl Default for BoxSettings {
    fn default() -> Self {
        Self { frame_numbers: false, annotation_fps: None, min_score: None, yolo_class: Some(0) }
    }
}
