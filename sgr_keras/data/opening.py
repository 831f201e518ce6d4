"""Opening a data set: finding its description, proposing what that leaves out, and reading by it."""

from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from sgr_keras.data import archives
from sgr_keras.data.arrays import cifar100
from sgr_keras.data.assembling import assemble
from sgr_keras.data.contents import Findings
from sgr_keras.data.dataset import Dataset
from sgr_keras.data.description import FILE_NAME, Description, parse_description, read_yaml
from sgr_keras.data.drafts import LEDGER, bookkeeping, drafted_photos, with_drafts_marked
from sgr_keras.data.formats import BY_NAME, yolo
from sgr_keras.data.leftovers import shown
from sgr_keras.data.listing import File, Listing, place
from sgr_keras.data.own_output import own_output
from sgr_keras.data.proposing import propose
from sgr_keras.data.selecting import Selection
from sgr_keras.errors import InputError, check_choice, did_you_mean
from sgr_keras.files import PathLike

FORMATS = tuple(BY_NAME)
"""The names of the formats that `open_dataset` reads."""
_DESCRIPTIONS = (FILE_NAME, "dataset.yml")


def open_dataset(path_or_name: PathLike, format: str | None = None) -> Dataset:
    """Opens a data set. `check_dataset` then says whether it is sound.

    Args:
        path_or_name: A folder, an archive of one, a description such as `dataset.yaml`, or "cifar100".
        format: One of `FORMATS`, in place of the one that is described or detected.

    Returns:
        The data set, whose `description` is the complete `dataset.yaml` that it was read by.

    Raises:
        InputError: If nothing there can be read. Lesser faults are listed in the result's `problems`.

    Example:
        >>> dataset = sgr.data.open_dataset("photos")
        >>> dataset.format, dataset.class_names
        ('masks', ['sky', 'road', 'car'])
    """
    path = Path(path_or_name).expanduser()
    if format is not None:
        check_choice("format", format, FORMATS)
    if str(path_or_name) == "cifar100" and not path.exists():
        return cifar100()
    findings = Findings()
    listing, stated = _locate(path, findings)
    if format is not None:
        stated = stated.changed(format=format)
    if stated.format is not None:
        check_choice("format", stated.format, FORMATS)
    _check_paths(listing, stated, findings)
    description = propose(_without_excluded(listing, stated), stated, findings)
    listing = _without_excluded(listing, description)
    read = partial(BY_NAME[description.format or ""].read, listing)
    contents = read(description, findings)
    contents = with_drafts_marked(listing, description, contents, lambda other: read(other, Findings()))
    other_files = [*contents.other_files, *map(File, stated.paths()["classes"]), *bookkeeping(description)]
    return assemble(listing, description, contents._replace(other_files=other_files), findings)


def _without_excluded(listing: Listing, description: Description) -> Listing:
    if not description.exclude:
        return listing
    return listing.without(Selection(description.exclude).of(listing.files))


def _locate(path: Path, findings: Findings) -> tuple[Listing, Description]:
    """The data set's files, and what its description states."""
    if not path.exists():
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path} does not exist.{did_you_mean(path.name, beside)}")
    if path.is_dir() or path.name.lower().endswith(archives.SUFFIXES):
        folder = path if path.is_dir() else archives.unpacked(path)
        stated = _description_in(folder)
    elif path.suffix.lower() in (".yaml", ".yml"):
        folder, values = path.parent, read_yaml(path)
        if yolo.is_configuration(values):
            others = [file.name for file in folder.glob("*.y*ml") if file.name != path.name]
            stated = Description(format="yolo", exclude=others)
        else:
            stated = parse_description(values, path)
    else:
        raise InputError(
            f"{path} is a file. Give the data set's folder, a .zip or .tar.gz of it, or its {FILE_NAME}."
        )

    listing = _list(folder, stated or Description(), findings)
    while (wrapper := _wrapper(listing, stated or Description())) is not None:
        inner = [File(*file.parts[1:]) for file in listing.files if len(file.parts) > 1]
        listing = Listing(listing.root / wrapper, inner)
        if stated is None and (stated := _description_in(listing.root)):
            folder = listing.root
            listing = _list(folder, stated, findings)
    stated = stated or Description()
    if stated.root is None and listing.root != folder:
        stated = stated.changed(root=listing.root.relative_to(folder).as_posix())
    return listing, stated


def _description_in(folder: Path) -> Description | None:
    for path in (folder / name for name in _DESCRIPTIONS):
        if path.is_file() and not yolo.is_configuration(values := read_yaml(path)):
            return parse_description(values, path)
    return None


def _is_outside(path: str) -> bool:
    return path.startswith(("/", "../")) or path == ".."


def _list(folder: Path, stated: Description, findings: Findings) -> Listing:
    root = folder / (stated.root or "")
    if not root.is_dir():
        raise InputError(f"`root` in {FILE_NAME} leads to {root}, which is not a folder.")
    paths = [path for key, named in stated.paths().items() if key != "exclude" for path in named]
    # A description kept far from its data has nothing to do with the files around it.
    elsewhere = bool(stated.photos) and all(map(_is_outside, (*stated.photos, *stated.labels)))
    elsewhere = elsewhere and (bool(stated.labels) or stated.format == "photos")
    near = [File(path) for path in paths if not _is_outside(path) and (root / path).is_file()]
    listing = Listing(root, near if elsewhere else None)
    if outside := list(filter(_is_outside, paths)):
        fixed = (File(*takewhile(lambda part: "*" not in part, File(path).parts)) for path in outside)
        listing = listing.with_outside(drafted_photos(listing, stated, fixed))
    ours = own_output(listing, Selection(stated.labels if stated.format != "class-folders" else ()))
    for folder_of_drafts in (file.parent for file in ours if file.name == LEDGER):
        findings.warnings.append(f"Left out, being a data set of its own: {folder_of_drafts}.")
    if (pictures := sorted(set(ours).intersection(listing.pictures))) and not stated.drafts:
        findings.warnings.append(
            f"Left out, as sgr wrote them: {shown(pictures, listing.pictures)}. "
            f"Predicted masks are read only if `labels` in {FILE_NAME} names them."
        )
    gone = set(ours)
    if gone and gone.issuperset(listing.files):
        raise InputError(
            f"{root} holds only what sgr wrote, and no photos. For predictions that are a data set, "
            "give `sgr predict` the option --format masks, and open the folder that it writes."
        )
    return listing.keeping(file for file in listing.files if file not in gone) if gone else listing


def _wrapper(listing: Listing, stated: Description) -> str | None:
    """Downloads often wrap the data in a folder or two, with a licence or a read-me beside it."""
    tops = {file.parts[0] for file in listing.files if len(file.parts) > 1}
    if len(tops) != 1 or stated.root is not None:
        return None
    (top,) = tops
    paths = [path for named in stated.paths().values() for path in named]
    for path in paths:
        if _is_outside(path) or path.startswith("*/"):
            return None
        with suppress(OSError):
            if path != "." and (listing.root / path.split("/")[0]).exists():
                return None
    texts = listing.ending(".txt", ".csv", ".tsv")
    lists = [file for file in texts if file.stem.lower() == "tags" or place((file.stem,)).split]
    labels = [*listing.class_lists, *listing.ending(".json", ".xml"), *yolo.configurations(listing)]
    needed = (*listing.pictures, *lists, *labels)
    return top if place((top,)).rest and all(len(file.parts) > 1 for file in needed) else None


def _check_paths(listing: Listing, stated: Description, findings: Findings) -> None:
    present = {
        str(path) for folder in {file.parent for file in listing.files} for path in (folder, *folder.parents)
    }
    present.update(map(str, listing.files))
    for key, paths in stated.paths().items():
        for path in paths:
            if path not in present and not any(map(Selection([path]).__contains__, listing.files)):
                near = sorted(present, key=len)[:1000]
                message = f"`{key}` in {FILE_NAME} names {path!r}, which matches no file in {listing.root}."
                if key != "exclude":
                    raise InputError(message + did_you_mean(path, near))
                findings.warnings.append(message + did_you_mean(path, near))
