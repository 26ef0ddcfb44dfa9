"""A tuned PyTorch baseline for `detect`: from a 25 fps video file and its boxes to a csv.

    python detect_torch.py giant ckpt.pth.tar street.mp4 boxes.csv actions.csv --device cuda

ffmpeg decodes and scales each frame once. Frames are copied to the device as bytes. Keyframes are
batched, and run in bf16 with fused attention and channels last.
"""

import argparse
import csv
import subprocess
from collections import defaultdict
from pathlib import Path

import torch

from sfmvit_torch import (
    SIZES,
    Model,
    forward_acar_batch,
    forward_slowfast,
    forward_vit,
    fuse_features,
)
from timing import to_optimized_layout

FPS = 25
SOFTMAX_ACTION_COUNT = 13

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("size", choices=SIZES)
for name in ("checkpoint", "video", "boxes", "out"):
    parser.add_argument(name, type=Path)
parser.add_argument("--device", default="cpu")
parser.add_argument("--batch", type=int, default=4)
args = parser.parse_args()
torch.set_grad_enabled(False)
size = SIZES[args.size]

scale_filter = f"scale={size.image_size}:{size.image_size}:flags=bilinear"
output_options = ["-vf", scale_filter, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
decoder = subprocess.Popen(
    ["ffmpeg", "-v", "error", "-i", args.video, *output_options], stdout=subprocess.PIPE
)
state_dict = torch.load(args.checkpoint, mmap=True)["state_dict"]
w = {name: to_optimized_layout(t.to(args.device).bfloat16()) for name, t in state_dict.items()}
position_embedding = Model(size, w).position_embedding
frames = torch.frombuffer(bytearray(decoder.communicate()[0]), dtype=torch.uint8)
frames = frames.view(-1, size.image_size, size.image_size, 3).to(args.device)

keyframes: dict[int, list[list[float]]] = defaultdict(list)
for row in csv.reader(args.boxes.read_text().splitlines()):
    keyframes[int(row[1])].append([float(corner) for corner in row[2:6]])

with args.out.open("w", newline="") as file:
    writer = csv.writer(file)
    for times in torch.tensor(sorted(keyframes)).split(args.batch):
        frame_indices = times[:, None] * FPS + torch.arange(-size.frame_count, size.frame_count, 2)
        pixels = frames[frame_indices.clamp(0, len(frames) - 1)].permute(0, 4, 1, 2, 3)
        clips = ((pixels / 255 - 0.45) / 0.225).bfloat16()
        boxes = [torch.tensor(keyframes[time], device=args.device) for time in times.tolist()]
        fused = fuse_features(
            w,
            *forward_slowfast(w, size, clips),
            forward_vit(w, size, clips, position_embedding, True),
        )
        logits = forward_acar_batch(w, fused, boxes).float()
        pose_logits, other_logits = (
            logits[:, :SOFTMAX_ACTION_COUNT],
            logits[:, SOFTMAX_ACTION_COUNT:],
        )
        scores = torch.cat([pose_logits.softmax(1), other_logits.sigmoid()], 1).tolist()
        people = [(time, box) for time in times.tolist() for box in keyframes[time]]
        for (time, box), action_scores in zip(people, scores):
            row_prefix = [args.video.stem, f"{time:04}", *box]
            writer.writerows(
                [*row_prefix, action, score] for action, score in enumerate(action_scores, 1)
            )
