"""COCO JSON: polygons, and plain or compressed run-length masks."""

import posixpath
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.data.class_lists import tidy_name
from sgr_keras.data.contents import Contents, Findings, Format, Item
from sgr_keras.data.dataset import Sample, check_class_count
from sgr_keras.data.description import VOID, Description
from sgr_keras.data.drafts import photos_by_name
from sgr_keras.data.formats.annotations import checked_points, checked_size, expecting, read_json
from sgr_keras.data.listing import File, Files, Listing
from sgr_keras.data.selecting import Selection
from sgr_keras.data.split_rules import file_splits, folder_splits, list_splits, with_splits, without_trainval
from sgr_keras.errors import InputError
from sgr_keras.graph.names import is_background
from sgr_keras.lists import listed
from sgr_keras.preprocessing import IGNORE, Size

Region = tuple[bool, str, Json]  # whether it is stuff, its class, and its segmentation
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "image_info_")
_STUFF_OTHER = (183, "other")  # COCO's stuff files give this to every pixel that is not stuff


@dataclass
class _Labelled:
    """A photo's regions, from files that have no category in common."""

    size: Size
    files: list[File] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)

    def can_take(self, file: File, categories: dict[File, set[object]]) -> bool:
        return file in self.files or all(categories[file].isdisjoint(categories[own]) for own in self.files)


def evidence(listing: Listing, stated: Description) -> Files:
    def is_coco(file: File) -> bool:
        is_other = file.name.startswith(_OTHER_TASKS) or file in listing.class_lists
        if is_other or b'"shapes"' in listing.start(file, 512):
            return False
        start = listing.start(file)
        keys = re.search(rb'"(images|annotations)"\s*:\s*\[|"supercategory"', start)
        return bool(keys) and b'"id"' in start and not start.lstrip().startswith(b"[")

    return list(filter(is_coco, listing.ending(".json")))


def propose(listing: Listing, draft: Description, findings: Findings) -> Description:
    if draft.classes is not None:
        raise InputError(
            "COCO files name their own classes. In dataset.yaml, change them with `rename` or `ignore`."
        )
    files = Selection(draft.labels).of(listing.ending(".json"))
    draft = without_trainval(listing, draft, files, findings)
    excluded = Selection(draft.exclude)
    files = [file for file in files if file not in excluded]
    photos = Selection(draft.photos).of(listing.pictures) if draft.photos else listing.pictures
    proposals = [file_splits(listing, files), list_splits(listing, photos)]
    unnamed = [file for file in files if not listing.split_of(file)]
    if unnamed:
        proposals.append(folder_splits(listing, photos))
    names = [name for file in unnamed for name in (*listing.place(file).rest, file.name)]
    return with_splits(draft, findings, [] if any(proposals) else names, *proposals)


def read(listing: Listing, description: Description, findings: Findings) -> Contents:
    files = Selection(description.labels).of(listing.ending(".json"))
    by_name, allowed = defaultdict(list), Selection(description.photos)
    for picture in listing.pictures_with_excluded:
        if not description.photos or picture in allowed:
            by_name[picture.name].append(picture)
    photos: dict[File, list[_Labelled]] = defaultdict(list)
    drafted = photos_by_name(listing, description)
    first_id: dict[str, int] = {}
    listed_in: dict[File, set[object]] = {}
    headings, drawn, has_stuff = set(), set(), False
    for file in files:
        document = read_json(listing.root / file)
        with expecting("COCO JSON", file):
            if listing.split_of(file) == "test" and not document.get("annotations"):
                findings.warnings.append(f"{file} has no annotations and is left out.")
                continue
            categories = {item["id"]: tidy_name(item["name"]) for item in document["categories"]}
            check_class_count(len(categories))
            headings |= _headings(document)
            stuff = _STUFF_OTHER in categories.items()
            has_stuff |= stuff
            if stuff:
                categories[_STUFF_OTHER[0]] = VOID
            first_id = {name: int(number) for number, name in categories.items()} | first_id
            listed_in[file] = {*categories, *categories.values()}
            regions = _regions(document, categories, stuff, file, findings)
            drawn |= {name for found in regions.values() for _, name, _ in found}
            for image in document["images"]:
                drafted_photo = drafted.get(posixpath.splitext(image["file_name"])[0])
                photo = drafted_photo or _find(listing, image["file_name"], file, by_name)
                if photo is None:
                    findings.problems.append(
                        f"{file} names the photo {image['file_name']}, which is missing or in doubt."
                    )
                elif photo not in listing.excluded:
                    joined = [one for one in photos[photo] if one.can_take(file, listed_in)]
                    if not joined:
                        joined = [_Labelled(checked_size(image["height"], image["width"]))]
                        photos[photo] += joined
                    joined[0].files.append(file)
                    joined[0].regions += regions[image["id"]]

    # Roboflow lists the project as a category above the others, and draws nothing with it.
    own = [
        name for name in sorted(first_id, key=first_id.__getitem__) if name in drawn or name not in headings
    ]
    # With objects alone, the rest of a photo is background. With stuff too, the rest was never labelled.
    if not has_stuff:
        own = with_background(own)
    names, ids = description.renumber(own)
    rest = IGNORE if has_stuff else ids.get(own[0], IGNORE)
    items = []
    for photo, versions in photos.items():
        for version in versions:
            label = partial(paint, photo, version.size, version.regions, ids, rest)
            class_ids = [ids.get(name) for _, name, _ in version.regions]
            sources = version.size, version.regions, class_ids, rest == IGNORE
            sample = Sample(str(photo), listing.root / photo, label, sources)
            items.append(Item(photo, tuple(version.files), sample))
    return Contents(items, names, own, files)


def with_background(names: list[str]) -> list[str]:
    """Puts first the class of the pixels that no shape covers."""
    background = next(filter(is_background, names), "background")
    return [background, *(name for name in names if name != background)]


def _headings(document: Json) -> set[str]:
    """The names that stand above other categories."""
    categories = document["categories"]
    return {
        one["supercategory"] for one in categories if one.get("supercategory", one["name"]) != one["name"]
    }


def _regions(
    document: Json, categories: dict[Json, str], stuff: bool, file: File, findings: Findings
) -> dict[Json, list[Region]]:
    regions: dict[Json, list[Region]] = {image["id"]: [] for image in document["images"]}
    if len(regions) < len(document["images"]):
        raise ValueError("two images have the same id")
    faults, empty = defaultdict(list), []
    for item in document["annotations"]:
        shape = item.get("segmentation")
        if item["category_id"] not in categories:
            faults[f"the category {item['category_id']!r}, which is not listed"].append(item.get("id"))
        elif item["image_id"] not in regions:
            faults["an image_id that is not listed"].append(item.get("id"))
        elif not shape or shape == [[]]:
            faults["no segmentation (a box is not enough: export polygons or masks)"].append(item.get("id"))
        else:
            regions[item["image_id"]].append((stuff, categories[item["category_id"]], shape))
            if isinstance(shape, list) and not _polygons(shape):
                empty.append(item.get("id"))
    for fault, ids in faults.items():
        findings.problems.append(f"{file}: the annotations {listed(ids, 5, quoted=False)} have {fault}.")
    if empty:
        findings.warnings.append(f"{file}: the annotations {listed(empty, 5, quoted=False)} enclose nothing.")
    return regions


def _find(listing: Listing, name: str, file: File, by_name: dict[str, list[File]]) -> File | None:
    """Only files of the data set are considered, wherever `name` points."""
    wanted = File(name.replace("\\", "/"))
    found = by_name.get(wanted.name, [])
    if len(found) > 1:
        found = [photo for photo in found if photo.parts[-len(wanted.parts) :] == wanted.parts] or found
        found = [photo for photo in found if photo.is_relative_to(file.parent)] or found
        found = [photo for photo in found if listing.place(photo).split == listing.split_of(file)] or found
        found = [photo for photo in found if listing.place(photo).role != "mask"] or found
        found = [photo for photo in found if photo not in listing.excluded] or found
    return found[0] if len(found) == 1 else None


def paint(
    photo: object,
    size: Size,
    regions: list[Region],
    class_id: dict[str, int],
    rest: int,
    format: str = "COCO JSON",
) -> np.ndarray:
    """Stuff first, and then objects from the largest to the smallest, so that a tie shows on its wearer."""
    from pycocotools import mask as rle

    label = np.full(size, rest, np.int32, order="F")
    with expecting(format, f"The annotation of {photo}"), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools, under NumPy 2
        encoded = [(stuff, name, runs) for stuff, name, shape in regions if (runs := _runs(shape, size))]
        for _, name, runs in sorted(encoded, key=lambda region: (not region[0], -int(rle.area(region[2])))):
            inside = rle.decode(runs)
            if np.count_nonzero(inside) != rle.area(runs):
                raise ValueError("a run-length mask does not fill the photo")
            np.copyto(label, class_id.get(name, IGNORE), where=inside.view(bool))
    return np.ascontiguousarray(label)


def _polygons(segmentation: list[Json]) -> list[Json]:
    """COCO has a list of flat polygons. Tools also write one polygon alone, and points as pairs."""
    if _is_flat(segmentation) or all(len(part) == 2 and _is_flat(part) for part in segmentation):
        segmentation = [segmentation]
    # Fewer than three points enclose nothing, and pycocotools would read two as a box.
    return [part for part in segmentation if part and len(part) >= (6 if _is_flat(part) else 3)]


def _is_flat(numbers: Json) -> bool:
    return isinstance(numbers[0], int | float)


def _runs(segmentation: Json, size: Size) -> Json:
    from pycocotools import mask as rle

    if isinstance(segmentation, list):
        outlines = [checked_points(polygon, size).ravel().tolist() for polygon in _polygons(segmentation)]
        return rle.merge(rle.frPyObjects(outlines, *size)) if outlines else None
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size:
        raise ValueError(f"a run-length mask has the size {segmentation['size']}, and the photo {list(size)}")
    if isinstance(counts, str):
        return {"size": list(size), "counts": counts.encode("ascii")}
    if min(counts) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError("a run-length mask does not fill the photo")
    return rle.frPyObjects(segmentation, *size)


FORMAT = Format("a COCO file: JSON with images, annotations and categories", evidence, propose, read)
