"""`sgr explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sgr_keras.console import out


def explain(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder or .keras file.")],
    image: Annotated[Path, Argument(metavar="IMAGE", help="A photo.")],
    picture: Annotated[
        Path | None, Option("--out", help="The picture to write. [default: STEM-explained.png]")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that picture if it exists.")] = False,
) -> None:
    """Draw where each concept got its votes, and what the graph made of them."""
    from sgr_keras.reports.explaining import draw_explanation
    from sgr_keras.reports.explanation import active_nodes
    from sgr_keras.reports.text import printable

    picture = picture or Path(f"{image.stem}-explained.png")
    explanation = draw_explanation(model, image, picture, overwrite)
    for node in active_nodes(explanation)[0]:
        before, after = explanation.strongest_vote[node], explanation.presence[node]
        out.print(
            f"{printable(explanation.graph.names[node])}: strongest vote {before:.0%}, present {after:.0%}"
        )
    out.print(f"Saved {picture}")
