"""Check a device against the CPU, and time it against PyTorch. It needs no network.

    python benches/gpu.py --cases DIR [--device cuda] [--size giant]

`sfmvit` and `ffmpeg` must be on the PATH, and PyTorch installed. Results are printed as they
finish. The first run on a GPU includes its autotuning.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable
from pathlib import Path

from compare import SIZES, ensure_checkpoint, run_command, run_oracle

TOLERANCES = {"f32": 1e-3, "auto": 0.02}
ACTOR_COUNT = 5


def write_test_video(directory: Path, seconds: int) -> tuple[str, str]:
    """A 720p video, and a file of boxes for each of its seconds."""
    video, boxes = directory / f"scene{seconds}.mp4", directory / f"scene{seconds}.csv"
    source = f"testsrc2=s=1280x720:r=25:d={seconds}"
    run_command("ffmpeg", "-y", "-v", "error", "-f", "lavfi", "-i", source, str(video))
    people = [f"{actor / 10},0.1,{(actor + 3) / 10},0.9" for actor in range(ACTOR_COUNT)]
    boxes.write_text("".join(f"{video.stem},{t},{box}\n" for t in range(seconds) for box in people))
    return str(video), str(boxes)


def compute_max_score_error(expected_csv: str, actual_csv: str) -> float:
    pairs = zip(
        csv.reader(expected_csv.splitlines()), csv.reader(actual_csv.splitlines()), strict=True
    )
    return max(abs(float(a[-1]) - float(b[-1])) for a, b in pairs)


def measure_seconds(function: Callable[[], str]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--device", default="cuda", help="sfmvit's device")
    parser.add_argument("--torch-device", default="cuda")
    parser.add_argument("--size", choices=SIZES, default="giant")
    parser.add_argument("--seconds", type=int, default=120, help="the video's duration")
    args = parser.parse_args()
    weights = ensure_checkpoint(args.size, args.cases)
    sfmvit_arguments, torch_arguments = (
        ["--model", weights, "--device", args.device],
        ["--device", args.torch_device],
    )

    video, boxes = write_test_video(args.cases, 1)
    detect = ["sfmvit", "detect", video, "--boxes", boxes]
    expected = run_command(*detect, "--model", weights, "--device", "cpu", "--precision", "f32")
    errors = {}
    for precision, tolerance in TOLERANCES.items():
        errors[precision] = compute_max_score_error(
            expected, run_command(*detect, *sfmvit_arguments, "--precision", precision)
        )
        print(
            f"Largest change of a score, {precision}: {errors[precision]:.1e} (limit {tolerance})"
        )

    seconds = json.loads(run_command("sfmvit", "bench", *sfmvit_arguments, "--json"))["seconds"]
    print(f"One clip, sfmvit: {seconds:.3g} s", flush=True)
    peers = run_oracle("time_peers.py", args.size, "published-f32", "torch-bf16", *torch_arguments)
    for peer in map(json.loads, peers.splitlines()):
        print(f"One clip, {peer['engine']}: {peer['seconds']:.3g} s", flush=True)

    video, boxes = write_test_video(args.cases, args.seconds)
    sfmvit_csv, torch_csv = args.cases / "ours.csv", args.cases / "theirs.csv"
    for attempt in ("first", "second"):
        seconds = measure_seconds(
            lambda: run_command(
                "sfmvit", "detect", video, "--boxes", boxes, *sfmvit_arguments, f"-o{sfmvit_csv}"
            )
        )
        print(f"Video to csv, sfmvit, {attempt} run: {seconds:.3g} s", flush=True)
    files = [weights, video, boxes, str(torch_csv)]
    seconds = measure_seconds(
        lambda: run_oracle("detect_torch.py", args.size, *files, *torch_arguments)
    )
    error = compute_max_score_error(sfmvit_csv.read_text(), torch_csv.read_text())
    print(f"Video to csv, PyTorch: {seconds:.3g} s, with scores within {error:.1e} of ours")
    if any(errors[precision] > tolerance for precision, tolerance in TOLERANCES.items()):
        raise SystemExit("The device's scores differ from the CPU's")


if __name__ == "__main__":
    main()
