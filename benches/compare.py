"""Time sfmvit and its peers back to back, and print the table of docs/performance.md.

    python benches/compare.py --cases DIR small giant-2 giant detr convivit training

`sfmvit` must be on the PATH, and the packages of oracle/README.md installed. Checkpoints and
exports are written to DIR if they are not there. Run it on an idle machine.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ORACLE = Path(__file__).resolve().parent.parent / "oracle"
SIZES = ("small", "giant-2", "giant")


def run_command(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_oracle(script: str, *arguments: str) -> str:
    return run_command(sys.executable, str(ORACLE / script), *arguments)


def ensure_checkpoint(size: str, cases: Path) -> str:
    path = cases / size / "ckpt.pth.tar"
    if not path.exists():
        run_oracle("write_case.py", size, str(path.parent))
    return str(path)


def describe_cpu() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def list_workloads(name: str, cases: Path) -> list[tuple[str, list[str], list[str]]]:
    """Returns each workload's title, sfmvit's arguments, and the peer script with its arguments."""
    if name in SIZES:
        peers = ["time_peers.py", name, f"--exports={cases / name}"]
        return [(f"SFMViT `{name}`", ["--model", ensure_checkpoint(name, cases)], peers)]
    if name == "detr":
        return [("DETR, 1333 x 750", ["--model", "detr"], ["time_detr.py"])]
    if name == "training":
        sfmvit_arguments = ["--model", "sfmvit-small", "--training"]
        return [("`sfmvit-small`, training step", sfmvit_arguments, ["time_training.py", "small"])]
    sfmvit_arguments, peers = ["--model", "convivit-small"], ["time_convivit.py", "convivit-small"]
    return [
        ("`convivit-small`", sfmvit_arguments, [*peers, "--only=inference"]),
        (
            "`convivit-small`, training step",
            [*sfmvit_arguments, "--training"],
            [*peers, "--only=training"],
        ),
    ]


def time_engines(
    sfmvit_arguments: list[str], script: list[str], args: argparse.Namespace
) -> dict[str, float]:
    """Each engine's median seconds."""
    seconds = {}
    for precision in args.precisions.split(","):
        if precision in ("int8", "int7") and "--training" in sfmvit_arguments:
            continue
        flags = ["--precision", precision, "--runs", args.runs, "--json"]
        timing = json.loads(run_command("sfmvit", "bench", *sfmvit_arguments, *flags))
        seconds[f"sfmvit {precision}"] = timing["seconds"]
    supports_all_engines = script[0] == "time_peers.py"
    engines = [
        peer for peer in args.peers.split(",") if supports_all_engines or peer.startswith("torch")
    ]
    flags = ["--runs", args.runs, *["--no-warm-up"] * args.no_warm_up]
    for line in map(json.loads, run_oracle(*script, *engines, *flags).splitlines()):
        seconds[line["engine"]] = line["seconds"]
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="+", choices=[*SIZES, "detr", "convivit", "training"])
    parser.add_argument("--cases", type=Path, required=True)
    parser.add_argument("--precisions", default="auto", help="sfmvit's precisions, comma-separated")
    parser.add_argument("--peers", default="torch-f32,torch-bf16", help="OpenVINO runs only SFMViT")
    parser.add_argument("--runs", default="3")
    parser.add_argument("--rounds", type=int, default=1, help="the fastest round is reported")
    parser.add_argument("--no-warm-up", action="store_true", help="for the peers")
    args = parser.parse_args()
    precisions, peers = args.precisions.split(","), args.peers.split(",")

    packages = {"torch", *(peer.split("-")[0] for peer in peers)} - {"published", "compile"}
    versions = [f"{package} {version(package)}" for package in sorted(packages)]
    print(", ".join([describe_cpu(), run_command("sfmvit", "--version").strip(), *versions]) + "\n")
    columns = [f"sfmvit {precision}" for precision in precisions] + peers
    print("| Seconds | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for title, sfmvit_arguments, script in (
        workload for name in args.works for workload in list_workloads(name, args.cases)
    ):
        rounds = []
        for _ in range(args.rounds):
            rounds.append(time_engines(sfmvit_arguments, script, args))
            print(title, rounds[-1], file=sys.stderr)
        min_seconds = {engine: min(timings[engine] for timings in rounds) for engine in rounds[0]}
        cells = (
            f"{min_seconds[column]:.3g}" if column in min_seconds else "" for column in columns
        )
        print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
