"""Write the outputs of the published DETR, DINOv2 and ResNet-50 weights on real frames.

    python write_real_cases.py OUT IMAGE...

OUT/detr.safetensors and OUT/people.txt cover every image, OUT/image.safetensors the first.
A line of people.txt is the image's index, the score, and x1, y1, x2, y2 normalised to 0..1.
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from transformers import AutoImageProcessor, DetrForObjectDetection, Dinov2Model

from image_models import create_image_case
from tensor_files import save_tensors, to_channels_last

DETR = "facebook/detr-resnet-50"
PERSON_CLASS = 1  # in COCO's labels
THRESHOLD = 0.7

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("images", type=Path, nargs="+")
args = parser.parse_args()
torch.set_grad_enabled(False)
images = [Image.open(path).convert("RGB") for path in args.images]

processor = AutoImageProcessor.from_pretrained(DETR, backend="pil")
detr = DetrForObjectDetection.from_pretrained(DETR)
tensors, people = {}, []
for i, image in enumerate(images):
    inputs = processor(images=image, return_tensors="pt")
    outputs = detr(**inputs)
    tensors[f"pixels.{i}"] = to_channels_last(inputs["pixel_values"])
    tensors[f"logits.{i}"], tensors[f"boxes.{i}"] = outputs.logits, outputs.pred_boxes
    (detections,) = processor.post_process_object_detection(outputs, THRESHOLD)
    for label, score, box in zip(detections["labels"], detections["scores"], detections["boxes"]):
        if label == PERSON_CLASS:
            people.append(f"{i} " + " ".join(f"{value:.6f}" for value in (score, *box)) + "\n")
save_tensors(args.out / "detr.safetensors", tensors)
(args.out / "people.txt").write_text("".join(people))

square = images[0].resize((224, 224), Image.Resampling.BILINEAR)
dinov2 = Dinov2Model.from_pretrained("facebook/dinov2-small")
resnet = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0, global_pool="")
pixels = torch.from_numpy(np.array(square)).float()
save_tensors(args.out / "image.safetensors", create_image_case(pixels, dinov2, resnet.eval()))
