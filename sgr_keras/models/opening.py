"""Models from elsewhere: the user's own, and stored ones."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import keras

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.lists import listed
from sgr_keras.models.model import SGRModel, for_input, graph_layers
from sgr_keras.models.outputs import main_output
from sgr_keras.preprocessing import Preprocessing


def supervise(
    model: keras.Model,
    class_names: Sequence[str] | None = None,
    *,
    coarse_labels: Sequence[str] = (),
    preprocessing: Preprocessing | None = None,
) -> SGRModel:
    """Your own functional model, with vote and presence supervision in `fit`.

    Args:
        model: it may end in logits, a softmax or one sigmoid channel, and may have several outputs.
        class_names: what each label id means. By default, the classes of the layer's graph.
        coarse_labels: groups of the graph that labels may name too. Their ids follow the classes'.
        preprocessing: how prediction and export bring a photo to the model. By default it is stretched
            to the model's input size, if there is one.

    Returns:
        A model that shares the weights and has the same outputs. Compile it before `fit`.

    Example:
        >>> import keras
        >>> graph = sgr.graph.from_hierarchy({"scene": ["sky", "road"], "vehicle": ["car"]})
        >>> photo = keras.Input((32, 48, 3))
        >>> x = sgr.layers.SymbolicGraphReasoning(graph, node_dim=8)(keras.layers.Conv2D(8, 1)(photo))
        >>> model = sgr.models.supervise(keras.Model(photo, keras.layers.Conv2D(3, 1)(x)))
        >>> model.class_names, model.input_size
        (['sky', 'road', 'car'], (32, 48))
    """
    layers = graph_layers(model)
    if not layers:
        raise InputError(f"{model.name} has no SGR layer to supervise.")
    if not getattr(model, "outputs", None):
        raise InputError(f"{model.name} must be a functional or built Sequential model.")
    names = list(class_names or layers[0].graph.classes)
    for graph in (layer.graph for layer in layers):
        voted = set(graph.indices(graph.classes))
        if groups := [name for name in names if graph.index(name) not in voted]:
            raise InputError(
                f"{groups} are not classes of the layer's graph. Use graph.subgraph(class_names)."
            )
    if model.outputs[main_output(model, [len(names)])].shape[-1] == 1 and len(names) != 2:
        raise InputError(
            f"One output channel tells two classes apart, but the classes are {listed(names)}. "
            f'Put both in the graph, and write class_names=["background", "{names[-1]}"].'
        )
    inputs = model.inputs[0] if len(model.inputs) == 1 else model.inputs
    outputs = model.outputs[0] if len(model.outputs) == 1 else model.output
    return SGRModel(
        inputs,
        outputs,
        model.name,
        graph=layers[0].graph,
        class_names=names,
        coarse_labels=coarse_labels,
        preprocessing=for_input(model.inputs[0], Preprocessing.of(preprocessing)),
    )


def load_model(path: PathLike) -> keras.Model:
    """Opens a `.keras` file, uncompiled and without running any code from it.

    Args:
        path: the file, such as a run's `model.keras`.

    Returns:
        The model. It is an `SGRModel` if it was saved as one.

    Example:
        >>> sgr.models.load_model("run/model.keras").class_names
        ['sky', 'road', 'car']
    """
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a .keras model, or is cut off.")
    try:
        return keras.saving.load_model(Path(path).absolute(), compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        # Keras prints the model's whole config first and the cause last.
        raise InputError(f"Cannot open {path}: {str(error).strip().splitlines()[-1][:300]}") from error
