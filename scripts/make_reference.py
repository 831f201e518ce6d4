"""Writes docs/reference.md from the docstrings. It reads the source without importing it.

With --gaps, it prints what each public name's docstring lacks instead.
"""

import argparse
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference.md"

# The public modules. None stands for what the module exports; a list, for the names that the manual shows.
PUBLIC: dict[str, list[str] | None] = {
    "sgr_keras": None,
    "sgr_keras.graph": None,
    "sgr_keras.layers": None,
    "sgr_keras.models": None,
    "sgr_keras.metrics": ["ConfusionMatrix"],
    "sgr_keras.preprocessing": None,
    "sgr_keras.data": None,
    "sgr_keras.data.pipeline": ["batches"],
    "sgr_keras.data.features": ["FeatureCache"],
    "sgr_keras.mirror": ["Mirror"],
    "sgr_keras.training": None,
    "sgr_keras.inference": None,
    "sgr_keras.inference.explanation": ["explain"],
    "sgr_keras.export": None,
    "sgr_keras.reports.predictions": ["predict_photos"],
    "sgr_keras.reports.page": ["write_report"],
    "sgr_keras.reports.training": ["draw_run"],
    "sgr_keras.nodes": ["NodeClassifier", "classify_nodes", "sparse_tensor"],
    "sgr_keras.graph_tools": ["show", "build", "wordnet", "labels", "merge", "embed", "classify"],
}

INTRODUCTION = """# API reference

`make reference` generates this page from the docstrings. [Python API](api.md) is a gentler start.

The tests run every example. The examples assume `import sgr_keras as sgr`, `import numpy as np` and
`from pathlib import Path`, and a folder with these generated files, whose classes are sky, road and car:

- `photos`, a data set of ten photos that are 32 pixels high and 48 wide, with their masks;
- `street.jpg`, a copy of one of those photos;
- `run`, the folder of a finished training, and `model.tflite`, its exported model.
"""

_HEADING = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Example):\n", re.MULTILINE)
_ENTRY = re.compile(r"^([\w*.]+(?:, [\w*.]+)*): *(.*(?:\n +.*)*)", re.MULTILINE)
_STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
_LINE_LENGTH = 100


def load() -> griffe.Module:
    package = griffe.load("sgr_keras", search_paths=[ROOT], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    return package


def public_names(package: griffe.Module) -> Iterator[tuple[griffe.Module, list[griffe.Object]]]:
    """Each public module, with its functions, classes and constants."""
    for path, names in PUBLIC.items():
        module = package.modules_collection[path]
        # A lazy package has no literal `__all__`: its names are those that its stub imports.
        names = names or module.exports or sorted(module.imports.keys() - {"lazy_loader"})
        members = [module[str(name)] for name in names]
        targets = [member.final_target if member.is_alias else member for member in members]
        yield module, [target for target in targets if not target.is_module]


def sections(item: griffe.Object) -> dict[str, str]:
    """The parts of a docstring by their headings. The text above the first heading is under ""."""
    opening, *rest = _HEADING.split(item.docstring.value if item.docstring else "")
    bodies = [textwrap.dedent(body).strip() for body in rest[1::2]]
    return {"": opening.strip()} | dict(zip(rest[::2], bodies, strict=True))


def parameters(item: griffe.Function | griffe.Class) -> list[griffe.Parameter]:
    return [parameter for parameter in item.parameters if parameter.name not in ("self", "cls")]


def gaps(item: griffe.Object) -> Iterator[str]:
    """What is missing from a public name's docstring."""
    parts = sections(item)
    if not parts[""]:
        yield "a description"
    if not isinstance(item, griffe.Function | griffe.Class) or _is_exception(item):
        return
    entries = _ENTRY.findall(parts.get("Args", "") + "\n" + parts.get("Attributes", ""))
    described = {name.strip("*") for names, _ in entries for name in names.split(", ")}
    needed = [parameter.name for parameter in parameters(item) if _STARS.get(parameter.kind) != "**"]
    if missing := [name for name in needed if name not in described and not name.startswith("_")]:
        yield f"Args for {', '.join(missing)}"
    gives = isinstance(item, griffe.Function) and str(item.returns) != "None"
    if gives and not parts.keys() & {"Returns", "Yields"}:
        yield "Returns"
    if ">>> " not in parts.get("Example", "") or "+SKIP" in parts["Example"]:
        yield "an Example that runs"


def all_gaps(package: griffe.Module) -> dict[str, list[str]]:
    """The gaps by the full name under which a thing is defined."""
    items = [item for _, members in public_names(package) for item in members]
    return {item.path: found for item in items if (found := list(gaps(item)))}


def reference(package: griffe.Module) -> str:
    contents, blocks, shown_in = ["| Module | Names |", "|---|---|"], [], {}
    for module, members in public_names(package):
        blocks += [f"## {module.path}", sections(module)[""]]
        for item in members:
            if item.path not in shown_in:
                shown_in[item.path] = f"{module.path}.{item.name}"
                blocks += [f"### {shown_in[item.path]}", *_described(item), *_members(item)]
        links = [f"[`{item.name}`](#{_anchor(shown_in[item.path])})" for item in members]
        contents.append(f"| [`{module.path}`](#{_anchor(module.path)}) | {', '.join(links)} |")
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(contents), *filter(None, blocks)]) + "\n"


def _described(item: griffe.Object) -> Iterator[str]:
    if isinstance(item, griffe.Function | griffe.Class) and not _is_exception(item):
        # Not marked `python`, since the manual's blocks with that mark are run as they stand.
        yield f"```py\n{_signature(item)}\n```"
    for heading, body in sections(item).items():
        if not heading:
            yield _escaped(body)
        elif heading == "Example":
            yield f"```pycon\n{body}\n```"
        elif heading in ("Returns", "Yields"):
            yield f"**{heading}:** {_escaped(body)}"
        else:
            rows = [
                f"- `{names}`: {_escaped(' '.join(text.split()))}" for names, text in _ENTRY.findall(body)
            ]
            yield "\n".join([f"**{heading}:**", "", *rows])


def _members(item: griffe.Object) -> Iterator[str]:
    """A class's own methods and properties, where they have a docstring."""
    for name, member in item.members.items():
        if not name.startswith("_") and not member.is_alias and member.docstring:
            yield f"#### {item.name}.{name}"
            yield from _described(member)


def _signature(item: griffe.Function | griffe.Class) -> str:
    arguments = []
    for parameter in parameters(item):
        only_by_name = parameter.kind is griffe.ParameterKind.keyword_only
        if only_by_name and not any(argument.startswith("*") for argument in arguments):
            arguments.append("*")
        text = _STARS.get(parameter.kind, "") + parameter.name
        if parameter.annotation:
            text += f": {parameter.annotation}"
        if parameter.default is not None and parameter.kind not in _STARS:
            text += f" = {parameter.default}"
        arguments.append(text)
    if isinstance(item, griffe.Class) and not arguments:  # A record, whose fields are listed below.
        return f"class {item.name}"
    start = f"class {item.name}(" if isinstance(item, griffe.Class) else f"{item.name}("
    end = ")" if isinstance(item, griffe.Class) else f") -> {item.returns}"
    line = start + ", ".join(arguments) + end
    if len(line) <= _LINE_LENGTH:
        return line
    return "\n".join([start, *(f"    {argument}," for argument in arguments), end])


def _is_exception(item: griffe.Object) -> bool:
    bases = item.bases if isinstance(item, griffe.Class) else []
    return any(str(base).endswith(("Error", "Exception", "Interrupt")) for base in bases)


def _escaped(text: str) -> str:
    """Keeps Markdown from taking `<` or `*` for markup. Code in backticks is left as it is."""
    return re.sub(r"(`[^`]*`)|([<*])", lambda match: match[1] or f"\\{match[2]}", text)


def _anchor(heading: str) -> str:
    return heading.replace(".", "").lower()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gaps", action="store_true")
    if parser.parse_args().gaps:
        for path, missing in all_gaps(load()).items():
            print(f"{path} lacks {'; '.join(missing)}")
    else:
        PAGE.write_text(reference(load()), encoding="utf-8")
