"""Options, timing and output shared by the timing scripts."""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def create_timer_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-warm-up", action="store_true", help="time the first pass too")
    return parser


def add_engine_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("engines", nargs="+", choices=["torch-f32", "torch-bf16"])


def get_dtype(engine: str) -> torch.dtype:
    return DTYPES[engine.split("-")[1]]


def create_autocast(engine: str) -> torch.autocast:
    """Training keeps its weights in f32, since bf16 would round small updates away."""
    return torch.autocast("cpu", torch.bfloat16, enabled=get_dtype(engine) == torch.bfloat16)


def to_optimized_layout(tensor: torch.Tensor) -> torch.Tensor:
    """Channels last for clips and 3D kernels."""
    return tensor.to(memory_format=torch.channels_last_3d) if tensor.dim() == 5 else tensor


def measure_median(run: Callable[[], object], args: argparse.Namespace) -> tuple[float, object]:
    """Returns the median duration of `run` in seconds, and its last result."""
    if not args.no_warm_up:
        run()
    seconds = []
    for _ in range(args.runs):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def print_timing(engine: str, seconds: float, **details: object) -> None:
    print(json.dumps({"engine": engine, "seconds": round(seconds, 4), **details}), flush=True)
