"""Tiny DINOv2, ResNet and DETR from their publishers' classes, under the published key names."""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn
from torchvision.models.resnet import Bottleneck, ResNet
from transformers import DetrConfig, DetrForObjectDetection, Dinov2Config, Dinov2Model

from image_models import create_image_case, normalize_image
from sfmvit_torch import Weights, create_seeded_state, generate_noise
from tensor_files import save_tensors, to_channels_last

RESNET_OUT_CHANNELS = 64

# transformers renames these as it loads a published file.
DINOV2_NAMES = {
    "attention.q_proj": "attention.attention.query",
    "attention.k_proj": "attention.attention.key",
    "attention.v_proj": "attention.attention.value",
    "attention.o_proj": "attention.output.dense",
}
DETR_NAMES = {"backbone.": "backbone.conv_encoder.", "o_proj": "out_proj", "mlp.fc": "fc"}


def get_published_state(model: nn.Module, names: dict[str, str]) -> Weights:
    state = model.state_dict()
    for current, original in names.items():
        state = {name.replace(current, original): tensor for name, tensor in state.items()}
    return state


def randomize_weights(model: nn.Module) -> None:
    state = create_seeded_state(model)
    for name, tensor in state.items():
        # Scaled like kernels or biases, these would have too little effect to test.
        if "position_embeddings" in name or name.endswith(("cls_token", "lambda1")):
            state[name] = generate_noise(name, tuple(tensor.shape))
    model.load_state_dict(state)
    model.eval()


def create_tiny_resnet() -> ResNet:
    """torchvision's constructor fixes the widths, so its layers are rebuilt with fewer channels."""
    model = ResNet(Bottleneck, [1, 1, 1, 1])
    model.inplanes = 2
    model.conv1 = nn.Conv2d(3, 2, 7, stride=2, padding=3, bias=False)
    model.bn1 = nn.BatchNorm2d(2)
    model.layer1 = model._make_layer(Bottleneck, 2, blocks=1)
    model.layer2 = model._make_layer(Bottleneck, 4, blocks=2, stride=2)
    model.layer3 = model._make_layer(Bottleneck, 8, blocks=1, stride=2)
    model.layer4 = model._make_layer(Bottleneck, 16, blocks=1, stride=2)
    model.fc = nn.Linear(RESNET_OUT_CHANNELS, 3)
    randomize_weights(model)
    return model


def get_backbone(resnet: ResNet) -> nn.Sequential:
    """The layers before the pooling and the classifier."""
    return nn.Sequential(OrderedDict(list(resnet.named_children())[:-2]))


def create_seeded_pixels(height: int, width: int) -> torch.Tensor:
    return (127.5 * (1 + generate_noise("image", (height, width, 3)))).round()


def write_backbones(directory: Path) -> None:
    config = Dinov2Config(
        hidden_size=16,
        num_attention_heads=2,
        num_hidden_layers=2,
        mlp_ratio=4,
        patch_size=4,
        image_size=40,
    )
    dinov2, resnet = Dinov2Model(config), create_tiny_resnet()
    randomize_weights(dinov2)
    save_tensors(directory / "dinov2.safetensors", get_published_state(dinov2, DINOV2_NAMES))
    save_tensors(directory / "resnet.safetensors", resnet.state_dict())
    save_tensors(
        directory / "case.safetensors",
        create_image_case(create_seeded_pixels(32, 32), dinov2, get_backbone(resnet)),
    )


def write_detr(directory: Path) -> None:
    config = DetrConfig(
        d_model=16,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=24,
        decoder_ffn_dim=24,
        encoder_layers=2,
        decoder_layers=2,
        num_queries=5,
        id2label={0: "N/A", 1: "person", 2: "bicycle"},
    )
    detr = DetrForObjectDetection(config)
    detr.model.input_projection = nn.Conv2d(RESNET_OUT_CHANNELS, config.d_model, 1)
    randomize_weights(detr)
    backbone = get_backbone(create_tiny_resnet())
    # DETR expects a list of feature maps.
    backbone.register_forward_hook(lambda _module, _inputs, features: [features])
    detr.model.backbone.model = backbone

    # The published file keeps this counter only in the shortcuts' norms.
    state = {
        name: tensor
        for name, tensor in get_published_state(detr, DETR_NAMES).items()
        if "num_batches_tracked" not in name or "downsample" in name
    }
    save_tensors(directory / "model.safetensors", state)
    image = normalize_image(create_seeded_pixels(70, 100))
    outputs = detr(image)
    case = {
        "pixels": to_channels_last(image),
        "logits": outputs.logits,
        "boxes": outputs.pred_boxes,
    }
    save_tensors(directory / "case.safetensors", case)


def write_fixtures(root: Path) -> None:
    write_backbones(root / "image")
    write_detr(root / "detr")
