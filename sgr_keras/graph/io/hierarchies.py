"""Nested hierarchies in YAML and JSON, in which every scalar stays a name."""

import json
import logging
from collections.abc import Iterable, Iterator

import yaml

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError
from sgr_keras.graph.builders import Classes
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import MAX_DEPTH, MAX_YAML_CHARACTERS
from sgr_keras.graph.names import name_key
from sgr_keras.graph.trees import from_hierarchy, has_relatives, is_record, upside_down
from sgr_keras.lists import listed
from sgr_keras.yaml_files import BLANKS, BoundedLoader, parse_yaml

log = logging.getLogger(__name__)

_HEADING = {"name", "title", "description", "version", "comment", "author", "license", "date", "$schema"}
_WRAPPERS = {"categories", "classes", "groups", "labels", "nodes", "taxonomy", "tree"}


class _NamesLoader(BoundedLoader):
    """Builds only strings, lists and dicts, so `no`, `null` and `1` are names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Json:
        pairs = []
        for key, value in node.value:
            below = self.construct_object(value, deep)
            if isinstance(value, yaml.ScalarNode) and not value.style:
                if below in BLANKS:
                    below = None
                elif "," in below and str(key.value).lower() not in _HEADING:
                    line = value.start_mark.line + 1
                    raise InputError(f"Line {line}: put brackets around a list, or quotes around one name.")
            pairs.append((self.construct_scalar(key), below))
        return _joined(pairs)

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        name = str(super().construct_scalar(node))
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
    source = ""
    if isinstance(tree, dict):
        if "nodes" in tree and tree.keys() & {"edges", "links"}:
            raise InputError(
                "This lists nodes and edges, but is not a saved graph. Use GraphML or an edge table."
            )
        tree = _without_heading(tree)
    if isinstance(tree, dict) and "hierarchy" in tree and tree.keys() <= {"hierarchy", "classes", "source"}:
        classes = tree.get("classes") if classes is None else classes
        tree, source = tree["hierarchy"], str(tree.get("source", ""))
    classes = list(classes) if isinstance(classes, Iterator) else classes
    _check_way_up(tree, classes)
    return from_hierarchy(tree, classes).replace(source=source)


def _without_heading(tree: dict[str, Json]) -> Json:
    """The hierarchy itself, where the file also has a title, or is a COCO file with much else in it."""
    if "name" in tree and has_relatives(tree):
        return tree
    heading = [key for key, value in tree.items() if key.lower() in _HEADING and isinstance(value, str)]
    rest = {key: value for key, value in tree.items() if key not in heading}
    if not any(isinstance(value, dict | list) for value in rest.values()):
        return tree
    if heading:
        log.warning("Took %s for a heading, and %s for the hierarchy.", listed(heading), listed(rest))
    records = rest.get("categories")
    if isinstance(records, list) and records and all(map(is_record, records)):
        return records
    if len(rest) == 1:
        ((key, below),) = rest.items()
        holds_records = isinstance(below, list) and all(map(is_record, below))
        if key.lower() in _WRAPPERS and (heading or holds_records):
            return below
    return rest


def _check_way_up(tree: Json, classes: Classes) -> None:
    """Refuses lines such as `car: vehicle`, which read as well one way as the other."""
    parts = [part for part in (tree if isinstance(tree, list) else [tree]) if isinstance(part, dict)]
    if any(map(is_record, parts)):
        return
    pairs = [(key, below) for part in parts for key, below in part.items() if below]
    singles = [below[0] if isinstance(below, list) and len(below) == 1 else below for _, below in pairs]
    if not pairs or not all(isinstance(single, str) for single in singles):
        return
    all_in_lists = all(isinstance(below, list) for _, below in pairs)
    if all_in_lists and len(set(singles)) == len(singles):
        return
    wanted = {name_key(str(name)) for name in classes or ()}
    if wanted.isdisjoint(map(name_key, singles)) or any(name_key(key) in wanted for key, _ in pairs):
        raise upside_down(pairs[0][0], singles[0])


def _parse_json(text: str) -> Json:
    try:
        return json.loads(text, object_pairs_hook=_joined, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(f"Not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"The hierarchy is more than {MAX_DEPTH} levels deep.") from None


def _joined(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """A group that is written twice gets both sets of members, where a parser would drop the first."""
    groups: dict[str, Json] = {}
    for name, below in pairs:
        if name in groups:
            parts = (groups[name], below)
            below = [item for part in parts for item in (part if isinstance(part, list) else [part])]
        groups[name] = below
    return groups
