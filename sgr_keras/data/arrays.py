"""Data sets from arrays, from a tf.data.Dataset, and from Keras by name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from sgr_keras.data.class_lists import Entry
from sgr_keras.data.dataset import Dataset, Sample, check_class_count, class_sample
from sgr_keras.data.masks import ClassTable, Stored, whole_numbers
from sgr_keras.errors import InputError
from sgr_keras.preprocessing import IGNORE

if TYPE_CHECKING:
    import tensorflow as tf

Arrays = np.ndarray | Sequence[ArrayLike]  # one for each photo
_MAX_STREAM_BYTES = 4 * 2**30
_NEARLY_BLACK = 4  # Floats that were meant to end at 1 can overshoot it.


def from_arrays(
    images: Arrays,
    labels: Arrays,
    class_names: Sequence[str],
    validation: tuple[Arrays, Arrays] | None = None,
) -> Dataset:
    """A data set from photos and labels that are in memory.

    Args:
        images: RGB in 0–255, [H, W, 3] each. Their sizes may differ.
        labels: For each photo, an [H, W] mask or a class id. The ids -1 and 255 are ignored, except that
            with two classes, masks that hold only 0 and 255 mean the first and the second.
        class_names: The classes, in id order.
        validation: More images and labels, for the val split.

    Returns:
        The data set, whose train split holds `images`.

    Example:
        >>> photos, masks = np.zeros((4, 8, 8, 3), np.uint8), np.ones((4, 8, 8), int)
        >>> sgr.data.from_arrays(photos, masks, ["sky", "road"])
        Dataset(arrays, 2 classes, train: 4)
    """
    names = [str(name) for name in class_names]
    check_class_count(len(names))
    if isinstance(class_names, str) or len(names) < 2 or len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(
            f"`class_names` must list two or more different names; got {repeated or class_names!r}."
        )
    given = {"train": (images, labels)} | ({} if validation is None else {"val": validation})
    stored = {split: _labels(split, *arrays) for split, arrays in given.items()}
    everything = [label for split in stored.values() for label in split]
    if len({label.ndim for label in everything}) > 1:
        raise InputError("The labels mix masks and class ids.")
    masks = everything[0].ndim == 2
    binary = masks and len(names) == 2 and all(((mask == 0) | (mask == 255)).all() for mask in everything)
    table = ClassTable(
        [Entry(name, i * (255 if binary else 1)) for i, name in enumerate(names)], "`class_names`"
    )

    splits: dict[str, list[Sample]] = {}
    for split, (photos, _) in given.items():
        splits[split] = []
        for index, (photo, label) in enumerate(zip(_photos(photos), stored[split], strict=True)):
            name = f"{split}[{index}]"
            decode = partial(table.decode, Stored(label), name)
            if masks:
                splits[split].append(Sample(name, photo, decode, (label, names, binary)))
            elif (class_id := int(decode())) != IGNORE:
                splits[split].append(class_sample(name, photo, class_id))
    task = "segmentation" if masks else "classification"
    warnings = []
    if any(_uses_fourth_channel(np.asarray(photo)) for photos, _ in given.values() for photo in photos):
        warnings.append("Only three channels are used, and the images have a fourth that varies.")
    return Dataset(task, "arrays", table.names, splits, warnings=warnings)


def from_unmasked(images: Iterable[ArrayLike], tags: Sequence[Iterable[str] | None] | None = None) -> Dataset:
    """Photos that have no masks, to train on beside a data set that has: `train([masked, unmasked])`.

    Args:
        images: RGB in 0–255, [H, W, 3] each.
        tags: For each photo, the names of all the classes or groups that it shows. None, for one photo or
            for all, means that nothing is known. An empty list means that it shows none of the tags.

    Returns:
        A data set with no splits. Its photos are in `unmasked`.

    Example:
        >>> photos = np.zeros((2, 8, 8, 3), np.uint8)
        >>> [sample.tags for sample in sgr.data.from_unmasked(photos, [["car", "sky"], None]).unmasked]
        [('car', 'sky'), None]
    """
    photos = _photos(images)
    tags = [None] * len(photos) if tags is None else tags
    if len(tags) != len(photos) or not photos:
        raise InputError(f"There are {len(photos)} images and {len(tags)} lists of tags.")
    samples = [
        Sample(f"unmasked[{index}]", photo, _no_label, tags=_tags(own, index))
        for index, (photo, own) in enumerate(zip(photos, tags, strict=True))
    ]
    return Dataset("segmentation", "arrays", [], {}, unmasked=samples)


def _no_label() -> NoReturn:
    raise InputError("A photo from `from_unmasked` has no mask.")


def _tags(given: Iterable[str] | None, index: int) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
    if names is None or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(
            f"`tags[{index}]` must be a list of names, such as ['car', 'sky']; got {given!r:.80}."
        )
    return tuple(dict.fromkeys(str(name).strip() for name in names))


def _uses_fourth_channel(image: np.ndarray) -> bool:
    return image.shape[2:] == (4,) and bool(image[..., 3].min() < image[..., 3].max())


def _labels(split: str, images: Arrays, labels: Arrays) -> list[np.ndarray]:
    if len(images) != len(labels) or not len(images):
        raise InputError(f"The {split} data has {len(images)} images and {len(labels)} labels.")
    result = []
    for index, given in enumerate(labels):
        label = whole_numbers(np.asarray(given), f"The label of {split}[{index}]")
        if label.ndim in (1, 3) and label.shape[-1] == 1:
            label = label[..., 0]
        if label.ndim not in (0, 2) or not label.size:
            raise InputError(
                f"A label must be a class id or an [H, W] mask; {split}[{index}] has shape {label.shape}. "
                "For one-hot labels, pass labels.argmax(-1)."
            )
        result.append(label)
    return result


def _photos(images: Iterable[ArrayLike]) -> list[np.ndarray]:
    photos, brightest = [], 0.0
    for given in images:
        image = np.asarray(given)
        image = image[..., None] if image.ndim == 2 else image
        if image.ndim != 3 or image.shape[-1] not in (1, 3, 4) or not image.size:
            raise InputError(f"An image must have shape [H, W, 3]; got {image.shape}.")
        if image.dtype == np.uint8:
            brightest = 255
        elif image.min() >= 0 and image.max() <= 255.5:
            brightest = max(brightest, image.max())
            image = image.round().clip(0, 255).astype(np.uint8)
        else:
            raise InputError(f"Images must be RGB in 0–255; got values from {image.min()} to {image.max()}.")
        photos.append(image.repeat(3, -1) if image.shape[-1] == 1 else image[..., :3])
    if 0 < brightest <= _NEARLY_BLACK:
        raise InputError(
            f"Images must be RGB in 0–255, and these lie in 0–{brightest:.3g}. "
            f"Multiply them by {255 / max(1, brightest):.3g}."
        )
    return photos


def from_tf_dataset(
    train: "tf.data.Dataset", class_names: Sequence[str], validation: "tf.data.Dataset | None" = None
) -> Dataset:
    """Reads a finite `tf.data.Dataset` of up to 4 GiB into memory, once.

    Args:
        train: Pairs of an image and its label, batched or not, as `from_arrays` takes them.
        class_names: The classes, in id order.
        validation: More such pairs, for the val split.

    Returns:
        The data set.

    Example:
        >>> import tensorflow as tf
        >>> pairs = tf.data.Dataset.from_tensor_slices((np.zeros((4, 8, 8, 3), np.uint8), [0, 1, 0, 1]))
        >>> sgr.data.from_tf_dataset(pairs, ["cat", "dog"]).task
        'classification'
    """
    images, labels = _drain(train)
    return from_arrays(images, labels, class_names, None if validation is None else _drain(validation))


def _drain(dataset: "tf.data.Dataset") -> tuple[list[np.ndarray], list[np.ndarray]]:
    if int(dataset.cardinality()) == -1:
        raise InputError("The tf.data.Dataset is endless. Pass it without .repeat().")
    if not isinstance(dataset.element_spec, tuple) or len(dataset.element_spec) != 2:
        raise InputError(f"The tf.data.Dataset must give (image, label) pairs; got {dataset.element_spec}.")
    images, labels, size = [], [], 0
    for image, label in dataset.as_numpy_iterator():
        images += list(image) if image.ndim == 4 else [image]
        labels += list(label) if image.ndim == 4 else [label]
        size += image.nbytes + label.nbytes
        if size > _MAX_STREAM_BYTES:
            raise InputError(
                "The tf.data.Dataset holds over 4 GiB. Pass it to model.fit, or save it as files."
            )
    return images, labels


def cifar100() -> Dataset:
    import keras

    from sgr_keras.graph import KnowledgeGraph

    try:
        (train_images, train_labels), (test_images, test_labels) = keras.datasets.cifar100.load_data(
            label_mode="fine"
        )
    except Exception as error:  # Keras reports a failed download as a bare Exception
        raise InputError(f"Keras could not fetch CIFAR-100: {error}") from None
    names = KnowledgeGraph.load("cifar100").classes
    tests = from_arrays(test_images, test_labels, names).splits["train"]
    splits = {
        "train": from_arrays(train_images, train_labels, names).splits["train"],
        "test": [replace(sample, name=f"test[{index}]") for index, sample in enumerate(tests)],
    }
    return Dataset("classification", "cifar100", names, splits)
