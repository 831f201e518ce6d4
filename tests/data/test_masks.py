import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from sgr_keras import InputError
from sgr_keras.data import IGNORE
from sgr_keras.data.class_lists import read_class_list


def names(count):
    return "\n".join(f"c{number}" for number in range(count))


def palette_mask(ids, colours=None):
    picture = Image.fromarray(np.array(ids, np.uint8))
    picture.putpalette(colours or np.random.default_rng(1).integers(0, 256, 768).tolist())
    return picture


ENCODINGS = {
    "grey": lambda ids: ids,
    "palette": palette_mask,
    "16-bit": lambda ids: ids.astype(np.uint16),
    "grey and alpha": lambda ids: np.dstack([ids, np.full_like(ids, 200)]),
    "rgb": lambda ids: np.dstack([ids] * 3),
    "rgba": lambda ids: np.dstack([ids] * 3 + [np.full_like(ids, 255)]),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ids_are_read_as_stored(folder, encoding):
    folder.pair(ENCODINGS[encoding](np.array([[0, 1, 15, 255]], np.uint8)))
    folder.text("classes.txt", names(21))
    assert folder.label() == [[0, 1, 15, IGNORE]]


@given(st.data(), st.integers(3, 40), st.sampled_from(list(ENCODINGS)), st.booleans())
def test_any_mask_with_void_anywhere_keeps_each_pixels_name(new_folder, data, count, encoding, numbered):
    values = list(range(count))
    if numbered:
        values = data.draw(st.lists(st.integers(0, 254), min_size=count, max_size=count, unique=True))
    meaning = {value: f"c{value}" for value in values}
    meaning[data.draw(st.sampled_from(values))] = "void"
    ids = data.draw(
        arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([*values, 255]))
    )
    folder = new_folder()
    folder.pair(ENCODINGS[encoding](ids))
    folder.text("classes.txt", "\n".join(f"{v}: {name}" if numbered else name for v, name in meaning.items()))
    dataset = folder.open()
    read = np.array([*dataset.class_names, "void"])[dataset.splits["train"][0].label()]
    assert read.tolist() == [[meaning.get(value, "void") for value in row] for row in ids.tolist()]


@given(
    st.data(),
    st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=3, max_size=20, unique=True),
    st.booleans(),
)
def test_any_colour_mask_gives_its_tables_rows(new_folder, data, colours, as_palette):
    ids = data.draw(arrays(np.uint8, (3, 8), elements=st.integers(0, len(colours) - 1)))
    ids[0, :3] = 0, 1, 2
    folder = new_folder()
    if as_palette:  # an optimiser's palette, in another order than the table's
        folder.pair(palette_mask(len(colours) - 1 - ids, np.ravel(colours[::-1]).tolist()))
    else:
        folder.pair(np.array(colours, np.uint8)[ids])
    folder.text("colors.txt", "\n".join(f"{r} {g} {b} c{i}" for i, (r, g, b) in enumerate(colours)))
    assert folder.label() == ids.tolist()


@given(st.binary(max_size=8), st.integers(0, 90))
def test_a_damaged_mask_is_a_problem_or_is_read_rightly(new_folder, junk, position):
    folder, ids = new_folder(), [[0, 1, 2], [2, 1, 0]]
    folder.pair(ids)
    folder.text("classes.txt", names(3))
    content = folder.path("masks/a.png").read_bytes()
    folder.path("masks/a.png").write_bytes(
        content[:position] + junk + content[position + len(junk) :] * bool(junk)
    )
    assert folder.check().problems or folder.label() == ids


def test_16_bit_ids_above_255_and_255_itself_are_classes(folder):
    folder.pair(np.array([[0, 255, 300, 65535]], np.uint16))
    folder.text("classes.txt", names(301))
    assert folder.label() == [[0, 255, 300, IGNORE]]


def test_16_bit_rgb_is_refused_since_pillow_would_drop_the_low_byte(folder):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    folder.pair([[0]])
    folder.text("classes.txt", names(3))
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"\0" + b"\0\2" * 3),
        b"IEND",
    )
    folder.path("masks/a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    assert "16-bit channels" in folder.check().problems[0]


@pytest.mark.parametrize("mask", [np.array([[False, True]]), [[0, 255]], [[[0, 0, 0], [255, 255, 255]]]])
@pytest.mark.parametrize("listed", [True, False])
def test_black_and_white_masks_are_two_classes(folder, mask, listed):
    folder.pair(mask)
    if listed:
        folder.text("classes.txt", "background\ncrack")
    assert folder.label() == [[0, 1]]


def test_255_is_ignored_beside_0_and_1_even_in_a_mask_without_1(folder):
    folder.pair([[0, 255, 0]])
    folder.pair([[0, 1, 255]], "images/b.jpg", "masks/b.png")
    folder.text("classes.txt", "background\ncrack")
    assert folder.label() == [[0, IGNORE, 0]]
    assert not folder.check().warnings


def test_masks_that_mix_the_two_habits_are_reported(folder):
    folder.pair([[0, 255]])
    folder.pair([[0, 1]], "images/b.jpg", "masks/b.png")
    folder.text("classes.txt", "background\ncrack")
    assert "Some masks hold 1 and others 255" in folder.check().problems[0]
    folder.settle("classes")
    assert (folder.label(), folder.label(index=1)) == ([[0, 1]], [[0, 1]])


def test_a_list_of_one_class_is_refused(folder):
    folder.pair([[0, 255]])
    folder.text("classes.txt", "crack")
    assert "list `background` first" in folder.check().problems[0]


@pytest.mark.parametrize(
    ("mask", "classes", "label"),
    [
        ([[1, 3, 255]], ["class_0", "class_1", "class_2", "class_3"], [[1, 3, IGNORE]]),
        ([[0, 100, 200]], ["class_0", "class_100", "class_200"], [[0, 1, 2]]),
    ],
)
def test_without_a_list_classes_are_named_after_values(folder, mask, classes, label):
    folder.pair(mask)
    assert (folder.open().class_names, folder.label()) == (classes, label)
    assert "no class list" in folder.open().warnings[0]


def test_grey_levels_up_to_white_need_a_list(folder):
    folder.pair([[0, 128, 255]])
    with pytest.raises(InputError, match="whether 255 is a class"):
        folder.open()
    folder.text("classes.txt", "0 sky\n128 road\n255 car")
    assert folder.label() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("text", "mask", "advice"),
    [
        ("1 sky\n2 road\n3 car", [[0, 1, 2]], "value 0 in 1 pixels.*number it from 0"),
        ("sky\nroad\ncar", [[1, 2, 3, 3]], "value 3 in 2 pixels.*count from 1"),
        ("0 0 0 sky\n9 0 0 road", [[[9, 0, 0], [8, 0, 1], [8, 0, 1]]], r"colour \(8, 0, 1\) in 2 pixels"),
        ("sky\nroad", [[[9, 0, 0]]], ".*no colour table"),
    ],
)
def test_values_that_the_list_lacks_are_named_and_counted(folder, text, mask, advice):
    folder.pair(mask)
    folder.text("classes.txt", text)
    with pytest.raises(InputError, match=rf"a\.png holds {advice}"):
        folder.check().raise_problems()


def test_a_list_that_is_off_by_one_is_reported(folder):
    folder.pair([[1, 2]])
    folder.text("classes.txt", "sky\nroad\ncar")
    assert "start counting at the same number" in folder.check().warnings[0]


@pytest.mark.parametrize("name", ["masks/a.jpg", "masks/a.png"])
def test_a_jpeg_mask_is_refused_even_if_its_values_are_ids(folder, name):
    folder.photo("images/a.jpg", (8, 8))
    folder.picture(name, np.ones((8, 8), np.uint8), format="JPEG", quality=100)
    folder.text("classes.txt", names(3))
    (problem,) = folder.check().problems
    assert name in problem and "JPEG" in problem and "value 1 in 64 pixels" in problem


def test_a_colour_table_beside_index_masks_only_names_them(folder):
    folder.pair([[0, 1, 2]])
    folder.text("class_dict.csv", "name,r,g,b\nsky,128,128,128\nvoid,0,0,0\nroad,128,64,128")
    assert folder.label() == [[0, IGNORE, 1]]


def test_npy_masks_are_read_and_never_unpickled(folder):
    folder.photo("images/a.jpg", (1, 3))
    folder.text("classes.txt", names(3))
    np.save(folder.path("masks/a.npy"), np.array([[2, -1, 0]]))
    assert folder.label() == [[2, IGNORE, 0]]
    np.save(folder.path("masks/a.npy"), np.array([[2, -7, 70000]]))
    assert "value -7 in 1 pixels, value 70000" in folder.check().problems[0]
    np.save(folder.path("masks/a.npy"), np.array([[0, 1, 2]], object))
    assert "does not hold a mask" in folder.check().problems[0]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("classes.txt", "\ufeffsky\r\n\r\ntraffic light \r\nno\r\n"),
        ("classes.txt", "# my classes\nClasses:\n- sky\n- traffic light\n- no"),
        ("classes.txt", "Street classes (2024)\nsky\ntraffic light\nno"),
        ("classes.txt", "Label list\n\nsky\ntraffic light\nno"),
        ("classes.txt", "sky, traffic light, no"),
        ("classes.txt", "0: sky\n1: traffic light\n2: no"),
        ("classes.txt", "id name\n2 no\n0 sky\n1 traffic light"),
        ("labels.txt", "no 2\nsky 0\ntraffic light 1"),
        ("labels.csv", '"0","sky"\n"1","traffic light"\n"2","no"'),
        ("labels.txt", "sky=0\ntraffic light=1\nno=2"),
        ("classes.csv", 'name\n"sky"\n"traffic light"\n"no"\n,,\n'),
        ("classes.csv", "My classes;;\nName;Category;ID\nno;x;2\nsky;x;0\ntraffic light;y;1"),
        ("_classes.csv", "Pixel Value, Class\n0, sky\n1, traffic light\n2, no"),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nsky:1,2,3::\ntraffic light:4,5,6::\nno:7,8,9::"),
        ("colours.txt", "#010203 sky\n#040506 traffic light\n#070809 no"),
        ("classes.json", json.dumps({"classes": ["sky", "traffic light", "no"]})),
        ("id2label.json", json.dumps({"1": "traffic light", "0": "sky", "2": "no"})),
    ],
)
def test_class_lists_as_people_write_them(folder, file, text):
    folder.pair([[0, 1, 2]])
    folder.text(file, text)
    assert (folder.open().class_names, folder.label()) == (["sky", "traffic light", "no"], [[0, 1, 2]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zone 1\nzone 2\n3 wheeler", [("zone 1", 0), ("zone 2", 1), ("3 wheeler", 2)]),
        ("__ignore__\n_background_\ncat", [("__ignore__", -1), ("_background_", 0), ("cat", 1)]),
        ("building;edifice\n<b>x</b>\n=1+1", [("building;edifice", 0), ("<b>x</b>", 1), ("=1+1", 2)]),
        ("label\nbottle", [("label", 0), ("bottle", 1)]),
    ],
)
def test_names_stay_names(folder, text, expected):
    assert [entry[:2] for entry in read_class_list(folder.text("classes.txt", text))] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no classes"),
        ("sky\nroad\nsky", "name 'sky' to 2 classes"),
        ("0 sky\n0 road", "id 0 to 2 classes"),
        ("0 sky\n1 road\ncar", "'car' is not written like the others"),
        ("1 2 3 sky\n1 2 3 road", r"colour \(1, 2, 3\)"),
        ("1 2 300 sky\n1 2 3 road", "up to 255"),
        ("0\tsky\tblue\n1\troad\tgrey", "not written like"),
        ("1E+00,sky\n2E+00,road", "cannot tell the columns"),
        (names(5001), "limit is 5,000"),
    ],
    ids=range(9),
)
def test_bad_lists_name_the_cause(folder, text, cause):
    with pytest.raises(InputError, match=cause):
        read_class_list(folder.text("classes.txt", text))


def test_two_lists_that_disagree_are_refused(folder):
    folder.pair([[0, 1]])
    folder.text("classes.txt", "sky\nroad")
    folder.text("labels.txt", "road\nsky")
    with pytest.raises(InputError, match="list different classes"):
        folder.open()
