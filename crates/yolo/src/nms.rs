//! Non-maximum suppression (NMS), as post-processing or as a node inside a graph.

use std::collections::BTreeSet;

use rten::{Model, NodeId, Value};
use rten_onnx::onnx::{GraphProto, NodeProto};
use rten_tensor::AsView;

use crate::ModelError;

/// The ONNX operator's name.
pub const OPERATOR_NAME: &str = "NonMaxSuppression";

/// Greedy NMS: removes each box whose IoU with an earlier kept box exceeds `iou_threshold`.
/// `candidates` must be sorted by descending score.
pub fn suppress_overlaps<T>(
    candidates: Vec<([f32; 4], T)>,
    iou_threshold: f32,
) -> Vec<([f32; 4], T)> {
    let mut kept: Vec<([f32; 4], T)> = Vec::new();
    for candidate in candidates {
        if !kept.iter().any(|&(corners, _)| compute_iou(corners, candidate.0) > iou_threshold) {
            kept.push(candidate);
        }
    }
    kept
}

/// Boxes are compared before clipping, when they may be outside the range of `BoundingBox`.
fn compute_iou(a: [f32; 4], b: [f32; 4]) -> f32 {
    let compute_area = |[x1, y1, x2, y2]: [f32; 4]| (x2 - x1).max(0.0) * (y2 - y1).max(0.0);
    let intersection =
        compute_area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    intersection / (compute_area(a) + compute_area(b) - intersection)
}

/// A graph's NMS node, which this crate evaluates between two partial runs of the graph.
///
/// rten 0.28's operator deviates from the ONNX specification: it divides by the area of the
/// enclosing box rather than the union, and lets a suppressed box suppress others.
pub struct NmsNode {
    /// The upstream values that this node and its downstream nodes read.
    pub dependency_ids: Vec<NodeId>,
    /// `boxes`, `scores`, and optionally `max_output_boxes_per_class`, `iou_threshold` and
    /// `score_threshold`.
    input_ids: Vec<Option<NodeId>>,
    output_id: NodeId,
    /// Whether boxes are centre x, centre y, width and height, rather than corners.
    is_center_format: bool,
}

impl NmsNode {
    /// Finds the NMS node of `graph`, if it has one. `model` must be `graph` without optimisation,
    /// which removes intermediate values.
    pub fn from_graph(graph: &GraphProto, model: &Model) -> Result<Option<Self>, ModelError> {
        let nodes = graph.node.iter().filter(|node| node.op_type.as_deref() == Some(OPERATOR_NAME));
        let nms = match nodes.collect::<Vec<_>>()[..] {
            [] => return Ok(None),
            [nms] => nms,
            _ => return Err(ModelError::from_runtime("it has more than one NMS node")),
        };
        let mut downstream_names: BTreeSet<_> = nms.output.iter().collect();
        let mut required_names: BTreeSet<_> = nms.input.iter().collect();
        // ONNX lists nodes in topological order.
        for node in &graph.node {
            let input_names = collect_input_names(node);
            if input_names.iter().any(|name| downstream_names.contains(name)) {
                required_names.extend(input_names);
                downstream_names.extend(&node.output);
            }
        }
        let find_id = |name: &String| model.find_node(name).filter(|_| !name.is_empty());
        let dependency_names = required_names.difference(&downstream_names).copied();
        Ok(nms.output.first().and_then(find_id).map(|output_id| Self {
            dependency_ids: dependency_names.filter_map(find_id).collect(),
            input_ids: nms.input.iter().map(find_id).collect(),
            output_id,
            // The operator's only attribute is `center_point_box`.
            is_center_format: nms.attribute.iter().any(|attribute| attribute.i == Some(1)),
        }))
    }

    /// Evaluates the node on the values of `dependency_ids`. The output has a row of batch index,
    /// class index and box index for each kept box. Returns `None` if the inputs are unsupported.
    pub fn run(&self, dependencies: &[Value]) -> Option<(NodeId, Value)> {
        let get_input = |index: usize| {
            let id = (*self.input_ids.get(index)?)?;
            dependencies.get(self.dependency_ids.iter().position(|&other| other == id)?).cloned()
        };
        let get_scalar = |index| get_input(index)?.into_tensor::<f32>()?.item().copied();
        let ([1, box_count, 4], boxes) = get_input(0)?.into_shape_vec::<f32, 3>().ok()? else {
            return None;
        };
        let (_, scores) = get_input(1)?.into_shape_vec::<f32, 3>().ok()?;
        let max_boxes_per_class =
            get_input(2).and_then(|value| value.into_tensor::<i32>()?.item().copied()).unwrap_or(0);
        let iou_threshold = get_scalar(3).unwrap_or(0.0);
        let score_threshold = get_scalar(4).unwrap_or(f32::MIN);

        let mut rows = Vec::new();
        for (class, class_scores) in (0..).zip(scores.chunks_exact(box_count.max(1))) {
            let mut candidates = Vec::new();
            for (index, &coordinates) in boxes.as_chunks().0.iter().enumerate() {
                if class_scores[index] > score_threshold {
                    candidates.push((self.to_corners(coordinates), index));
                }
            }
            candidates.sort_by(|a, b| class_scores[b.1].total_cmp(&class_scores[a.1]));
            let kept = suppress_overlaps(candidates, iou_threshold);
            for (_, index) in kept.into_iter().take(max_boxes_per_class as usize) {
                rows.extend([0, class, index as i32]);
            }
        }
        Some((self.output_id, Value::from_shape([rows.len() / 3, 3], rows).ok()?))
    }

    fn to_corners(&self, coordinates: [f32; 4]) -> [f32; 4] {
        if self.is_center_format {
            convert_center_to_corners(coordinates)
        } else {
            let [x1, y1, x2, y2] = coordinates;
            [x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)]
        }
    }
}

/// Converts centre x, centre y, width and height to x1, y1, x2, y2.
pub fn convert_center_to_corners([x, y, width, height]: [f32; 4]) -> [f32; 4] {
    [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0]
}

/// Collects the names of the values that `node` or its subgraphs read.
fn collect_input_names(node: &NodeProto) -> Vec<&String> {
    let mut names = Vec::from_iter(&node.input);
    for subgraph in node.attribute.iter().filter_map(|attribute| attribute.g.as_ref()) {
        names.extend(subgraph.node.iter().flat_map(collect_input_names));
    }
    names
}
