import json
import subprocess
import sys

import pytest


def test_int8_export_is_judged_on_val_with_classes_matched_by_name(sgr_cli, files, tmp_path):
    out = tmp_path / "m.tflite"
    done = sgr_cli(
        "export",
        files / "model.keras",
        "--quantize",
        "int8",
        "--data",
        files / "data",
        "--out",
        out,
        "--json",
    )
    assert done.returncode == 0, done.stderr
    check = json.loads(done.stdout)["check"]
    assert check["photos"] == 6
    assert check["keras_score"] > 0.85
    scored = json.loads(sgr_cli("evaluate", out, files / "data", "--split", "val", "--json").stdout)
    assert scored["miou"] == pytest.approx(check["exported_score"], abs=1e-3)


def test_export_says_when_its_photos_are_generated(sgr_cli, files, tmp_path):
    done = sgr_cli(
        "export", files, "--output", "full-scores", "--size", "20x30", "--out", tmp_path / "m.tflite"
    )
    assert done.returncode == 0, done.stderr
    assert "4 generated photos" in done.stdout
    assert "20x30" in done.stdout
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("model.keras", ["--quantize", "int8"], "needs --data"),
        ("model.keras", ["--quantize", "integer", "--input", "float32"], "takes uint8"),
        ("model.keras", ["--quantize", "flaot16"], "Did you mean 'float16'"),
        ("model.keras", ["--format", "savedmodel", "--quantize", "dynamic"], "for --format tflite"),
        ("model.keras", ["--size", "big"], "height x width"),
        ("none.tflite", [], "already exported"),
        ("missing", [], "no model at"),
    ],
)
def test_bad_input(sgr_cli, files, tmp_path, model, options, message):
    done = sgr_cli("export", files / model, "--out", tmp_path / "m.tflite", *options)
    assert done.returncode == 2
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_benchmark_of_a_tflite_file_needs_no_tensorflow(files):
    code = "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None; import sgr_keras.__main__"
    command = [sys.executable, "-c", code, "benchmark", files / "int8.tflite", "--runs", "5", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["runs"], result["input_shape"], result["xnnpack_partitions"]) == (5, [1, 32, 48, 3], 1)
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"]
    assert result["memory_mb"] > result["file_mb"]
    assert {"CONV_2D", "SOFTMAX"} <= {op["kind"] for op in result["ops"]}


def test_benchmark_of_a_keras_model(sgr_cli, files):
    done = sgr_cli("benchmark", files / "model.keras", "--runs", "2", "--size", "16x24")
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("1×16×24×3", "p99", "CONV_2D", "By layer"))


def test_benchmark_of_a_damaged_file(sgr_cli, files, tmp_path):
    (tmp_path / "m.tflite").write_bytes((files / "none.tflite").read_bytes()[:5000])
    done = sgr_cli("benchmark", tmp_path / "m.tflite")
    assert done.returncode == 2
    assert "cannot load" in done.stderr
