import keras
import numpy as np
import pytest
from PIL import Image

import sgr_keras as sgr
from sgr_keras.inference.explanation import explain

PHOTO = np.zeros((8, 12, 3), np.uint8)
PHOTO[:, :6, 0] = PHOTO[:, 6:, 1] = 255


def colour_model(variant="default"):
    """Each class's votes follow one colour channel."""
    graph = sgr.graph.from_hierarchy(
        {"group": ["red", r"$\green$"], "blue": None}, ["red", r"$\green$", "blue"]
    )
    layer = sgr.layers.SymbolicGraphReasoning(graph, 4, variant)
    model = keras.Sequential([keras.Input((None, None, 3)), layer])
    if variant == "default":
        layer.voting.vote_kernel.assign(np.eye(3))
        layer.presence.kernel.assign(np.zeros((4, 4)))
        layer.presence.bias.assign([[2.0], [1.0], [-5.0], [0.0]])
    return model


def test_votes_and_presence_belong_to_their_names():
    explanation = explain(colour_model(), PHOTO)
    red, blue, group = explanation.graph.indices(["red", "blue", "group"])
    np.testing.assert_allclose(explanation.votes[..., red], PHOTO[..., 0] / 255, atol=1e-6)
    np.testing.assert_allclose(explanation.votes[..., group], 1, atol=1e-6)
    assert explanation.strongest_vote[blue] == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(explanation.presence[[red, blue]], 1 / (1 + np.exp([-2, 5])), rtol=1e-5)


def test_the_command_draws_and_replaces_nothing_unasked(tmp_path, sgr_cli):
    model, photo, picture = (tmp_path / name for name in ("model.keras", "photo.png", "seen.png"))
    colour_model().save(model)
    Image.fromarray(PHOTO).save(photo)
    done = sgr_cli("explain", model, photo, "--out", picture)
    assert "red: strongest vote 100%, present 88%" in done.stdout
    assert Image.open(picture).width == 1300
    assert "--overwrite" in sgr_cli("explain", model, photo, "--out", picture).stderr
    assert "photo itself" in sgr_cli("explain", model, photo, "--out", photo, "--overwrite").stderr


def test_the_paper_variant_has_nothing_to_explain():
    with pytest.raises(sgr.InputError, match="default variant"):
        explain(colour_model("paper"), PHOTO)
