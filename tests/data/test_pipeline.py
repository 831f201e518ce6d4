from dataclasses import replace

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras import InputError
from sgr_keras.data import IGNORE, Augmentation, feature_store, from_arrays, loading, shelf
from sgr_keras.data.feature_store import FeatureStore, Job, photo_digest
from sgr_keras.data.features import FeatureCache
from sgr_keras.data.pipeline import batches
from sgr_keras.preprocessing import PADDING, Preprocessing, resize_image, resize_mask

SIZE = (12, 16)


def samples(count=5, seed=0):
    rng = np.random.default_rng(seed)
    sizes = [(12, 16), (31, 23), (7, 9), (13, 17), (40, 50)][:count]
    images = [rng.integers(0, 256, (*size, 3), np.uint8) for size in sizes]
    return from_arrays(images, [rng.integers(-1, 3, size) for size in sizes], list("abc")).splits["train"]


def taken(dataset, count):
    """The last two arrays of each batch, stacked: (images or last features, labels)."""
    steps = [keras.tree.flatten(batch) for batch in dataset.take(count).as_numpy_iterator()]
    return tuple(np.stack(arrays) for arrays in list(zip(*steps, strict=True))[-2:])


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@given(st.integers(0, 999), st.sampled_from([None, (31, 47), (90, 50)]))
def test_photo_and_mask_move_together_and_padding_is_ignored(seed, crop):
    y, x = np.mgrid[:50, :64]
    image = np.dstack([y * 4, x * 4, 0 * x]).astype(np.uint8)  # each pixel's colour says where it was
    augment = Augmentation(crop=crop, scale=(0.5, 2), colour=0)
    photo, mask = augment.apply(image, (y * 64 + x).astype(np.int16), (60, 70), np.random.default_rng(seed))
    assert photo.shape[:2] == mask.shape == (crop or (60, 70))
    inside = (mask != IGNORE) & (photo[..., 2] == 0)
    errors = photo[inside, :2] / 4 - np.stack(np.divmod(mask[inside], 64), -1)
    assert np.abs(errors).max() < 0.8
    assert np.abs(errors.mean(0)).max() < 0.3
    assert np.array_equal(mask == IGNORE, (photo == PADDING).all(-1))


@given(st.integers(0, 999))
def test_a_checkerboard_gains_no_new_ids(seed):
    board = np.indices((20, 20)).sum(0) % 2 * 10
    augment = Augmentation(scale=(0.6, 1.7))
    _, mask = augment.apply(np.zeros((20, 20, 3), np.uint8), board, (27, 33), np.random.default_rng(seed))
    assert {0, 10} <= set(mask.ravel()) <= {0, 10, IGNORE}
    assert set(resize_mask(board, (27, 33)).ravel()) == {0, 10}


def test_flip_and_colour_vary_and_can_be_turned_off():
    sample = samples(1)[0]

    def outcomes(**settings):
        augment = Augmentation(scale=(1, 1), **settings)
        draws = (
            augment.apply(sample.image(), sample.label(), SIZE, np.random.default_rng(n)) for n in range(9)
        )
        return {image.tobytes() for image, _ in draws}

    assert outcomes(flip=False, colour=0) == {sample.image().tobytes()}
    assert outcomes(colour=0) == {sample.image().tobytes(), sample.image()[:, ::-1].tobytes()}
    assert len(outcomes(flip=False)) == 9


def test_each_epoch_shows_every_photo_once_in_a_new_order():
    photos = np.arange(7, dtype=np.uint8).reshape(7, 1, 1, 1) * np.ones((4, 4, 3), np.uint8)
    data = from_arrays(photos, range(7), list("abcdefg")).splits["train"]
    images, labels = taken(batches(data, SIZE, 2), 7)
    assert (images.dtype, labels.dtype, images.shape) == (np.float32, np.int32, (7, 2, *SIZE, 3))
    assert np.array_equal(images[:, :, 5, 5, 0], labels)
    first, second = labels.reshape(2, 7).tolist()
    assert sorted(first) == sorted(second) == list(range(7)) and first != second


def test_without_augmentation_photos_are_resized_as_in_inference():
    for sample in samples():
        images, labels = taken(batches([sample], SIZE, 1), 1)
        assert same(
            (images[0, 0], labels[0, 0]),
            (resize_image(sample.image(), SIZE), resize_mask(sample.label(), SIZE)),
        )


@pytest.fixture(scope="module")
def backbone():
    return make_backbone()


def make_backbone(activation=None, seed=0):
    photo = keras.Input((None, None, 3))
    weights = keras.initializers.GlorotUniform(seed)
    fine = keras.layers.Conv2D(2, 2, 2, activation=activation, kernel_initializer=weights)(photo)
    return keras.Model(photo, [fine, keras.layers.AveragePooling2D(2)(fine)])


@pytest.mark.parametrize("source", ["photos", "features"])
def test_resuming_and_sharding_give_the_same_batches(source, backbone, monkeypatch):
    cache = FeatureCache(backbone, samples(), SIZE, views=3) if source == "features" else None

    def stream(seed=1, **where):
        if cache:
            return cache.batches(4, seed, **where)
        return batches(samples(), SIZE, 4, augment=Augmentation(crop=(9, 11)), seed=seed, **where)

    whole = taken(stream(), 5)
    monkeypatch.setattr(loading, "MEMORY_BYTES", 0)
    assert same(taken(stream(start_step=3), 2), [array[3:] for array in whole])
    assert same(taken(stream(start_step=1, shard=(1, 2)), 4), [array[1:, 2:] for array in whole])
    assert not same(taken(stream(seed=2), 5), whole)
    with pytest.raises(InputError, match="3 equal shards"):
        stream(shard=(0, 3))


@pytest.mark.parametrize(("spare", "decoded_once"), [(0, 3), (2**60, 2)])
def test_photos_that_do_not_fit_in_memory_go_to_disk_if_it_has_room(monkeypatch, spare, decoded_once):
    sample, reads = samples(1)[0], []
    counted = [replace(sample, label=lambda n=n: reads.append(n) or sample.label()) for n in range(3)]
    monkeypatch.setattr(loading, "MEMORY_BYTES", 2 * 12 * 16 * 4)
    monkeypatch.setattr(shelf, "_SPARE_DISK_BYTES", spare)
    decoded = loading.Decoded(counted, Preprocessing(SIZE))
    for index in [0, 1, 2] * 3:
        assert same(decoded[index][:2], (sample.image(), sample.label()))
    assert np.bincount(reads).tolist().count(1) == decoded_once


def features_of(network, photos, **options):
    whole = Preprocessing(SIZE)
    jobs = [Job(sample, photo_digest(sample), whole.tiles(sample.label().shape)) for sample in photos]
    store = FeatureStore(network, whole, "float32", **options)
    store.fill(jobs)
    return store.read([key for job in jobs for key in job.keys()])  # noqa: SIM118


@pytest.mark.parametrize("memory", [0, 10**9])
def test_cached_features_are_the_backbones(backbone, monkeypatch, memory):
    monkeypatch.setattr(feature_store, "MEMORY_BYTES", memory)
    photos = np.stack([resize_image(sample.image(), SIZE) for sample in samples()]).astype("float32")
    for found, expected in zip(features_of(backbone, samples()), backbone(photos), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("source", ["photos", "features"])
def test_a_mirror_swaps_the_labels_of_a_pair(source, backbone):
    mask = np.repeat([[0, 2, 2, 1]], 4, 1).repeat(12, 0)  # left, middle, right
    data = from_arrays([np.zeros((*SIZE, 3), np.uint8)], [mask], ["left", "right", "middle"]).splits["train"]
    augment = Augmentation(scale=(1, 1), swaps=(1, 0, 2))
    stream = batches(data, SIZE, 4, augment=augment)
    if source == "features":
        stream = FeatureCache(backbone, data, SIZE, views=3, augment=augment).batches(4)
    labels = taken(stream, 3)[1]
    assert (labels[..., 0] == 0).all() and (labels[..., -1] == 1).all()


@pytest.mark.parametrize("source", ["photos", "features"])
def test_tiles_keep_the_scale_and_favour_the_rare_class(source, backbone):
    mask = np.zeros((240, 320), int)
    mask[200:204, 30:34] = 1
    photo = (255 * mask[..., None].repeat(3, -1)).astype(np.uint8)
    data = from_arrays([photo], [mask], ["wall", "crack"]).splits["train"] * 60
    tiled = Preprocessing(SIZE, "pad", window=(24, 32))
    stream = (
        FeatureCache(backbone, data, tiled).batches(60) if source == "features" else batches(data, tiled, 60)
    )
    pixels = (taken(stream, 1)[1][0] == 1).sum((1, 2))
    assert (pixels > 0).mean() > 0.4  # Tiles from anywhere would hit it one time in a hundred.
    assert (pixels == 0).any() and pixels.max() == (1 if source == "features" else 4)


def test_padding_keeps_the_aspect_ratio_and_is_ignored():
    data = from_arrays([np.zeros((24, 8, 3), np.uint8)], [np.ones((24, 8), int)], list("ab")).splits["train"]
    images, labels = taken(batches(data, Preprocessing(SIZE, "pad"), 1), 1)
    assert (labels[0, 0, :, :4] == 1).all() and (labels[0, 0, :, 4:] == IGNORE).all()
    assert (images[0, 0, :, 4:] == PADDING).all()


def test_views_take_turns_and_labels_follow_them(backbone):
    sample = samples(1)[0]
    maps, labels = taken(FeatureCache(backbone, [sample], SIZE, views=2).batches(1), 2)
    for turn in (slice(None), slice(None, None, -1)):
        step = [
            np.array_equal(label[0], resize_mask(sample.label()[:, turn], (6, 8))) for label in labels
        ].index(True)
        expected = backbone(sample.image()[None, :, turn].astype("float32"))[1]
        np.testing.assert_allclose(maps[step], expected, rtol=2e-3, atol=1e-3)


def test_a_folder_is_reused_for_the_same_photo_and_network(backbone, tmp_path):
    def files():
        return {(path, path.stat().st_mtime_ns) for path in tmp_path.glob("*/*")}

    def maps(network=backbone, data=None):
        return features_of(network, data or samples(2), folder=tmp_path)[0]

    first, written = maps(), files()
    assert np.array_equal(maps(make_backbone()), first) and files() == written
    assert (
        np.array_equal(maps(data=samples(2) + samples(1, seed=1))[:2], first) and len(files() - written) == 1
    )
    assert not np.array_equal(maps(make_backbone(seed=1)), first)
    assert first.min() < 0 and np.array_equal(maps(make_backbone("relu")), first.clip(0))
    for path, _ in files():
        path.write_bytes(path.read_bytes()[:-1])
    assert np.array_equal(maps(), first)


def test_a_batch_in_which_every_pixel_is_ignored_gives_a_finite_loss(backbone):
    from sgr_keras import KnowledgeGraph
    from sgr_keras.models import build_segmenter

    model = build_segmenter(
        KnowledgeGraph(list("abc"), np.ones((3, 3))), backbone=backbone, width=8, node_dim=8
    )
    data = from_arrays([samples(1)[0].image()], [np.full(SIZE, 255)], list("abc")).splits["train"]
    images, labels = next(iter(batches(data, SIZE, 2, augment=Augmentation())))
    assert (labels.numpy() == IGNORE).all()
    assert np.isfinite(model.train_on_batch(images, labels, return_dict=True)["loss"])
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
