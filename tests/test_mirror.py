from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr_keras import InputError
from sgr_keras.mirror import Mirror

PAIRS = [
    ("back_left_door", "back_right_door"),
    ("turn_left", "turn_right"),
    ("Left-arm", "Right-arm"),
    ("leftShoe", "rightShoe"),
    ("LKnee", "RKnee"),
    ("l_eye", "r_eye"),
    ("hand.L", "hand.R"),
    ("lt kidney", "rt kidney"),
    ("LEFTLUNG", "RIGHTLUNG"),
    ("lfoot", "rfoot"),
    ("wheel_FL", "wheel_FR"),
    ("left", "right"),
    ("left2", "right2"),
    ("Left Wing", "r_wing"),
    ("left_to_right", "right_to_left"),
    ("upright_left", "upright_right"),
    ("左手", "右手"),
]
NO_SIDE = [
    *("upright", "leftovers", "right_whale", "copyright", "bright", "cleft", "Right-of-way", "rear"),
    *("lamp", "ramp", "lock", "rock", "size_L", "l_lip", "neck_l", "left_or_right", "golf links"),
]


@given(st.permutations([name for pair in PAIRS for name in pair] + NO_SIDE))
def test_pairs_are_found_in_any_order_and_mirroring_twice_changes_nothing(names):
    mirror = Mirror.find(names)
    assert (set(mirror.pairs), mirror.unpaired) == (set(PAIRS), ())
    order = mirror.order(names)
    assert [order[i] for i in order] == list(range(len(names)))
    assert {name for name, i in zip(names, order, strict=True) if names[i] == name} == set(NO_SIDE)


@pytest.mark.parametrize("name", ["turn_left", "KeepRight", "r_hand", "lefteye", "left_to_right", "右折"])
def test_a_side_with_no_partner_forbids_flipping(name):
    mirror = Mirror.find(["stop", "left_door", "right_door", name])
    assert mirror.unpaired == (name,)
    assert "not mirrored" in mirror.sentence() and name in mirror.sentence()


def test_names_that_only_look_like_pairs():
    assert Mirror.find(list(ascii_uppercase)) == Mirror.find([f"sign_{c}" for c in "AELR"]) == Mirror()
    assert Mirror.find(["l_ear", "r_ear", "ear_r"]) == Mirror((("l_ear", "r_ear"),))
    heart = ("left ventricle", "right ventricle")
    assert Mirror.find(heart) == Mirror((), heart)
    assert Mirror().sentence() == ""


def test_given_pairs_replace_the_found_ones():
    names = ["port", "starboard", "turn_left"]
    assert Mirror.find(names, []) == Mirror()
    mirror = Mirror.find(names, [["port", "starboard"]])
    assert (mirror.order(names), mirror.unpaired) == ([1, 0, 2], ())
    assert mirror.sentence() == "Mirroring a photo swaps port with starboard."
    with pytest.raises(InputError, match="mirror image of 'port'"):
        mirror.order(["port"])
    for pairs, cause in [
        ([["port", "starbord"]], "Did you mean 'starboard'"),
        ([["port"]], "two class names"),
        ([["port", "starboard"], ["port", "turn_left"]], "more than once"),
    ]:
        with pytest.raises(InputError, match=cause):
            Mirror.find(names, pairs)
