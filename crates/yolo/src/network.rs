//! An ONNX graph that takes one image.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use rten::{Dimension, Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use rten_onnx::onnx::ModelProto;
use rten_tensor::Layout as _;
use sfmvit_video::Frame;

use crate::letterbox::{InputSize, Letterbox};
use crate::metadata::Metadata;
use crate::{ModelError, Settings, nms};

pub struct Network {
    pub model: Model,
    /// Whether the graph selects its final boxes with TopK and no NMS, as YOLOv10 and YOLO26 can.
    pub is_nms_free: bool,
    nms: Option<nms::NmsNode>,
    thread_pool: Arc<ThreadPool>,
}

impl Network {
    pub fn load(path: &Path, file: File) -> Result<Self, ModelError> {
        if !sfmvit_files::has_extension(path, "onnx") {
            return Err(ModelError::NotOnnx);
        }
        let proto = ModelProto::parse_file(file).map_err(|_| ModelError::Corrupt)?;
        // Most truncated files parse, but lack the opset version, which follows the graph.
        let graph = proto.graph.filter(|_| !proto.opset_import.is_empty());
        let graph = graph.ok_or(ModelError::Corrupt)?;
        let has_operator =
            |name| graph.node.iter().any(|node| node.op_type.as_deref() == Some(name));
        let has_nms = has_operator(nms::OPERATOR_NAME);
        let is_nms_free = !has_nms && has_operator("TopK");
        let model = ModelOptions::with_all_ops().enable_optimization(!has_nms).load_file(path);
        let model = model.map_err(ModelError::from_runtime)?;
        let nms = nms::NmsNode::from_graph(&graph, &model)?;
        // rten cannot use Rayon's global pool, so it gets one of equal size. The caller blocks.
        let thread_pool = Arc::new(ThreadPool::with_num_threads(rayon::current_num_threads()));
        Ok(Self { model, is_nms_free, nms, thread_pool })
    }

    /// Checks the model's input shape against `requested_size`, the long side from the settings.
    pub fn resolve_input_size(
        &self,
        metadata: &Metadata,
        requested_size: Option<usize>,
        probe_frame: &Frame,
    ) -> Result<InputSize, ModelError> {
        use Dimension::{Fixed, Symbolic};
        let input_count = self.model.input_ids().len();
        if input_count != 1 {
            return Err(ModelError::InputShape(format!("{input_count} inputs")));
        }
        let shape = self.model.input_shape(0).unwrap_or_default();
        let is_valid_side = |side| (1..=Settings::MAX_SIZE).contains(&side);
        match shape[..] {
            [Fixed(1) | Symbolic(_), Fixed(3), Symbolic(_), Symbolic(_)] => {
                Ok(InputSize::Dynamic {
                    long_side: requested_size.unwrap_or(metadata.export_size),
                    stride: metadata.stride,
                    min_anchor_count: self.find_min_anchor_count(metadata, probe_frame)?,
                })
            }
            [Fixed(1) | Symbolic(_), Fixed(3), Fixed(height), Fixed(width)]
                if is_valid_side(height) && is_valid_side(width) =>
            {
                if requested_size.is_some_and(|size| size != width.max(height)) {
                    return Err(ModelError::FixedSize(width, height));
                }
                Ok(InputSize::Fixed([width, height]))
            }
            _ => Err(ModelError::InputShape(format!("{shape:?}"))),
        }
    }

    /// TopK's `k` is fixed at export even if the size is dynamic, and the operator fails on an input
    /// with fewer anchors. `k` is the output's row count at the size of the export.
    fn find_min_anchor_count(
        &self,
        metadata: &Metadata,
        probe_frame: &Frame,
    ) -> Result<usize, ModelError> {
        if !self.is_nms_free {
            return Ok(0);
        }
        let input_size =
            InputSize::Fixed([metadata.export_size.next_multiple_of(metadata.stride); 2]);
        let outputs = self.run(
            &Letterbox::new(probe_frame, input_size),
            probe_frame,
            self.model.output_ids(),
        )?;
        let detection_outputs = outputs.iter().filter(|output| output.ndim() == 3);
        Ok(detection_outputs.map(|output| output.size(1)).max().unwrap_or(0))
    }

    pub fn run(
        &self,
        letterbox: &Letterbox,
        frame: &Frame,
        output_ids: &[NodeId],
    ) -> Result<Vec<Value>, ModelError> {
        let [width, height] = letterbox.padded_size;
        let pixels = Value::from_shape([1, 3, height, width], letterbox.preprocess_frame(frame));
        let mut inputs =
            vec![(self.model.input_ids()[0], pixels.map_err(ModelError::from_runtime)?)];
        let run_graph = |inputs: Vec<(NodeId, Value)>, output_ids| {
            let inputs = inputs.into_iter().map(|(id, value)| (id, value.into())).collect();
            let options =
                RunOptions::default().with_thread_pool(Some(Arc::clone(&self.thread_pool)));
            self.model.run(inputs, output_ids, Some(options)).map_err(ModelError::from_runtime)
        };
        if let Some(nms) = &self.nms {
            let dependencies = run_graph(inputs, &nms.dependency_ids)?;
            let nms_output = nms
                .run(&dependencies)
                .ok_or_else(|| ModelError::from_runtime("its NMS node has unsupported inputs"))?;
            let dependency_ids = nms.dependency_ids.iter().copied();
            inputs = dependency_ids.zip(dependencies).chain([nms_output]).collect();
        }
        run_graph(inputs, output_ids)
    }
}
