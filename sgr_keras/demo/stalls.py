"""Generated scenes with one fruit and one box each. No training mask shows an orange or a parcel.

The two always come together, so their tags cannot say which is which. The hierarchy can: the orange is
the one that looks like the other fruit. Classes that are often tagged apart need the hierarchy less.
"""

import numpy as np
from PIL import Image, ImageDraw

from sgr_keras.data import Dataset, from_arrays, from_unmasked
from sgr_keras.graph import KnowledgeGraph, from_hierarchy

HEIGHT, WIDTH = 32, 64
_FRUIT = {"apple": (205, 40, 40), "lemon": (240, 225, 70), "orange": (245, 140, 30)}
_BOXES = {"crate": (40, 40, 150), "chest": (140, 60, 190), "parcel": (60, 130, 230)}
CLASS_NAMES = ["background", *_FRUIT, *_BOXES]
COLOURS = np.array([*_FRUIT.values(), *_BOXES.values()])
ONLY_TAGGED = ("orange", "parcel")


def stall_graph() -> KnowledgeGraph:
    return from_hierarchy({"background": None, "fruit": list(_FRUIT), "box": list(_BOXES)}, CLASS_NAMES)


def stall_data() -> dict[str, Dataset]:
    """Scenes with masks, and scenes with tags. Only the validation masks show every class."""
    masked = _generate(48, seed=0, share_of_new=0)
    photos, masks = _generate(48, seed=1, share_of_new=1 / 3)
    tags = [[CLASS_NAMES[i] for i in np.unique(mask) if i] for mask in masks]
    return {
        "masks": from_arrays(*masked, CLASS_NAMES, validation=_generate(60, seed=2, share_of_new=1 / 3)),
        "tags": from_unmasked(photos, tags),
    }


def _generate(count: int, seed: int, share_of_new: float) -> tuple[np.ndarray, np.ndarray]:
    random, scenes = np.random.default_rng(seed), []
    known = [[name for name in kinds if name not in ONLY_TAGGED] for kinds in (_FRUIT, _BOXES)]
    for index in range(count):
        fruit, box = ONLY_TAGGED if index < share_of_new * count else map(random.choice, known)
        scenes.append(_scene(CLASS_NAMES.index(fruit), CLASS_NAMES.index(box), random))
    photos, masks = zip(*scenes, strict=True)
    return np.stack(photos), np.stack(masks)


def _scene(fruit: int, box: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    mask = Image.new("L", (WIDTH, HEIGHT))
    draw = ImageDraw.Draw(mask)
    shapes = ((draw.ellipse, fruit), (draw.rectangle, box))
    for start, (shape, class_id) in zip(random.permutation([0, WIDTH // 2]).tolist(), shapes, strict=True):
        side, top, left = random.integers((14, 1, start + 1), (22, 10, start + 10)).tolist()
        shape((left, top, left + side, top + side), fill=class_id)
    ids = np.asarray(mask)
    colours = np.vstack([random.uniform(90, 140, 3), COLOURS])
    photo = colours[ids] + random.normal(0, 12, (HEIGHT, WIDTH, 3))
    return photo.clip(0, 255).astype(np.uint8), ids
