"""The classes as a tree that unfolds, each with what it is confused with."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from sgr_keras.graph import KnowledgeGraph
from sgr_keras.inference.evaluation import Evaluation
from sgr_keras.lists import counted
from sgr_keras.reports.graph_tree import tree_rows
from sgr_keras.reports.page.markup import LONGEST_NAME, Legend, items, share, text
from sgr_keras.reports.scores import percent

_CONFUSIONS_NAMED, _PAIRS_NAMED = 5, 8
_MOST_CLASSES_UNFOLDED = 200


@dataclass(frozen=True)
class Branch:
    name: str
    class_ids: list[int]  # all those at or below it
    children: list["Branch"]  # none for a class


def branches(graph: KnowledgeGraph | None, ids: Mapping[str, int]) -> list[Branch]:
    """The classes `ids` under their first parents. A group of one is skipped, and so is a group of all."""
    below: dict[str | None, list[str]] = defaultdict(list)
    if graph and graph.parents:
        for row in tree_rows(graph.subgraph(ids)):
            below[row.parent].append(row.name)
    else:
        below[None] = list(ids)

    def grown(name: str) -> list[Branch]:
        parts = [Branch(name, [ids[name]], [])] if name in ids else []
        parts += [branch for child in below[name] for branch in grown(child)]
        if len(parts) < 2:
            return parts
        return [Branch(name, [class_id for part in parts for class_id in part.class_ids], parts)]

    tops = [branch for name in below[None] for branch in grown(name)]
    return (tops[0].children or tops) if len(tops) == 1 else tops


class ClassTree:
    """Classes in neither the labels nor the answers are left out."""

    def __init__(self, evaluation: Evaluation, legend: Legend) -> None:
        self._figures, self._legend, self._task = evaluation.figures, legend, evaluation.predictor.task
        self._counts = evaluation.confusion.counts
        self._values = list(self._figures[self._task.by_class[0].key].values())
        self.present = np.flatnonzero(self._counts.sum(0) + self._counts.sum(1)).tolist()
        self._tops = branches(evaluation.predictor.graph, {legend.names[i]: i for i in self.present})

    def html(self, bodies: Mapping[int, str]) -> str:
        """`bodies` hold what each class shows when it is unfolded."""
        heading = (
            f'<div class="heading"><span>Class</span><span>{self._task.by_class[0].label} %</span></div>'
        )
        return f'<div class="tree">{heading}{self._rows(self._tops, bodies, is_top=True)}</div>'

    def _rows(self, siblings: list[Branch], bodies: Mapping[int, str], is_top: bool = False) -> str:
        rows = []
        for branch in sorted(siblings, key=lambda branch: (self._mean(branch) is None, self._mean(branch))):
            mean = self._mean(branch)
            bar = f'<div class="bar" style="--filled:{mean or 0:.0%}"></div><b>{percent(mean)}</b>'
            if branch.children:
                state = " open" if is_top or len(self.present) <= _MOST_CLASSES_UNFOLDED else ""
                rows.append(
                    f'<details class="group"{state}><summary><span>{text(branch.name, LONGEST_NAME)} '
                    f"<small>{self._about_group(branch)}</small></span>{bar}</summary>"
                    f"<div>{self._rows(branch.children, bodies)}</div></details>"
                )
            else:
                (class_id,) = branch.class_ids
                rows.append(
                    f"<details><summary><span>{self._legend.chip(class_id)}</span>{bar}</summary>"
                    f'<div class="class" id="class-{class_id}">{bodies.get(class_id, "")}</div></details>'
                )
        return "".join(rows)

    def _mean(self, branch: Branch) -> float | None:
        values = [self._values[i] for i in branch.class_ids if self._values[i] is not None]
        return fmean(values) if values else None

    def _about_group(self, group: Branch) -> str:
        ids = group.class_ids
        right = self._counts[ids, ids].sum()
        mistakes = sum(self._counts[i].sum() for i in ids) - right
        inside = sum(self._counts[i, ids].sum() for i in ids) - right
        size = counted(len(ids), "class", "classes")
        return f"{size}, {inside / mistakes:.0%} of mistakes inside" if mistakes else size

    def about(self, class_id: int) -> str:
        """A class's figures, and its confusions in both directions."""
        name = self._legend.names[class_id]
        figures = [
            f"{figure.label} <b>{percent(value)}%</b>"
            for figure in self._task.by_class
            if (value := self._figures[figure.key][name]) is not None
        ]
        figures.append(f"Labelled {self._task.unit} <b>{self._counts[class_id].sum():,}</b>")
        sides = {
            "Where labelled, the model says": self._counts[class_id],
            "Where predicted, the label is": self._counts[:, class_id],
        }
        lists = "".join(
            f"<div><h4>{title}</h4>{items('shares', self._shares(counts, class_id))}</div>"
            for title, counts in sides.items()
            if counts.any()
        )
        return f'{items("figures", figures)}<div class="sides">{lists}</div>'

    def _shares(self, counts: np.ndarray, own: int) -> Iterator[str]:
        others = np.flatnonzero(counts)
        for other in others[np.argsort(-counts[others], kind="stable")[:_CONFUSIONS_NAMED]].tolist():
            name = (
                f"{self._legend.chip(own)} <small>right</small>" if other == own else self._legend.link(other)
            )
            yield f"<span>{name}</span><b>{share(counts[other] / counts.sum())}</b>"

    def commonest_mistakes(self) -> str:
        labels, answers = np.nonzero(self._counts)
        labels, answers = labels[labels != answers], answers[labels != answers]
        counts = self._counts[labels, answers]
        return items(
            "shares pairs",
            (
                f"<span>{self._legend.link(labels[i])} taken for {self._legend.link(answers[i])}</span>"
                f"<b>{share(counts[i] / counts.sum())}</b>"
                for i in np.argsort(-counts, kind="stable")[:_PAIRS_NAMED]
            ),
        )
