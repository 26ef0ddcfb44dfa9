"""Compares sfmvit-yolo with Ultralytics' predictor on real exports with seeded weights.

    check_yolo.py export OUT VIDEO...    writes frames, ONNX files and the predictor's boxes
    check_yolo.py compare OUT FIND       FIND is the crate's built `find` example
    check_yolo.py time OUT FIND

`export` needs `ultralytics` and `onnxslim`. Nothing is downloaded; keep OUT out of the repository.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

EXPORTS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "v8": ("yolov8n", 80, {"imgsz": 640}),
    "v9": ("yolov9t", 80, {"imgsz": 640}),
    "v11": ("yolo11n", 80, {"imgsz": 640}),
    "v11-dynamic": ("yolo11n", 80, {"imgsz": 320, "dynamic": True}),
    "v8-nms": ("yolov8n", 80, {"imgsz": 320, "nms": True}),
    "v11-dynamic-nms": ("yolo11n", 80, {"imgsz": 320, "nms": True, "dynamic": True}),
    "v8-wide-one-class": ("yolov8n", 1, {"imgsz": [192, 320], "simplify": False, "opset": 12}),
    "v8-f16": ("yolov8n", 80, {"imgsz": 320, "quantize": 16}),
    "v8-pose": ("yolov8n-pose", 1, {"imgsz": 320}),
    "v8-seg": ("yolov8n-seg", 80, {"imgsz": 320}),
    # `nms=False` selects the end-to-end head. Without it, these models need NMS as the others do.
    "v10": ("yolov10n", 80, {"imgsz": 640}),
    "v10-end2end": ("yolov10n", 80, {"imgsz": 640, "nms": False}),
    "v10-end2end-dynamic": ("yolov10n", 80, {"imgsz": 320, "nms": False, "dynamic": True}),
    "v26": ("yolo26n", 80, {"imgsz": 640}),
    "v26-dynamic-nms": ("yolo26n", 80, {"imgsz": 320, "nms": True, "dynamic": True}),
    "v26-end2end": ("yolo26n", 80, {"imgsz": 640, "nms": False}),
    "v26-end2end-dynamic": ("yolo26n", 80, {"imgsz": 320, "nms": False, "dynamic": True}),
    "v26-end2end-one-class": (
        "yolo26n",
        1,
        {"imgsz": [128, 160], "nms": False, "simplify": False, "opset": 12},
    ),
    "v26-end2end-f16": ("yolo26n", 80, {"imgsz": 320, "nms": False, "quantize": 16}),
    "v26-end2end-pose": ("yolo26n-pose", 1, {"imgsz": 320, "nms": False}),
    "v26-end2end-seg": ("yolo26n-seg", 80, {"imgsz": 320, "nms": False}),
}


def write_frames(output_directory: Path, videos: list[str]) -> list[Path]:
    """Writes one frame of each video as a frame directory."""
    frames = []
    for video in videos:
        frames.append(output_directory / "frames" / Path(video).stem / "1.png")
        frames[-1].parent.mkdir(parents=True, exist_ok=True)
        select_options = ["-vf", "select=eq(n\\,40)", "-frames:v", "1", "-pix_fmt", "rgb24"]
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", "-i", video, *select_options, frames[-1]], check=True
        )
    return frames


def create_seeded_model(name: str, class_count: int, frames: list[Path]) -> Any:
    """Creates a model whose scores and boxes depend on the image, like a trained model's."""
    import cv2
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo: Any = YOLO(f"{name}.yaml")
    net = yolo.model = type(yolo.model)(f"{name}.yaml", nc=class_count, verbose=False)
    net.task, net.args = yolo.task, {"task": yolo.task, "imgsz": 640, "data": None}
    net.names = {i: "person" if i == 0 else f"thing {i}" for i in range(class_count)}
    originals: list[Any] = [cv2.imread(str(frame)) for frame in frames]
    images = np.stack([cv2.resize(original, (256, 256)) for original in originals])
    with torch.no_grad():
        for layer in net.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                # Stay in SiLU's linear range: a deep random network is otherwise chaotic.
                layer.momentum = 1.0
                layer.bias.fill_(1.5)
        head = net.model[-1]
        box_branches = [*head.cv2, *getattr(head, "one2one_cv2", [])]
        score_branches = [*head.cv3, *getattr(head, "one2one_cv3", [])]
        for boxes, scores in zip(box_branches, score_branches, strict=True):
            # YOLO26 regresses each distance directly; the others output 16 logits for it.
            boxes[-1].bias[:] = 5.0 if head.reg_max == 1 else -0.1 * (torch.arange(64) % 16)
            scores[-1].weight -= scores[-1].weight.mean(1, keepdim=True)
            scores[-1].weight *= 2
            scores[-1].bias.fill_(-5.0)
            scores[-1].bias[0] = -3.5
        net.train()(torch.from_numpy(images).flip(3).permute(0, 3, 1, 2) / 255)
    net.eval()
    return yolo


def export_models(output_directory: Path, videos: list[str]) -> None:
    frames = write_frames(output_directory, videos)
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=str(output_directory))
    os.chdir(output_directory)
    from ultralytics import YOLO, settings
    from ultralytics.models.yolo.segment import SegmentationPredictor

    settings.update(sync=False)
    # The predictor drops a box whose mask is empty, and sfmvit computes no masks.
    predictor: Any = SegmentationPredictor
    predictor._finalize_result = lambda _, result, *args, **kwargs: result
    for case, (name, class_count, options) in EXPORTS.items():
        path = output_directory / f"{case}.onnx"
        if not path.exists():
            Path(
                create_seeded_model(name, class_count, frames).export(format="onnx", **options)
            ).rename(path)
        model: Any = YOLO(path)
        expected = {}
        for frame in frames:
            size = options["imgsz"]
            (result,) = model(frame, imgsz=size, classes=[0], iou=0.7, max_det=30000, verbose=False)
            rows = np.column_stack([result.boxes.xyxyn.numpy(), result.boxes.conf.numpy()])
            rows = rows[(rows[:, 2] > rows[:, 0]) & (rows[:, 3] > rows[:, 1])]
            expected[str(frame.parent)] = rows.tolist()
        path.with_suffix(".json").write_text(json.dumps(expected))


def run_find_example(
    program: Path, model: Path, frame_directories: list[str]
) -> list[dict[str, Any]]:
    process = subprocess.run(
        [program, model, *frame_directories], stdout=subprocess.PIPE, check=True
    )
    return [json.loads(line) for line in process.stdout.splitlines()]


def compare_detections(output_directory: Path, program: Path) -> None:
    for case in EXPORTS:
        expected = json.loads((output_directory / f"{case}.json").read_text())
        actual = run_find_example(program, output_directory / f"{case}.onnx", list(expected))
        errors = []
        for expected_rows, actual_frame in zip(expected.values(), actual, strict=True):
            for row in expected_rows if actual_frame["people"] else []:
                differences = np.abs(np.array(actual_frame["people"]) - row)
                errors.append(differences[differences[:, :4].max(1).argmin()])
        matched_errors = np.array([error for error in errors if error[:4].max() < 0.005]).reshape(
            -1, 5
        )
        report = {
            "export": case,
            "theirs": sum(map(len, expected.values())),
            "ours": sum(len(frame["people"]) for frame in actual),
            "matched": len(matched_errors),
            "corner": matched_errors[:, :4].max(initial=0),
            "score": matched_errors[:, 4].max(initial=0),
        }
        print(json.dumps(report), flush=True)


def time_engines(output_directory: Path, program: Path) -> None:
    """Times `Yolo::find` end to end against ONNX Runtime's forward pass alone."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    pixels = np.random.default_rng(0).random((1, 3, 640, 640), np.float32)
    for case in ["v8", "v9", "v11"]:
        frame_directory = next(iter(json.loads((output_directory / f"{case}.json").read_text())))
        sfmvit_seconds = [
            frame["seconds"]
            for frame in run_find_example(
                program, output_directory / f"{case}.onnx", [frame_directory] * 11
            )
        ]
        session = onnxruntime.InferenceSession(output_directory / f"{case}.onnx", options)
        onnxruntime_seconds = []
        for _ in sfmvit_seconds:
            start = time.perf_counter()
            session.run(None, {"images": pixels})
            onnxruntime_seconds.append(time.perf_counter() - start)
        del session
        medians = {
            "ours": statistics.median(sfmvit_seconds),
            "onnxruntime": statistics.median(onnxruntime_seconds),
        }
        print(json.dumps({"export": case, **medians}))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("step", choices=["export", "compare", "time"])
    parser.add_argument("out", type=Path)
    parser.add_argument("inputs", nargs="+")
    args = parser.parse_args()
    if args.step == "export":
        export_models(args.out.resolve(), args.inputs)
    else:
        {"compare": compare_detections, "time": time_engines}[args.step](
            args.out, Path(args.inputs[0])
        )


if __name__ == "__main__":
    main()
