"""All photos here are generated."""

import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from sgr_keras import InputError
from sgr_keras.data import Dataset, Sample, check_dataset, from_arrays, likeness
from sgr_keras.data.identity import KnownPhotos, photo_key
from sgr_keras.data.problems import Problem, raise_problems
from sgr_keras.data.splits import prepare_splits, without_copies
from sgr_keras.demo.landmarks import CLASS_NAMES, _generate


def photo(seed, size=(128, 96)):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def resaved(pixels, scale=1.0, quality=70):
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.resize([round(side * scale) for side in picture.size]).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def sample(name, pixels, class_id=None, **fields):
    label = np.eye(*pixels.shape[:2], dtype=np.int32) if class_id is None else np.array(class_id, np.int32)
    return Sample(name, pixels, lambda: label, **fields)


def numbered(seeds, pattern="IMG_{:04}.jpg"):
    return [sample(pattern.format(seed), photo(seed)) for seed in seeds]


def data(unmasked=(), task="segmentation", **splits):
    return Dataset(task, "arrays", ["a", "b"], splits, unmasked=unmasked)


def names(samples):
    return [sample.name for sample in samples]


@pytest.mark.parametrize(
    "pattern",
    [
        "clip{0}_frame{1:04}.jpg",
        "walk{0}_f{1:05}.png",
        "video{0}/{1:03}.jpg",
        "{0}/frame_{1:06}.PNG",
        "yard{0}_mp4-{1}_jpg.rf.{0}ab{1}.jpg",
        "photo{0}_jpg.rf.{1}e5f.jpg",
    ],
)
def test_photos_that_their_names_tie_together_are_held_out_together(pattern):
    sources = {pattern.format(i // 4, i % 4): i // 4 for i in range(56)}
    split = data(train=[sample(name, photo(i)) for i, name in enumerate(sources)]).with_validation()
    train, val = ({sources[name] for name in names(split.splits[side])} for side in ("train", "val"))
    assert (len(val), train & val, split.warnings) == (2, set(), [])


@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(0.5, 2), st.integers(50, 95))
def test_copies_and_groups_are_held_out_together_whatever_the_names(seed, scale, quality):
    samples = []
    for i in range(14):
        pixels = photo([seed, i])
        members = [pixels, pixels.copy(), resaved(pixels, scale, quality), photo([seed, i, 1])]
        samples += [
            sample(f"{i}-{c}", p, group=str(i) if c in "ad" else None)
            for c, p in zip("abcd", members, strict=True)
        ]
    split = data(train=samples).with_validation(seed)
    train, val = ({name[:-2] for name in names(split.splits[side])} for side in ("train", "val"))
    assert (len(val), train & val) == (2, set())
    renamed = [replace(one, name=f"x{i}") for i, one in enumerate(reversed(samples))]
    again = data(train=renamed).with_validation(seed)
    assert sorted(one.key() for one in again.splits["val"]) == sorted(
        one.key() for one in split.splits["val"]
    )


def lines_on_grey(seed):
    picture = Image.new("RGB", (256, 192), (120, 120, 120))
    ImageDraw.Draw(picture).line(np.random.default_rng(seed).integers(0, 192, 4).tolist(), (200, 40, 40))
    return np.asarray(picture)


def box_on_horizon(seed):
    pixels = np.full((96, 128, 3), 60, np.uint8)
    pixels[:48] = 200
    top, left = 12 * (seed % 8), 14 * (seed // 8)
    pixels[top : top + 8, left : left + 8] = (220, 90, 20)
    return pixels


def test_unrelated_photos_and_plain_scenes_still_split():
    plain = [sample(f"{i}.png", lines_on_grey(i)) for i in range(60)]
    scenes = from_arrays(*_generate(60, seed=0), CLASS_NAMES)
    places = np.random.default_rng(0).permutation(60)
    boxes = [sample(f"{i}.png", box_on_horizon(place)) for i, place in enumerate(places)]
    for dataset in (data(train=numbered(range(60))), data(train=plain), data(train=boxes), scenes):
        summary = prepare_splits(dataset)
        assert (summary.splits["train"].images, summary.splits["val"].images) == (51, 9)
        assert not summary.warnings and not summary.notes
        assert summary.dataset.held_out == dataset.with_validation().held_out
    assert prepare_splits(data(train=plain[:40], val=plain[40:])).splits["train"].images == 40


def panning(seed, count):
    wide = photo(seed, (128 + 3 * count, 96))
    return [wide[:, 3 * i : 3 * i + 128] for i in range(count)]


def test_a_video_is_known_by_its_gradual_change_when_the_names_do_not_say():
    frames = [frame for shot in range(7) for frame in panning(shot, 10)]
    split = data(train=[sample(f"out{i:04}.png", frame) for i, frame in enumerate(frames)]).with_validation()
    held = [int(name[3:7]) for name in split.held_out]
    assert len(held) == 10 and len({number // 10 for number in held}) == 1


def test_of_a_single_clip_the_end_is_held_out_and_that_is_said():
    summary = prepare_splits(data(train=numbered(range(20), "clip1_frame{}.jpg")))
    assert summary.dataset.held_out == [f"clip1_frame{i}.jpg" for i in (17, 18, 19)]
    assert "too few separate clips" in summary.warnings[0]


def test_of_two_clips_the_shorter_is_held_out():
    clips = numbered(range(20), "a_frame{}.jpg") + numbered(range(20, 32), "b_frame{}.jpg")
    assert data(train=clips).with_validation().held_out == names(clips[20:])


def test_a_group_of_several_classes_stays_whole():
    samples = [sample(f"{i}", photo(i), i % 2, group=f"patient {i // 4}") for i in range(56)]
    val = data(task="classification", train=samples).with_validation().splits["val"]
    assert (len(val), len({one.group for one in val})) == (8, 2)


def test_copies_of_one_photo_are_refused():
    with pytest.raises(InputError, match="copies of it"):
        prepare_splits(data(train=[sample(name, photo(0)) for name in "abc"]))


def test_copies_of_scored_photos_are_not_trained_on():
    marked = photo(102).copy()
    marked[40:45, 40:45] ^= 128
    kept = [*numbered(range(3)), sample("marked.png", marked)]
    copies = [
        sample("same.png", photo(100)),
        sample("smaller.jpg", resaved(photo(101), 0.6)),
        sample("IMG_0102_jpg.rf.9c1.jpg", photo(102)[:, ::-1]),
    ]
    unmasked = [sample("new.jpg", photo(7)), sample("old.jpg", resaved(photo(102)))]
    dataset = data(unmasked, train=kept + copies, val=numbered([100, 101]), test=numbered([102]))
    summary = prepare_splits(dataset)
    assert (summary.dataset.splits["train"], names(summary.dataset.unmasked)) == (kept, ["new.jpg"])
    assert summary.notes[0].startswith("4 photos are not trained on")
    checked = check_dataset(dataset)
    assert checked.dataset is dataset and summary.notes[0] in checked.notes + checked.warnings

    assert summary.keys == {one: photo_key(one.image()) for one in summary.dataset.all_samples()}
    assert (summary.classes_in[kept[0]], summary.classes_in[unmasked[0]]) == ((0, 1), ())
    assert set(summary.size_of.values()) == {(96, 128)}
    assert summary.splits["train"].class_counts.tolist() == [4 * 96 * 127, 4 * 96]


def test_splits_that_repeat_all_of_train():
    summary = prepare_splits(data(train=numbered(range(20)), val=numbered(range(20))))
    assert (summary.splits["train"].images, summary.splits["val"].images) == (17, 3)
    assert "repeats every training photo" in summary.notes[0]
    with pytest.raises(InputError, match="also in the test split"):
        prepare_splits(data(train=numbered(range(4)), test=numbered(range(4))))


def test_unmasked_frames_of_a_held_out_clip_are_left_out():
    masked = [sample(f"clip{i // 2}_frame{i % 2}.jpg", photo(i)) for i in range(14)]
    unmasked = [sample(f"clip{i}_frame9.jpg", photo(50 + i)) for i in range(7)]
    settled = prepare_splits(data(unmasked, train=masked)).dataset
    assert len(settled.unmasked) == 6
    assert {name[:5] for name in names(settled.unmasked)} == {
        name[:5] for name in names(settled.splits["train"])
    }


def test_given_splits_that_share_a_clip_are_kept_and_pointed_out():
    frames = numbered(range(6), "clip1_frame{}.jpg")
    summary = prepare_splits(data(train=frames[:4], val=frames[4:]))
    assert summary.splits["train"].images == 4 and "one clip or group" in summary.warnings[0]


def test_no_data_set_trains_on_what_another_scores():
    first = prepare_splits(data(train=numbered([0, 1]), val=numbered([2, 3])))
    second = prepare_splits(data(train=numbered([0, 2]), test=numbered([1])), need_validation=False)
    only_photos = Dataset("segmentation", "photos", [], {}, unmasked=numbered([3, 4]))
    first, second, third = without_copies([first, second, prepare_splits(only_photos, need_validation=False)])
    assert names(first.dataset.splits["train"]) == names(second.dataset.splits["train"]) == ["IMG_0000.jpg"]
    assert list(second.splits) == ["train", "test"] and first.splits["train"].images == 1
    assert names(third.keys) == ["IMG_0004.jpg"] and "another data set's" in third.notes[0]


def test_the_same_photo_in_two_classes_is_reported():
    samples = [sample("a/1", photo(0), 0), sample("b/2", resaved(photo(0)), 1), sample("b/3", photo(1), 1)]
    warnings = check_dataset(data(task="classification", train=samples)).warnings
    assert warnings == ["The same photo is in two classes: a/1 = b/2."]


def test_unmasked_photos_and_mirror_pairs_are_checked(folder):
    broken = Sample("a", folder.text("a.jpg", "<html>"), lambda: 1 / 0)
    assert (
        "not a picture" in check_dataset(Dataset("segmentation", "", [], {}, unmasked=[broken])).problems[0]
    )
    sided = replace(data(train=numbered([0])), class_names=["l_eye", "r_eye"])
    assert check_dataset(sided).notes == ["Mirroring a photo swaps l_eye with r_eye."]
    assert "not a class" in check_dataset(replace(sided, mirror_pairs=[("l_eye", "x")])).problems[0]


def test_memory_does_not_grow_with_photos_times_classes():
    classes = [f"class {i}" for i in range(5000)]
    samples = [sample(f"{i}", photo(i, (8, 8)), 4999 - i // 2) for i in range(600)]
    tracemalloc.start()
    summary = prepare_splits(Dataset("classification", "arrays", classes, {"train": samples}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary.splits["val"].images == 300
    assert peak < 600 * 5000 * 8 / 2  # half of a count for each photo and class


def test_many_problems_of_one_kind_hide_no_other():
    problems = [Problem("missing", f"{i} has no mask.") for i in range(99)] + [
        Problem("cut", "z is cut off.")
    ]
    with pytest.raises(InputError, match=r"100 problems:\n  0 has no mask.\n  z is cut off.\n  and 98 more"):
        raise_problems(problems, 2)


def test_the_search_for_near_copies_compares_a_fixed_number_for_each_photo():
    one = likeness.thumbnail(photo(0))
    assert 999 <= len(likeness.look_alikes([one] * 1000)) <= 16 * 1000
    crowd = [likeness.thumbnail(photo(seed, (32, 24))) for seed in range(2000)]
    copies = [likeness.thumbnail(resaved(photo(seed))) for seed in range(20)]
    assert likeness.look_alikes(crowd + copies) == [(i, 2000 + i) for i in range(20)]


def test_keys_stay_as_stored_models_have_them(folder):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    assert photo_key(pixels).hex() == "4944edb377717a93"
    assert photo_key(pixels) != photo_key(pixels.reshape(4, 2, 3))
    assert Sample("a", folder.picture("a.png", pixels), lambda: 0).key() == photo_key(pixels)
    large = Sample("a", folder.picture("a.jpg", photo(0, (640, 640))), lambda: 0)
    assert check_dataset(data([large])).keys == {large: photo_key(large.image())}


@given(*[st.sets(st.binary(min_size=8, max_size=8))] * 2)
def test_known_photos_survive_as_text(ones, others):
    known = KnownPhotos.from_text((KnownPhotos(ones) | KnownPhotos(others)).to_text())
    assert len(known) == len(ones | others) and all(key in known for key in ones | others)


@pytest.mark.parametrize("text", ["AAAA", "not base64", "é", 5])
def test_a_damaged_record_is_refused(text):
    with pytest.raises(InputError, match="damaged"):
        KnownPhotos.from_text(text)
