"""What an exported file says about its model."""

from typing import Any

import keras

from sgr_keras.graph import KnowledgeGraph
from sgr_keras.models.model import SGRModel, graph_layers

DESCRIPTION_VERSION = 1


def describe(model: keras.Model) -> dict[str, Any]:
    """Task, class names, input size and graph, as plain JSON values.

    A model that names no classes takes those of its SGR layer's graph if they are as many as its
    outputs, and numbers otherwise.
    """
    input_shape, output_shape = model.inputs[0].shape, model.outputs[0].shape
    graph: KnowledgeGraph | None
    if isinstance(model, SGRModel):
        graph, names, size = model.graph, model.class_names, model.input_size
    else:
        graphs = [
            layer.graph for layer in graph_layers(model) if len(layer.graph.classes) == output_shape[-1]
        ]
        graph = graphs[0] if graphs else None
        size = input_shape[1:3] if all(input_shape[1:3]) else None
        names = graph.classes if graph else [str(index) for index in range(output_shape[-1])]
    return {
        "version": DESCRIPTION_VERSION,
        "task": "classification" if len(output_shape) == 2 else "segmentation",
        "class_names": names,
        "input_size": size and list(size),
        "graph": graph and graph.replace(embeddings=None).to_dict(),
    }
