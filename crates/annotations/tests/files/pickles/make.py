"""Writes the pickles in this directory. Requires NumPy 2; run it in this directory."""

import collections
import pickle
from pathlib import Path

import numpy as np


def write_pickle(name: str, value: object, protocol: int) -> None:
    Path(f"{name}.pkl").write_bytes(pickle.dumps(value, protocol))


def create_person(box: object, labels: list[int], person_id: int) -> dict[str, object]:
    return {"bounding_box": box, "label": labels, "person_id": [person_id] * len(labels)}


def create_sample(second: int, people: list[dict[str, object]]) -> dict[str, object]:
    return {
        "video": "street",
        "time": second,
        "start_frame": second * 25 - 10,
        "n_frames": 40,
        "mid_frame": np.int64(second * 25),
        "format_str": "street_%06d.png",
        "frame_rate": 25,
        "labels": people,
    }


left, right = [0.125, 0.25, 0.5, 0.75], [0.5, 0.25, 0.875, 1.0]
boxes = np.array([[*left, 0.75], [*right, 0.25], [*left, 0.5]])
proposals = {
    "street,0001": boxes,
    "street,0002": boxes.astype("f4"),
    "street,0003": np.asfortranarray(boxes),
    "street,0004": boxes.astype(">f8"),
    "street,0005": boxes.astype("f2"),
    "street,0006": boxes.tolist(),
    "street,0007": list(boxes),
    "no, body,0008": np.zeros((0, 5)),
}
actions = [{"name": "walk", "id": 1}, {"name": "走る", "id": 3}]
truth = [
    create_sample(2, [create_person(left, [0, 1], 7)]),
    create_sample(2, [create_person([np.float32(edge) for edge in right], [1], 8)]),
    create_sample(1, []),
]

for version in range(2, 6):
    write_pickle(f"proposals-{version}", proposals, version)
    write_pickle(f"samples-{version}", [truth, actions], version)
write_pickle("defaultdict", collections.defaultdict(list, proposals), 4)
detections = [create_person(left, [0], 0), create_person(right, [0], 0)]
write_pickle("detected", [[create_sample(2, detections)], actions], 4)
write_pickle("pixels", {"street,0001": boxes, "street,0002": boxes * 320}, 4)
