"""SFMViT as plain PyTorch functions over a checkpoint in the authors' key layout.

It is the numerical oracle and the speed baseline. It applies no algebraic simplification, so it
shows what the published model computes.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

VIT = "module.backbone.submodule."
CNN = "module.backbone.module."
HEAD = "module.head.module."

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class ModelSize:
    """The defaults are the paper's model."""

    image_size: int = 224
    frame_count: int = 32
    patch_size: int = 14
    dim: int = 1408
    depth: int = 40
    head_count: int = 16
    mlp_dim: int = 6144
    stem_channels: int = 64
    block_counts: tuple[int, ...] = (3, 4, 6, 3)
    reduced_channels: int = 1024
    hidden_channels: int = 512
    class_count: int = 50


SIZES = {
    "giant": ModelSize(),
    "giant-2": ModelSize(depth=2),
    "small": ModelSize(dim=384, depth=12, head_count=6, mlp_dim=1536),
    "micro": ModelSize(
        image_size=96,
        frame_count=8,
        patch_size=12,
        dim=24,
        depth=2,
        head_count=2,
        mlp_dim=48,
        stem_channels=8,
        block_counts=(1, 2, 1, 1),
        reduced_channels=16,
        hidden_channels=8,
        class_count=5,
    ),
}


def get_tensor_shapes(size: ModelSize) -> dict[str, tuple[int, ...]]:
    """Returns the shape of every tensor in a checkpoint, by name."""
    shapes: dict[str, tuple[int, ...]] = {}

    def add_affine(name: str, out_channels: int, *input_shape: int) -> None:
        shapes[name + ".weight"], shapes[name + ".bias"] = (
            (out_channels, *input_shape),
            (out_channels,),
        )

    def add_batch_norm(name: str, channels: int) -> None:
        for suffix in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{name}.{suffix}"] = (channels,)
        shapes[name + ".num_batches_tracked"] = ()

    def add_conv_bn(conv: str, norm: str, *shape: int) -> None:
        shapes[CNN + conv + ".weight"] = shape
        add_batch_norm(CNN + norm, shape[0])

    dim = size.dim
    add_affine(VIT + "patch_embed.proj", dim, 3, 2, size.patch_size, size.patch_size)
    for i in range(size.depth):
        prefix = f"{VIT}blocks.{i}."
        add_affine(prefix + "norm1", dim)
        add_affine(prefix + "norm2", dim)
        shapes[prefix + "attn.qkv.weight"] = (3 * dim, dim)
        shapes[prefix + "attn.q_bias"] = shapes[prefix + "attn.v_bias"] = (dim,)
        add_affine(prefix + "attn.proj", dim, dim)
        add_affine(prefix + "mlp.fc1", size.mlp_dim, dim)
        add_affine(prefix + "mlp.fc2", dim, size.mlp_dim)
    add_affine(VIT + "fc_norm", dim)  # stored, never used
    add_affine(VIT + "head", 80, dim)  # stored, never used

    widths = {"slow": size.stem_channels, "fast": size.stem_channels // 8}
    add_conv_bn("slow_conv1", "slow_bn1", widths["slow"], 3, 1, 7, 7)
    add_conv_bn("fast_conv1", "fast_bn1", widths["fast"], 3, 5, 7, 7)
    for stage, block_count in enumerate(size.block_counts):
        lateral = f"Tconv{stage + 1}"
        add_conv_bn(lateral + ".0", lateral + ".1", 2 * widths["fast"], widths["fast"], 7, 1, 1)
        widths["slow"] += 2 * widths["fast"]
        for pathway, inner_channels in (
            ("slow", size.stem_channels << stage),
            ("fast", size.stem_channels // 8 << stage),
        ):
            temporal_kernel_size = 1 if pathway == "slow" and stage < 2 else 3
            for i in range(block_count):
                prefix = f"{pathway}_res{stage + 1}.{i}."
                add_conv_bn(
                    prefix + "conv1",
                    prefix + "bn1",
                    inner_channels,
                    widths[pathway],
                    temporal_kernel_size,
                    1,
                    1,
                )
                add_conv_bn(
                    prefix + "conv2", prefix + "bn2", inner_channels, inner_channels, 1, 3, 3
                )
                add_conv_bn(
                    prefix + "conv3", prefix + "bn3", 4 * inner_channels, inner_channels, 1, 1, 1
                )
                if i == 0:
                    add_conv_bn(
                        prefix + "downsample.0",
                        prefix + "downsample_bn",
                        4 * inner_channels,
                        widths[pathway],
                        1,
                        1,
                        1,
                    )
                widths[pathway] = 4 * inner_channels

    reduced_channels, hidden_channels = size.reduced_channels, size.hidden_channels
    add_batch_norm(HEAD + "BN_vit", dim)
    add_affine(HEAD + "conv_auto", dim, dim, 1, 3, 3)
    shapes[HEAD + "conv_reduce.weight"] = (
        reduced_channels,
        widths["slow"] + widths["fast"] + dim,
        1,
        1,
    )
    shapes[HEAD + "conv1.weight"] = (hidden_channels, 2 * reduced_channels, 1, 1)
    shapes[HEAD + "conv2.weight"] = (hidden_channels, hidden_channels, 3, 3)
    for i in range(2):
        for conv in ("conv_q", "conv_k", "conv_v", "conv"):
            shapes[f"{HEAD}hr2o.{i}.{conv}.weight"] = (hidden_channels, hidden_channels, 3, 3)
        add_affine(f"{HEAD}hr2o.{i}.norm", hidden_channels)
    shapes[HEAD + "fc1.weight"] = (hidden_channels, reduced_channels)
    shapes[HEAD + "fc2.weight"] = (size.class_count, 2 * hidden_channels)
    return shapes


def generate_noise(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """Uniform values in [-1, 1) that depend on the name alone."""
    samples = np.random.default_rng(zlib.crc32(name.encode())).random(shape, dtype=np.float32)
    return torch.from_numpy(samples * 2 - 1)


def create_seeded_tensor(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """Values with which every tensor affects the output and activations stay near unit scale."""
    if not shape:
        return torch.tensor(0)
    if len(shape) > 1:
        return generate_noise(name, shape) * float(3 / np.prod(shape[1:])) ** 0.5
    if name.endswith(("weight", "running_var")):
        return 1 + 0.3 * generate_noise(name, shape)
    return 0.2 * generate_noise(name, shape)


def create_seeded_weights(size: ModelSize) -> Weights:
    return {
        name: create_seeded_tensor(name, shape) for name, shape in get_tensor_shapes(size).items()
    }


def create_seeded_state(model: torch.nn.Module) -> Weights:
    """A state dict for any module, with no norm or bias at its identity value."""
    return {
        name: create_seeded_tensor(name, tuple(t.shape)) for name, t in model.state_dict().items()
    }


def create_seeded_input(size: ModelSize, actor_count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """One normalised clip [1, 3, T, H, W] and its boxes [N, 4] as x1, y1, x2, y2 in 0..1."""
    coarse = generate_noise("clip.coarse", (1, 3, 4, 6, 6))
    clip_shape = (size.frame_count, size.image_size, size.image_size)
    clip = 2 * F.interpolate(coarse, clip_shape, mode="trilinear") + 0.5 * generate_noise(
        "clip", (1, 3, *clip_shape)
    )
    uniform = (generate_noise("boxes", (actor_count, 4)) + 1) / 2
    top_left = 0.6 * uniform[:, :2]
    return clip, torch.cat([top_left, (top_left + 0.03 + 0.7 * uniform[:, 2:]).clamp(max=1)], 1)


def compute_position_embedding(token_count: int, dim: int) -> torch.Tensor:
    channel = torch.arange(dim, dtype=torch.float64)
    angle = torch.arange(token_count)[:, None] / 10000 ** ((channel - channel % 2) / dim)
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos()).float()


def forward_vit(
    w: Weights,
    size: ModelSize,
    clip: torch.Tensor,
    position_embedding: torch.Tensor,
    fused_attention: bool,
) -> torch.Tensor:
    def get_affine(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return w[f"{VIT}{name}.weight"], w[f"{VIT}{name}.bias"]

    grid = F.conv3d(
        clip, *get_affine("patch_embed.proj"), stride=(2, size.patch_size, size.patch_size)
    )
    x = grid.flatten(2).mT + position_embedding
    for i in range(size.depth):
        prefix = f"blocks.{i}."
        q_bias, v_bias = w[VIT + prefix + "attn.q_bias"], w[VIT + prefix + "attn.v_bias"]
        y = F.layer_norm(x, (size.dim,), *get_affine(prefix + "norm1"), eps=1e-6)
        y = F.linear(
            y, w[VIT + prefix + "attn.qkv.weight"], torch.cat([q_bias, 0 * q_bias, v_bias])
        )
        q, k, v = (
            projection.unflatten(2, (size.head_count, -1)).transpose(1, 2)
            for projection in y.chunk(3, 2)
        )
        if fused_attention:
            y = F.scaled_dot_product_attention(q, k, v)
        else:
            y = (q * (size.dim // size.head_count) ** -0.5 @ k.mT).softmax(-1) @ v
        x = x + F.linear(y.transpose(1, 2).flatten(2), *get_affine(prefix + "attn.proj"))
        y = F.layer_norm(x, (size.dim,), *get_affine(prefix + "norm2"), eps=1e-6)
        x = x + F.linear(
            F.gelu(F.linear(y, *get_affine(prefix + "mlp.fc1"))), *get_affine(prefix + "mlp.fc2")
        )
    return x.mT.reshape(grid.shape)


def apply_batch_norm(
    w: Weights, name: str, x: torch.Tensor, training: bool = False
) -> torch.Tensor:
    mean, variance = w[name + ".running_mean"], w[name + ".running_var"]
    return F.batch_norm(x, mean, variance, w[name + ".weight"], w[name + ".bias"], training)


def forward_slowfast(
    w: Weights, size: ModelSize, clip: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    def apply_conv_bn(
        x: torch.Tensor,
        conv: str,
        norm: str,
        stride: tuple[int, ...] = (1, 1, 1),
        dilation: int = 1,
    ) -> torch.Tensor:
        kernel = w[CNN + conv + ".weight"]
        dilations = (1, dilation, dilation)
        padding = tuple(k // 2 * d for k, d in zip(kernel.shape[2:], dilations))
        return apply_batch_norm(
            w, CNN + norm, F.conv3d(x, kernel, None, stride, padding, dilations)
        )

    slow_frame_count = size.frame_count // 4
    slow_indices = [
        i * (size.frame_count - 1) // (slow_frame_count - 1) for i in range(slow_frame_count)
    ]
    pathways = {"slow": clip[:, :, slow_indices], "fast": clip}
    for pathway, x in pathways.items():
        x = apply_conv_bn(x, pathway + "_conv1", pathway + "_bn1", (1, 2, 2)).relu()
        pathways[pathway] = F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
    for stage, block_count in enumerate(size.block_counts, 1):
        lateral = apply_conv_bn(
            pathways["fast"], f"Tconv{stage}.0", f"Tconv{stage}.1", (4, 1, 1)
        ).relu()
        pathways["slow"] = torch.cat([pathways["slow"], lateral], 1)
        for pathway, x in pathways.items():
            for i in range(block_count):
                prefix = f"{pathway}_res{stage}.{i}."
                stride = (1, 2, 2) if i == 0 and stage in (2, 3) else (1, 1, 1)
                y = apply_conv_bn(x, prefix + "conv1", prefix + "bn1").relu()
                y = apply_conv_bn(
                    y, prefix + "conv2", prefix + "bn2", stride, 2 if stage == 4 else 1
                ).relu()
                shortcut = (
                    apply_conv_bn(x, prefix + "downsample.0", prefix + "downsample_bn", stride)
                    if i == 0
                    else x
                )
                x = (apply_conv_bn(y, prefix + "conv3", prefix + "bn3") + shortcut).relu()
            pathways[pathway] = x
    return pathways["slow"], pathways["fast"]


def fuse_features(
    w: Weights, slow: torch.Tensor, fast: torch.Tensor, tokens: torch.Tensor, training: bool = False
) -> torch.Tensor:
    """In training, the ViT's norm uses the batch's statistics and updates those in `w`."""
    tokens = apply_batch_norm(w, HEAD + "BN_vit", tokens, training)
    aligned = F.conv3d(tokens, w[HEAD + "conv_auto.weight"], w[HEAD + "conv_auto.bias"])
    return average_over_time(slow, fast, aligned)


def average_over_time(*feature_maps: torch.Tensor) -> torch.Tensor:
    return torch.cat([feature_map.mean(2) for feature_map in feature_maps], 1)


def apply_roi_align(feature_map: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
    """RoIAlign of a map [1, C, H, W] to [N, C, 7, 7], for boxes in fractions of the frame."""
    rows, columns = feature_map.shape[2:]
    scaled_boxes = boxes * boxes.new_tensor([columns, rows, columns, rows])
    return roi_align(feature_map.float(), [scaled_boxes], 7).to(feature_map.dtype)


def apply_head_conv(w: Weights, name: str, x: torch.Tensor, padding: int = 0) -> torch.Tensor:
    return F.conv2d(x, w[f"{HEAD}{name}.weight"], padding=padding)


def compute_actor_context(
    w: Weights, fused: torch.Tensor, boxes: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """One clip's actor features [N, C] and actor-context maps [N, C, H, W]."""
    context = apply_head_conv(w, "conv_reduce", fused)
    actors = apply_roi_align(context, boxes).amax((2, 3))
    pairs = torch.cat(torch.broadcast_tensors(context, actors[:, :, None, None]), 1)
    maps = apply_head_conv(w, "conv2", apply_head_conv(w, "conv1", pairs).relu()).relu()
    return actors, F.max_pool2d(maps, 3, 2, 1)


def forward_acar(
    w: Weights, fused: torch.Tensor, boxes: torch.Tensor, bank: torch.Tensor | None = None
) -> torch.Tensor:
    """One clip's logits. `bank` holds stored actor-context maps, the same for both blocks."""
    actors, x = compute_actor_context(w, fused, boxes)
    for prefix in ("hr2o.0.", "hr2o.1."):
        memory = x if bank is None else torch.cat([x, bank])
        q = apply_head_conv(w, prefix + "conv_q", x, 1)
        k, v = (apply_head_conv(w, prefix + "conv_" + suffix, memory, 1) for suffix in "kv")
        attention = (torch.einsum("icyx,jcyx->ijyx", q, k) * x.shape[1] ** -0.5).softmax(1)
        y = torch.einsum("ijyx,jcyx->icyx", attention, v)
        y = F.group_norm(y, 1, w[HEAD + prefix + "norm.weight"], w[HEAD + prefix + "norm.bias"])
        x = x + apply_head_conv(w, prefix + "conv", y.relu(), 1)
    actor_features = F.linear(actors, w[HEAD + "fc1.weight"]).relu()
    return F.linear(torch.cat([actor_features, x.mean((2, 3))], 1), w[HEAD + "fc2.weight"])


def forward_acar_batch(w: Weights, fused: torch.Tensor, boxes: list[torch.Tensor]) -> torch.Tensor:
    """The logits of each clip's boxes, one clip after another."""
    return torch.cat([forward_acar(w, *clip) for clip in zip(fused.split(1), boxes, strict=True)])


class Model(torch.nn.Module):
    """Binds weights to the functions above. Unfused attention is the published form."""

    def __init__(self, size: ModelSize, weights: Weights, fused_attention: bool = True) -> None:
        super().__init__()
        self.size, self.weights, self.fused_attention = size, weights, fused_attention
        token_count = size.frame_count // 2 * (size.image_size // size.patch_size) ** 2
        self.position_embedding = compute_position_embedding(token_count, size.dim).to(
            weights[HEAD + "fc2.weight"]
        )

    def forward_stages(self, clip: torch.Tensor, boxes: torch.Tensor) -> dict[str, torch.Tensor]:
        slow, fast = forward_slowfast(self.weights, self.size, clip)
        tokens = forward_vit(
            self.weights, self.size, clip, self.position_embedding, self.fused_attention
        )
        fused = fuse_features(self.weights, slow, fast, tokens)
        logits = forward_acar(self.weights, fused, boxes)
        return {"slow": slow, "fast": fast, "vit": tokens, "fused": fused, "logits": logits}

    def forward(self, clip: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        return self.forward_stages(clip, boxes)["logits"]


class Trainer:
    """The paper's recipe at a constant learning rate, without dropout or augmentation.

    It updates the model's weights in place. The first `exclusive_count` logits share a softmax.
    """

    def __init__(
        self, model: Model, learning_rate: float, weight_decay: float, exclusive_count: int
    ) -> None:
        self.model, self.exclusive_count = model, exclusive_count
        self.trainable_weights = {
            name: tensor.requires_grad_()
            for name, tensor in model.weights.items()
            if name.endswith(("weight", "bias")) and not name.startswith(VIT)
        }
        self.optimizer = torch.optim.SGD(
            self.trainable_weights.values(),
            learning_rate,
            momentum=0.9,
            weight_decay=weight_decay,
            nesterov=True,
        )

    def compute_loss(
        self, clips: torch.Tensor, boxes: list[torch.Tensor], targets: torch.Tensor
    ) -> torch.Tensor:
        w, size = self.model.weights, self.model.size
        with torch.no_grad():
            tokens = forward_vit(
                w, size, clips, self.model.position_embedding, self.model.fused_attention
            )
        fused = fuse_features(w, *forward_slowfast(w, size, clips), tokens, training=True)
        logits = forward_acar_batch(w, fused, boxes).float()
        exclusive_logits, independent_logits = (
            logits[:, : self.exclusive_count],
            logits[:, self.exclusive_count :],
        )
        return F.binary_cross_entropy(
            torch.cat([exclusive_logits.softmax(1), independent_logits.sigmoid()], 1), targets
        )

    def step(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
