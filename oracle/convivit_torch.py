"""ConViViT as an ordinary PyTorch module: the numerical oracle and the speed baseline."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPSILON = 1e-6
STAGE_STRIDES = ((2, 4, 4), (1, 2, 2))
# Indexed by the number of CNN stages, so that a token always covers 2 x 16 x 16 pixels.
PATCH_STRIDES = ((2, 16, 16), (1, 4, 4), (1, 2, 2))

# The axis that attention runs over. With "split", half of the heads use space and half use time.
AttentionAxis = Literal["space", "time", "split", "all"]
VARIANTS: dict[str, tuple[AttentionAxis, ...]] = {
    "self": ("space", "time"),
    "dot": ("split",),
    "joint": ("all",),
}


@dataclass(frozen=True)
class Config:
    width: int
    depth: int
    head_count: int
    image_size: int = 224
    frame_count: int = 16
    stages: tuple[int, ...] = (64, 128)
    depthwise: bool = False
    attention: str = "self"


PRESETS = {
    "convivit-tiny": Config(width=192, depth=4, head_count=3, image_size=112),
    "convivit-small": Config(width=384, depth=12, head_count=6),
    "convivit-base": Config(width=768, depth=12, head_count=12),
}


def create_position_conv(channels: int) -> nn.Conv3d:
    return nn.Conv3d(channels, channels, 3, padding=1, groups=channels)


def apply_channel_norm(norm: nn.Module, x: Tensor) -> Tensor:
    return norm(x.movedim(1, -1)).movedim(-1, 1)


class Stage(nn.Module):
    def __init__(
        self, in_channels: int, channels: int, stride: tuple[int, int, int], depthwise: bool
    ) -> None:
        super().__init__()
        inner_channels = channels // 4
        self.shrink = nn.Conv3d(in_channels, channels, stride, stride)
        self.shrink_norm = nn.LayerNorm(channels, EPSILON)
        self.position = create_position_conv(channels)
        self.norm = nn.LayerNorm(channels, EPSILON)
        self.reduce = nn.Conv3d(channels, inner_channels, 1)
        self.mix = nn.Conv3d(
            inner_channels, inner_channels, 5, padding=2, groups=inner_channels if depthwise else 1
        )
        self.expand = nn.Conv3d(inner_channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = apply_channel_norm(self.shrink_norm, self.shrink(x))
        x = x + self.position(x)
        return x + self.expand(F.gelu(self.mix(self.reduce(apply_channel_norm(self.norm, x)))))


def compute_attention(q: Tensor, k: Tensor, v: Tensor, attention_axis: AttentionAxis) -> Tensor:
    """Attention over [batch, time, position, head, channel]."""
    if attention_axis == "split":
        (q0, q1), (k0, k1), (v0, v1) = (x.chunk(2, 3) for x in (q, k, v))
        return torch.cat(
            [compute_attention(q0, k0, v0, "space"), compute_attention(q1, k1, v1, "time")], 3
        )
    if attention_axis == "time":
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        return compute_attention(q, k, v, "space").transpose(1, 2)
    shape, axis = q.shape, 0 if attention_axis == "space" else 1
    q, k, v = (x.flatten(axis, axis + 1).transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(shape)


class Attention(nn.Module):
    def __init__(self, width: int, head_count: int, attention_axis: AttentionAxis) -> None:
        super().__init__()
        self.head_count, self.attention_axis = head_count, attention_axis
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width)
        self.output = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            projection(x).unflatten(3, (self.head_count, -1))
            for projection in (self.query, self.key, self.value)
        )
        return self.output(compute_attention(q, k, v, self.attention_axis).flatten(3))


class AttentionLayer(nn.Module):
    """Pre-norm attention with a residual connection."""

    def __init__(self, width: int, head_count: int, attention_axis: AttentionAxis) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, EPSILON)
        self.attention = Attention(width, head_count, attention_axis)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.attention(self.norm(x))


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 4 * width)
        self.down = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.gelu(self.up(x)))


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        attention_axes = VARIANTS[config.attention]
        self.looks = nn.Sequential(
            *(AttentionLayer(config.width, config.head_count, axis) for axis in attention_axes)
        )
        self.mlp_norm = nn.LayerNorm(config.width, EPSILON)
        self.mlp = Mlp(config.width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.looks(x)
        return x + self.mlp(self.mlp_norm(x))


class Encoder(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        channels = (3, *config.stages)
        shapes = zip(channels, config.stages, STAGE_STRIDES)
        self.stages = nn.Sequential(*(Stage(*shape, config.depthwise) for shape in shapes))
        patch_size = PATCH_STRIDES[len(config.stages)]
        self.embed = nn.Conv3d(channels[-1], config.width, patch_size, patch_size)
        self.position = create_position_conv(config.width)
        self.blocks = nn.Sequential(*(Block(config) for _ in range(config.depth)))
        self.norm = nn.LayerNorm(config.width, EPSILON)

    def forward(self, clips: Tensor) -> Tensor:
        """From [batch, 3, time, height, width] to [batch, time, position, channel]."""
        x = self.embed(self.stages(clips))
        x = x + self.position(x)
        return self.norm(self.blocks(x.movedim(1, -1).flatten(2, 3)))


class ConViViT(nn.Module):
    def __init__(self, config: Config, class_count: int) -> None:
        super().__init__()
        self.encoder = Encoder(config)
        self.classifier = nn.Linear(config.width, class_count)

    def forward(self, clips: Tensor) -> Tensor:
        return self.classifier(self.encoder(clips).mean((1, 2)))
