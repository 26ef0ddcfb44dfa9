"""Measure an open-vocabulary model on JHMDB, PETS 2009 and a set of fights.

    python benches/open_vocabulary.py --work DIR [--jhmdb DIR] [--pets VIDEO] [--fights DIR]

`sfmvit` and `ffmpeg` must be on the PATH, and NumPy installed. `--jhmdb` holds `JHMDB-GT.pkl` and
`videos/<class>/<name>.mp4`; the pickle is loaded by Python, so use only one that you trust.
`--fights` holds `test/calm` and `test/fight`.
"""

import argparse
import csv
import json
import pickle
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

# In the order of JHMDB's classes.
JHMDB_PHRASES = [
    "brushing their hair",
    "catching a ball",
    "clapping hands",
    "climbing stairs",
    "swinging a golf club",
    "jumping",
    "kicking a ball",
    "picking something up from the ground",
    "pouring a drink",
    "doing pull-ups",
    "pushing something",
    "running",
    "shooting a basketball",
    "shooting a bow and arrow",
    "shooting a gun",
    "sitting down",
    "standing up",
    "swinging a baseball bat",
    "throwing something",
    "walking",
    "waving a hand",
]
ALARMING_PHRASES = [
    "falling down",
    "collapsing",
    "lying on the ground",
    "fighting",
    "punching someone",
    "kicking someone",
    "attacking someone",
    "stealing",
    "vandalizing",
    "breaking a window",
    "climbing a fence",
    "holding a gun",
    "shooting a gun",
    "holding a knife",
    "running away",
]
FIGHT_PHRASES = ["walking", "punching someone"]
JHMDB_FPS = 30
THRESHOLD = 0.5


def run_command(*arguments: object) -> str:
    return subprocess.check_output([str(argument) for argument in arguments], text=True)


def read_rows(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines()))


def write_rows(path: Path, rows: list[list[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def write_jhmdb_dataset(source: Path, dataset: Path, split: str) -> dict[str, tuple[float, int]]:
    """Split 1 in AVA form, with each clip's middle frame. Returns each clip's time and class."""
    annotations = pickle.loads((source / "JHMDB-GT.pkl").read_bytes(), encoding="latin1")
    (dataset / "videos").mkdir(parents=True, exist_ok=True)
    (dataset / "labels.txt").write_text("\n".join(JHMDB_PHRASES))
    rows: list[list[object]] = []
    clips = {}
    for index, name in enumerate(sorted(annotations[f"{split}_videos"][0])):
        ((action, (tube, *_)),) = annotations["gttubes"][name].items()
        frame, *corners = map(float, tube[len(tube) // 2])
        height, width = annotations["resolution"][name]
        box = [
            min(max(value / size, 0), 1)
            for value, size in zip(corners, [width, height] * 2, strict=True)
        ]
        # The middle of the frame's display time is robust to rounding.
        video_id, time = f"clip{index}", round((frame - 0.5) / JHMDB_FPS, 3)
        link = dataset / "videos" / f"{video_id}.mp4"
        link.unlink(missing_ok=True)
        link.symlink_to((source / "videos" / f"{name}.mp4").resolve())
        rows.append([video_id, time, *box, action + 1, 0])
        clips[video_id] = (time, action)
    write_rows(dataset / "val.csv", rows)
    return clips


def detect_people(dataset: Path, clips: dict[str, tuple[float, int]], work_directory: Path) -> Path:
    """The default detector's boxes on each clip's keyframe."""
    for video_id, (time, _) in clips.items():
        (work_directory / "keyframes" / video_id).mkdir(parents=True, exist_ok=True)
        video, image = (
            dataset / "videos" / f"{video_id}.mp4",
            work_directory / "keyframes" / video_id / "1.png",
        )
        selection = f"select=eq(n\\,{int(time * JHMDB_FPS)})"
        run_command(
            "ffmpeg", "-y", "-v", "error", "-i", video, "-vf", selection, "-frames:v", 1, image
        )
    rows = csv.reader(
        run_command(
            "sfmvit", "people", *(work_directory / "keyframes" / name for name in clips)
        ).splitlines()
    )
    write_rows(
        work_directory / "people.csv", [[row[0], clips[row[0]][0], *row[2:]] for row in rows]
    )
    return work_directory / "people.csv"


def measure_jhmdb(source: Path, split: str, model: str, work_directory: Path) -> None:
    dataset, output = work_directory / f"jhmdb-{split}", work_directory / "jhmdb.csv"
    clips = write_jhmdb_dataset(source, dataset, split)
    test_command = ["sfmvit", "test", "--model", model, "--data", dataset, "--json"]
    print(
        f"JHMDB, ground-truth boxes: {json.loads(run_command(*test_command, '-o', output))['map']:.3f}"
    )

    scores = defaultdict[str, dict[int, float]](dict)
    for video_id, *_, action, score in read_rows(output):
        scores[video_id][int(action) - 1] = float(score)
    recalls = []
    for index, phrase in enumerate(JHMDB_PHRASES):
        positives = [scores[name] for name, (_, action) in clips.items() if action == index]
        negatives = [scores[name] for name, (_, action) in clips.items() if action != index]
        # Other requested actions never move a score across 0.5, so one run measures them all.
        recall, false_positive_rate = (
            sum(row[index] >= THRESHOLD for row in rows) / len(rows)
            for rows in (positives, negatives)
        )
        top_counts = Counter(JHMDB_PHRASES[max(row, key=row.__getitem__)] for row in positives)
        print(
            f"  {phrase}: {recall:.0%} reach 0.5, {false_positive_rate:.1%} of other clips; {top_counts.most_common(3)}"
        )
        recalls.append(recall)
    print(
        f"JHMDB, clips that reach 0.5, mean over classes: {sum(recalls) / len(recalls):.1%}",
        flush=True,
    )
    result = json.loads(
        run_command(*test_command, "--boxes", detect_people(dataset, clips, work_directory))
    )
    print(f"JHMDB, the default detector's boxes: {result['map']:.3f}", flush=True)


def measure_pets(video: Path, model: str, work_directory: Path) -> None:
    phrases = [*ALARMING_PHRASES, "walking"]
    output, actions = work_directory / "pets.csv", ",".join(phrases)
    run_command("sfmvit", "detect", video, "--model", model, "--actions", actions, "-o", output)
    rows = read_rows(output)
    for index, phrase in enumerate(phrases, 1):
        scores = [float(row[7]) for row in rows if int(row[6]) == index]
        count = sum(score >= THRESHOLD for score in scores)
        print(f"PETS, {phrase}: {count} of {len(scores)} reach 0.5", flush=True)


def measure_fights(dataset: Path, model: str, work_directory: Path) -> None:
    (work_directory / "fights.txt").write_text("\n".join(FIGHT_PHRASES))
    test_command = [
        "sfmvit",
        "test",
        "--model",
        model,
        "--data",
        dataset,
        "--labels",
        work_directory / "fights.txt",
    ]
    print(
        f"Fights, top-1: {json.loads(run_command(*test_command, '--json'))['top1']:.3f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="for intermediate files")
    parser.add_argument("--model", default="sfmvit-open")
    parser.add_argument("--jhmdb", type=Path)
    parser.add_argument(
        "--split", choices=["train", "test"], default="test", help="the JHMDB split"
    )
    parser.add_argument("--pets", type=Path)
    parser.add_argument("--fights", type=Path)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.jhmdb:
        measure_jhmdb(args.jhmdb, args.split, args.model, args.work)
    if args.pets:
        measure_pets(args.pets, args.model, args.work)
    if args.fights:
        measure_fights(args.fights, args.model, args.work)


if __name__ == "__main__":
    main()
