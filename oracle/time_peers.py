"""Time SFMViT on other inference engines: one clip, seeded weights.

    python time_peers.py giant-2 published-f32 torch-f32 torch-bf16 onnxruntime-f32 openvino-bf16

`published` is the authors' form (unfused attention); `torch` adds fused attention and
channels-last; `compile` adds torch.compile. `openvino-int8` needs the package `nncf`. Prints one
line of JSON per engine.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import torch

from sfmvit_torch import SIZES, Model, create_seeded_input, create_seeded_weights
from timing import DTYPES, create_timer_parser, measure_median, print_timing, to_optimized_layout

parser = create_timer_parser(__doc__)
parser.add_argument("size", choices=SIZES)
parser.add_argument("engines", nargs="+", metavar="ENGINE-PRECISION")
parser.add_argument("--actors", type=int, default=5)
parser.add_argument("--device", default="cpu")
parser.add_argument(
    "--exports", type=Path, help="a directory that caches this size's exported models"
)
args = parser.parse_args()
torch.set_grad_enabled(False)

size = SIZES[args.size]
get_weights = cache(lambda: create_seeded_weights(size))
clip, boxes = create_seeded_input(size, args.actors)


def create_torch_runner(engine: str, precision: str) -> Callable[[], object]:
    def to_device(tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.to(args.device, DTYPES[precision])
        return tensor if engine == "published" else to_optimized_layout(tensor)

    model = Model(
        size, {name: to_device(t) for name, t in get_weights().items()}, engine != "published"
    )
    forward = torch.compile(model) if engine == "compile" else model
    inputs = to_device(clip), boxes.to(args.device)
    return lambda: forward(*inputs).float().cpu()


def create_onnx_runner(engine: str, precision: str, directory: Path) -> Callable[[], object]:
    path = directory / f"model-{args.actors}.onnx"
    if not path.exists():
        torch.onnx.export(Model(size, get_weights()).eval(), (clip, boxes), path, verbose=False)
    input_feed = {"clip": clip.numpy(), "boxes": boxes.numpy()}
    if engine == "onnxruntime":
        import onnxruntime

        session = onnxruntime.InferenceSession(path)
        return lambda: session.run(None, input_feed)[0]
    import openvino

    hints = {"INFERENCE_PRECISION_HINT": precision}
    if precision == "int8":
        # Unquantised layers run in OpenVINO's default precision.
        path, hints = quantize_model(path, input_feed), {}
    compiled = openvino.Core().compile_model(path, "CPU", hints)
    return lambda: compiled(input_feed)[0]


def quantize_model(source: Path, input_feed: object) -> Path:
    """Quantises to int8, with the timed clip as calibration data."""
    path = source.with_suffix(".int8.xml")
    if not path.exists():
        import nncf
        import openvino

        model, model_type = openvino.Core().read_model(source), nncf.ModelType.TRANSFORMER
        with redirect_stdout(sys.stderr):
            model = nncf.quantize(
                model, nncf.Dataset([input_feed]), subset_size=1, model_type=model_type
            )
        openvino.save_model(model, path, compress_to_fp16=False)
    return path


baseline = None
for engine_name in args.engines:
    engine, precision = engine_name.split("-")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = args.exports or Path(temporary_directory)
        uses_onnx = engine in ("onnxruntime", "openvino")
        run = (
            create_onnx_runner(engine, precision, directory)
            if uses_onnx
            else create_torch_runner(engine, precision)
        )
        seconds, result = measure_median(run, args)
    del run
    logits = torch.as_tensor(result)
    baseline = logits if baseline is None else baseline
    relative_error = float((logits - baseline).norm() / baseline.norm())
    print_timing(engine_name, seconds, error_vs_first=float(f"{relative_error:.1e}"))
