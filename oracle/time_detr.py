"""Time transformers' DETR-R50 on one frame, with fused attention and channels last.

python time_detr.py torch-f32 torch-bf16
"""

from functools import partial

import torch
from transformers import DetrForObjectDetection

from timing import add_engine_argument, create_timer_parser, get_dtype, measure_median, print_timing

parser = create_timer_parser(__doc__)
add_engine_argument(parser)
parser.add_argument("--height", type=int, default=750)
parser.add_argument("--width", type=int, default=1333)
args = parser.parse_args()

for engine in args.engines:
    model: torch.nn.Module = DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", attn_implementation="sdpa", dtype=get_dtype(engine)
    )
    for weight in model.parameters():
        if weight.dim() == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    image = torch.randn(1, args.height, args.width, 3, dtype=get_dtype(engine)).movedim(-1, 1)
    with torch.inference_mode():
        seconds, _ = measure_median(partial(model, image), args)
    print_timing(engine, seconds)
