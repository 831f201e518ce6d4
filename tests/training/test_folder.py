import pytest

from sgr_keras import InputError
from sgr_keras.training.folder import RunFolder

IDENTITY = {"seed": 0, "frozen": {"epochs": 2}}


@pytest.fixture
def run(tmp_path):
    folder = RunFolder(tmp_path)
    folder.begin(IDENTITY)
    (folder / "checkpoint.npz").write_text("checkpoint")
    return folder


def test_the_same_run_resumes_even_when_asked_to_overwrite(run):
    assert run.can_resume(IDENTITY, overwrite=False)
    assert run.can_resume(IDENTITY, overwrite=True)


def test_another_run_is_refused_by_name_unless_there_is_nothing_to_lose(run):
    other = IDENTITY | {"frozen": {"epochs": 3}}
    with pytest.raises(InputError, match=r"frozen\.epochs: was 2, now 3"):
        run.can_resume(other, overwrite=False)
    assert not run.can_resume(other, overwrite=True)
    (run / "checkpoint.npz").unlink()
    assert not run.can_resume(other, overwrite=False)


def test_overwriting_keeps_the_old_model_and_the_users_files(run):
    for name in ("model.keras", "metrics.json", "notes.txt", "model.tflite"):
        (run / name).write_text("old")
    run.finish()
    with pytest.raises(InputError, match="finished run"):
        run.can_resume(IDENTITY, overwrite=False)
    assert not run.can_resume(IDENTITY, overwrite=True)
    run.begin(IDENTITY)
    assert {path.name for path in run.path.iterdir()} == {
        "run.json",
        "model.keras",
        "notes.txt",
        "model.tflite",
    }
    assert run.unfinished_model().name == "interrupted.keras"


def test_a_folder_that_is_not_a_run(tmp_path):
    folder = RunFolder(tmp_path)
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not a run and is not empty"):
        folder.check(overwrite=False)
    folder.check(overwrite=True)
    (tmp_path / "run.json").write_text('{"distance": 10}')
    with pytest.raises(InputError, match=r"would replace run\.json"):
        folder.check(overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        RunFolder(tmp_path / "thesis.txt").check(overwrite=True)


def test_two_runs_cannot_write_one_folder(run):
    with run.locked(), pytest.raises(InputError, match="Another run"), RunFolder(run.path).locked():
        pass


def test_only_our_own_drafts_are_swept(run):
    for folder, name in ((".partial-a", "checkpoint.npz"), (".partial-b", "model.tflite")):
        (run / folder).mkdir()
        (run / folder / name).touch()
    run.sweep()
    assert [path.name for path in run.path.glob(".partial-*")] == [".partial-b"]
