"""COCO JSON: polygons, and plain or compressed run-length masks."""

import re
import warnings
from collections import defaultdict
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from sgr_keras.data.class_lists import is_void, tidy_name
from sgr_keras.data.dataset import IGNORE, Dataset, Sample, check_class_count, some
from sgr_keras.data.formats.annotations import checked_points, checked_size, expecting, read_json
from sgr_keras.data.images import Size
from sgr_keras.data.listing import Listing, place, split_of
from sgr_keras.errors import InputError

Region = tuple[bool, str, Any]  # whether it is stuff, its class, and its segmentation
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "image_info_")
_STUFF_OTHER = (183, "other")  # COCO's stuff files give this to every pixel that is not stuff


def _files(listing: Listing) -> list[PurePosixPath]:
    found = []
    for file in listing.ending(".json"):
        with (listing.root / file).open("rb") as content:
            start = content.read(65536)
        if re.search(rb'"(images|annotations)"\s*:\s*\[|"supercategory"', start) and re.search(
            rb'"id"', start
        ):
            found.append(file)
    return [
        file for file in found if not file.name.startswith(_OTHER_TASKS) and file not in listing.class_lists
    ]


def recognise(listing: Listing) -> bool:
    return bool(_files(listing))


def read(listing: Listing) -> Dataset:
    files = _files(listing)
    if not files:
        raise InputError(f"{listing.root} has no COCO file: JSON with images, annotations and categories.")
    by_name = defaultdict(list)
    for picture in listing.pictures:
        by_name[picture.name].append(picture)
    photos: dict[tuple[str, PurePosixPath], tuple[Size, list[Region]]] = {}
    first_id: dict[str, int] = {}
    problems: list[str] = []
    notes, has_stuff = [], False
    for file in files:
        document = read_json(listing.root / file)
        with expecting("COCO JSON", file):
            if split_of(file) == "test" and not document.get("annotations"):
                notes.append(f"{file} has no annotations and is left out.")
                continue
            categories = {item["id"]: tidy_name(item["name"]) for item in document["categories"]}
            check_class_count(len(categories))
            stuff = _STUFF_OTHER in categories.items()
            has_stuff |= stuff
            if stuff:
                categories[_STUFF_OTHER[0]] = "void"
            first_id = {name: int(number) for number, name in categories.items()} | first_id
            regions = _regions(document, categories, stuff, file, problems)
            for image in document["images"]:
                photo = _find(image["file_name"], file, by_name)
                if photo is None:
                    problems.append(
                        f"{file} names the photo {image['file_name']}, which is missing or in doubt."
                    )
                    continue
                key = split_of(file) or place(photo.parts[:-1]).split or "train", photo
                size = checked_size(image["height"], image["width"])
                photos.setdefault(key, (size, []))[1].extend(regions[image["id"]])

    # With objects alone, the rest of a photo is background. With stuff too, the rest was never labelled.
    names = sorted((name for name in first_id if not is_void(name)), key=first_id.__getitem__)
    rest = (
        None if has_stuff else next((n for n in names if n.strip("_").lower() == "background"), "background")
    )
    names = names if rest is None else [rest, *(name for name in names if name != rest)]
    class_id = {name: number for number, name in enumerate(names)}
    splits = defaultdict(list)
    for (split, photo), (size, found) in photos.items():
        paint = partial(_paint, photo, size, found, class_id, IGNORE if has_stuff else 0)
        ids = [class_id.get(name) for _, name, _ in found]
        splits[split].append(Sample(str(photo), listing.root / photo, paint, (size, found, ids, has_stuff)))
    used = {photo for _, photo in photos}
    if unused := [picture for picture in listing.pictures if picture not in used]:
        notes.append(f"Left out, being in no COCO file: {some(unused, 3)}.")
    return Dataset("segmentation", "coco", names, splits, list(dict.fromkeys(problems)), notes)


def _regions(
    document: Any, categories: dict[Any, str], stuff: bool, file: PurePosixPath, problems: list[str]
) -> dict[Any, list[Region]]:
    regions: dict[Any, list[Region]] = {image["id"]: [] for image in document["images"]}
    if len(regions) < len(document["images"]):
        raise ValueError("two images have the same id")
    faults = defaultdict(list)
    for item in document["annotations"]:
        if item["category_id"] not in categories:
            faults[f"the category {item['category_id']!r}, which is not listed"].append(item.get("id"))
        elif item["image_id"] not in regions:
            faults["an image_id that is not listed"].append(item.get("id"))
        elif not item.get("segmentation"):
            faults["no segmentation (a box is not enough)"].append(item.get("id"))
        else:
            regions[item["image_id"]].append((stuff, categories[item["category_id"]], item["segmentation"]))
    problems += [f"{file}: the annotations {some(ids)} have {fault}." for fault, ids in faults.items()]
    return regions


def _find(name: str, file: PurePosixPath, by_name: dict[str, list[PurePosixPath]]) -> PurePosixPath | None:
    """Only files inside the data set are considered, wherever `name` points."""
    wanted = PurePosixPath(name.replace("\\", "/"))
    found = by_name.get(wanted.name, [])
    if len(found) > 1:
        found = [photo for photo in found if photo.parts[-len(wanted.parts) :] == wanted.parts] or found
        found = [photo for photo in found if photo.is_relative_to(file.parent)] or found
        found = [photo for photo in found if place(photo.parts[:-1]).split == split_of(file)] or found
        found = [photo for photo in found if place(photo.parts[:-1]).role != "mask"] or found
    return found[0] if len(found) == 1 else None


def _paint(
    photo: object, size: Size, regions: list[Region], class_id: dict[str, int], rest: int
) -> np.ndarray:
    """Stuff first, and then objects from the largest to the smallest, so that a tie shows on its wearer."""
    from pycocotools import mask as rle

    label = np.full(size, rest, np.int32, order="F")
    with expecting("COCO JSON", f"The annotation of {photo}"), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools, under NumPy 2
        encoded = [(stuff, name, runs) for stuff, name, shape in regions if (runs := _runs(shape, size))]
        for _, name, runs in sorted(encoded, key=lambda region: (not region[0], -int(rle.area(region[2])))):
            inside = rle.decode(runs)
            if np.count_nonzero(inside) != rle.area(runs):
                raise ValueError("a run-length mask does not fill the photo")
            np.copyto(label, class_id.get(name, IGNORE), where=inside.view(bool))
    return np.ascontiguousarray(label)


def _runs(segmentation: Any, size: Size) -> Any:
    from pycocotools import mask as rle

    if isinstance(segmentation, list):
        polygons = [segmentation] if isinstance(segmentation[0], int | float) else segmentation
        # Fewer than three points enclose nothing, and pycocotools would read two as a box.
        outlines = [checked_points(polygon, size).ravel().tolist() for polygon in polygons]
        outlines = [outline for outline in outlines if len(outline) >= 6]
        return rle.merge(rle.frPyObjects(outlines, *size)) if outlines else None
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size:
        raise ValueError(f"a run-length mask has the size {segmentation['size']}, and the photo {list(size)}")
    if isinstance(counts, str):
        return {"size": list(size), "counts": counts.encode("ascii")}
    if min(counts) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError("a run-length mask does not fill the photo")
    return rle.frPyObjects(segmentation, *size)
