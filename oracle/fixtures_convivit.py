"""Fixtures for each ConViViT variant: logits and gradients, in the Rust crate's layout."""

from pathlib import Path

import torch
import torch.nn.functional as F

from convivit_torch import Config, ConViViT
from sfmvit_torch import create_seeded_state, generate_noise
from tensor_files import save_tensors, to_channels_first, to_channels_last

CASES = {
    "self": Config(width=8, depth=2, head_count=2, attention="self", stages=(8, 12)),
    "dot": Config(width=8, depth=2, head_count=2, attention="dot", stages=(8,), depthwise=True),
    "joint": Config(width=8, depth=2, head_count=2, attention="joint", stages=()),
}


def to_rust_layout(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Depth-wise kernels become [t, h, w, C]; other kernels and matrices [out, t, h, w, in]."""
    if tensor.dim() == 1:
        return tensor
    if tensor.dim() == 2:
        return tensor[:, None, None, None]
    if name.endswith(("position.weight", "depthwise.weight")):
        return tensor[:, 0].movedim(0, -1)
    return to_channels_last(tensor)


def write_fixtures(root: Path) -> None:
    for case, config in CASES.items():
        model = ConViViT(config, class_count=3)
        model.load_state_dict(create_seeded_state(model))
        clips = (2 * generate_noise("clips." + case, (2, 6, 32, 48, 3))).half()
        logits = model(to_channels_first(clips.float()))
        F.cross_entropy(logits, torch.tensor([0, 2])).backward()

        tensors = {"clips": clips, "logits": logits}
        for name, weight in model.named_parameters():
            name = name.replace(".mix.", ".depthwise." if config.depthwise else ".dense.")
            assert weight.grad is not None
            tensors["weight/" + name] = to_rust_layout(name, weight)
            tensors["gradient/" + name] = to_rust_layout(name, weight.grad)
        save_tensors(root / f"convivit/{case}.safetensors", tensors)
