"""Measure the linear probe on JHMDB, a set of fights and a set of falls.

    python benches/probe.py --work DIR [--jhmdb DIR] [--shots DIR] [--fights DIR] [--falls DIR]

`sfmvit` must be on the PATH, and `--work` must have no runs yet. `--jhmdb` and `--shots` hold
`JHMDB-GT.pkl` and `videos`. `--fights` holds `train` and `test`, with a directory for each class.
`--falls` holds `spans.csv` and `videos`, whose names start with the person and a hyphen.
"""

import argparse
import csv
import itertools
import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

SEEDS = [0, 1, 2]
THRESHOLD = 0.5


def run_sfmvit(*arguments: object) -> Any:
    command = ["sfmvit", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command, text=True))


def train_and_test(
    data: list[object], run: Path, training: list[object], testing: list[object]
) -> Any:
    print(f"{run.name}, held out:", run_sfmvit("train", "--data", *data, "--out", run, *training))
    return run_sfmvit("test", "--data", *data, "--model", run, *testing)


def measure_jhmdb(dataset: Path, splits: list[int], work_directory: Path) -> None:
    for split in splits:
        run = work_directory / f"jhmdb-{split}"
        result = train_and_test([dataset, "--split", split], run, [], ["--detector", "detr"])
        print(f"JHMDB split {split}:", {key: result[key] for key in ["map", "video_map", "top1"]})


def measure_top1(
    name: str, dataset: Path, training: list[object], testing: list[object], work_directory: Path
) -> None:
    scores = []
    for seed in SEEDS:
        run = work_directory / f"{name}-{seed}"
        scores.append(train_and_test([dataset], run, [*training, "--seed", seed], testing)["top1"])
        print(f"{name}, seed {seed}: top-1 {scores[-1]:.3f}", flush=True)
    print(f"{name}: mean top-1 {statistics.mean(scores):.3f}")


def list_events(scores: dict[float, float]) -> list[list[float]]:
    """The times of each run of keyframes that reach the threshold."""
    runs = itertools.groupby(sorted(scores), key=lambda time: scores[time] >= THRESHOLD)
    return [list(times) for is_event, times in runs if is_event]


def measure_falls(source: Path, work_directory: Path) -> None:
    with (source / "spans.csv").open() as file:
        spans = {row["video"]: row for row in csv.DictReader(file)}
    videos = sorted(path.stem for path in (source / "videos").iterdir())
    found_count = false_count = 0
    for person in sorted({video.split("-")[0] for video in videos}):
        dataset, output = work_directory / f"falls-{person}", work_directory / f"falls-{person}.csv"
        dataset.mkdir()
        (dataset / "videos").symlink_to((source / "videos").resolve())
        tested = [video for video in videos if video.startswith(f"{person}-")]
        for split, names in [("train", set(videos) - set(tested)), ("test", set(tested))]:
            rows = [",".join(spans[name].values()) if name in spans else name for name in names]
            (dataset / f"{split}.csv").write_text(
                "\n".join(["video,start,end,action", *sorted(rows)])
            )
        train_and_test([dataset], work_directory / f"without-{person}", [], ["-o", output])

        scores = defaultdict[str, dict[float, float]](lambda: defaultdict(float))
        for video, time, *_, score in csv.reader(output.read_text().splitlines()):
            scores[video][float(time)] = max(scores[video][float(time)], float(score))
        for video in tested:
            # A span lasts until its video ends.
            start = float(spans[video]["start"]) if video in spans else float("inf")
            events = list_events(scores[video])
            found_count += any(times[-1] >= start for times in events)
            false_count += sum(times[-1] < start for times in events)
            print(
                f"{video}: starts at {start}, events {[(times[0], times[-1]) for times in events]}"
            )
    print(f"Falls: {found_count} of {len(spans)} found, {false_count} false events")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="for the runs")
    parser.add_argument("--jhmdb", type=Path, help="train on all training clips")
    parser.add_argument("--splits", type=int, nargs="+", default=[1], help="for --jhmdb")
    parser.add_argument("--shots", type=Path, help="train on 5 clips a class of JHMDB's split 1")
    parser.add_argument("--fights", type=Path)
    parser.add_argument("--falls", type=Path)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.jhmdb:
        measure_jhmdb(args.jhmdb, args.splits, args.work)
    if args.shots:
        measure_top1("shots", args.shots, ["--shots", 5], ["--detector", "detr"], args.work)
    if args.fights:
        measure_top1("fights", args.fights, [], [], args.work)
    if args.falls:
        measure_falls(args.falls, args.work)


if __name__ == "__main__":
    main()
