"""Fixtures for SFMViT at the `micro` size: inference, RoIAlign and training."""

from pathlib import Path

import torch
import torch.nn.functional as F

import sfmvit_torch as sfmvit
from sfmvit_torch import HEAD, SIZES, Model, Trainer, Weights, create_seeded_weights, generate_noise
from tensor_files import save_tensors, to_channels_first, to_channels_last

MICRO = SIZES["micro"]

EDGE_CASE_BOXES = [
    [0.21, 0.13, 0.64, 0.87],  # inside the frame
    [0.0, 0.0, 1.0, 1.0],  # the whole frame
    [0.0, 0.0, 0.3, 0.45],  # at the edges
    [0.71, 0.52, 1.0, 1.0],
    [-0.27, -0.36, 0.42, 0.53],  # partly outside
    [0.58, 0.47, 1.33, 1.41],
    [-0.52, -0.61, 1.47, 1.58],
    [1.2, 1.3, 1.6, 1.9],  # wholly outside
    [-0.9, -0.95, -0.4, -0.5],
    [0.41, 0.33, 0.43, 0.36],  # smaller than a cell
    [0.975, 0.96, 0.995, 0.99],
    [0.5, 0.5, 0.5, 0.5],  # zero area
]


def create_micro_batch() -> tuple[torch.Tensor, torch.Tensor, list[torch.Tensor]]:
    """Two clips as pixels [2, T, H, W, 3] and as the model's input, and their boxes."""
    clip_shape = (MICRO.frame_count, MICRO.image_size, MICRO.image_size)
    smooth = F.interpolate(
        generate_noise("pixels.coarse", (2, 3, 4, 6, 6)), clip_shape, mode="trilinear"
    )
    pixels = (
        (128 + 130 * smooth + 30 * generate_noise("pixels", (2, 3, *clip_shape)))
        .round()
        .clamp(0, 255)
    )
    _, boxes = sfmvit.create_seeded_input(MICRO, 7)
    return to_channels_last(pixels), (pixels / 255 - 0.45) / 0.225, [boxes[:5], boxes[5:]]


def create_optimizer_state(weights: Weights) -> dict[str, object]:
    """A real state with momentum buffers, over two tensors so that the file stays small."""
    tensors = [weights[f"{HEAD}fc{i}.weight"].clone().requires_grad_() for i in (1, 2)]
    optimizer = torch.optim.SGD(tensors, 0.008, momentum=0.9, weight_decay=1e-7, nesterov=True)
    for tensor in tensors:
        tensor.grad = torch.ones_like(tensor)
    optimizer.step()
    return optimizer.state_dict()


def write_inference(root: Path) -> None:
    w = create_seeded_weights(MICRO)
    pixels, clips, boxes = create_micro_batch()
    slow, fast = sfmvit.forward_slowfast(w, MICRO, clips)
    tokens = sfmvit.forward_vit(
        w, MICRO, clips, Model(MICRO, w).position_embedding, fused_attention=False
    )
    fused = sfmvit.fuse_features(w, slow, fast, tokens)
    maps = {"slow": slow, "fast": fast, "vit": tokens, "fused": fused}

    without_vit = sfmvit.average_over_time(slow, fast)
    reduce_key = HEAD + "conv_reduce.weight"
    slowfast_only_weights = {reduce_key: w[reduce_key][:, : without_vit.shape[1]].clone()}
    _, bank = sfmvit.compute_actor_context(w, fused[1:], boxes[1])

    case = {
        "pixels": pixels.half(),
        "boxes.0": boxes[0],
        "boxes.1": boxes[1],
        **{name: to_channels_last(x[:1]) for name, x in maps.items()},
        "logits": sfmvit.forward_acar_batch(w, fused, boxes),
        "logits.slowfast_only": sfmvit.forward_acar_batch(
            w | slowfast_only_weights, without_vit, boxes
        ),
        "logits.bank": sfmvit.forward_acar(w, fused[:1], boxes[0], bank),
    }
    save_tensors(root / "micro/case.safetensors", case)
    checkpoint = {"epoch": 1, "state_dict": w, "optimizer": create_optimizer_state(w)}
    torch.save(checkpoint, root / "micro/ckpt.pth.tar")
    torch.save(slowfast_only_weights, root / "micro/slowfast_only.pth")


def write_roi_align(root: Path) -> None:
    boxes = torch.tensor(EDGE_CASE_BOXES)
    case = {"boxes": boxes}
    for prefix, shape in (("", (5, 9, 3)), ("big.", (16, 29, 2))):
        feature_map = generate_noise(prefix + "map", shape)
        case[prefix + "map"] = feature_map
        case[prefix + "expected"] = to_channels_last(
            sfmvit.apply_roi_align(to_channels_first(feature_map[None]), boxes)
        )
    save_tensors(root / "roi_align.safetensors", case)


def write_training(root: Path) -> None:
    w = create_seeded_weights(MICRO)
    _, clips, boxes = create_micro_batch()
    poses = F.one_hot(torch.arange(7) % 3)
    targets = torch.cat([poses, generate_noise("targets", (7, 2)) > 0], 1).float()

    trainer = Trainer(Model(MICRO, w), learning_rate=0.05, weight_decay=1e-3, exclusive_count=3)
    losses = []
    for step in range(3):
        losses.append(trainer.compute_loss(clips, boxes, targets))
        if step == 0:
            tensors = list(trainer.trainable_weights.values())
            gradients = torch.autograd.grad(losses[0], tensors, retain_graph=True)
            save_tensors(
                root / "micro/gradients.safetensors",
                dict(zip(trainer.trainable_weights, gradients)),
            )
        trainer.step(losses[-1])

    statistics = {name: w[name] for name in w if "BN_vit.running" in name}
    save_tensors(root / "micro/trained.safetensors", trainer.trainable_weights | statistics)
    save_tensors(
        root / "micro/training.safetensors", {"targets": targets, "losses": torch.stack(losses)}
    )


def write_fixtures(root: Path) -> None:
    write_inference(root)
    write_roi_align(root)
    write_training(root)
