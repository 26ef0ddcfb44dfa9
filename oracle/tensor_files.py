"""Writing tensors in the layouts that the Rust tests read."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save_file


def save_tensors(path: Path, tensors: Mapping[str, torch.Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Copies, because safetensors rejects strided or shared storage.
    memory_format = torch.contiguous_format
    save_file(
        {name: t.detach().clone(memory_format=memory_format) for name, t in tensors.items()}, path
    )


def to_channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.movedim(1, -1)


def to_channels_first(x: torch.Tensor) -> torch.Tensor:
    return x.movedim(-1, 1)
