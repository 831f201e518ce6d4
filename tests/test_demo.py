import json
import subprocess
import sys

from PIL import Image


def test_the_demo_shows_context_and_classes_from_tags(tmp_path, sgr_cli, monkeypatch):
    from sgr_keras import demo

    def train(data, graph, epochs, *rest, whole_training=demo._train, **options):
        """No score of the two models without a graph is checked, so one epoch shows that they run."""
        return whole_training(data, graph, epochs if graph.parents else 1, *rest, **options)

    monkeypatch.setattr(demo, "_train", train)
    done = sgr_cli("demo", "--out", tmp_path, "--epochs", 7)
    assert done.returncode == 0 and "generated" in done.stdout
    assert json.loads((tmp_path / "with-sgr/metrics.json").read_text())["miou"] > 0.75
    tagged = json.loads((tmp_path / "tags-with-hierarchy/metrics.json").read_text())["per_class_iou"]
    assert min(tagged[name] for name in ("orange", "parcel", "basil", "fudge")) > 0.6
    assert Image.open(tmp_path / "demo.png").width > 500


def test_the_demo_leaves_other_files_alone(tmp_path, sgr_cli):
    (tmp_path / "model.tflite").write_text("mine")
    assert sgr_cli("demo", "--out", tmp_path).returncode == 2
    assert (tmp_path / "model.tflite").read_text() == "mine"


def test_the_command_line_starts_without_heavy_imports():
    script = "import sys, sgr_keras.cli.main; assert not {'keras', 'tensorflow', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
