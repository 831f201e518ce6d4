"""What both formats settle before they start."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import keras

from sgr_keras.data import Dataset
from sgr_keras.export.check import Check, Logits, compare
from sgr_keras.export.convert import logits_network
from sgr_keras.export.description import exported_description, preparation, with_class_names, with_size
from sgr_keras.export.photos import UNSIZED_CHECK, Example, check_photos, opened
from sgr_keras.files import PathLike
from sgr_keras.inference.description import Description
from sgr_keras.preprocessing import Size


class Job:
    """One model on its way out. The arguments are as in `export_tflite`."""

    def __init__(
        self,
        model: keras.Model,
        size: Size | None,
        data: Dataset | PathLike | None,
        class_names: Sequence[str] | None,
        quantize: str = "none",
        output: str = "scores",
    ) -> None:
        self.network = logits_network(model)
        stored = exported_description(model, size, quantize, output)
        self.dataset = None if data is None else opened(data, Description.from_dict(stored))
        self._names_assumed = False
        if self.dataset and class_names is None:
            numbers = [str(index) for index in range(len(self.dataset.class_names))]
            if stored["class_names"] == numbers and self.dataset.class_names != numbers:
                class_names, self._names_assumed = self.dataset.class_names, True
        self.stored = with_class_names(stored, class_names)
        self.described = Description.from_dict(self.stored)
        self.checked_size = self.described.preprocessing.size or UNSIZED_CHECK

    def notes(self) -> list[str]:
        notes = preparation(self.described)
        if self._names_assumed:
            notes.insert(0, "The model names no classes, so it was given the data's, in their order.")
        return notes

    def checked(self, exported: Logits, samples: Iterable[Example] | None, max_drop: float | None) -> Check:
        """Raises `ExportRefused` if `exported` strays too far from Keras."""
        stored = with_size(self.stored, self.checked_size)
        photos = check_photos(samples, self.dataset, Description.from_dict(stored))
        check = compare(self.network, exported, stored, replace(photos, names_assumed=self._names_assumed))
        check.enforce(stored["export"]["quantize"], max_drop)
        return check
