import re

from sgr_keras.models import BACKBONES


def test_every_weight_file_but_one_names_a_commit():
    revisions = {name: backbone.weights.revision for name, backbone in BACKBONES.items() if backbone.weights}
    unpinned = [name for name, revision in revisions.items() if not re.fullmatch("[0-9a-f]{40}", revision)]
    assert unpinned == ["resnet101"]  # docs/api.md names this exception.


def test_the_download_asks_for_that_commit(monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, revision: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: revision)
    assert BACKBONES["resnet18"].weights.download() == "491b427b45c94c7fb0e78b5474cc919aff584bbf"
