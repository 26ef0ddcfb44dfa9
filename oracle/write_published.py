"""Score a synthetic video with the publishers' own model code and seeded weights.

python write_published.py                  # the reduced models in tests/fixtures/published
python write_published.py --real-size OUT  # R50 and ViT-B, and ViT-L without scores
"""

import argparse
import importlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torchvision.ops import RoIAlign

from tensor_files import save_tensors

# The last three touch the frame's corners, or are smaller than a cell.
BOXES = [[0.1, 0.2, 0.45, 0.9], [0.6, 0.5, 1.0, 1.0], [0.0, 0.0, 1.0, 1.0], [0.5, 0.3, 0.52, 0.33]]
# The width is not a multiple of 16, so that the map and the frame differ in extent.
WIDTH, HEIGHT = 343, 256
FPS, FRAME_COUNT, KEYFRAME = 30, 50, 1


def create_frame(t: int, width: int = WIDTH, height: int = HEIGHT) -> np.ndarray:
    """The Rust test generates the same frame."""
    y, x, c = np.ogrid[:height, :width, :3]
    return ((x * (c + 1) + y * (3 - c) + t * (7 + 4 * c) + x * y // 97) % 256).astype(np.uint8)


def randomize_weights(model: nn.Module) -> nn.Module:
    """Sets every weight and statistic to a seeded value that f16 represents exactly."""
    torch.manual_seed(0)
    for name, value in model.state_dict().items():
        if not value.is_floating_point() or name.endswith("pos_embed"):
            continue
        if value.dim() > 1:
            value.normal_(0, value[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            value.uniform_(0.7, 1.3)
        else:
            value.normal_(0, 0.2)
        value.copy_(value.half())
    return model.eval()


def get_stored_state(model: nn.Module, is_real_size: bool) -> Any:
    state = model.state_dict()
    if not is_real_size:
        state.update({name: value.half() for name, value in state.items() if value.dim() > 1})
    return state


def write_pytorchvideo(output_directory: Path, is_real_size: bool) -> torch.Tensor:
    from pytorchvideo.models import slowfast
    from pytorchvideo.models.hub import slowfast_r50_detection

    slowfast._MODEL_STAGE_DEPTH[0] = (1, 2, 1, 1)
    small_options = {
        "model_depth": 0,
        "stem_dim_outs": (4, 1),
        "slowfast_channel_reduction_ratio": (4,),
    }
    model = randomize_weights(slowfast_r50_detection(**({} if is_real_size else small_options)))
    # PySlowFast trains this layout with Detectron2's RoIAlign, which is aligned.
    model.detection_head.roi_layer.aligned = True
    torch.save(
        {"model_state": get_stored_state(model, is_real_size)}, output_directory / "slowfast.pyth"
    )

    frame_indices = np.clip(KEYFRAME * FPS + np.arange(-32, 32, 2), 0, FRAME_COUNT - 1)
    pixels = torch.from_numpy(np.stack([create_frame(t) for t in frame_indices])).permute(
        3, 0, 1, 2
    )
    fast = (pixels[None] / 255 - 0.45) / 0.225
    slow = fast[:, :, torch.linspace(0, 31, 8).long()]
    boxes = torch.tensor(BOXES) * torch.tensor([WIDTH, HEIGHT] * 2)
    return model([slow, fast], nn.functional.pad(boxes, (1, 0)))


def import_mmaction() -> Path:
    """MMAction2 without mmcv's compiled operations, of which these models use only RoIAlign."""
    import mmcv

    def roi_align(size: int, scale: float, pool_mode: str, **settings: Any) -> nn.Module:
        assert pool_mode == "avg"
        return RoIAlign(size, scale, **settings)

    mmcv.__version__ = "2.1.0"  # The newest version that mmdet accepts.
    sys.modules["mmcv._ext"] = MagicMock(__spec__=None)
    # The wheel lacks the first, and the second needs an old transformers. Neither is used.
    for name in ["localizers.drn.drn", "multimodal"]:
        sys.modules[f"mmaction.models.{name}"] = MagicMock(DRN=object, __all__=[])
    setattr(importlib.import_module("mmcv.ops"), "RoIAlign", roi_align)  # noqa: B010
    mmaction = importlib.import_module("mmaction")
    importlib.import_module("mmaction.utils").register_all_modules()
    return Path(mmaction.__path__[0]) / ".mim/configs/detection/videomae"


def write_mmaction(path: Path, size: str, is_real_size: bool) -> tuple[nn.Module, Any]:
    configs = import_mmaction()
    from mmaction.registry import MODELS
    from mmengine import Config, MessageHub
    from mmengine.runner import save_checkpoint

    config = Config.fromfile(next(configs.glob(f"vit-{size}-*.py")))
    if not is_real_size:
        config.model.backbone.update(img_size=64, embed_dims=64, depth=1, num_heads=1, mlp_ratio=1)
        config.model.roi_head.bbox_head.in_channels = 64
    model = randomize_weights(MODELS.build(config.model))

    # The metadata that MMEngine's runner saves with the weights.
    hub = MessageHub("run")
    hub.update_scalar("train/loss", np.float32(0.5))
    hub.update_info("dataset_meta", {"classes": ["a"]})
    meta = {"epoch": 20, "seed": np.int64(7), "cfg": "model = dict()"}
    state = {
        "meta": meta,
        "state_dict": get_stored_state(model, is_real_size),
        "message_hub": hub.state_dict(),
    }
    save_checkpoint(state, str(path))
    return model, config


def compute_mmaction_scores(model: Any, config: Any) -> torch.Tensor:
    from mmengine.dataset import Compose, pseudo_collate

    with tempfile.TemporaryDirectory() as directory:
        for t in range(FRAME_COUNT):
            Image.fromarray(create_frame(t)).save(f"{directory}/{t}.png", compress_level=0)
        boxes = np.array(BOXES, np.float32)
        sample = {
            "frame_dir": directory,
            "filename_tmpl": "{}.png",
            "modality": "RGB",
            "fps": FPS,
            "timestamp": KEYFRAME,
            "timestamp_start": 0,
            "shot_info": (0, FRAME_COUNT),
            "proposals": boxes,
            "gt_bboxes": boxes,
            "gt_labels": np.zeros((len(boxes), 81)),
        }
        batch = pseudo_collate([Compose(config.val_pipeline)(sample)])
    return model.test_step(batch)[0].pred_instances.scores


def write_videomae(
    output_directory: Path, is_real_size: bool, use_mean_pooling: bool
) -> torch.Tensor:
    """`use_mean_pooling` also selects the authors' file layout, rather than a third-party one."""
    import transformers as tf

    image_size, frame_count, label_count = (224, 16, 400) if is_real_size else (48, 4, 3)
    small_options = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 24}
    config = tf.VideoMAEConfig(
        **({} if is_real_size else {**small_options, "num_hidden_layers": 2, "patch_size": 8}),
        image_size=image_size,
        num_frames=frame_count,
        use_mean_pooling=use_mean_pooling,
        layer_norm_eps=1e-12 if use_mean_pooling else 1e-2,
        id2label={index: f"class {index}" for index in range(label_count)},
    )
    model = randomize_weights(tf.VideoMAEForVideoClassification(config))
    model.save_pretrained(output_directory)
    state = load_file(output_directory / "model.safetensors")
    for old, new in [(".q_bias", ".query.bias"), (".v_bias", ".value.bias")]:
        old, new = (new, old) if use_mean_pooling else (old, new)
        state = {name.replace(old, new): value for name, value in state.items()}
    if use_mean_pooling:
        save_tensors(output_directory / "model.safetensors", state)
        normalization = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
        settings = {"size": image_size, "crop_size": image_size, **normalization}
    else:
        torch.save(state, output_directory / "pytorch_model.bin")
        (output_directory / "model.safetensors").unlink()
        settings = {
            "size": {"shortest_edge": 56},
            "crop_size": {"height": image_size, "width": image_size},
        }
    (output_directory / "preprocessor_config.json").write_text(json.dumps(settings) + "\n")

    # Some releases of transformers drop the query and value biases of a file that they load.
    loaded = tf.VideoMAEForVideoClassification.from_pretrained(output_directory)
    pairs = zip(model.parameters(), loaded.parameters(), strict=True)
    assert all(torch.equal(*pair) for pair in pairs), "use another release of transformers"
    short_side = image_size if use_mean_pooling else 56
    video = [create_frame(t, short_side + 12, short_side) for t in range(frame_count)]
    inputs = tf.VideoMAEImageProcessor.from_pretrained(output_directory)(video, return_tensors="pt")
    return loaded(**inputs).logits.softmax(1)


def write_containers(output_directory: Path) -> None:
    """Writes nested state dicts as training scripts do. The weight is 1, and 2 in an EMA copy."""
    model_state, ema_state = ({"model.weight": torch.full((1,), value)} for value in (1.0, 2.0))
    meta = {"cfg": "multilabel=False"}
    checkpoints = {
        "bare": model_state,
        "both": {"model": model_state, "model_ema": ema_state, "epoch": 3},
        "ema-only": {"ema_state_dict": model_state, "meta": meta},
    }
    output_directory.mkdir(exist_ok=True)
    for name, checkpoint in checkpoints.items():
        torch.save(checkpoint, output_directory / f"{name}.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real-size", type=Path, metavar="OUT")
    real_size_directory = parser.parse_args().real_size
    output_directory, is_real_size = (
        real_size_directory or Path(__file__).parent / "../tests/fixtures/published",
        bool(real_size_directory),
    )
    output_directory.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    # These packages compile unused functions with TorchScript, which PyTorch has since dropped.
    vars(torch.jit).setdefault("script", lambda function: function)

    scores = {
        "videomae-mean": write_videomae(
            output_directory / "videomae-mean", is_real_size, use_mean_pooling=True
        )
    }
    scores["slowfast.pyth"] = write_pytorchvideo(output_directory, is_real_size)
    scores["vit.pth"] = compute_mmaction_scores(
        *write_mmaction(output_directory / "vit.pth", "base", is_real_size)
    )
    if is_real_size:
        write_mmaction(output_directory / "vit-large.pth", "large", is_real_size)
    else:
        scores["videomae-first"] = write_videomae(
            output_directory / "videomae-first", is_real_size, use_mean_pooling=False
        )
        write_containers(output_directory / "containers")
    save_tensors(output_directory / "scores.safetensors", scores)


if __name__ == "__main__":
    main()
