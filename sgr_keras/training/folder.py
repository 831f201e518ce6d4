"""The run folder: what is in it, who may write it, and whether a command starts or resumes a run."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from sgr_keras.aliases import Json
from sgr_keras.data.drafting import changed_masks
from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, read_text, write_text
from sgr_keras.lists import listed

FORMAT, VERSION = "sgr-keras run", 3
RECORD, LOCK, CHECKPOINT = "run.json", ".sgr-lock", "checkpoint.npz"
MODEL, INTERRUPTED_MODEL = "model.keras", "interrupted.keras"
SETTINGS, GRAPH, SPLIT, METRICS = "settings.yaml", "graph.json", "split.json", "metrics.json"
LOG, TENSORBOARD, CURVES, CONFUSION = "log.csv", "tensorboard", "curves.png", "confusion.png"
TEACHER, INFERRED = "teacher", "inferred"  # A run of its own, and the masks that it made.
_DESCRIPTION = re.compile(r"dataset(-\d+)?\.yaml")
_RESULTS = (CHECKPOINT, INTERRUPTED_MODEL, SPLIT, METRICS, LOG, CURVES, CONFUSION)
_FILES = (RECORD, MODEL, SETTINGS, GRAPH, *_RESULTS)


def description_name(index: int) -> str:
    """Where a run keeps the description of a data set: dataset.yaml for index 0, then dataset-2.yaml."""
    return f"dataset-{index + 1}.yaml" if index else "dataset.yaml"


def _is_ours(name: str, version: int = VERSION) -> bool:
    """Whether a run of this version writes a file or folder of this name."""
    since_version_2 = name in (TEACHER, INFERRED) or bool(_DESCRIPTION.fullmatch(name))
    return name in (*_FILES, TENSORBOARD) or (version >= 2 and since_version_2)


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def record(self) -> dict[str, Json] | None:
        """What `run.json` says, or None if this is not a run."""
        try:
            record = json.loads(read_text(self / RECORD))
        except (ValueError, RecursionError):
            return None
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            return None
        version, finished = record.get("version"), record.get("finished")
        if isinstance(version, int) and version > VERSION:
            raise InputError(f"{self.path} was written by a newer sgr-keras. Upgrade, or use another folder.")
        is_whole = finished is True or (finished is False and isinstance(record.get("identity"), dict))
        if version not in range(1, VERSION + 1) or not is_whole:
            raise InputError(
                f"{self / RECORD} is damaged: it does not say which run this is or whether it finished. "
                "Train in another folder."
            )
        return record

    def unfinished_version(self) -> int:
        """The version of the unfinished run here, which resumes with that version's defaults. Else ours."""
        record = self.record() if self._has_work() else None
        return VERSION if record is None or record["finished"] else record["version"]

    def is_finished(self) -> bool:
        return bool((self.record() or {}).get("finished"))

    def holds(self, identity: Mapping[str, Json]) -> bool:
        """Whether the unfinished run here is this very one."""
        record = self.record()
        if record is None or record["finished"]:
            return False
        return not changes(record["identity"], identity, record["version"])

    def _has_work(self) -> bool:
        return any((self / name).exists() for name in (CHECKPOINT, MODEL, TEACHER, INFERRED))

    def check(self, overwrite: bool) -> None:
        """The refusals that need neither the data nor TensorFlow. Changes nothing."""
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file. A run needs a folder.")
        record = self.record()
        if record and record["finished"] and not overwrite:
            raise InputError(f"{self.path} holds a finished run. Choose another folder, or add --overwrite.")
        if record and not record["finished"]:
            return
        self._refuse_to_replace_users_files()
        if record or all(entry.name.startswith(".") for entry in self.path.iterdir()):
            return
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

    def can_resume(self, identity: Mapping[str, Json], overwrite: bool) -> bool:
        """Whether this very run was begun here and has a checkpoint. Refuses to discard another unasked."""
        self.check(overwrite)
        record = self.record()
        if not record or record["finished"]:
            return False
        changed = changes(record["identity"], identity, record["version"])
        if changed and self._has_work() and not overwrite:
            raise InputError(
                f"{self.path} holds an unfinished run that differs from this one:\n  "
                + "\n  ".join(changed[:10])
                + "\nRepeat its command to resume it, choose another folder, or add --overwrite."
            )
        return not changed and (self / CHECKPOINT).exists()

    def begin(self, identity: Mapping[str, Json]) -> None:
        """Clears an earlier run, except its model: that stays until the new one is finished.

        If this very run was begun here and has no checkpoint yet, its teacher and inferred masks stay.
        """
        self._refuse_to_replace_users_files()
        record = self.record()
        is_another = record is not None and not self.holds(identity)
        if is_another and (corrected := changed_masks(self / INFERRED)):
            raise InputError(
                f"Training here would delete masks that someone has changed: {listed(corrected, 3)}. "
                "Choose another folder."
            )
        # These go first, so that they can never pass for the new run's.
        (self / CHECKPOINT).unlink(missing_ok=True)
        if is_another:
            self._clear_stages()
        version = record["version"] if record and not is_another and self._has_work() else VERSION
        replaces_model = (self / MODEL).exists()
        self._write_record(version=version, finished=False, replaces_model=replaces_model, identity=identity)
        for name in _RESULTS:
            (self / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Removes drafts that a killed run left half written."""
        for scratch in self.path.glob(".partial-*"):
            if scratch.is_dir() and all(_is_ours(draft.name) for draft in scratch.iterdir()):
                shutil.rmtree(scratch, ignore_errors=True)

    def unfinished_model(self) -> Path:
        return self / (INTERRUPTED_MODEL if (self.record() or {}).get("replaces_model") else MODEL)

    def finish(self) -> None:
        # The version stays, since it tells which names in the folder are the run's.
        record = self.record() or {"version": VERSION}
        self._write_record(version=record["version"], finished=True, identity=record.get("identity"))
        for name in (CHECKPOINT, INTERRUPTED_MODEL):
            (self / name).unlink(missing_ok=True)

    def write_json(self, name: str, content: Mapping[str, Json]) -> None:
        write_text(self / name, json.dumps({"version": VERSION, **content}, indent=1) + "\n")

    def _write_record(self, **content: Json) -> None:
        self.write_json(RECORD, {"format": FORMAT, **content})

    def _refuse_to_replace_users_files(self) -> None:
        record = self.record()
        names = sorted(entry.name for entry in self.path.glob("*") if _is_ours(entry.name.lower()))
        clashes = [name for name in names if not (record and _is_ours(name.lower(), record["version"]))]
        if clashes:
            what = "holds files that its run did not write" if record else "is not a run"
            raise InputError(
                f"{self.path} {what}, and training there would replace {', '.join(clashes)}. "
                "Choose another folder."
            )

    def _clear_stages(self) -> None:
        """Removes the descriptions, the inferred masks and the teacher, except the user's files beside it."""
        teacher = RunFolder(self / TEACHER)
        if teacher.path.is_symlink():
            teacher.path.unlink()
        elif teacher.path.is_dir():
            (teacher / CHECKPOINT).unlink(missing_ok=True)
            # The record goes last, so that a folder that is half cleared is still known as a run.
            for entry in sorted(teacher.path.iterdir(), key=lambda entry: entry.name == RECORD):
                if _is_ours(entry.name) or entry.name == LOCK:
                    _remove(entry)
            if not any(teacher.path.iterdir()):
                teacher.path.rmdir()
        for entry in list(self.path.iterdir()):
            if entry.name == INFERRED or _DESCRIPTION.fullmatch(entry.name):
                _remove(entry)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def changes(before: Mapping[str, Json], now: Mapping[str, Json], version: int) -> list[str]:
    """How an identity differs from one that was stored in this version of the format."""
    return list(differences(before, _shaped_like(before, now) if version == 1 else now))


def _shaped_like(before: Mapping[str, Json], now: Mapping[str, Json]) -> dict[str, Json]:
    """`now` without the settings that did not exist when `before` was written."""
    known = {key: value for key, value in now.items() if key in before}
    for key, value in known.items():
        if isinstance(value, Mapping) and isinstance(before[key], Mapping):
            known[key] = _shaped_like(before[key], value)
    return known


def differences(before: Mapping[str, Json], now: Mapping[str, Json], prefix: str = "") -> Iterator[str]:
    for key in {**before, **now}:
        old, new = before.get(key), now.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from differences(old, new, f"{prefix}{key}.")
        elif old != new and (
            key in before or new
        ):  # A setting that was added since is no change while it is off.
            yield f"{prefix}{key}: was {old!s:.80}, now {new!s:.80}"
