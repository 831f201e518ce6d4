"""Which photos the page shows, and a card for each."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from sgr_keras.inference.evaluation import Evaluation, Progress, ScoredPhoto
from sgr_keras.inference.marking import Answered
from sgr_keras.preprocessing import IGNORE, resize_image, resize_mask
from sgr_keras.preprocessing.tiles import scaled
from sgr_keras.reports.page import pictures
from sgr_keras.reports.page.markup import Legend, Room, items, share, text
from sgr_keras.tasks import Task

WORST, SUSPECTS, FOR_EACH_CLASS = 30, 30, 3
LEAST_SUSPICION = 0.05
_SIDE, _SIDE_FOR_A_CLASS = 480, 288
_MISTAKES_NAMED, _CLASSES_NAMED, _LONGEST_PATH = 3, 12, 160


@dataclass
class Card:
    photo: int  # its place in `Evaluation.photos`
    is_suspect: bool = False
    focus: int | None = None  # Only this class's pixels are coloured.
    html: str = ""  # stays empty if the page has no room


@dataclass
class Cards:
    worst: list[Card]
    suspects: list[Card]
    of_class: dict[int, list[Card]]

    def by_importance(self) -> list[Card]:
        """Every class gets its first photo before any gets a second."""
        turns = chain(zip_longest(self.worst, self.suspects), zip_longest(*self.of_class.values()))
        return [card for turn in turns for card in turn if card]


def choose_cards(photos: Sequence[ScoredPhoto]) -> Cards:
    mistaken = [place for place, photo in enumerate(photos) if photo.regions["wrong"].any()]
    worst = heapq.nsmallest(WORST, mistaken, key=lambda place: photos[place].score or 0)
    doubted = [
        place
        for place, photo in enumerate(photos)
        if photo.suspect.suspicion >= LEAST_SUSPICION and len(photo.suspect.doubted)
    ]
    suspects = heapq.nlargest(SUSPECTS, doubted, key=lambda place: photos[place].suspect.suspicion)
    heaps: dict[int, list[tuple[float, float, float, int]]] = defaultdict(list)
    for place in mistaken:
        for label, wrong, area, score in photos[place].regions[["label", "wrong", "share", "score"]].tolist():
            if wrong:
                push = heapq.heappush if len(heaps[label]) < FOR_EACH_CLASS else heapq.heappushpop
                push(heaps[label], (wrong, area, -score, place))
    return Cards(
        [Card(place) for place in worst],
        [Card(place, is_suspect=True) for place in suspects],
        {
            label: [Card(place, focus=label) for *_, place in sorted(heap, reverse=True)]
            for label, heap in sorted(heaps.items(), key=lambda item: max(item[1]), reverse=True)
        },
    )


def draw_cards(
    cards: Sequence[Card], evaluation: Evaluation, legend: Legend, room: Room, on_progress: Progress | None
) -> str:
    """Fills in the cards until `room` runs out. Returns the CSS that holds their photos, each only once."""
    by_photo: dict[int, list[Card]] = defaultdict(list)
    for card in cards:
        by_photo[card.photo].append(card)
    answers = evaluation.answers(evaluation.photos[place] for place in by_photo)
    task, rules = evaluation.predictor.task, []
    for (place, own), answered in zip(by_photo.items(), answers, strict=True):
        small = _shrunk(answered, task, _SIDE if own[0].focus is None else _SIDE_FOR_A_CLASS)
        height, width = small.photo.shape[:2]
        url = pictures.photo_url(small.photo)
        rule = f".p{place}{{aspect-ratio:{width}/{height};background-image:url({url})}}"
        drawn = [_card(card, evaluation.photos[place], small, task, legend) for card in own]
        if not room.take(rule, *drawn):
            break
        rules.append(rule)
        for card, markup in zip(own, drawn, strict=True):
            card.html = markup
        if on_progress:
            on_progress(len(rules), len(by_photo))
    return "".join(rules)


def _shrunk(answered: Answered, task: Task, side: int) -> Answered:
    height, width = answered.photo.shape[:2]
    size = scaled((height, width), min(1, side / max(height, width)))
    label, answer = (
        task.moved(ids, lambda mask: resize_mask(mask, size)) for ids in (answered.label, answered.answer)
    )
    return Answered(resize_image(answered.photo, size), label, answer, None)


def _card(card: Card, photo: ScoredPhoto, small: Answered, task: Task, legend: Legend) -> str:
    label, answer = small.label, small.answer
    shown = label != IGNORE
    if card.focus is not None:
        shown = shown & ((label == card.focus) | (answer == card.focus))
    wrong = shown & (label != answer)
    masks = task.pictured(label, answer)
    facts = _doubts(photo, legend) if card.is_suspect else _mistakes(small, wrong, legend, bool(masks))
    frame = f'<div class="photo p{card.photo}" role="img" aria-label="The photo"></div>'
    if masks:
        overlays = {
            "Label": pictures.mask_url(masks[0], shown, legend),
            "Prediction": pictures.mask_url(masks[1], shown, legend),
            "Difference": pictures.difference_url(wrong, label == IGNORE),
        }
        panels = f"<figure>{frame}<figcaption>Photo</figcaption></figure>" + "".join(
            f'<figure><img class="photo p{card.photo}" alt="" src="{url}">'
            f"<figcaption>{caption}</figcaption></figure>"
            for caption, url in overlays.items()
        )
        shape = "tall" if label.shape[0] > label.shape[1] else "wide"
        key = items("key", map(legend.link, _commonest(np.append(label[shown], answer[shown]))[0]))
    else:
        panels, shape, key = frame, "single", ""
    badge = f"suspicion {photo.suspect.suspicion:.2f}" if card.is_suspect else f"score {photo.score:.0%}"
    return (
        f'<article class="{shape}"><header><h4>{text(_end_of(photo.sample.name))}</h4><b>{badge}</b>'
        '<label><input type="checkbox">Larger</label></header>'
        f'<div class="panels">{panels}</div>{items("facts", facts)}{key}</article>'
    )


def _end_of(path: str) -> str:
    return path if len(path) <= _LONGEST_PATH else f"…{path[1 - _LONGEST_PATH :]}"


def _commonest(ids: np.ndarray, most: int = _CLASSES_NAMED) -> tuple[list[int], list[int]]:
    values, counts = np.unique(ids, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return values[order].tolist(), counts[order].tolist()


def _mistakes(small: Answered, wrong: np.ndarray, legend: Legend, with_area: bool) -> Iterator[str]:
    pairs = small.label[wrong].astype(np.int64) * len(legend.names) + small.answer[wrong]
    for pair, count in zip(*_commonest(pairs, _MISTAKES_NAMED), strict=True):
        label, answer = divmod(pair, len(legend.names))
        area = f" <small>{share(count / wrong.size)}</small>" if with_area else ""
        yield f"{legend.link(label)} taken for {legend.link(answer)}{area}"


def _doubts(photo: ScoredPhoto, legend: Legend) -> Iterator[str]:
    for region in photo.suspect.doubted[:_MISTAKES_NAMED]:
        guess, confidence = region["guesses"][0], region["confidences"][0]
        opening = "A part labelled" if region["is_part"] else "Labelled"
        yield (
            f"{opening} {legend.link(region['label'])} <small>{share(region['probability'])}</small> "
            f"looks like {legend.link(guess)} <small>{share(confidence)}</small>"
        )
