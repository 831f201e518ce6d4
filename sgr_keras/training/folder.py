"""The run folder: what is in it, who may write it, and whether a command starts or resumes a run."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, read_text, write_text

FORMAT, VERSION = "sgr-keras run", 1
RECORD, LOCK, CHECKPOINT = "run.json", ".sgr-lock", "checkpoint.npz"
MODEL, INTERRUPTED_MODEL = "model.keras", "interrupted.keras"
SETTINGS, GRAPH, SPLIT, METRICS = "settings.yaml", "graph.json", "split.json", "metrics.json"
LOG, TENSORBOARD, CURVES, CONFUSION = "log.csv", "tensorboard", "curves.png", "confusion.png"
_RESULTS = (CHECKPOINT, INTERRUPTED_MODEL, SPLIT, METRICS, LOG, CURVES, CONFUSION)
_FILES = (RECORD, MODEL, SETTINGS, GRAPH, *_RESULTS)


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def record(self) -> dict[str, Any] | None:
        """What `run.json` says, or None if this is not a run."""
        try:
            record = json.loads(read_text(self / RECORD))
        except ValueError:
            return None
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            return None
        if record.get("version") != VERSION:
            raise InputError(f"{self.path} was written by a newer sgr-keras. Upgrade, or use another folder.")
        return record

    def check(self, overwrite: bool) -> None:
        """The refusals that need neither the data nor TensorFlow. Changes nothing."""
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file. A run needs a folder.")
        record = self.record()
        if record and record["finished"] and not overwrite:
            raise InputError(f"{self.path} holds a finished run. Choose another folder, or add --overwrite.")
        names = sorted(entry.name for entry in self.path.iterdir() if not entry.name.startswith("."))
        if record or not names:
            return
        if clashes := [name for name in names if name.lower() in (*_FILES, TENSORBOARD)]:
            raise InputError(
                f"{self.path} is not a run, and training there would replace {', '.join(clashes)}. "
                "Choose another folder."
            )
        if not overwrite:
            raise InputError(
                f"{self.path} is not a run and is not empty. Choose another folder, "
                "or add --overwrite to train beside the files in it."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when the process dies, so a killed run never blocks its resumption."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another run is writing to {self.path}.") from None
        with held:
            yield

    def can_resume(self, identity: Mapping[str, Any], overwrite: bool) -> bool:
        """Whether this very run was begun here and has a checkpoint. Refuses to discard another unasked."""
        self.check(overwrite)
        record = self.record()
        if not record or record["finished"]:
            return False
        has_checkpoint = (self / CHECKPOINT).exists()
        changed = list(differences(record["identity"], identity))
        if changed and not overwrite and (has_checkpoint or (self / MODEL).exists()):
            raise InputError(
                f"{self.path} holds an unfinished run that differs from this one:\n  "
                + "\n  ".join(changed[:10])
                + "\nRepeat its command to resume it, choose another folder, or add --overwrite."
            )
        return has_checkpoint and not changed

    def begin(self, identity: Mapping[str, Any]) -> None:
        """Clears an earlier run, except its model: that stays until the new one is finished."""
        (self / CHECKPOINT).unlink(missing_ok=True)  # First, so that it can never pass for the new run's.
        self._write_record(finished=False, replaces_model=(self / MODEL).exists(), identity=identity)
        for name in _RESULTS:
            (self / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Removes drafts that a killed run left half written."""
        for scratch in self.path.glob(".partial-*"):
            if scratch.is_dir() and all(draft.name in _FILES for draft in scratch.iterdir()):
                shutil.rmtree(scratch, ignore_errors=True)

    def unfinished_model(self) -> Path:
        return self / (INTERRUPTED_MODEL if (self.record() or {}).get("replaces_model") else MODEL)

    def finish(self) -> None:
        self._write_record(finished=True, identity=(self.record() or {}).get("identity"))
        for name in (CHECKPOINT, INTERRUPTED_MODEL):
            (self / name).unlink(missing_ok=True)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        write_text(self / name, json.dumps({"version": VERSION, **content}, indent=1) + "\n")

    def _write_record(self, **content: Any) -> None:
        self.write_json(RECORD, {"format": FORMAT, **content})


def differences(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**before, **now}:
        old, new = before.get(key), now.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from differences(old, new, f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key}: was {old!s:.80}, now {new!s:.80}"
