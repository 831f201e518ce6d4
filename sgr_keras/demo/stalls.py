"""Generated scenes with a fruit, a box, a leaf and a sweet each. No training mask shows the last kinds.

Those four always come together, so their tags cannot say which is which, and a guess gets one right on
average. The hierarchy can say: the orange is the one that looks like the other fruit. Classes that are
often tagged apart need the hierarchy less.
"""

import numpy as np
from PIL import Image, ImageDraw

from sgr_keras.data import Dataset, from_arrays, from_unmasked
from sgr_keras.graph import KnowledgeGraph, from_hierarchy

HEIGHT, WIDTH = 48, 96
_KINDS = {
    "fruit": {"apple": (205, 40, 40), "lemon": (240, 225, 70), "orange": (245, 140, 30)},
    "box": {"crate": (30, 30, 150), "chest": (70, 170, 240), "parcel": (50, 95, 215)},
    "leaf": {"ivy": (10, 85, 30), "mint": (90, 235, 120), "basil": (30, 175, 50)},
    "sweet": {"toffee": (150, 20, 170), "nougat": (255, 170, 235), "fudge": (225, 70, 210)},
}
_CORNERS = (24, 4, 6, 8)  # of each group's shape
CLASS_NAMES = ["background", *(name for kinds in _KINDS.values() for name in kinds)]
COLOURS = np.array([colour for kinds in _KINDS.values() for colour in kinds.values()])
ONLY_TAGGED = [list(kinds)[-1] for kinds in _KINDS.values()]


def stall_graph() -> KnowledgeGraph:
    groups = {group: list(kinds) for group, kinds in _KINDS.items()}
    return from_hierarchy({"background": None, **groups}, CLASS_NAMES)


def stall_data() -> dict[str, Dataset]:
    """Scenes with masks, and scenes with tags. Only the validation masks show every class."""
    masked = _generate(64, seed=0, share_of_new=0)
    photos, masks = _generate(48, seed=1, share_of_new=1 / 2)
    tags = [[CLASS_NAMES[i] for i in np.unique(mask) if i] for mask in masks]
    return {
        "masks": from_arrays(*masked, CLASS_NAMES, validation=_generate(60, seed=2, share_of_new=1 / 3)),
        "tags": from_unmasked(photos, tags),
    }


def _generate(count: int, seed: int, share_of_new: float) -> tuple[np.ndarray, np.ndarray]:
    random, scenes = np.random.default_rng(seed), []
    known = [list(kinds)[:-1] for kinds in _KINDS.values()]
    for index in range(count):
        names = ONLY_TAGGED if index < share_of_new * count else [random.choice(kinds) for kinds in known]
        scenes.append(_scene([CLASS_NAMES.index(name) for name in names], random))
    photos, masks = zip(*scenes, strict=True)
    return np.stack(photos), np.stack(masks)


def _scene(class_ids: list[int], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    mask = Image.new("L", (WIDTH, HEIGHT))
    draw, columns = ImageDraw.Draw(mask), random.permutation(np.arange(12, WIDTH, 24)).tolist()
    for class_id, x, corners in zip(class_ids, columns, _CORNERS, strict=True):
        y, radius = random.integers((12, 10), (HEIGHT - 12, 13)).tolist()
        draw.regular_polygon((x, y, radius), corners, fill=class_id)
    ids = np.asarray(mask)
    # Each object has a shade of its own, or a model would take every unknown colour for background.
    colours = np.vstack([random.uniform(100, 135, 3), random.normal(COLOURS, 16)])
    photo = colours[ids] + random.normal(0, 12, (HEIGHT, WIDTH, 3))
    return photo.clip(0, 255).astype(np.uint8), ids
