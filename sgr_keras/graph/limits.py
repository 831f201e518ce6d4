"""The largest graphs that are accepted."""

from sgr_keras.errors import InputError

MAX_NODES = 5000  # The adjacency is dense: 100 MB at this size.
MAX_DEPTH = 100
MAX_HIERARCHY_ENTRIES = 1_000_000  # A list that is used in many places can make a small tree vast.
MAX_YAML_CHARACTERS = 2_000_000


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise InputError(f"A knowledge graph holds at most {MAX_NODES} nodes; this one has {count}.")
