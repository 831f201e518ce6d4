"""From a model and a photo on disk to the picture that explains the answer."""

from pathlib import Path
from typing import TYPE_CHECKING

from sgr_keras.console import native_logs_hidden
from sgr_keras.data import read_image
from sgr_keras.errors import InputError, check_choice
from sgr_keras.files import PathLike, atomic_path
from sgr_keras.inference import locate_model
from sgr_keras.inference.description import Description
from sgr_keras.reports.explanation import explanation_figure
from sgr_keras.reports.fonts import save_figure

if TYPE_CHECKING:
    from sgr_keras.inference.explanation import Explanation


def draw_explanation(
    model: PathLike, image: PathLike, out: PathLike, overwrite: bool = False
) -> "Explanation":
    """Does what `sgr explain` does.

    Args:
        model: a run folder or a .keras file.
        image: the photo's file.
        out: the .png, .svg or .pdf file to write.
        overwrite: replace that file if it exists.

    Returns:
        The votes and presences that were drawn.
    """
    picture = Path(out)
    check_choice("the suffix of --out", picture.suffix.lower(), (".png", ".svg", ".pdf"))
    path, photo = locate_model(model), read_image(image)
    if path.suffix.lower() != ".keras":
        raise InputError(f"An exported model keeps no votes. Give a run folder or a .keras file, not {path}.")
    if picture.exists() and picture.samefile(image):
        raise InputError(f"--out names the photo itself, {image}.")
    if picture.exists() and not overwrite:
        raise InputError(f"{picture} exists. Choose another with --out, or add --overwrite.")
    with native_logs_hidden():
        from sgr_keras.inference.explanation import explain
        from sgr_keras.models import load_model
        from sgr_keras.models.description import describe

        loaded = load_model(path)
        if white := Description.from_dict(describe(loaded)).preprocessing.white:
            photo = read_image(image, white=white)
        explanation = explain(loaded, photo)
    with atomic_path(picture) as draft:
        save_figure(explanation_figure(explanation, photo), draft, dpi=100)
    return explanation
