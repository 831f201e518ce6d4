"""Puts the page together, within its size limit."""

import html
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike, write_text
from sgr_keras.inference.evaluation import Evaluation, Progress
from sgr_keras.lists import counted, listed
from sgr_keras.reports.page.cards import Card, Cards, choose_cards, draw_cards
from sgr_keras.reports.page.classes import ClassTree
from sgr_keras.reports.page.markup import Legend, Room, items, text
from sgr_keras.reports.scores import percent
from sgr_keras.reports.text import printable

MOST_BYTES = 9_500_000
_BYTES_AROUND_CARDS = 2_000  # for the folds, and the note that some photos had no room
_CARDS_UNFOLDED = 6
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def check_report_path(path: PathLike) -> None:
    """Refuses a path before the photos are scored. The suffix keeps a slip from replacing a model."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report must be a file whose name ends in .html; got {path}.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you may write in.")


def write_report(
    evaluation: Evaluation, path: PathLike, title: str = "Evaluation", on_progress: Progress | None = None
) -> None:
    """Writes the worst photos, the suspect labels and each class's confusions as one page of under 10 MB.

    Args:
        evaluation: From `sgr.inference.examine`. Its model runs again on the photos that are shown.
        path: An .html file, which is replaced if it exists.
        title: The page's heading.
        on_progress: Is told how many photos are drawn, and how many there are.

    Example:
        >>> from sgr_keras.reports.page import write_report
        >>> predictor = sgr.inference.load_predictor("model.tflite")
        >>> write_report(sgr.inference.examine(predictor, sgr.data.open_dataset("photos")), "report.html")
    """
    check_report_path(path)
    if not evaluation.photos:
        raise InputError("A report needs each photo's score. Call `examine` with `by_photo=True`.")
    legend, cards = Legend(evaluation.confusion.class_names), choose_cards(evaluation.photos)
    tree = ClassTree(evaluation, legend)
    bare = _page(evaluation, title, cards, tree, dict.fromkeys(cards.of_class, _gallery([])), "")
    room = Room(MOST_BYTES - _BYTES_AROUND_CARDS - len(bare.encode()))
    # With thousands of classes, their confusions alone could leave no room for a photo.
    room_for_text = Room(MOST_BYTES // 2)
    abouts = {}
    for class_id in tree.present:
        about = tree.about(class_id)
        if room_for_text.take(about) and room.take(about):
            abouts[class_id] = about
    wanted = cards.by_importance()
    photos = draw_cards(wanted, evaluation, legend, room, on_progress)
    bodies = {
        class_id: abouts.get(class_id, "") + _gallery(cards.of_class[class_id]) for class_id in cards.of_class
    }
    is_cut = len(abouts) < len(tree.present) or not all(card.html for card in wanted)
    write_text(path, _page(evaluation, title, cards, tree, abouts | bodies, photos, is_cut))


def _page(
    evaluation: Evaluation,
    title: str,
    cards: Cards,
    tree: ClassTree,
    bodies: Mapping[int, str],
    photos: str,
    is_cut: bool = False,
) -> str:
    task = evaluation.predictor.task
    style = resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8")
    mistakes = tree.commonest_mistakes()
    cut = "<p>Some photos or confusions are left out, to keep this file under 10 MB.</p>" if is_cut else ""
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{html.escape(printable(title))}</title>
<style>{style}{photos}</style></head>
<body><header><h1>{text(title)}</h1>{_totals(evaluation)}</header>
<nav><a href="#worst">Worst photos</a><a href="#suspects">Suspect labels</a>
<a href="#classes">Classes</a></nav>
<main><section id="worst"><h2>Worst photos</h2>
<p>A photo's score is {task.photo_score}.
<span class="for-masks">In the difference, mistakes are red and ignored pixels are striped. The largest
mistakes are named, with their shares of the photo.</span></p>
{_folded(cards.worst, "The model made no mistake.")}</section>
<section id="suspects"><h2>Suspect labels</h2>
<p>Here the model is sure of another class, and seldom disagrees in that way elsewhere. The percentages
are its probabilities. It can be wrong too, so look before you change a label.</p>
{_folded(cards.suspects, "No label is suspect.")}</section>
<section id="classes"><h2>Classes</h2>
{mistakes and f"<h3>Shares of all mistakes</h3>{mistakes}"}
<h3>Each class, the weakest first</h3>
<p>Open a class for what it is confused with, and for its worst photos.</p>{cut}
{tree.html(bodies)}{_absent(evaluation, tree)}</section></main></body></html>
"""


def _totals(evaluation: Evaluation) -> str:
    figures = evaluation.figures
    totals = [(f"{percent(figures[key])}%", label) for key, label in evaluation.predictor.task.totals]
    totals.append((f"{figures['images']:,}", f"scored in the {figures['split']} split"))
    if figures["mistake_distance"] is not None:
        totals.append((f"{figures['mistake_distance']:.2f}", "is-a links from a mistake to its label"))
    tiles = items("totals", (f"<b>{value}</b>{label}" for value, label in totals))
    return tiles + items("notes", map(text, figures["notes"]))


def _gallery(cards: Sequence[Card]) -> str:
    return f'<div class="cards">{"".join(card.html for card in cards)}</div>'


def _folded(cards: Sequence[Card], if_none: str) -> str:
    if not cards:
        return f'<p class="none">{if_none}</p>'
    rest = [card for card in cards[_CARDS_UNFOLDED:] if card.html]
    more = f'<details class="more"><summary>{len(rest)} more</summary>{_gallery(rest)}</details>'
    return _gallery(cards[:_CARDS_UNFOLDED]) + (more if rest else "")


def _absent(evaluation: Evaluation, tree: ClassTree) -> str:
    present = set(tree.present)
    names = [name for i, name in enumerate(evaluation.confusion.class_names) if i not in present]
    if not names:
        return ""
    some = text(listed(names, 200, quoted=False), 10_000)
    return f"<p>{counted(len(names), 'class is', 'classes are')} in no label and no prediction: {some}.</p>"
