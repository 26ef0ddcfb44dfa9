"""Helpers shared by the seeded fixtures and the cases with published weights."""

from collections.abc import Callable

import torch

from tensor_files import to_channels_first, to_channels_last


def normalize_image(pixels: torch.Tensor) -> torch.Tensor:
    """From [H, W, 3] in 0..255 to a batch of one, with ImageNet's statistics."""
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return to_channels_first(((pixels / 255 - mean) / std)[None])


def create_image_case(
    pixels: torch.Tensor, dinov2: torch.nn.Module, resnet: Callable[[torch.Tensor], torch.Tensor]
) -> dict[str, torch.Tensor]:
    """A square image and both models' feature maps, each [H, W, C]."""
    image = normalize_image(pixels)
    patches = dinov2(image).last_hidden_state[0, 1:]
    grid_size = round(len(patches) ** 0.5)
    return {
        "pixels": pixels,
        "dinov2": patches.unflatten(0, (grid_size, grid_size)),
        "resnet": to_channels_last(resnet(image))[0],
    }
