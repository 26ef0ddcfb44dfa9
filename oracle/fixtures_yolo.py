"""Writes crates/yolo/tests/models: minimal ONNX graphs with YOLO's interface, and their detections.

Each anchor scores its cell's mean colour, and red is a person. The expected boxes come from
OpenCV's resize, ONNX Runtime and torchvision's NMS. Needs `opencv-python-headless`.
"""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torchvision.ops import nms

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "crates/yolo/tests/models"
NAMES = "{0: 'tree', 1: 'person', 2: \"bird's nest\"}"
# Weights of red, green, blue, the cell's centre x and y, and 1.
BOX_WEIGHTS = [[4, -3, 0, 1, 0, 0], [0, 3, -4, 0, 1, 0], [30, 5, 0, 0, 0, 18], [20, 0, 9, 0, 0, 25]]
TO_CORNERS = [[1, 0, -0.5, 0], [0, 1, 0, -0.5], [1, 0, 0.5, 0], [0, 1, 0, 0.5]]
# The anchor count of a 64 x 64 input, so that the output has the shape of a one-class YOLOX.
TOP_K = 84
RED, GREEN, BLUE = [7, -3, -3, 0, 0, -2], [-3, 8, -1, 0, 0, -3], [-3, -1, 8, 0, 0, -3]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}

    def add_node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node. An input is another node's name, or a constant."""
        names = [
            operand if isinstance(operand, str) else self.add_constant(operand)
            for operand in inputs
        ]
        self.nodes.append(helper.make_node(op_type, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def add_constant(self, value: Any) -> str:
        array = np.array(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        name = f"c{len(self.constants)}"
        self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def add_cell_features(self) -> str:
        """Adds each cell's mean RGB, centre x and y, and a constant 1, as [1, 6, anchors]."""
        levels = []
        for stride in [8, 16, 32]:
            color = self.add_node(
                "AveragePool", "x", kernel_shape=[stride] * 2, strides=[stride] * 2
            )
            one = self.add_node(
                "Add", self.add_node("Mul", self.add_node("ReduceMax", color, axes=[1]), 0.0), 1.0
            )
            counts = [self.add_node("CumSum", one, axis) for axis in [3, 2]]
            x, y = (
                self.add_node("Mul", self.add_node("Sub", n, 0.5), float(stride)) for n in counts
            )
            levels.append(
                self.add_node("Reshape", self.add_concat(1, color, x, y, one), [1, 6, -1])
            )
        return self.add_concat(2, *levels)

    def add_concat(self, axis: int, *tensors: str) -> str:
        return self.add_node("Concat", *tensors, axis=axis)

    def add_matmul(self, weights: Any, rows: str) -> str:
        return self.add_node("MatMul", np.array(weights, float), rows)


def select_top_k(graph: Graph, corners: str, scores: str) -> str:
    """Selects the highest-scored (anchor, class) pairs, as [1, TOP_K, 6]."""
    best_anchors = graph.add_node(
        "TopK", graph.add_node("ReduceMax", scores, axes=[1], keepdims=0), [TOP_K]
    )
    graph.nodes[-1].output.append(anchors := f"{best_anchors}_indices")
    anchors = graph.add_node("Reshape", anchors, [-1])
    corners, scores = (
        graph.add_node("Gather", operand, anchors, axis=2) for operand in (corners, scores)
    )
    best_scores = graph.add_node("TopK", graph.add_node("Reshape", scores, [1, 1, -1]), [TOP_K])
    graph.nodes[-1].output.append(pairs := f"{best_scores}_indices")
    labels = graph.add_node("Cast", graph.add_node("Div", pairs, TOP_K), to=onnx.TensorProto.FLOAT)
    columns = graph.add_node("Reshape", graph.add_node("Mod", pairs, TOP_K), [-1])
    predictions = graph.add_concat(
        1, graph.add_node("Gather", corners, columns, axis=2), best_scores, labels
    )
    return graph.add_node("Transpose", predictions, perm=[0, 2, 1])


def build_model(variant: str, shape: list[Any], metadata: dict[str, str]) -> onnx.ModelProto:
    graph = Graph()
    cell_features = graph.add_cell_features()
    classes = [GREEN, RED, BLUE] if metadata.get("names") == NAMES else [RED]
    boxes, scores = (
        graph.add_matmul(BOX_WEIGHTS, cell_features),
        graph.add_node("Sigmoid", graph.add_matmul(classes, cell_features)),
    )
    predictions = graph.add_concat(1, boxes, scores)
    outputs = [predictions]
    if variant == "dual":
        auxiliary = graph.add_concat(1, boxes, graph.add_node("Sub", 1.0, scores))
        outputs = [auxiliary, predictions, graph.add_node("GlobalAveragePool", "x")]
    elif variant == "extras":
        outputs = [graph.add_concat(1, predictions, boxes)]
    elif variant == "fractions":
        outputs = [graph.add_concat(1, graph.add_node("Div", boxes, 64.0), scores)]
    elif variant == "objectness":
        row = graph.add_concat(1, predictions, scores)
        outputs = [graph.add_node("Transpose", graph.add_concat(2, row, row, row), perm=[0, 2, 1])]
    elif variant == "classifier":
        outputs = [graph.add_node("Flatten", graph.add_node("GlobalAveragePool", "x"))]
    elif variant == "nms":
        corners = graph.add_matmul(TO_CORNERS, boxes)
        best_scores = graph.add_node("ReduceMax", scores, axes=[1])
        label = graph.add_node(
            "Cast", graph.add_node("ArgMax", scores, axis=1), to=onnx.TensorProto.FLOAT
        )
        rows = graph.add_node(
            "Transpose", graph.add_concat(1, corners, best_scores, label), perm=[0, 2, 1]
        )
        box_rows = graph.add_node("Transpose", corners, perm=[0, 2, 1])
        kept = graph.add_node("NonMaxSuppression", box_rows, best_scores, [50], [0.5], [0.24])
        outputs = [
            graph.add_node("Gather", rows, graph.add_node("Gather", kept, 2, axis=1), axis=1)
        ]
    elif variant in ("end2end", "end2end_fractions"):
        corners = graph.add_matmul(
            np.array(TO_CORNERS) / (1 if variant == "end2end" else 64), boxes
        )
        outputs = [select_top_k(graph, corners, scores)]

    def create_value_info(name: str, shape: list[Any] | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    inputs_and_outputs = (
        [create_value_info("x", shape)],
        [create_value_info(name, None) for name in outputs],
    )
    graph_proto = helper.make_graph(
        graph.nodes, "toy", *inputs_and_outputs, list(graph.constants.values())
    )
    model = helper.make_model(
        graph_proto, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    )
    helper.set_model_props(model, metadata)
    return model


def compute_expected_people(case: dict[str, Any], image: np.ndarray) -> list[list[float]]:
    session = onnxruntime.InferenceSession(OUTPUT_DIRECTORY / f"{case['model']}.onnx")
    image_size = np.array(image.shape[1::-1])
    declared_size = session.get_inputs()[0].shape[:1:-1]
    is_dynamic = isinstance(declared_size[0], str)
    input_size = np.array([case.get("size", 96)] * 2 if is_dynamic else declared_size)
    resized_size = np.rint(image_size * (input_size / image_size).min()).astype(int)
    padding = (input_size - resized_size) % 32 if is_dynamic else input_size - resized_size
    if case["model"] == "end2end_dynamic":
        # Each 32 x 32 block has 16 + 4 + 1 anchors.
        while 21 * ((resized_size + padding) // 32).prod() < TOP_K:
            padding[(resized_size + padding).argmin()] += 32
    (left, top), (right, bottom) = padding // 2, padding - padding // 2
    pixels = cv2.resize(image, resized_size.tolist())
    pixels = np.pad(pixels, [(top, bottom), (left, right), (0, 0)], constant_values=114)
    outputs = session.run(None, {"x": pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255})

    names = session.get_modelmeta().custom_metadata_map.get("names")
    class_count, person_class = (3, case.get("class", 1)) if names == NAMES else (1, 0)
    if case["model"] in ("nms", "end2end", "end2end_dynamic"):
        rows = outputs[0][0]
        rows = rows[rows[:, 5] == person_class, :5]
    else:
        predictions = outputs[case["model"] == "dual"][0].T
        predictions = predictions[predictions[:, 4 : 4 + class_count].argmax(1) == person_class]
        center, half_size = predictions[:, :2], predictions[:, 2:4] / 2
        rows = np.column_stack(
            [center - half_size, center + half_size, predictions[:, 4 + person_class]]
        )
        rows = rows[nms(torch.tensor(rows[:, :4]), torch.tensor(rows[:, 4]), case.get("iou", 0.7))]
    rows = rows[rows[:, 4] > case.get("threshold", 0.25)].astype(float)
    rows[:, :4] = ((rows[:, :4] - [left, top] * 2) / np.tile(resized_size, 2)).clip(0, 1)
    return rows[(rows[:, 2:4] > rows[:, :2]).all(1)].round(7).tolist()


def main() -> None:
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    square, named_metadata = [1, 3, 64, 64], {"names": NAMES}
    models = {
        "fixed": build_model("plain", square, named_metadata),
        "wide": build_model("plain", [1, 3, 32, 96], {}),
        "dynamic": build_model(
            "plain", ["n", 3, "h", "w"], {**named_metadata, "imgsz": "[96, 96]"}
        ),
        "nms": build_model("nms", square, named_metadata),
        "dual": build_model("dual", square, named_metadata),
        "pose": build_model("extras", square, {"names": "{0: 'person'}", "task": "pose"}),
        "end2end": build_model("end2end", square, named_metadata),
        "end2end_dynamic": build_model(
            "end2end", ["n", 3, "h", "w"], {**named_metadata, "imgsz": "[96, 96]"}
        ),
        "end2end_fractions": build_model("end2end_fractions", square, {}),
        "unnamed_pose": build_model("extras", square, {}),
        "rotated": build_model("extras", square, {"task": "obb"}),
        "fractions": build_model("fractions", square, {}),
        "v5": build_model("objectness", square, {}),
        "classifier": build_model("classifier", square, {}),
        "batch": build_model("classifier", [8, 3, 64, 64], {}),
    }
    for name, model in models.items():
        onnx.save(model, OUTPUT_DIRECTORY / f"{name}.onnx")

    rng = np.random.default_rng(0)
    images = {}
    for name, (width, height) in {"wide": (101, 47), "tall": (19, 34)}.items():
        patches = cv2.resize(rng.integers(0, 220, (4, 4, 3), np.uint8), (width, height))
        images[name] = patches + 35 * rng.integers(0, 2, (height, width, 1), np.uint8)
        images[name][height // 3 :, : width // 3, 0] |= 192
        cv2.imwrite(str(OUTPUT_DIRECTORY / f"{name}.png"), images[name][..., ::-1])

    cases: list[dict[str, Any]] = [{"model": name} for name in list(models)[:8]]
    cases += [
        {"model": "dynamic", "size": 64},
        {"model": "end2end_dynamic", "size": 64},
        {"model": "end2end_dynamic", "size": 32},
        {"model": "fixed", "class": 0},
        {"model": "fixed", "threshold": 0.6, "iou": 0.3},
    ]
    lines = [
        json.dumps({**case, "picture": name, "people": compute_expected_people(case, image)})
        for case in cases
        for name, image in images.items()
    ]
    (OUTPUT_DIRECTORY / "expected.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
