"""Tells how a run is going: on the terminal, in log.csv and to TensorBoard."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

import tensorflow as tf

from sgr_keras import tasks
from sgr_keras.aliases import Json
from sgr_keras.console import err, progress_bar
from sgr_keras.files import write_text
from sgr_keras.training.folder import LOG, TENSORBOARD, RunFolder

Row = dict[str, Json]


def score_column(task: str) -> str:
    """The name of the task's validation score in log.csv and in the logs of callbacks."""
    return f"val_{tasks.named(task).headline.key}"


class Log:
    def __init__(self, folder: RunFolder | None, quiet: bool) -> None:
        self.folder, self.quiet = folder, quiet
        self._events: tf.summary.SummaryWriter = None

    def say(self, sentence: str) -> None:
        if not self.quiet:
            err.print(sentence)

    def bar(self, title: str, total: int, done: int = 0) -> AbstractContextManager[Callable[[int], None]]:
        return progress_bar(title, total, done, hidden=self.quiet)

    @contextmanager
    def files(self, history: Sequence[Row]) -> Iterator[None]:
        """Starts the files again from `history`, which drops epochs logged after the last checkpoint."""
        if self.folder is None:
            yield
            return
        for old in (self.folder / TENSORBOARD).glob("events.out.tfevents.*.sgr"):
            old.unlink()
        with _as_os_error():
            self._events = tf.summary.create_file_writer(
                str(self.folder / TENSORBOARD), filename_suffix=".sgr"
            )
        try:
            self._write(history, new=history)
            yield
        finally:
            with suppress(tf.errors.OpError):  # Everything has been flushed, or has failed already.
                self._events.close()

    def epoch(self, history: Sequence[Row], epochs: int, task: str) -> None:
        row = history[-1]
        self._write(history, new=[row])
        line = f"Epoch {row['epoch']}/{epochs} ({row['phase']}): loss {row['loss']:.4f}"
        parts = [f"{key.removesuffix('_loss')} {row[key]:.4f}" for key in row if key.endswith("_loss")]
        if len(parts) > 1:
            line += f" ({', '.join(parts)})"
        score = row[score_column(task)]
        if score is not None:
            self.say(f"{line}, validation {tasks.named(task).headline.label} {score:.1%}")
        elif row["epoch"] == 1 or row["seconds"] - history[-2]["seconds"] > 2:
            self.say(line)

    def _write(self, history: Sequence[Row], new: Sequence[Row]) -> None:
        if self.folder is None or not history:
            return
        table = io.StringIO()
        columns = dict.fromkeys(key for row in reversed(history) for key in row)
        writer = csv.DictWriter(table, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        write_text(self.folder / LOG, table.getvalue())
        with _as_os_error(), self._events.as_default():
            for row in new:
                for key, value in row.items():
                    if isinstance(value, float) and key != "seconds":
                        tf.summary.scalar(key, value, step=row["epoch"])
            self._events.flush()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(error.message.splitlines()[0]) from None
