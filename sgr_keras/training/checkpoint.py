"""How far a run has come, as one file that is replaced whole or not at all."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.files import atomic_path

VERSION = 2


@dataclass
class Progress:
    phases_done: int = 0
    step: int = 0  # within the phase
    epoch_losses: dict[str, float] = field(default_factory=dict)  # summed over this epoch's steps so far
    seconds: float = 0.0
    history: list[dict[str, Json]] = field(default_factory=list)  # a row for each finished epoch
    kept_epoch: int = 0

    def add_losses(self, losses: dict[str, float], starts_epoch: bool) -> None:
        # A loss that a version 1 checkpoint has no sum for is left out until the next epoch.
        sums = dict.fromkeys(losses, 0.0) if starts_epoch else self.epoch_losses
        self.epoch_losses = {name: total + losses[name] for name, total in sums.items()}
        self.step += 1


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    arrays: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        lengths = {group: len(arrays) for group, arrays in self.arrays.items()}
        header = {"version": VERSION, "progress": asdict(self.progress), "lengths": lengths}
        entries = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        for group, arrays in self.arrays.items():
            entries |= {f"{group}.{index}": array for index, array in enumerate(arrays)}
        with atomic_path(path) as draft:
            np.savez(draft, **entries)  # type: ignore[arg-type]

    @classmethod
    def from_bytes(cls, content: bytes) -> "Checkpoint":
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as entries:
                header = json.loads(entries["header"].tobytes())
                if header["version"] == 1:
                    header["progress"]["epoch_losses"] = {"loss": header["progress"].pop("epoch_loss")}
                    header["lengths"].pop("kept_scores", None)
                elif header["version"] != VERSION:
                    raise ValueError(f"it has format version {header['version']}")
                arrays = {
                    group: [entries[f"{group}.{index}"] for index in range(length)]
                    for group, length in header["lengths"].items()
                }
            return cls(Progress(**header["progress"]), arrays)
        except (ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"The run's checkpoint.npz cannot be read ({error!s:.80}). Delete it to start again."
            ) from None
