"""Time ConViViT's inference and training step, with fused attention and channels last.

    python time_convivit.py convivit-small torch-f32 torch-bf16 --batch 4

Seconds are for the whole batch. The training step includes AdamW.
"""

import torch
import torch.nn.functional as F

from convivit_torch import PRESETS, ConViViT
from timing import (
    add_engine_argument,
    create_autocast,
    create_timer_parser,
    get_dtype,
    measure_median,
    print_timing,
    to_optimized_layout,
)

CLASS_COUNT = 101

parser = create_timer_parser(__doc__)
parser.add_argument("preset", choices=PRESETS)
add_engine_argument(parser)
parser.add_argument("--batch", type=int, default=1)
parser.add_argument("--only", choices=["inference", "training"])
args = parser.parse_args()

config = PRESETS[args.preset]
clips = to_optimized_layout(
    torch.randn(args.batch, 3, config.frame_count, config.image_size, config.image_size)
)
targets = torch.randint(CLASS_COUNT, (args.batch,))


def create_model() -> ConViViT:
    model = ConViViT(config, CLASS_COUNT)
    for weight in model.parameters():
        weight.data = to_optimized_layout(weight.data)
    return model


def time_inference(engine: str) -> float:
    model, inputs = create_model().to(get_dtype(engine)).eval(), clips.to(get_dtype(engine))
    with torch.inference_mode():
        return measure_median(lambda: model(inputs), args)[0]


def time_training(engine: str) -> float:
    model = create_model()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def run_step() -> None:
        optimizer.zero_grad()
        with create_autocast(engine):
            loss = F.cross_entropy(model(clips), targets)
        loss.backward()
        optimizer.step()

    return measure_median(run_step, args)[0]


for engine in args.engines:
    for workload, timer in (("inference", time_inference), ("training", time_training)):
        if args.only in (None, workload):
            print_timing(engine, timer(engine), work=workload, batch=args.batch)
