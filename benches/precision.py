"""Measure what each precision costs DETR on real images and video, against f32.

    python benches/precision.py --work DIR [--images DIR] [--video VIDEO] auto int8

`sfmvit` must be on the PATH. `--images` holds `images/NAME.jpg` and, for each, the people as YOLO
labels in `labels/NAME.txt`.
"""

import argparse
import csv
import json
import subprocess
from collections import defaultdict
from pathlib import Path

THRESHOLD = 0.7
MIN_IOU = 0.9
Rows = list[list[str]]
Box = list[float]


def run_sfmvit(*arguments: object) -> str:
    return subprocess.check_output(["sfmvit", *map(str, arguments)], text=True)


def detect_people(videos: list[Path], precision: str) -> Rows:
    text = run_sfmvit("people", *videos, "--precision", precision, "--person-score", 0.01)
    return [row for row in csv.reader(text.splitlines()) if len(row) == 8]


def write_ground_truth(images: Path, work_directory: Path) -> list[Path]:
    """Writes each image as a one-frame video, and the labels as annotations."""
    videos, lines = [], []
    for image in sorted((images / "images").iterdir()):
        videos.append(work_directory / "videos" / image.stem)
        videos[-1].mkdir(parents=True, exist_ok=True)
        (videos[-1] / f"1{image.suffix}").write_bytes(image.read_bytes())
        for line in (images / "labels" / f"{image.stem}.txt").read_text().splitlines():
            x, y, width, height = map(float, line.split()[1:])
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            lines.append(f"{image.stem},0,{','.join(map(str, corners))},1\n")
    (work_directory / "truth.csv").write_text("".join(lines))
    (work_directory / "labels.txt").write_text("person\n")
    return videos


def compute_average_precision(rows: Rows, work_directory: Path) -> float:
    lines = [",".join([*row[:6], "1", row[7]]) + "\n" for row in rows]
    (work_directory / "detections.csv").write_text("".join(lines))
    flags = [
        "--truth",
        work_directory / "truth.csv",
        "--detections",
        work_directory / "detections.csv",
    ]
    result = run_sfmvit("eval", *flags, "--labels", work_directory / "labels.txt", "--json")
    return float(json.loads(result)["map"])


def compute_iou(a: Box, b: Box) -> float:
    width, height = (max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return width * height / (areas - width * height)


def count_unmatched(rows: Rows, others: Rows) -> int:
    """Counts the boxes of `rows` whose IoU with every box of `others` is below MIN_IOU."""
    boxes = defaultdict[tuple[str, str], list[Box]](list)
    for row in others:
        boxes[row[0], row[1]].append(list(map(float, row[2:6])))
    return sum(
        all(compute_iou(list(map(float, row[2:6])), box) < MIN_IOU for box in boxes[row[0], row[1]])
        for row in rows
    )


def describe_difference(rows: Rows, reference: Rows) -> str:
    kept, expected = (
        [row for row in detections if float(row[7]) >= THRESHOLD]
        for detections in (rows, reference)
    )
    lost, added = count_unmatched(expected, kept), count_unmatched(kept, expected)
    return f"of {len(expected)} kept boxes, {lost} lost and {added} added"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="for intermediate files")
    parser.add_argument("--images", type=Path)
    parser.add_argument("--video", type=Path)
    parser.add_argument("precisions", nargs="+")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    inputs = {"images": write_ground_truth(args.images, args.work)} if args.images else {}
    if args.video:
        inputs["video"] = [args.video]
    for name, videos in inputs.items():
        reference = detect_people(videos, "f32")
        for precision in ["f32", *args.precisions]:
            rows = reference if precision == "f32" else detect_people(videos, precision)
            with (args.work / f"{name}-{precision}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(rows)
            line = f"{name}, {precision}: {describe_difference(rows, reference)}"
            if name == "images":
                line += f"; AP at IoU 0.5 {100 * compute_average_precision(rows, args.work):.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
