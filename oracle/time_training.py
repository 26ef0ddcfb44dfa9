"""Time an SFMViT training step on one clip, with the ViT frozen and the optimiser included.

python time_training.py small torch-f32 torch-bf16
"""

from sfmvit_torch import (
    SIZES,
    VIT,
    Model,
    Trainer,
    create_seeded_input,
    create_seeded_weights,
    generate_noise,
)
from timing import (
    add_engine_argument,
    create_autocast,
    create_timer_parser,
    get_dtype,
    measure_median,
    print_timing,
    to_optimized_layout,
)

parser = create_timer_parser(__doc__)
parser.add_argument("size", choices=SIZES)
add_engine_argument(parser)
parser.add_argument("--actors", type=int, default=5)
args = parser.parse_args()

size = SIZES[args.size]
clip, boxes = create_seeded_input(size, args.actors)
clip = to_optimized_layout(clip)
targets = (generate_noise("targets", (args.actors, size.class_count)) > 0.8).float()


def time_step(engine: str) -> float:
    # The ViT is frozen, so it needs no f32 copy to convert at every step.
    weights = {
        name: to_optimized_layout(tensor.to(get_dtype(engine)) if name.startswith(VIT) else tensor)
        for name, tensor in create_seeded_weights(size).items()
    }
    model = Model(size, weights)
    model.position_embedding = model.position_embedding.to(get_dtype(engine))
    # A low learning rate keeps the seeded weights finite over any number of runs.
    trainer = Trainer(model, learning_rate=1e-5, weight_decay=1e-7, exclusive_count=0)

    def run_step() -> None:
        with create_autocast(engine):
            loss = trainer.compute_loss(clip, [boxes], targets)
        trainer.step(loss)

    return measure_median(run_step, args)[0]


for engine in args.engines:
    print_timing(engine, time_step(engine))
