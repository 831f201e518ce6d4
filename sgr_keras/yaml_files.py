"""Reading YAML that users wrote: values stay text, and a small file cannot ask for unbounded work."""

import re
from collections.abc import Hashable

import yaml

from sgr_keras.aliases import Json
from sgr_keras.errors import InputError

LONGEST = 100_000  # characters, with every alias written out
DEEPEST = 210  # A hierarchy of 100 levels nests a mapping and a list for each.
BLANKS = ("", "~", "null")


class BoundedLoader(yaml.BaseLoader):
    """Builds only strings, lists and dicts, and measures each node as if its aliases were written out."""

    def __init__(self, text: str, longest: int) -> None:
        super().__init__(text)
        self._longest = longest
        self._nesting = 0
        self._length: dict[yaml.Node, int] = {}
        self._depth: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias = self.check_event(yaml.AliasEvent)
        line = self.line + 1
        self._nesting += 1
        _check_depth(self._nesting)
        node = super().compose_node(parent, index)
        assert node is not None
        self._nesting -= 1
        if not is_alias:
            self._measure(node)
        elif node not in self._length:
            raise InputError(f"The alias near line {line} contains itself.")
        return node

    def _measure(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.ScalarNode):
            if re.search(r"[\ud800-\udfff]", node.value):
                raise InputError(f"Line {node.start_mark.line + 1} has a \\u code that is no character.")
            self._length[node], self._depth[node] = len(node.value), 1
            return
        parts = node.value
        if isinstance(node, yaml.MappingNode):
            parts = [part for pair in node.value for part in pair]
        self._length[node] = sum(max(self._length[part], 1) for part in parts)
        self._depth[node] = 1 + max((self._depth[part] for part in parts), default=0)
        _check_depth(self._depth[node])
        if self._length[node] > self._longest:
            raise InputError(f"With its aliases written out, this has over {self._longest:,} characters.")


class _TextLoader(BoundedLoader):
    """Leaves values as text for pydantic to read, since YAML takes `010` for 8 and `1e-3` for a word."""

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> Json:
        is_blank = not node.value or (not getattr(node, "style", None) and node.value.lower() in BLANKS)
        return None if is_blank else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Json]:
        values: dict[Hashable, Json] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"Line {line} has a list or a section where a name belongs.")
            if key.value in values:
                raise InputError(f"`{key.value}` is set twice (line {line}).")
            values[key.value] = self.construct_object(value, deep)
        return values


def parse_yaml(text: str, longest: int = LONGEST, loader: type[BoundedLoader] = _TextLoader) -> Json:
    """Parses one YAML document.

    Args:
        text: The document.
        longest: The most characters that it may have, as it is and with its aliases written out.
        loader: Another way to build the values.

    Returns:
        Dicts with text keys, lists, text, and None for a blank, `~` or `null`.

    Raises:
        InputError: If it is not YAML, sets a key twice, or is too long or too deeply nested.

    >>> parse_yaml("{rate: 1e-3, size: [48, 64], graph: }")
    {'rate': '1e-3', 'size': ['48', '64'], 'graph': None}
    """
    if len(text) > longest:
        raise InputError(f"This YAML may have at most {longest:,} characters.")
    try:
        return loader(text, longest).get_single_data()
    except yaml.MarkedYAMLError as error:
        where = f"Line {error.problem_mark.line + 1}" if error.problem_mark else "This"
        raise InputError(f"{where} is not valid YAML: {error.problem}.") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError):  # The last two come from a \U code that is too large.
        raise InputError("This is not valid YAML: it has a control character or a wrong code.") from None


def _check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise InputError(f"This is nested too deeply: more than {DEEPEST} levels.")
