"""`sgr explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgr_keras.console import native_logs_hidden, out
from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import atomic_path


def explain(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder or .keras file.")],
    image: Annotated[Path, Argument(metavar="IMAGE", help="A photo.")],
    picture: Annotated[
        Path | None, Option("--out", help="The picture to write. [default: STEM-explained.png]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that picture if it exists.")] = False,
) -> None:
    """Draw where each concept got its votes, and what the graph made of them."""
    from sgr_keras.data import read_image
    from sgr_keras.inference import locate_model
    from sgr_keras.reports.explanation import active_nodes, explanation_figure
    from sgr_keras.reports.text import printable

    picture = picture or Path(f"{image.stem}-explained.png")
    check_choice("the suffix of --out", picture.suffix.lower(), (".png", ".svg", ".pdf"))
    path, photo = locate_model(model), read_image(image)
    if path.suffix.lower() != ".keras":
        raise InputError(f"An exported model keeps no votes. Give a run folder or a .keras file, not {path}.")
    if picture.exists() and picture.samefile(image):
        raise InputError(f"--out names the photo itself, {image}.")
    if picture.exists() and not overwrite:
        raise InputError(f"{picture} exists. Choose another with --out, or add --overwrite.")
    with native_logs_hidden():
        from sgr_keras.inference.explanation import explain as explain_photo
        from sgr_keras.models import load_model

        explanation = explain_photo(load_model(path), photo)
    with atomic_path(picture) as draft:
        explanation_figure(explanation, photo).savefig(draft, dpi=100)
    for node in active_nodes(explanation)[0]:
        before, after = explanation.strongest_vote[node], explanation.presence[node]
        out.print(
            f"{printable(explanation.graph.names[node])}: strongest vote {before:.0%}, present {after:.0%}"
        )
    out.print(f"Saved {picture}")
