"""The formats in which drafts are written."""

import json
import posixpath
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.data.class_lists import tidy_name
from sgr_keras.data.colours import as_text
from sgr_keras.data.description import Description
from sgr_keras.data.drafts import MARK, MASK_FOLDER, MASK_LIST, pixel_digest
from sgr_keras.data.formats.annotations import expecting, read_json
from sgr_keras.data.mask_files import as_rgb, encode_mask
from sgr_keras.files import atomic_path, write_text
from sgr_keras.graph.names import is_background
from sgr_keras.preprocessing import IGNORE

_LABELME_VERSION = "5.0.0"  # of the format, which LabelMe compares with its own


class Encoded(NamedTuple):
    content: bytes
    pixels: str  # the digest of what a reader will see


class Layout(ABC):
    """`names` and `colours` are the folder's. A label's `name` is its path in the folder, less a suffix."""

    def __init__(self, folder: Path, names: Sequence[str], colours: Sequence[int]) -> None:
        self.folder, self.names, self.colours = folder, names, colours
        self.background = next((i for i, name in enumerate(names) if is_background(name)), IGNORE)

    @abstractmethod
    def described(self, description: Description) -> Description:
        """`description`, with this format and these classes."""

    @abstractmethod
    def file(self, name: str) -> str:
        """The label's own file, or nothing if it shares one."""

    @abstractmethod
    def encode(self, name: str, photo: str, mask: np.ndarray) -> Encoded: ...

    def state(self, name: str) -> object:
        """Changes when the label is saved. None if there is no label."""
        path = self.folder / self.file(name)
        return path.stat().st_mtime_ns if path.exists() else None

    def put(self, name: str, content: bytes) -> None:
        with atomic_path(self.folder / self.file(name)) as draft:
            draft.write_bytes(content)

    def finish(self) -> None:  # noqa: B027 (most formats have nothing left to write)
        """Writes what belongs to all the labels together."""

    def _with_shapes(self, description: Description) -> Description:
        """Readers of shapes call the rest of a photo background. If that is no class, it is ignored."""
        ignore = description.ignore
        if self.background == IGNORE and not description.labels:
            ignore = [*ignore, "background"]
        colours = as_text(dict(zip(self.names, self.colours, strict=True)))
        return description.changed(colours=colours, ignore=ignore)


class Masks(Layout):
    """As CVAT's "Segmentation mask" format. Colours say the classes, since editors renumber palettes."""

    def described(self, description: Description) -> Description:
        classes = {f"#{colour:06x}": name for colour, name in zip(self.colours, self.names, strict=True)}
        return description.changed(format="colour-masks", classes=classes).filled(labels=[MASK_FOLDER])

    def file(self, name: str) -> str:
        return f"{MASK_FOLDER}/{name}.png"

    def encode(self, name: str, photo: str, mask: np.ndarray) -> Encoded:
        digest, colours = pixel_digest(mask, self.names), as_rgb(self.colours)
        values = mask if mask.dtype == np.uint8 else colours[mask]  # A palette holds 256 colours.
        return Encoded(encode_mask(values, colours, origin=MARK + digest), digest)

    def finish(self) -> None:
        rows = (
            "{}:{},{},{}::\n".format(name.replace(":", " ").lstrip("#"), *colour.to_bytes(3))
            for name, colour in zip(self.names, self.colours, strict=True)
        )
        write_text(self.folder / "labelmap.txt", "".join(rows))
        masks = self.folder / MASK_FOLDER
        names = sorted(path.relative_to(masks).as_posix() for path in masks.rglob("*.png"))
        listed = "".join(f"{name.removesuffix('.png')}\n" for name in names if ".partial-" not in name)
        write_text(self.folder / MASK_LIST, listed)


class LabelMe(Layout):
    def described(self, description: Description) -> Description:
        classes = {str(number): name for number, name in enumerate(self.names)}
        described = self._with_shapes(description).changed(format="labelme", classes=classes)
        return described.filled(labels=["**/*.json"])

    def file(self, name: str) -> str:
        return f"{name}.json"

    def encode(self, name: str, photo: str, mask: np.ndarray) -> Encoded:
        from sgr_keras.data.drafting.outlines import outlines  # Its libraries are slow to import.

        polygons, drawn = outlines(mask, self.background)
        digest = pixel_digest(np.where(drawn == IGNORE, len(self.names), drawn), [*self.names, "background"])
        shapes: list[Json] = [
            {"label": self.names[id], "points": points.tolist(), "shape_type": "polygon"}
            | {"group_id": None, "flags": {}}
            for id, points in polygons
        ]
        document = {
            "version": _LABELME_VERSION,
            "origin": MARK + digest,
            "flags": {},
            "shapes": shapes,
            "imagePath": posixpath.join(*[".."] * name.count("/"), photo),
            "imageData": None,
            "imageHeight": mask.shape[0],
            "imageWidth": mask.shape[1],
        }
        return Encoded(json.dumps(document).encode(), digest)


class Coco(Layout):
    """One file, with a run-length mask for each class of each photo: COCO's polygons cannot have holes."""

    FILE = "annotations/instances_default.json"  # as CVAT names it

    def __init__(self, folder: Path, names: Sequence[str], colours: Sequence[int]) -> None:
        super().__init__(folder, names, colours)
        self._states = self._read()[1]
        self._new: dict[str, Json] = {}

    def described(self, description: Description) -> Description:
        return self._with_shapes(description).changed(format="coco").filled(labels=[self.FILE])

    def file(self, name: str) -> str:
        return ""

    def encode(self, name: str, photo: str, mask: np.ndarray) -> Encoded:
        from pycocotools import mask as rle

        by_column, regions = np.asfortranarray(mask), []
        for id in np.unique(mask).tolist():
            if id != self.background:
                runs = rle.encode((by_column == id).view(np.uint8))
                segmentation = {"size": runs["size"], "counts": runs["counts"].decode()}
                facts = {"area": int(rle.area(runs)), "bbox": rle.toBbox(runs).tolist(), "iscrowd": 0}
                regions.append((self.names[id], {"segmentation": segmentation, **facts}))
        height, width = mask.shape
        image = {"file_name": name + posixpath.splitext(photo)[1], "height": height, "width": width}
        content = json.dumps({"image": image, "regions": regions}).encode()
        return Encoded(content, pixel_digest(mask, self.names))

    def state(self, name: str) -> object:
        return self._states.get(name)

    def put(self, name: str, content: bytes) -> None:
        self._new[name] = json.loads(content)

    def finish(self) -> None:
        """Puts the new drafts in the file as it is now. Every other photo's entries stay as they are."""
        document, states = self._read()
        new = {name: draft for name, draft in self._new.items() if states.get(name) == self._states.get(name)}
        if not new:
            return
        with expecting("COCO JSON", self.folder / self.FILE):
            categories = {tidy_name(category["name"]): category["id"] for category in document["categories"]}
            for id, name in enumerate(self.names):
                if id != self.background and name not in categories:
                    categories[name] = _next_id(document["categories"])
                    document["categories"].append({"id": categories[name], "name": name, "supercategory": ""})
            images = {_name(image): image for image in document["images"]}
            image_id, annotation_id = _next_id(document["images"]), _next_id(document["annotations"])
            replaced = {images[name]["id"] for name in new if name in images}
            annotations = [item for item in document["annotations"] if item["image_id"] not in replaced]
            for name, draft in sorted(new.items()):
                if name not in images:
                    images[name], image_id = {"id": image_id}, image_id + 1
                    document["images"].append(images[name])
                images[name].update(draft["image"])
                for label, region in draft["regions"]:
                    ids = {"image_id": images[name]["id"], "category_id": categories[label]}
                    annotations.append({"id": annotation_id, **ids, **region})
                    annotation_id += 1
        write_text(self.folder / self.FILE, json.dumps(document | {"annotations": annotations}))
        (self.folder / "images").mkdir(exist_ok=True)  # Datumaro's importer needs it, even empty.

    def _read(self) -> tuple[Json, dict[str, object]]:
        """The file, and each photo's annotations in it."""
        path = self.folder / self.FILE
        if not path.exists():
            info = {"description": "Drafts by sgr-keras. Each is model-labelled until it is edited."}
            return {"info": info, "licenses": [], "categories": [], "images": [], "annotations": []}, {}
        document, by_image = read_json(path), defaultdict(list)
        with expecting("COCO JSON", path):
            for item in document["annotations"]:
                by_image[item["image_id"]].append(item)
            return document, {_name(image): by_image[image["id"]] for image in document["images"]}


def _name(image: Json) -> str:
    return posixpath.splitext(str(image["file_name"]))[0]


def _next_id(entries: list[Json]) -> int:
    return 1 + max((entry["id"] for entry in entries if isinstance(entry.get("id"), int)), default=0)
