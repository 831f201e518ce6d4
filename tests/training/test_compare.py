import json

import numpy as np
import pytest
from scipy import stats

import sgr_keras as sgr
from sgr_keras.reports.comparison import comparison_page, findings
from sgr_keras.training import compare, run


def trial(score, name="sky"):
    per_class = {name: score, "absent": None}
    return {
        "miou": score,
        "per_class_iou": per_class,
        "per_class_support": {name: 5, "absent": 0},
        "mistake_distance": None,
        "weights": 1000,
        "milliseconds": 1.0,
        "images": 4,
    }


def comparison(default, others, name="sky"):
    scores = {row: default if row == "default" else others for row in compare.ROWS}
    return compare.Comparison("segmentation", {row: [trial(s, name) for s in scores[row]] for row in scores})


def test_the_margin_is_welchs_interval():
    ours, theirs = [0.61, 0.64, 0.62], [0.50, 0.58, 0.55]
    difference = comparison(ours, theirs).difference("no SGR")
    low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert (difference.mean - difference.margin, difference.mean + difference.margin) == pytest.approx(
        (low, high)
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ([0.60, 0.61, 0.62], [0.50, 0.51, 0.52], "the default is better"),
        ([0.50, 0.51, 0.52], [0.60, 0.61, 0.62], "the default is worse"),
        ([0.50, 0.56, 0.62], [0.49, 0.55, 0.60], "within the noise"),
        ([0.9], [0.1], "one seed cannot tell"),
    ],
)
def test_verdicts(ours, theirs, verdict):
    assert all(verdict in sentence for sentence in findings(comparison(ours, theirs)))


@pytest.mark.parametrize("name", ["<b>x</b>", r"$\x$"])
def test_the_page_is_self_contained_and_names_stay_text(name):
    page = comparison_page(comparison([0.6, 0.7], [0.5, 0.6], name), title=name)
    assert "<b>" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 2
    assert "+10.0" in page


def test_each_row_gets_its_graph_and_an_interrupted_comparison_resumes(tiny, tmp_path, monkeypatch):
    calls, build = [], run.build_model
    data = sgr.training.prepare(tiny.dataset())
    tiny.graph().save(tmp_path / "graph.json")
    settings = tiny.settings(graph=str(tmp_path / "graph.json"), frozen={"epochs": 1}, seed=3)

    def build_tiny(settings, task, graph, preprocessing, backbone):
        calls.append((settings.variant, graph))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return build(settings, task, graph, preprocessing, tiny.backbone())

    monkeypatch.setattr(run, "build_model", build_tiny)
    with pytest.raises(KeyboardInterrupt):
        compare.compare(data, settings, tmp_path / "out", seeds=1)
    result = compare.compare(data, settings, tmp_path / "out", seeds=1)
    assert [variant for variant, _ in calls] == ["none", "paper", *["default"] * 4]
    whole, no_edges, shuffled = (graph for _, graph in calls[3:])
    assert whole.adjacency.any() and not no_edges.adjacency.any() and not no_edges.parents
    assert shuffled.parents != whole.parents and shuffled.adjacency.sum() == whole.adjacency.sum()
    assert not np.isnan(result.figures("no edges", "mistake_distance")).any()
    assert json.loads((tmp_path / "out/comparison.json").read_text())["trials"] == result.trials
    with pytest.raises(sgr.InputError, match=r"another comparison(.|\n)*width"):
        compare.compare(data, settings.updated(width=16), tmp_path / "out", seeds=1)
    with pytest.raises(sgr.InputError, match="train_on_validation"):
        compare.compare(data, settings.updated(train_on_validation=True), tmp_path / "leaky", seeds=1)
    with pytest.raises(sgr.InputError, match="holds other files"):
        compare.compare(data, settings, tmp_path, seeds=1)


def test_naming_the_default_teacher_makes_another_comparison(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(compare, "_trial", lambda *_: trial(0.5))
    data, settings = sgr.training.prepare(tiny.dataset()), tiny.settings(finetune={"epochs": 1})
    compare.compare(data, settings, tmp_path, seeds=1, rows=["default"])
    with pytest.raises(sgr.InputError, match="match_teacher"):
        compare.compare(data, settings.updated(teacher="dinov2_small"), tmp_path, seeds=2, rows=["default"])
