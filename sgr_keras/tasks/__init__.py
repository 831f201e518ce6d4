"""What differs between segmentation and classification. Other code asks a task, and never branches on one."""

import numpy as np

from sgr_keras.errors import InputError, check_choice
from sgr_keras.tasks.base import Task
from sgr_keras.tasks.classification import Classification
from sgr_keras.tasks.segmentation import Segmentation

TASKS: dict[str, Task] = {task.name: task for task in (Segmentation(), Classification())}


def named(name: str) -> Task:
    check_choice("task", name, TASKS)
    return TASKS[name]


def of_rank(label_rank: int) -> Task:
    """The task whose labels have this many axes for one photo. A model's output has two more."""
    for task in TASKS.values():
        if task.label_rank == label_rank:
            return task
    raise InputError(f"A photo's answer must be one class or a map of them; this has {label_rank} axes.")


def of_label(label: np.ndarray) -> Task:
    return of_rank(label.ndim)
