"""Seeded detections for a Chaotic World annotation file, as the 8-column AVA csv on stdout.

    python fake_detections.py chaos_test_1fps.csv > detections.csv

Each keyframe gets its jittered ground-truth boxes and some false positives, each scored for all 50
actions. No two scores are equal, so the mAP does not depend on how ties are broken.
"""

import argparse
import csv
import random
from collections import defaultdict

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("annotations")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--strays", type=int, default=22, help="mean false positives per keyframe")
args = parser.parse_args()
rng = random.Random(args.seed)

actors: dict[tuple[str, int], dict[tuple[float, ...], set[int]]] = defaultdict(
    lambda: defaultdict(set)
)
with open(args.annotations, newline="") as file:
    for row in csv.reader(file):
        actors[row[0], int(row[1]) // 25][tuple(map(float, row[2:6]))].add(int(row[6]) + 1)

rows = []
for (video, second), ground_truth in actors.items():
    boxes = []
    for (x1, y1, x2, y2), actions in ground_truth.items():
        extents = (x2 - x1, y2 - y1) * 2
        for _ in range(1 + (rng.random() < 0.3)):
            jittered = [
                v + (rng.random() - 0.5) * 0.4 * s for v, s in zip((x1, y1, x2, y2), extents)
            ]
            boxes.append(([min(1, max(0, v)) for v in jittered], actions))
    for _ in range(int(rng.random() * (2 * args.strays + 1))):
        x, y = 0.8 * rng.random(), 0.6 * rng.random()
        boxes.append(([x, y, x + 0.03 + 0.17 * rng.random(), y + 0.1 + 0.3 * rng.random()], set()))
    for box, actions in boxes:
        prefix = f"{video},{second:04d}," + ",".join(f"{v:.4f}" for v in box)
        for action in range(1, 51):
            sample = rng.random()
            exponent = 0.2 if action in actions else 400 if rng.random() < 0.98 else 1
            rows.append((sample**exponent, prefix, action))

order = sorted(range(len(rows)), key=lambda i: rows[i][0])
scores = {i: (rank + 1) / (len(rows) + 1) for rank, i in enumerate(order)}
for i, (_sample, prefix, action) in enumerate(rows):
    print(f"{prefix},{action},{scores[i]:.9f}")
