"""Nested hierarchies in YAML and JSON, in which every scalar stays a name."""

import json
from collections.abc import Iterable
from typing import Any

import yaml

from sgr_keras.errors import InputError
from sgr_keras.graph.builders import Classes, from_hierarchy
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import MAX_DEPTH, MAX_YAML_CHARACTERS
from sgr_keras.yaml_files import BLANKS, BoundedLoader, parse_yaml


class _NamesLoader(BoundedLoader):
    """BaseLoader builds only strings, lists and dicts, so `no`, `null` and `1` are names."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        pairs = []
        for key, value in node.value:
            below = self.construct_object(value, deep)
            if isinstance(value, yaml.ScalarNode) and not value.style:
                if below in BLANKS:
                    below = None
                elif "," in below:
                    line = value.start_mark.line + 1
                    raise InputError(f"Line {line}: put brackets around a list, or quotes around one name.")
            pairs.append((self.construct_scalar(key), below))
        return _joined(pairs)

    def construct_scalar(self, node: Any) -> Any:
        name = super().construct_scalar(node)
        if not node.style and node.end_mark.line > node.start_mark.line:
            raise InputError(
                f"Line {node.start_mark.line + 1}: the name {name!r:.60} runs over several lines. "
                "End a group's name with a colon, and start each of its members with a dash."
            )
        return name


def parse_hierarchy(text: str, classes: Classes = None, *, is_json: bool = False) -> KnowledgeGraph:
    tree = _parse_json(text) if is_json else parse_yaml(text, MAX_YAML_CHARACTERS, _NamesLoader)
    if isinstance(tree, str):
        raise InputError("Expected groups with their members, such as `vehicle: [car, bus]`.")
    if isinstance(tree, dict) and "nodes" in tree and tree.keys() & {"edges", "links"}:
        raise InputError(
            "This lists nodes and edges, but is not a saved graph. Use GraphML or an edge table."
        )
    if isinstance(tree, dict) and "hierarchy" in tree and tree.keys() <= {"hierarchy", "classes", "source"}:
        graph = from_hierarchy(tree["hierarchy"], tree.get("classes") if classes is None else classes)
        return graph.replace(source=str(tree.get("source", "")))
    return from_hierarchy(tree, classes)


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_joined, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(f"Not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"The hierarchy is more than {MAX_DEPTH} levels deep.") from None


def _joined(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A group that is written twice gets both sets of members, where a parser would drop the first."""
    groups: dict[str, Any] = {}
    for name, below in pairs:
        if name in groups:
            parts = (groups[name], below)
            below = [item for part in parts for item in (part if isinstance(part, list) else [part])]
        groups[name] = below
    return groups
