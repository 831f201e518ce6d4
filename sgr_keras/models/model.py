"""The functional model that carries its labels and adds SGR's auxiliary losses."""

from collections.abc import Mapping
from dataclasses import replace

import keras
import numpy as np
from keras import ops

from sgr_keras.aliases import Json, Tensor
from sgr_keras.errors import InputError
from sgr_keras.internals import all_layers, attach, attached
from sgr_keras.layers import ConceptPresence, LocalToSemanticVoting
from sgr_keras.layers.base import GraphLayer, as_graph
from sgr_keras.layers.recording import recording
from sgr_keras.models.advice import check_metrics, check_overlap_loss
from sgr_keras.models.heads import ClassLogits
from sgr_keras.models.label_groups import checked_groups, sibling_groups
from sgr_keras.models.losses import LabelLoss
from sgr_keras.models.outputs import final_activation, main_output, task_of
from sgr_keras.models.supervision import Results, Supervision
from sgr_keras.preprocessing import Preprocessing, Size
from sgr_keras.replicas import replica_count, share_overflows, with_borrowed_rows
from sgr_keras.tasks.labels import classes_below
from sgr_keras.tasks.targets import Targets

FORMAT_VERSION = 3  # Before version 3, SGR layers had no `strength`.
_RECORDS = "_sgr_records"


@keras.saving.register_keras_serializable(package="sgr_keras")
class SGRModel(keras.Model):
    """A functional model whose `fit` also teaches its SGR layers what their nodes mean.

    Made by `build_segmenter`, `build_classifier` and `supervise`. Label `i` means `label_names[i]`.

    Args:
        inputs, outputs, name: as for `keras.Model`. The `graph` is given by name beside them.

    Attributes:
        graph: the concepts and how they relate.
        preprocessing: how prediction and export bring a photo to the model.
        mirror_pairs: the pairs of classes that a mirror swaps, or None to find them from the names.
        trained_on: what training noted about its photos, so that they are not scored as new ones.
        shown: for each class, how many training photos had a label for it, or None if that is unknown.

    Example:
        >>> model = sgr.models.load_model("run/model.keras")
        >>> model.task, model.class_names, model.input_size
        ('segmentation', ['sky', 'road', 'car'], (16, 24))
    """

    def __init__(self, inputs: Tensor, outputs: Tensor, name: str | None = None, **kwargs: Json) -> None:
        # Keras stores a subclass as a functional model only if its signature is exactly this one.
        if (version := kwargs.pop("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise InputError(f"This model has format version {version}. Upgrade sgr-keras to open it.")
        graph = as_graph(kwargs.pop("graph"))
        class_names = tuple(kwargs.pop("class_names", None) or graph.classes)
        coarse_labels = checked_groups(graph, class_names, kwargs.pop("coarse_labels", None) or ())
        # Version 1 has only the size, and stretches.
        preprocessing = settled(kwargs.pop("preprocessing", None), kwargs.pop("input_size", None))
        pairs, trained_on = kwargs.pop("mirror_pairs", None), kwargs.pop("trained_on", "")
        shown = kwargs.pop("shown", None)
        super().__init__(inputs=inputs, outputs=outputs, name=name, **kwargs)
        self.graph, self.preprocessing, self.trained_on = graph, preprocessing, trained_on
        self.mirror_pairs = None if pairs is None else [(left, right) for left, right in pairs]
        self.shown = shown and tuple(shown)
        self._class_names, self._coarse_labels = class_names, coarse_labels
        self._main = main_output(self, [len(class_names)])
        if version == 1:
            _keep_channels_last(self)

    @property
    def class_names(self) -> list[str]:
        return list(self._class_names)

    @property
    def label_names(self) -> list[str]:
        """What each label id means: the classes, and then the groups given as `coarse_labels`."""
        return [*self._class_names, *self._coarse_labels]

    @property
    def input_size(self) -> Size | None:
        """The height and width of the model's inputs, if it was trained at one size."""
        return self.preprocessing.size

    @property
    def task(self) -> str:
        return task_of(self.outputs[self._main].shape).name

    @property
    def backbone(self) -> keras.Model:
        return self.get_layer("backbone")

    @property
    def head(self) -> keras.Model:
        return self.get_layer("head")

    @property
    def metrics(self) -> list[keras.Metric]:
        """Keras's own, and the mean of each named loss."""
        return [*super().metrics, *(self._supervision.means.values() if self.compiled else ())]

    def scores_model(self, from_features: bool = False) -> "SGRModel":
        """Shares this model's weights, and leaves out the final upsampling, and optionally the backbone."""
        if not self._is_built_here() and not from_features:
            return self
        if from_features:
            inputs = features = tuple(keras.Input(feature.shape[1:]) for feature in self.backbone.outputs)
        else:
            inputs = keras.Input(self.inputs[0].shape[1:], name="photo")
            features = keras.tree.flatten(self.backbone(inputs))
        return SGRModel(inputs, self.head(list(features)), name="scores", graph=self.graph, **self.facts())

    def compile(
        self, optimizer: keras.Optimizer | str = "adamw", loss: object = None, **kwargs: object
    ) -> None:
        """The loss is a `LabelLoss` unless given. It gains what the model knows about its labels."""
        if loss is None and len(self.outputs) > 1:
            raise InputError(
                f"{self.name} has {len(self.outputs)} outputs, so give a loss for each, as in "
                'model.compile(loss=[sgr.models.LabelLoss(), "mse"]).'
            )
        loss, output = LabelLoss() if loss is None else loss, self.outputs[self._main]
        given = self._of_main_output(loss)
        labels = self._completed(given if isinstance(given, LabelLoss) else LabelLoss())
        if isinstance(given, LabelLoss):
            loss = keras.tree.map_structure(lambda each: labels if each is given else each, loss)
        for metrics in (kwargs.get("metrics"), kwargs.get("weighted_metrics")):
            check_metrics(
                metrics if len(self.outputs) == 1 else self._of_main_output(metrics), output.shape[-1]
            )
        self._supervision = Supervision(self.class_names, labels, output.shape, _recorded_kinds(self))
        super().compile(optimizer=optimizer, loss=loss, **kwargs)
        share_overflows(self.optimizer)

    def compile_from_config(self, config: dict[str, Json]) -> None:
        # Keras restores no optimizer for a model that has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        """The outputs. The main one carries this call's votes and presence to `compute_loss`."""
        borrowed = with_borrowed_rows(inputs)
        with recording() as records:
            outputs = super().call(inputs if borrowed is None else borrowed, training=training, mask=mask)
        if borrowed is not None:
            rows = ops.shape(keras.tree.flatten(inputs)[0])[0]
            outputs = keras.tree.map_structure(lambda output: output[:rows], outputs)
            records = [record._replace(logits=record.logits[:rows]) for record in records]
        attach(keras.tree.flatten(outputs)[self._main], _RECORDS, tuple(records))
        return outputs

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """The compiled loss, plus those on the votes and the presence of the call that gave `y_pred`."""
        scores, loss = keras.tree.flatten(y_pred)[self._main], self._of_main_output(self.loss)
        if self._is_tagged(y):
            if not isinstance(loss, LabelLoss):
                raise InputError("Tags need model.compile(loss=sgr.models.LabelLoss()).")
            # Keras would take a dict for the labels of several outputs.
            y, sample_weight = Targets.of(y), _of_labels(sample_weight)
        labels = self._of_main_output(y)
        check_overlap_loss(loss, labels, scores, surely_logits=self._is_built_here())
        compiled = super().compute_loss(x, y, y_pred, sample_weight, training)
        records = attached(scores, _RECORDS)
        if records is None:  # `y_pred` was copied or changed, or came from `predict`.
            with recording() as records:
                self(x, training=training)
        auxiliary = self._supervision.losses(records, labels, self._of_main_output(sample_weight))
        penalties = sum(ops.sum(ops.cast(penalty, compiled.dtype)) for penalty in self.losses)
        named = auxiliary | {"labels": compiled - penalties / replica_count()}
        self._supervision.log(named, photos=ops.shape(scores)[0])
        return compiled + sum(auxiliary.values())

    def compute_metrics(
        self, x: Tensor, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        if self._is_tagged(y):
            y, sample_weight = y["labels"], _of_labels(sample_weight)
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def evaluate(self, *args: object, **kwargs: object) -> Results:
        """As in Keras. The named losses are among the results only with `return_dict=True`."""
        return self._supervision.left_out_of(super().evaluate(*args, **kwargs))

    def train_on_batch(self, *args: object, **kwargs: object) -> Results:
        return self._supervision.left_out_of(super().train_on_batch(*args, **kwargs))

    def test_on_batch(self, *args: object, **kwargs: object) -> Results:
        return self._supervision.left_out_of(super().test_on_batch(*args, **kwargs))

    def facts(self) -> dict[str, Json]:
        """All that the model stores beside its layers and graph, as plain JSON values."""
        pairs = self.mirror_pairs
        return {
            "class_names": self.class_names,
            "coarse_labels": list(self._coarse_labels),
            "preprocessing": self.preprocessing.to_dict(),
            "mirror_pairs": None if pairs is None else [list(pair) for pair in pairs],
            "trained_on": self.trained_on,
            "shown": self.shown and list(self.shown),
        }

    def get_config(self) -> dict[str, Json]:
        stored = {"graph": self.graph.to_dict(), "format_version": FORMAT_VERSION}
        return super().get_config() | self.facts() | stored

    def _is_built_here(self) -> bool:
        """Whether a builder made it. A user's own model may use the same names, but not our logits."""
        if not {"backbone", "head"} <= {layer.name for layer in self.layers}:
            return False
        return any(isinstance(layer, ClassLogits) for layer in all_layers(self.head))

    def _is_tagged(self, y: Tensor) -> bool:
        return isinstance(y, Mapping) and "labels" in y and not keras.tree.is_nested(self.output)

    def _of_main_output(self, given: Tensor) -> Tensor:
        """From what Keras takes for each output, in a list or by name, the main output's part."""
        if not keras.tree.is_nested(given):
            return given
        if isinstance(given, Mapping) and not isinstance(self.output, Mapping):
            return given.get(self.output_names[self._main])
        if isinstance(given, Mapping):
            return given.get(sorted(self.output)[self._main])
        return given[self._main] if self._main < len(given) else None

    def _completed(self, loss: LabelLoss) -> LabelLoss:
        known: dict[str, object] = {"activation": final_activation(self.outputs[self._main])}
        if graph_layers(self, ConceptPresence):
            known["groups"] = sibling_groups(self.graph, self._class_names)
        if self._coarse_labels:
            below = classes_below(self.graph, self._class_names, self._coarse_labels)
            known["label_sets"] = [np.flatnonzero(row).tolist() for row in below]
        missing = {key: value for key, value in known.items() if value and not getattr(loss, key)}
        return loss.replace(**missing) if missing else loss


def settled(preprocessing: Preprocessing | Mapping[str, Json] | None, size: Size | None) -> Preprocessing:
    """The one of the two arguments that was given."""
    if preprocessing is None:
        return Preprocessing(size)
    preprocessing = Preprocessing.of(preprocessing)
    if size is not None and Preprocessing(size).size != preprocessing.size:
        raise InputError(f"`input_size` is {size}, but `preprocessing` has {preprocessing.size}. Give one.")
    return preprocessing


def for_input(photo: keras.KerasTensor, preprocessing: Preprocessing) -> Preprocessing:
    """With the input's height and width, if it takes no other and `preprocessing` names none."""
    size = tuple(photo.shape[1:3])
    if preprocessing.size is None and len(size) == 2 and all(size):
        return replace(preprocessing, size=(size[0], size[1]))
    return preprocessing


def graph_layers(model: keras.Layer, kind: type[GraphLayer] = GraphLayer) -> list[GraphLayer]:
    """Every layer with a graph, at any depth."""
    return [layer for layer in all_layers(model) if isinstance(layer, kind)]


def _of_labels(sample_weight: Tensor) -> Tensor:
    """With tags, `fit` repeats the weights under each key of `y`."""
    return sample_weight["labels"] if isinstance(sample_weight, Mapping) else sample_weight


def _keep_channels_last(model: keras.Model) -> None:
    """Version 1 stored flat scales, which Rescaling turns to suit "channels_first" in keras.json."""
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Rescaling) and np.ndim(layer.scale) == 1:
            layer.scale = [[list(layer.scale)]]


def _recorded_kinds(model: keras.Layer) -> list[str]:
    has_votes = any(layer.variant == "default" for layer in graph_layers(model, LocalToSemanticVoting))
    found = {"votes": has_votes, "presence": bool(graph_layers(model, ConceptPresence))}
    return [kind for kind, is_there in found.items() if is_there]
