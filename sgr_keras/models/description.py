"""Any Keras model as prediction and export see it: photos in, logits out, and a description."""

import keras

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.graph import KnowledgeGraph
from sgr_keras.models.model import SGRModel, for_input, graph_layers
from sgr_keras.models.outputs import AsLogits, class_count, final_activation, main_output, task_of
from sgr_keras.preprocessing import Preprocessing

DESCRIPTION_VERSION = 2


def describe(model: keras.Model) -> dict[str, Json]:
    """Task, class names, preprocessing, graph and the like, as plain JSON values.

    A model that names no classes takes those of its SGR layer's graph if they are as many as its
    outputs, and numbers otherwise. One output channel stands for two classes.
    """
    output, photo = model.outputs[_main_output(model)], model.inputs[0]
    graph: KnowledgeGraph | None
    if isinstance(model, SGRModel):
        graph, facts = model.graph, model.facts()
    else:
        graphs = [layer.graph for layer in graph_layers(model)]
        graph = next((graph for graph in graphs if len(graph.classes) == class_count(output)), None)
        facts = {
            "class_names": graph and graph.classes,
            "preprocessing": for_input(photo, Preprocessing()).to_dict(),
        }
    names = facts["class_names"]
    if names is None or (output.shape[-1] == 1 and len(names) != 2):
        graph, names = None, [str(index) for index in range(class_count(output))]
    return {
        "version": DESCRIPTION_VERSION,
        "task": task_of(output.shape).name,
        "class_names": names,
        "input_size": facts["preprocessing"]["size"],
        "preprocessing": facts["preprocessing"],
        "channels": photo.shape[-1] or 3,
        "mirror_pairs": facts.get("mirror_pairs"),
        "trained_on": facts.get("trained_on", ""),
        "shown": facts.get("shown"),
        "graph": graph and graph.replace(embeddings=None).to_dict(),
    }


def logits_model(model: keras.Model, full_size: bool = False) -> keras.Model:
    """The model from photos to one logit for each class that `describe` names. It shares the weights.

    Args:
        model: it may end in logits, a softmax or one sigmoid channel. Only its main output is kept.
        full_size: keep a built segmenter's final upsampling.
    """
    if isinstance(model, SGRModel) and not full_size:
        model = model.scores_model()
    output = model.outputs[_main_output(model)]
    if (activation := final_activation(output)) or output.shape[-1] == 1:
        output = AsLogits(activation)(output)
    elif not keras.tree.is_nested(getattr(model, "output", None)):
        return model
    inputs = model.inputs[0] if len(model.inputs) == 1 else model.inputs
    if isinstance(model, SGRModel) and len(model.class_names) == output.shape[-1]:
        return SGRModel(inputs, output, model.name, graph=model.graph, **model.facts())
    return keras.Model(inputs, output, name=model.name)


def _main_output(model: keras.Model) -> int:
    if not getattr(model, "outputs", None):
        raise InputError(
            f"{model.name} must be a functional or built Sequential model. "
            "Wrap it: photo = keras.Input((None, None, 3)); keras.Model(photo, model(photo))."
        )
    if isinstance(model, SGRModel):
        return main_output(model, [len(model.class_names)])
    return main_output(model, [len(layer.graph.classes) for layer in graph_layers(model)])
