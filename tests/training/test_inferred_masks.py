"""The masks that a run keeps are a data set, and a resumed run uses them as they are."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from sgr_keras import InputError
from sgr_keras.data import open_dataset
from sgr_keras.data.drafting import changed_masks
from sgr_keras.training.folder import RunFolder
from sgr_keras.training.inferring import InferredMasks

NAMES = ["background", "cat", "sofa"]
LOG = SimpleNamespace(bar=lambda *_: nullcontext(lambda count: None))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["a/x.png", "b/x.png", "y.png"]):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (6, 4), (number, 90, 0)).save(Path("data", name))
    Path("data/tags.csv").write_text("photo,tags\na/x.png,cat\nb/x.png,cat\ny.png,sofa\n")
    return open_dataset("data", "photos").unmasked


def inferred(samples, from_chief=lambda job: job(), folder=Path("run/inferred"), coarse=()):
    sets = {"": SimpleNamespace(dataset=SimpleNamespace(description="colours: {cat: '#010203'}"))}
    lessons = SimpleNamespace(
        to_infer=[*samples, *coarse],
        coarse=coarse,
        class_names=NAMES,
        size_of=dict.fromkeys([*samples, *coarse]),
        repeats={},
        data=SimpleNamespace(sets=sets),
    )
    return InferredMasks(lessons, folder, SimpleNamespace(from_chief=from_chief), LOG)


def by_red(samples):
    return (sample.image()[..., 0] for sample in samples)


def ids(samples):
    return [np.unique(sample.label()).item() for sample in samples]


def test_the_folder_is_a_data_set_of_drafts_named_after_their_photos(photos):
    in_memory = replace(photos[1], name="array", photo=photos[1].image())
    assert ids(inferred([*photos, in_memory]).collect(by_red)) == [0, 1, 2, 1]
    dataset = open_dataset("run/inferred")
    assert (dataset.class_names, dataset.problems, dataset.warnings) == (NAMES, [], [])
    found = {Path(s.name).relative_to(Path(s.name).parents[1]).as_posix(): s for s in dataset.splits["train"]}
    assert ids(found[name] for name in ("a/x.png", "b/x.png", "data/y.png", "photos/4.png")) == [0, 1, 2, 1]
    assert all(sample.drafted for sample in found.values())
    assert found["data/y.png"].tags == ("sofa",)
    assert Image.open("run/inferred/SegmentationClass/b/x.png").convert("RGB").getpixel((0, 0)) == (1, 2, 3)


def test_a_stopped_run_infers_only_the_rest_and_uses_a_correction_even_after_the_data_moved(photos):
    def stopped(samples):
        yield from by_red(samples[:2])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        inferred(photos).collect(stopped)
    Image.new("RGB", (6, 4), (1, 2, 3)).save("run/inferred/SegmentationClass/a/x.png")
    assert changed_masks(Path("run/inferred")) == [Path("run/inferred/SegmentationClass/a/x.png")]
    photos, asked = open_dataset(Path("data").rename("moved"), "photos").unmasked, []
    assert not inferred(photos).are_complete()
    assert ids(inferred(photos).collect(lambda some: asked.extend(some) or by_red(some))) == [1, 1, 2]
    assert asked == photos[2:]
    assert inferred(photos).are_complete()
    assert ids(inferred(photos).collect(None)) == [1, 1, 2]
    assert [sample.drafted for sample in open_dataset("run/inferred").splits["train"]] == [False, True, True]


def test_what_a_coarse_mask_ignores_is_still_ignored_when_the_run_resumes(photos):
    coarse = [replace(photos[1], label=lambda: np.resize([3, -1], (4, 6)))]
    for infer in (by_red, None):
        (sample,) = inferred([], coarse=coarse).collect(infer)
        np.testing.assert_array_equal(sample.label(), np.resize([1, -1], (4, 6)))


def test_a_new_run_refuses_to_delete_a_corrected_mask(photos):
    folder = RunFolder("run")
    folder.begin({"seed": 0})
    inferred(photos).collect(by_red)
    corrected = Path("run/inferred/SegmentationClass/y.png")
    Image.new("RGB", (6, 4), (1, 2, 3)).save(corrected)
    with pytest.raises(InputError, match=r"someone has changed.*y\.png"):
        folder.begin({"seed": 1})
    assert corrected.exists()


def test_a_worker_gets_the_masks_from_the_chief_and_writes_nothing(photos):
    sent = []
    inferred(photos, lambda job: sent.append(job()) or sent[-1], folder=None).collect(by_red)
    assert ids(inferred(photos, lambda job: sent.pop(0)).collect(None)) == [0, 1, 2]
    assert not Path("run").exists()
