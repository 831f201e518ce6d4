"""What `sgr train` and `sgr predict` do last: they leave a copy of the run's model that starts quickly."""

import os
from contextlib import suppress
from pathlib import Path

from sgr_keras import export
from sgr_keras.console import err, native_logs_hidden
from sgr_keras.errors import InputError
from sgr_keras.files import write_text
from sgr_keras.inference import quick_start
from sgr_keras.training.folder import MODEL, RunFolder


def keep_copy(run: Path) -> None:
    """Gives a finished run its copy, if it lacks one. Any other folder is left as it is.

    The model works without a copy, so a full disk or a read-only folder is no error.
    """
    with suppress(InputError, OSError):
        record = RunFolder(run).record()
        if not quick_start.is_wanted() or not record or not record["finished"]:
            return
        copy = quick_start.copy_path(run / MODEL)
        refusal = copy.with_suffix(".refused")
        if refusal.exists() or quick_start.open_copy(run / MODEL):
            return
        _make_room(copy)
        if not os.access(copy.parent, os.W_OK):
            return
        err.print(f"Keeping a copy of the model in {copy.parent}, so that predictions start sooner.")
        try:
            _write(run / MODEL, copy)
        except InputError as error:
            write_text(refusal, f"{error}\n")  # Otherwise every later command would try again.
            err.print(f"No copy was kept, and the model works as before. {refusal} says why.")


def _make_room(copy: Path) -> None:
    """Removes what was kept for earlier models, and a damaged copy of this one."""
    copy.parent.mkdir(exist_ok=True)
    any_digest = "[0-9a-f]" * len(copy.stem)
    for old in copy.parent.glob(f"{any_digest}.*"):
        old.unlink(missing_ok=True)


def _write(model_file: Path, copy: Path) -> None:
    with native_logs_hidden():
        from sgr_keras.models import load_model

        model = load_model(model_file)
        if quick_start.copy_path(model_file) == copy:  # Another command may have replaced the model.
            export.export_tflite(model, copy)  # This compares the two, and writes atomically.
