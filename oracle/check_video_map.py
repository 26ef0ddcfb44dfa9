"""Compares the video-mAP of `sfmvit eval` with MMAction2's, on seeded tubes.

    pip download --no-deps mmaction2
    python check_video_map.py mmaction2-1.2.0-py2.py3-none-any.whl [--truth JHMDB-GT.pkl]

The detected tubes have constant scores and are far apart, so that linking their rows restores them.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np

EVALUATOR_PATH = "mmaction/evaluation/functional/multisports_utils.py"
FPS = 25
MIN_LINK_IOU = 0.2
TOLERANCE = 1e-9

# The contents of a tube pickle.
GroundTruth = dict[str, Any]
# A video, a 0-based action, and rows of frame, x1, y1, x2, y2 in pixels.
Tube = tuple[str, int, np.ndarray]


def load_evaluator(wheel: Path) -> dict[str, Any]:
    """Loads the evaluator's module without MMAction2's dependencies, and returns its globals."""
    for name in ("mmengine", "mmengine.logging", "rich", "rich.progress"):
        sys.modules[name] = MagicMock()
    # The module calls `int` on arrays of one element, which recent NumPy versions reject.
    evaluator: dict[str, Any] = {"int": lambda value: int(np.asarray(value).item())}
    with zipfile.ZipFile(wheel) as archive:
        exec(archive.read(EVALUATOR_PATH), evaluator)  # noqa: S102
    return evaluator


def create_tube(rng: np.random.Generator, start: int, end: int, column: int) -> np.ndarray:
    """Creates a jittered tube on the frames `start..end`, in one of three disjoint columns."""
    boxes = np.array([20, 40, 80, 200]) + np.array([100, 0, 100, 0]) * column
    noise = rng.uniform(-1, 1, (end - start, 4)) * rng.uniform(0, 12)
    return np.column_stack([np.arange(start, end), (boxes + noise).astype(np.float32)])


def create_random_case(rng: np.random.Generator) -> tuple[GroundTruth, list[Tube]]:
    """Creates untrimmed videos with missed, shifted, fragmented and misclassified tubes."""
    videos = [f"video{index}" for index in range(60)]
    true_tubes: dict[str, dict[int, list[np.ndarray]]] = {video: {} for video in videos}
    detected = []
    for video in videos:
        for column, slot in np.ndindex(3, 3):
            action, start = int(rng.integers(4)), 20 + 120 * slot
            end = start + int(rng.integers(8, 70))
            if rng.random() < 0.8:
                tube = create_tube(rng, start, end, column).astype(np.float32)
                true_tubes[video].setdefault(action, []).append(tube)
            tube = create_tube(rng, start + int(rng.integers(-9, 4)), end + int(rng.integers(-3, 10)), column)
            is_fragmented = len(tube) > 40 and rng.random() < 0.3
            for fragment in [tube[:15], tube[27:]] if is_fragmented else [tube]:
                if rng.random() < 0.9:
                    detected.append((video, action if rng.random() < 0.8 else int(rng.integers(5)), fragment))
    ground_truth = {
        "labels": [f"action{index}" for index in range(5)],
        "gttubes": true_tubes,
        "nframes": dict.fromkeys(videos, 360),
        "resolution": dict.fromkeys(videos, (240, 320)),
        "train_videos": [[]],
        "test_videos": [videos],
    }
    return ground_truth, detected


def perturb_tubes(rng: np.random.Generator, ground_truth: GroundTruth, evaluator: dict[str, Any]) -> Iterator[Tube]:
    """Yields trimmed and jittered copies of each video's first tube, for its action and two others."""
    for video in ground_truth["test_videos"][0]:
        true_action, true_tubes = next(iter(ground_truth["gttubes"][video].items()))
        for action in sorted({true_action, *rng.integers(len(ground_truth["labels"]), size=2).tolist()}):
            tube = true_tubes[0].astype(np.float64)
            tube = tube[rng.integers(4) : len(tube) - rng.integers(6)]
            size = np.tile(tube[:, 3:5] - tube[:, 1:3], 2)
            tube[:, 1:] += size * rng.uniform(-1, 1, size.shape) * rng.uniform(0, 0.3)
            # End the tube where linking would.
            ious = [evaluator["iou2d_voc"](a[1:], b[1:])[0] for a, b in pairwise(tube)]
            length = 1 + next((index for index, iou in enumerate(ious) if iou < MIN_LINK_IOU), len(ious))
            yield video, action, tube[:length]


def compare_scores(
    command: str, evaluator: dict[str, Any], path: Path, tubes: list[Tube], rng: np.random.Generator
) -> bool:
    """Scores `tubes` with both evaluators, prints the results and returns whether they agree."""
    ground_truth = read_ground_truth(path)
    tubes_by_action, lines = defaultdict(list), []
    for video, action, tube in tubes:
        score = rng.uniform(0.05, 0.7) + 0.3 * (action in ground_truth["gttubes"][video])
        tubes_by_action[action].append((video, score, tube))
        height, width = ground_truth["resolution"][video]
        for frame, *corners in tube / [FPS, width, height, width, height]:
            lines.append(",".join(map(str, [video, frame, *corners, action + 1, score])))
    rng.shuffle(lines)
    with tempfile.TemporaryDirectory() as directory:
        csv_path = Path(directory, "detections.csv")
        csv_path.write_text("\n".join(lines) + "\n")
        output = subprocess.check_output([command, "eval", "--truth", path, "--detections", csv_path, "--json"])
    actual = json.loads(output)["video_map"]

    print(f"{path.name}: {len(tubes)} detected tubes")
    differences = []
    for key, thresholds in {"0.2": [0.2], "0.5": [0.5], "0.5:0.95": [0.5 + 0.05 * i for i in range(10)]}.items():
        scores = [evaluator["videoAP"](ground_truth, tubes_by_action, threshold, False) for threshold in thresholds]
        expected = np.mean(scores) / 100
        print(f"  {key:<9} MMAction2 {expected:.9f}  sfmvit {actual[key]:.9f}")
        differences.append(abs(actual[key] - expected))
    return bool(max(differences) < TOLERANCE)


def read_ground_truth(path: Path) -> GroundTruth:
    """Unpickles `path`, which must be trusted."""
    return pickle.loads(path.read_bytes(), encoding="latin1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wheel", type=Path, help="MMAction2's wheel")
    parser.add_argument("--truth", type=Path, help="a trusted tube pickle, whose tubes are perturbed")
    parser.add_argument("--command", default="sfmvit", help="the sfmvit executable")
    arguments = parser.parse_args()
    evaluator, rng = load_evaluator(arguments.wheel), np.random.default_rng(0)

    ground_truth, tubes = create_random_case(rng)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "random-GT.pkl")
        path.write_bytes(pickle.dumps(ground_truth, protocol=4))
        is_equal = compare_scores(arguments.command, evaluator, path, tubes, rng)
    if arguments.truth:
        tubes = list(perturb_tubes(rng, read_ground_truth(arguments.truth), evaluator))
        is_equal &= compare_scores(arguments.command, evaluator, arguments.truth, tubes, rng)
    sys.exit(0 if is_equal else f"the scores differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
