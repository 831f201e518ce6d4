import time

import pytest

from sgr_keras.errors import InputError
from sgr_keras.lists import listed
from sgr_keras.yaml_files import parse_yaml


def aliases(levels, copies):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * copies)}]" for n in range(1, levels)]
    return "\n".join(["k0: &k0 []", *lines])


def test_values_stay_text():
    text = "a: 010\nb: [no, 'null', Null]\nnull: &x {c: ~}\n1: *x"
    assert parse_yaml(text) == {"a": "010", "b": ["no", "null", None], "null": {"c": None}, "1": {"c": None}}
    assert parse_yaml("") is None
    assert parse_yaml("[" * 200 + "]" * 200)


REFUSED = {
    "bomb": (aliases(30, 9), "aliases written out"),
    "long text repeated": (f"a: &a {'x' * 9000}\nb: [{'*a, ' * 50}]", "aliases written out"),
    "deep by aliases": (aliases(300, 1), "nested too deeply"),
    "deep lists": ("[" * 50_000, "nested too deeply"),
    "deep sections": ("{a: " * 5_000, "nested too deeply"),
    "loop": ("a: &a [*a]", "contains itself"),
    "long": ("#" * 100_001, "at most 100,000"),
    "twice": ("a: 1\na: 2", r"`a` is set twice \(line 2\)"),
    "list as key": ("[a]: 1", "where a name belongs"),
    "syntax": ("a: 1\n b: 2", "Line 2 is not valid YAML"),
    "control": ("a: \0", "control character"),
    "surrogate": (r'a: "\ud800"', "no character"),
    "large code": (r'a: "\UFFFFFFFF"', "not valid YAML"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_are_quick_and_say_why(case):
    text, message = REFUSED[case]
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        parse_yaml(text)
    assert time.process_time() - start < 2


def test_long_lists_are_cut_short():
    assert listed(iter("ab"), 2) == "'a', 'b'"
    assert listed(range(1003), 2, quoted=False) == "0, 1 and 1,001 more"
