"""Chooses a WordNet sense for each class name, by what can be seen and by the other names."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sgr_keras.errors import InputError
from sgr_keras.graph.names import NameIndex, split_words, synonyms, two_word_splits
from sgr_keras.graph.wordnet.database import Synset, WordNet

# How likely a class in a photo is to come from each of WordNet's topics, by the topic's number.
_VISIBLE = {
    **dict.fromkeys((3, 5, 6, 13, 17), 1.0),  # tops, animal, artifact, food, natural object
    **{8: 0.7, 20: 0.6, 27: 0.5, 18: 0.3, 19: 0.3},  # body, plant, substance, person, phenomenon
    **{10: 0.15, 15: 0.15, 14: 0.1},  # communication, location, group
}
_UNSEEN = 0.02
_NO_CONCEPT = {"background", "void", "unlabeled", "unlabelled", "ignore", "unknown", "misc", "class"}
_FILLER = {"other", "stuff", "things", "merged"}
_TELLING_WORD = re.compile(
    r"\b(?!(?:that|with|from|which|used|having|made|usually|especially|other|into|consisting|where|some|more"
    r"|large|small|various|something|often|part|long|such|typically|than|like|your|this|have|been)\b)[a-z]{4,}"
)
_GENERIC_DEPTH = 4  # Sharing "entity", "physical entity", "object" or "whole" says nothing.

# A sense's score is its prior times (floor + support from the other names) ** context.
_RANK_POWER = 1.4  # The prior is divided by the sense's rank in frequency, to this power.
_OTHER_NAME = 0.6  # It is multiplied by this if the sense usually goes by another word.
_HINT = 20
_DECAY = 0.55  # Support from a shared ancestor, for each step up to it.
_GLOSS = 1.2  # Support from shared words in definitions.
_NEIGHBOUR = 2.0
_FLOOR = 0.3
_CONTEXT = 2.2


@dataclass(frozen=True)
class Sense:
    """What was chosen for a class name. `synset` is None if WordNet has nothing for it."""

    name: str
    synset: str | None
    definition: str = ""
    alternatives: tuple[tuple[str, str], ...] = ()  # Other synsets with their definitions, best first.


def choose_senses(names: Sequence[str], wordnet: WordNet, overrides: Mapping[str, str]) -> list[Sense]:
    priors = [_candidates(name, wordnet) for name in names]
    for position, (name, wanted) in zip(NameIndex(names).require(overrides), overrides.items(), strict=True):
        synset = wordnet.named(wanted)
        if synset is None and wanted.lower() != "none":
            known = ", ".join(map(wordnet.name, priors[position])) or "none"
            raise InputError(f"WordNet has no noun {wanted!r}. The senses of {name!r} are: {known}.")
        priors[position] = {synset: 1.0} if synset else {}
    senses = []
    for name, belief in zip(names, _beliefs(names, priors, wordnet), strict=True):
        ranked = [(wordnet.name(s), s.definition) for s in sorted(belief, key=lambda s: -belief[s])]
        senses.append(Sense(name, *ranked[0], tuple(ranked[1:])) if ranked else Sense(name, None))
    return senses


def _candidates(name: str, wordnet: WordNet) -> dict[Synset, float]:
    """Senses with their prior weights. In `building;edifice`, one that several synonyms share counts more."""
    weights: dict[Synset, float] = defaultdict(float)
    for position, synonym in enumerate(synonyms(name)):
        for form in _lemmas(synonym, wordnet):
            rest = set(split_words(synonym)[1:]) - set(split_words(form))  # The "tree" of "maple tree".
            for rank, synset in enumerate(wordnet.senses(form), start=1):
                visible = _UNSEEN / 4 if synset.is_instance else _VISIBLE.get(synset.topic, _UNSEEN)
                own_name = 1 if synset.words[0].lower() == form else _OTHER_NAME
                said = any(rest.intersection(above.words) for above in wordnet.ancestors(synset))
                hint = _HINT if said else 1
                weights[synset] += visible * own_name * hint / rank**_RANK_POWER / (1 + position)
    hints = set(split_words(name.partition("(")[2]))  # As in `bat_(animal)`.
    if not hints:
        return weights
    for synset in weights:
        about = [synset.definition, *(word for s in [synset, *wordnet.ancestors(synset)] for word in s.words)]
        weights[synset] *= _HINT if hints.intersection(split_words(" ".join(about))) else 1
    return weights


def _lemmas(phrase: str, wordnet: WordNet) -> list[str]:
    """WordNet's entries for the phrase, or else for the longest part of it that is likely its head."""
    words = [word for word in split_words(phrase.split("(")[0] or phrase) if word not in _FILLER]
    if not words or _NO_CONCEPT & set(words):
        return []
    parts = [words[start:] for start in range(len(words))]
    if len(words) == 2 and _is_kind_of(words[0], words[1], wordnet):  # A "maple tree" is a maple.
        parts.insert(1, words[:1])
    if len(words) == 1:
        splits = [split for split in two_word_splits(words[0]) if len(split[1]) > 3]
        parts += [list(split) for split in splits]
        parts += [[head] for first, head in splits if wordnet.forms(first) or first.endswith("ed")]
    for part in [*parts, words[:1]]:
        if len(part) == 1 and (len(part[0]) < 2 or part[0].isdecimal()):
            continue
        if forms := [form for joint in ("_", "-", "") for form in wordnet.forms(joint.join(part))]:
            return list(dict.fromkeys(forms))
    return []


def _is_kind_of(kind: str, head: str, wordnet: WordNet) -> bool:
    return any(head in above.words for sense in wordnet.senses(kind) for above in wordnet.ancestors(sense))


def _features(synset: Synset, wordnet: WordNet) -> dict[int | str, float]:
    """What a sense can share: its ancestors, the nearer the stronger, and its definition's words."""
    chain = [synset, *wordnet.ancestors(synset)][:-_GENERIC_DEPTH]
    features: dict[int | str, float] = {above.offset: _DECAY**steps for steps, above in enumerate(chain)}
    words = set(_TELLING_WORD.findall(" ".join([*synset.words, synset.definition]).lower()))
    return features | {word.removesuffix("s"): _GLOSS / len(words) ** 0.5 for word in sorted(words)}


def _beliefs(
    names: Sequence[str], priors: list[dict[Synset, float]], wordnet: WordNet
) -> list[dict[Synset, float]]:
    """Each name's senses, weighted by the features they share with what the other names seem to mean."""
    features = {synset: _features(synset, wordnet) for prior in priors for synset in prior}
    # A list that is not alphabetical is usually grouped by theme, so the names on either side say the most.
    ascending = sum(a.lower() <= b.lower() for a, b in pairwise(names))
    neighbour = 0 if ascending > 0.9 * (len(names) - 1) else _NEIGHBOUR
    beliefs = priors
    for _ in range(3):
        own: list[dict[int | str, float]] = [defaultdict(float) for _ in names]
        everyone: dict[int | str, float] = defaultdict(float)
        for mine, belief in zip(own, beliefs, strict=True):
            total = sum(belief.values())
            for synset, weight in belief.items():
                for feature, strength in features[synset].items():
                    mine[feature] += strength * weight / total
                    everyone[feature] += strength * weight / total
        beliefs = []
        for i, prior in enumerate(priors):
            beside = own[max(i - 1, 0) : i] + own[i + 1 : i + 2]
            belief = {}
            for synset, weight in prior.items():
                support = 0.0
                for feature, strength in features[synset].items():
                    from_all = math.log1p(max(everyone[feature] - own[i][feature], 0))
                    from_beside = neighbour * sum(other.get(feature, 0) for other in beside)
                    support += strength * (from_all + from_beside)
                belief[synset] = weight * (_FLOOR + support) ** _CONTEXT
            beliefs.append(belief)
    return beliefs
