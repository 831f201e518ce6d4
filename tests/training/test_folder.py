import json

import pytest

from sgr_keras import InputError
from sgr_keras.training.folder import RunFolder, description_name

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


def contents(folder):
    return {path.relative_to(folder.path).as_posix() for path in folder.path.rglob("*") if path.is_file()}


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("content")


def set_record(folder, **record):
    (folder / "run.json").write_text(json.dumps({"format": "sgr-keras run", **record}))


@pytest.mark.parametrize(
    "record",
    [
        {"version": 1},
        {"version": 2, "finished": False},
        {"finished": True},
        {"version": "2", "finished": True},
    ],
)
def test_a_damaged_record_is_explained(tmp_path, record):
    set_record(RunFolder(tmp_path), **record)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        RunFolder(tmp_path).check(overwrite=True)


def test_a_teacher_stays_for_its_own_run_and_goes_with_it(run):
    (run / "checkpoint.npz").unlink()
    RunFolder(run / "teacher").begin(IDENTITY)
    add(run, description_name(0), description_name(1), "inferred/a/1.png", "teacher/checkpoint.npz")
    add(run, "teacher/notes.txt", "dataset-old.yaml")
    before = contents(run)
    assert {"dataset.yaml", "dataset-2.yaml"} < before
    assert not run.can_resume(IDENTITY, overwrite=False)
    run.begin(IDENTITY)
    assert contents(run) == before

    other = IDENTITY | {"seed": 1}
    with pytest.raises(InputError, match="seed: was 0, now 1"):
        run.can_resume(other, overwrite=False)
    run.begin(other)
    assert contents(run) == {"run.json", "teacher/notes.txt", "dataset-old.yaml"}


@pytest.mark.parametrize("name", ["dataset.yaml", "dataset-2.yaml", "inferred/1.png", "Teacher/1.png"])
@pytest.mark.parametrize("in_version_1_run", [False, True])
def test_a_users_file_with_one_of_our_names_is_never_replaced(tmp_path, name, in_version_1_run):
    folder = RunFolder(tmp_path)
    add(folder, name)
    if in_version_1_run:
        set_record(folder, version=1, finished=False, identity=IDENTITY)
        folder.finish()
    for attempt in (lambda: folder.check(overwrite=True), lambda: folder.begin(IDENTITY)):
        with pytest.raises(InputError, match=f"would replace {name.split('/')[0]}"):
            attempt()
    assert name in contents(folder)


def test_a_version_1_run_resumes_though_settings_have_been_added(run):
    set_record(run, version=1, finished=False, identity=IDENTITY)
    now = {"seed": 0, "teacher": "none", "frozen": {"epochs": 2, "tiles": 4}}
    assert run.can_resume(now, overwrite=False)
    with pytest.raises(InputError, match="seed: was 0, now 1"):
        run.can_resume(now | {"seed": 1}, overwrite=False)


@pytest.mark.parametrize("version", [2, 3])
def test_a_setting_that_the_record_lacks_is_a_change_once_it_is_used(run, version):
    set_record(run, version=version, finished=False, identity=IDENTITY | {"groups": {}})
    unused = IDENTITY | {"groups": {}, "strength": None}
    assert run.can_resume(unused, overwrite=False)
    for used in ({"strength": 0.3}, {"groups": {"vehicle": "inclusive"}}):
        with pytest.raises(InputError, match="was None, now"):
            run.can_resume(unused | used, overwrite=False)
