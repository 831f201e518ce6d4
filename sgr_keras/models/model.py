"""The functional model that carries its labels and adds SGR's auxiliary losses."""

import zipfile
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import keras
from keras import ops

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.layers.base import GraphLayer, Tensor, as_graph
from sgr_keras.layers.presence import ConceptPresence
from sgr_keras.layers.recording import Record, recording
from sgr_keras.models.losses import LabelLoss, PresenceLoss, class_ids

FORMAT_VERSION = 1
VOTE_LOSS_WEIGHT = 0.4
PRESENCE_LOSS_WEIGHT = 1.0

# Keras calls the model and then its loss, in one thread for each replica. This carries the records across.
_last_records: ContextVar[Sequence[Record]] = ContextVar("last_records", default=())


@keras.saving.register_keras_serializable(package="sgr_keras")
class SGRModel(keras.Model):
    """A functional model with one output, whose `fit` also teaches its SGR layers what their nodes mean.

    Made by `build_segmenter`, `build_classifier` and `supervise`. Label `i` means `graph.classes[i]`.
    """

    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        # Keras stores a subclass as a functional model only if its signature is exactly this one.
        if (version := kwargs.pop("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise InputError(f"This model has format version {version}. Upgrade sgr-keras to open it.")
        graph, class_names = as_graph(kwargs.pop("graph")), kwargs.pop("class_names", None)
        input_size = kwargs.pop("input_size", None)
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)
        self.graph = graph
        self._class_names = tuple(class_names or graph.classes)
        self._input_size = input_size and tuple(map(int, input_size))

    @property
    def class_names(self) -> list[str]:
        return list(self._class_names)

    @property
    def input_size(self) -> tuple[int, int] | None:
        """The height and width that photos are resized to, if the model was trained at one size."""
        return self._input_size and (self._input_size[0], self._input_size[1])

    @property
    def task(self) -> str:
        return "classification" if len(self.outputs[0].shape) == 2 else "segmentation"

    @property
    def backbone(self) -> keras.Model:
        return self.get_layer("backbone")

    @property
    def head(self) -> keras.Model:
        return self.get_layer("head")

    def scores_model(self, from_features: bool = False) -> "SGRModel":
        """Shares this model's weights, and leaves out the final upsampling, and optionally the backbone."""
        if not {"backbone", "head"} <= {layer.name for layer in self.layers} and not from_features:
            return self
        if from_features:
            inputs = features = tuple(keras.Input(feature.shape[1:]) for feature in self.backbone.outputs)
        else:
            inputs = keras.Input(self.inputs[0].shape[1:], name="photo")
            features = keras.tree.flatten(self.backbone(inputs))
        return SGRModel(inputs, self.head(list(features)), name="scores", **self._labels())

    def compile(self, optimizer: Any = "adamw", loss: Any = None, **kwargs: Any) -> None:
        """The loss is a `LabelLoss` unless given, and with the default SGR it gains the graph's groups."""
        loss = LabelLoss() if loss is None else loss
        if isinstance(loss, LabelLoss) and loss.groups is None and graph_layers(self, ConceptPresence):
            loss = loss.replace(groups=sibling_groups(self.graph, self._class_names))
        super().compile(optimizer=optimizer, loss=loss, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras restores no optimizer for a model that has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Tensor:
        with recording() as records:
            outputs = super().call(inputs, training=training, mask=mask)
        _last_records.set(records)
        return outputs

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        records = _last_records.get()
        _last_records.set(())
        for record in records:
            labels = class_ids(y, len(y_pred.shape) - 1)
            loss += self._auxiliary_loss(record, labels, sample_weight)
        return loss

    def _auxiliary_loss(self, record: Record, labels: Tensor, sample_weight: Tensor) -> Tensor:
        graph: KnowledgeGraph = record.layer.graph
        nodes = graph.indices(self._class_names)
        if record.kind == "presence":
            loss = PresenceLoss(graph.ancestry()[nodes].astype("float32"))
            return PRESENCE_LOSS_WEIGHT * loss(labels, record.logits, sample_weight)
        logits, candidates = record.logits, graph.indices(graph.classes)
        if nodes != candidates:
            logits = ops.take(logits, [candidates.index(node) for node in nodes], axis=-1)
        if self.task == "classification":
            logits = ops.mean(logits, axis=tuple(range(1, len(logits.shape) - 1)))
        label_loss = LabelLoss(getattr(self.loss, "class_counts", None), plain=True)
        return VOTE_LOSS_WEIGHT * label_loss(labels, logits, sample_weight)

    def _labels(self) -> dict[str, Any]:
        return {"graph": self.graph, "class_names": self.class_names, "input_size": self.input_size}

    def get_config(self) -> dict[str, Any]:
        stored = {"graph": self.graph.to_dict(), "format_version": FORMAT_VERSION}
        return super().get_config() | self._labels() | stored


def graph_layers(model: keras.Layer, kind: type[GraphLayer] = GraphLayer) -> list[GraphLayer]:
    """Every layer with a graph, at any depth."""
    return [layer for layer in model._flatten_layers() if isinstance(layer, kind)]


def sibling_groups(graph: KnowledgeGraph, class_names: Sequence[str]) -> list[int] | None:
    """For each class, a number that it shares with the classes of the same first parent. None if none do."""
    names, parents, numbers = graph.names, graph.parents, dict[str, int]()
    classes = [names[node] for node in graph.indices(class_names)]
    groups = [numbers.setdefault(parents.get(name, (name,))[0], len(numbers)) for name in classes]
    return groups if 1 < len(numbers) < len(groups) else None


def supervise(model: keras.Model, class_names: Sequence[str] | None = None) -> SGRModel:
    """Your own functional model, sharing its weights, with vote and presence supervision in `fit`.

    `class_names` says what each label id means. By default they are the classes of the layer's graph.
    """
    layers = graph_layers(model)
    if not layers:
        raise InputError(f"{model.name} has no SGR layer to supervise.")
    if not getattr(model, "outputs", None) or len(model.outputs) != 1:
        raise InputError(f"{model.name} must be a functional or built Sequential model with one output.")
    names = list(class_names or layers[0].graph.classes)
    for graph in (layer.graph for layer in layers):
        voted = graph.indices(graph.classes)
        if groups := [name for name in names if graph.index(name) not in voted]:
            raise InputError(
                f"{groups} are not classes of the layer's graph. Use graph.subgraph(class_names)."
            )
    inputs = model.inputs[0] if len(model.inputs) == 1 else model.inputs
    size = model.inputs[0].shape[1:3]
    return SGRModel(
        inputs,
        model.outputs[0],
        model.name,
        graph=layers[0].graph,
        class_names=names,
        input_size=size if len(size) == 2 and all(size) else None,
    )


def load_model(path: PathLike) -> keras.Model:
    """Opens a `.keras` file, uncompiled and without running any code from it."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}.")
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a .keras model, or is cut off.")
    try:
        return keras.saving.load_model(Path(path).absolute(), compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        # Keras prints the model's whole config first and the cause last.
        raise InputError(f"Cannot open {path}: {str(error).strip().splitlines()[-1][:300]}") from error
