"""Generated scenes in which look-alike objects differ only by a small, distant landmark.

A disc is a buoy beside a lighthouse, a ball beside a goal and an orange beside a tree. Squares likewise.
"""

import numpy as np
from PIL import Image, ImageDraw

from sgr_keras.data import Dataset, from_arrays
from sgr_keras.graph import KnowledgeGraph, from_hierarchy

HEIGHT, WIDTH = 64, 128
# Each setting's landmark, disc and square.
_SETTINGS = [("lighthouse", "buoy", "raft"), ("goal", "ball", "mat"), ("tree", "orange", "crate")]
CLASS_NAMES = ["ground", *(name for setting in _SETTINGS for name in setting)]
_LANDMARK_COLOURS = [(215, 50, 50), (245, 245, 245), (30, 140, 50)]


def landmark_graph() -> KnowledgeGraph:
    """Classes are grouped by their look, and each landmark is linked to the objects found near it."""
    landmarks, discs, squares = map(list, zip(*_SETTINGS, strict=True))
    graph = from_hierarchy(
        {"ground": None, "landmark": landmarks, "disc": discs, "square": squares}, CLASS_NAMES
    )
    adjacency = graph.adjacency.copy()
    for landmark, *objects in map(graph.indices, _SETTINGS):
        adjacency[landmark, objects] = adjacency[objects, landmark] = 1
    return graph.replace(adjacency=adjacency)


def landmark_data() -> Dataset:
    return from_arrays(*_generate(240, seed=0), CLASS_NAMES, validation=_generate(60, seed=1))


def _generate(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 photos [count, HEIGHT, WIDTH, 3] and masks [count, HEIGHT, WIDTH]."""
    random = np.random.default_rng(seed)
    photos, masks = zip(*(_scene(index % len(_SETTINGS), random) for index in range(count)), strict=True)
    return np.stack(photos), np.stack(masks)


def _scene(setting: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    mask = Image.new("L", (WIDTH, HEIGHT))
    draw, landmark = ImageDraw.Draw(mask), 1 + 3 * setting
    x, y = random.integers((2, 2), (10, HEIGHT - 18)).tolist()
    draw.polygon([(x, y + 15), (x + 14, y + 15), (x + 7, y)], fill=landmark)
    for top in (1, HEIGHT // 2):
        for left in (74, 101):
            side, down, right = random.integers((15, 0, 0), (23, 8, 4)).tolist()
            box = (left + right, top + down, left + right + side, top + down + side)
            if random.random() < 0.5:
                draw.rectangle(box, fill=landmark + 2)
            else:
                draw.ellipse(box, fill=landmark + 1)
    ids = np.asarray(mask)[:, :: random.choice([1, -1])]  # Half of the scenes are mirrored.
    colours = np.tile(random.uniform(70, 150, 3), (len(CLASS_NAMES), 1))
    colours[landmark : landmark + 3] = _LANDMARK_COLOURS[setting], (240, 180, 50), (60, 50, 160)
    photo = colours[ids] + random.normal(0, 12, (HEIGHT, WIDTH, 3))
    return photo.clip(0, 255).astype(np.uint8), ids
