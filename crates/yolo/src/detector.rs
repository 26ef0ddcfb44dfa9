//! The person detector.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use rten::{NodeId, Value};
use rten_tensor::Layout as _;
use sfmvit_core::BoundingBox;
use sfmvit_video::Frame;

use crate::letterbox::{InputSize, Letterbox};
use crate::metadata::Metadata;
use crate::network::Network;
use crate::output::OutputLayout;
use crate::{ModelError, Result, Settings};

/// A YOLO model as a person detector. It can be shared between threads.
pub struct Yolo {
    path: PathBuf,
    settings: Settings,
    network: Network,
    input_size: InputSize,
    output_id: NodeId,
    layout: OutputLayout,
    person_class: usize,
}

impl Yolo {
    /// The model's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The settings that the model was opened with.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Loads an `.onnx` file with the default [`Settings`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, Settings::default())
    }

    /// Loads an `.onnx` file and runs it once, so that an unsupported model fails here.
    pub fn open_with(path: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        let path = path.as_ref();
        settings.validate()?;
        let file = File::open(path)
            .map_err(|cause| sfmvit_annotations::Error::Read { path: path.to_owned(), cause })?;
        let probe_frame = Frame::new(1, 1, vec![114; 3])?;
        Network::load(path, file)
            .and_then(|network| Self::from_network(path, network, settings, &probe_frame))
            .map_err(|error| error.with_path(path))
    }

    /// Detects the people in `frame`. Returns their boxes, clipped to the frame, and their scores,
    /// in descending order of score.
    pub fn find(&self, frame: &Frame) -> Result<Vec<(BoundingBox, f32)>> {
        let letterbox = Letterbox::new(frame, self.input_size);
        self.network
            .run(&letterbox, frame, &[self.output_id])
            .and_then(|mut outputs| self.decode_output(outputs.remove(0), &letterbox))
            .map_err(|error| error.with_path(&self.path))
    }

    fn from_network(
        path: &Path,
        network: Network,
        settings: Settings,
        probe_frame: &Frame,
    ) -> Result<Self, ModelError> {
        let mut metadata = Metadata::read(network.model.metadata())?;
        // Older YOLOv10 exports do not record it, and their row count can equal an anchor count.
        metadata.is_end_to_end |= network.is_nms_free;
        let input_size = network.resolve_input_size(&metadata, settings.size, probe_frame)?;

        let letterbox = Letterbox::new(probe_frame, input_size);
        let (output_id, layout, output) =
            select_output(&network, &metadata, &letterbox, probe_frame)?;

        let person_class = settings.class.map_or_else(|| metadata.find_person_class(), Ok)?;
        let class_count = match layout {
            OutputLayout::Anchors { class_count } => class_count,
            OutputLayout::Boxes => metadata.class_names.len(),
        };
        if class_count > 0 && person_class >= class_count {
            return Err(ModelError::ClassOutOfRange { class: person_class, class_count });
        }
        let path = path.to_owned();
        let yolo = Self { path, settings, network, input_size, output_id, layout, person_class };
        yolo.decode_output(output, &letterbox)?;
        Ok(yolo)
    }

    fn decode_output(
        &self,
        output: Value,
        letterbox: &Letterbox,
    ) -> Result<Vec<(BoundingBox, f32)>, ModelError> {
        let (shape, values) =
            output.into_shape_vec::<f32, 3>().map_err(ModelError::from_runtime)?;
        let mut people = Vec::new();
        for (corners, score) in
            self.layout.decode_people(&values, shape, self.person_class, &self.settings)?
        {
            let bounds = letterbox.to_frame_box(corners);
            // A box that lies in the padding has no area after clipping.
            if bounds.has_area() {
                people.push((bounds, score));
            }
        }
        Ok(people)
    }
}

/// Runs the network, and returns the id, layout and value of its detection output. The declared
/// output shapes are not used, since they are often symbolic or wrong.
fn select_output(
    network: &Network,
    metadata: &Metadata,
    letterbox: &Letterbox,
    probe_frame: &Frame,
) -> Result<(NodeId, OutputLayout, Value), ModelError> {
    let output_ids = network.model.output_ids();
    let (mut selected, mut shapes) = (None, Vec::new());
    for (&id, output) in output_ids.iter().zip(network.run(letterbox, probe_frame, output_ids)?) {
        let shape = output.shape().to_vec();
        // The last match is selected, since YOLOv9's main head follows its auxiliary heads.
        if let Ok(shape) = shape[..].try_into()
            && let Some(layout) = OutputLayout::from_shape(shape, letterbox.padded_size, metadata)?
        {
            selected = Some((id, layout, output));
        }
        shapes.push(format!("{shape:?}"));
    }
    selected.ok_or_else(|| {
        let shapes = shapes.join(" and ");
        ModelError::OutputShape(match metadata.class_names.len() {
            0 => shapes,
            class_count => format!("{shapes} for {class_count} named classes"),
        })
    })
}

impl fmt::Debug for Yolo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yolo")
            .field("path", &self.path)
            .field("input_size", &self.input_size)
            .field("layout", &self.layout)
            .field("person_class", &self.person_class)
            .finish_non_exhaustive()
    }
}
