"""Hierarchies as nested groups, or as records that name their parent or their children."""

import logging
import reprlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sgr_keras.errors import InputError
from sgr_keras.graph.draft import Draft, is_blank
from sgr_keras.graph.knowledge_graph import KnowledgeGraph
from sgr_keras.graph.limits import MAX_DEPTH, MAX_HIERARCHY_ENTRIES
from sgr_keras.graph.names import name_key
from sgr_keras.lists import listed

log = logging.getLogger(__name__)

# A record's fields, by `name_key`.
_NAME = ("name", "labelname", "classname", "label")
_PARENT = {"parent", "parents", "parentid", "parentname", "supercategory", "superclass", "isa"}
_CHILDREN = {"children", "subclasses", "subcategory", "subcategories", "subgroups", "subtypes", "members"}
_HARMLESS = {"id", "color", "colour", "description", "isthing", "metadata"}
_ROOT_IDS = {"0", "-1"}


def from_hierarchy(tree: object, classes: Iterable[str] | None = None) -> KnowledgeGraph:
    """A graph from nested dicts and lists.

    Args:
        tree: Groups with their members. Any part may be a record: a dict with a `name`, and with its
            `children` or its `parent`, which may be given by `id`.
        classes: Keep only these and their ancestors.

    Returns:
        The graph, with an edge between each node and its parents.

    Example:
        >>> sgr.graph.from_hierarchy({"vehicle": ["car", {"bike": ["bicycle", "moped"]}]}).classes
        ['car', 'bicycle', 'moped']
        >>> sgr.graph.from_hierarchy([{"name": "car", "parent": "vehicle"}]).parents
        {'car': ('vehicle',)}
    """
    reader = _Reader()
    reader.read(tree, None, nesting=0)
    draft = reader.draft()
    if reader.unread and not draft.parents:
        raise InputError(
            f"Nothing has a parent, and {listed(reader.unread)} could not be read. "
            "Beside a `name`, give its `parent` or its `children`."
        )
    if reader.unread:
        log.warning("Ignored the hierarchy's fields %s.", listed(reader.unread))
    return draft.graph(classes)


def is_record(branch: object) -> bool:
    return isinstance(branch, Mapping) and _name_field(branch) is not None


def has_relatives(fields: Iterable[object]) -> bool:
    """Whether one of a dict's keys is for its parent or its children."""
    return any(name_key(str(field)) in _PARENT | _CHILDREN for field in fields)


def _name_field(record: Mapping[object, object]) -> object | None:
    texts = {name_key(str(field)): field for field, value in record.items() if isinstance(value, str)}
    return next((texts[field] for field in _NAME if field in texts), None)


class _Entry(NamedTuple):
    name: str
    parent: str | None
    name_may_be_id: bool = False
    parent_may_be_id: bool = False


class _Reader:
    """Gathers every entry first, because a record may refer to a later one by its id."""

    def __init__(self) -> None:
        self.unread: dict[str, None] = {}
        self._entries: list[_Entry] = []
        self._name_of_id: dict[str, str] = {}
        self._visits = 0

    def read(self, branch: object, parent: str | None, nesting: int, may_be_id: bool = False) -> None:
        self._visits += 1
        if nesting > 3 * MAX_DEPTH or self._visits > MAX_HIERARCHY_ENTRIES:
            raise InputError(
                f"The hierarchy contains itself, or has more than {MAX_DEPTH} levels "
                f"or {MAX_HIERARCHY_ENTRIES:,} entries."
            )
        if isinstance(branch, Mapping) and _name_field(branch) is not None:
            self._read_record(branch, None, parent, nesting)
        elif isinstance(branch, Mapping):
            self._read_groups(branch, parent, nesting)
        elif isinstance(branch, list | tuple):
            for item in branch:
                if isinstance(item, list | tuple):
                    raise InputError(f"A list inside a list needs a group's name: {reprlib.repr(item)}.")
                self.read(item, parent, nesting + 1, may_be_id)
        elif branch is not None:
            self._entries.append(_Entry(str(branch), parent, name_may_be_id=may_be_id))

    def _read_groups(self, groups: Mapping[object, object], parent: str | None, nesting: int) -> None:
        only_children = [below for below in groups.values() if isinstance(below, str)]
        if len(only_children) == len(groups) > len(set(only_children)):
            raise upside_down(*next(iter(groups.items())))
        for name, below in groups.items():
            if isinstance(below, Mapping) and _is_keyed_record(str(name), below):
                self._read_record(below, str(name), parent, nesting + 1)
            else:
                self.read(name, parent, nesting + 1)
                self.read(below, str(name), nesting + 1)

    def _read_record(
        self, record: Mapping[object, object], key: str | None, parent: str | None, nesting: int
    ) -> None:
        """`key` is what the record is listed under: its id, or its name if it has no other."""
        name_field = _name_field(record)
        name = str(key if name_field is None else record[name_field])
        self._entries.append(_Entry(name, parent))
        if key is not None:
            self._name_of_id[key] = name
        for field, value in record.items():
            kind = name_key(str(field))
            if kind == "id" and value is not None and self._name_of_id.setdefault(_id(value), name) != name:
                raise InputError(f"{self._name_of_id[_id(value)]!r} and {name!r} both have the id {value}.")
            if kind in _CHILDREN:
                self.read(value, name, nesting + 1, may_be_id=True)
            elif kind in _PARENT:
                for above in value if isinstance(value, list | tuple) else [value]:
                    self._add_parent(name, above)
            elif field != name_field and kind not in _HARMLESS and value:
                self.unread[str(field)] = None

    def _add_parent(self, name: str, parent: object) -> None:
        if isinstance(parent, Mapping | list | tuple):
            raise InputError(f"The parent of {name!r} must be a name or an id; got {reprlib.repr(parent)}.")
        if not is_blank(parent) and str(parent).strip().lower() != "none":
            self._entries.append(_Entry(name, str(parent), parent_may_be_id=True))

    def draft(self) -> Draft:
        draft = Draft()
        for entry in self._entries:
            name = self._name_of_id.get(_id(entry.name), entry.name) if entry.name_may_be_id else entry.name
            parent = self._named_parent(entry) if entry.parent_may_be_id else entry.parent
            if parent is None:
                draft.node(name)
            else:
                draft.is_a(name, parent)
        return draft

    def _named_parent(self, entry: _Entry) -> str | None:
        given = _id(entry.parent)
        if self._name_of_id and given not in self._name_of_id:
            if given in _ROOT_IDS:
                return None
            if given.isdecimal():
                raise InputError(f"The parent of {entry.name!r} is the id {given}, which nothing has.")
        parent = self._name_of_id.get(given, str(entry.parent))
        return None if name_key(parent) == name_key(entry.name) else parent  # COCO's "person" is its own.


def _id(value: object) -> str:
    return str(value).removesuffix(".0")  # pandas writes 1.0 in a column that has blanks.


def _is_keyed_record(key: str, below: Mapping[object, object]) -> bool:
    """`car: {parent: vehicle}` or `3: {name: car}`, as opposed to a group and its members."""
    if _name_field(below) is not None:
        return key.isdecimal() or any(name_key(str(field)) in _PARENT for field in below)
    if isinstance(below.get("parent"), str):
        return True
    # Beside other groups, as in `people: {adults: [...], children: [...]}`, such a word is one more group.
    fields = {name_key(str(field)) for field in below} - _HARMLESS
    return bool(fields) and fields <= _PARENT | _CHILDREN and fields != {"parents", "children"}


def upside_down(key: object, value: object) -> InputError:
    return InputError(
        f"`{key}: {value}` may map a child to its parent. Put the parent first, with a list of its "
        f"children: `{value}: [{key}]` or `{key}: [{value}]`."
    )
