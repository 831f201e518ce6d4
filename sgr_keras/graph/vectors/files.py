"""Picks wanted words out of word-vector files in one pass, so that memory follows the words and not the file.

gensim's own readers load every vector, which takes gigabytes for fastText's English files. The tests
check these readers against gensim's.
"""

import gzip
import io
import re
import struct
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from sgr_keras.errors import InputError
from sgr_keras.files import PathLike
from sgr_keras.graph.vectors.needs import check_gensim

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_DOWNLOADER_NAME = re.compile(r"(glove|word2vec|fasttext|conceptnet)(-[a-z0-9]+)+")
_LONGEST_LINE = 1 << 20
_CUT_SHORT = "it is cut short"

Stream = io.BufferedReader | gzip.GzipFile
Wanted = Callable[[bytes], bool]


def read_vectors(source: PathLike, words: Collection[str]) -> tuple[dict[str, np.ndarray], set[str]]:
    """The vectors of those lower-case `words` that the source has, and which are made only of subwords.

    Where a file has a word in several cases, the lower-case one counts, or else the first.
    """
    path = _located(source)

    def wanted(token: bytes) -> bool:
        return _word(token) in words

    try:
        with path.open("rb") as raw:
            stream: Stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            start = stream.peek(4)[:4]
            if start == _FASTTEXT_MAGIC:
                return _fasttext(stream, words)
            if start.startswith((b"\x80", b"PK\x03\x04")):
                raise ValueError(
                    "it is a zip archive, to be unpacked first, or a pickle, which could run code and is "
                    "never opened. Save a gensim model with `save_word2vec_format`"
                )
            vectors: dict[str, np.ndarray] = {}
            for token, vector in _word2vec(stream, wanted):
                if not np.isfinite(vector).all():
                    raise ValueError(f"the vector of {_word(token)!r} holds NaN or infinity")
                if _word(token) not in vectors or _word(token).encode() == token:
                    vectors[_word(token)] = vector
            return vectors, set()
    except (EOFError, struct.error):
        raise InputError(f"Cannot read word vectors from {path}: {_CUT_SHORT}.") from None
    except (ValueError, OSError, zlib.error) as error:
        raise InputError(f"Cannot read word vectors from {path}: {error}.") from None


def _located(source: PathLike) -> Path:
    if Path(source).exists():
        return Path(source)
    if not _DOWNLOADER_NAME.fullmatch(str(source)):
        raise InputError(f"{source} is neither a file nor a gensim name such as glove-wiki-gigaword-50.")
    check_gensim(f"Downloading {source}")
    import gensim.downloader

    try:
        return Path(gensim.downloader.load(str(source), return_path=True))
    except (ValueError, OSError) as error:
        raise InputError(f"gensim could not download {source}: {error}") from None


def _word(token: bytes) -> str:
    return token.decode(errors="replace").lower().removeprefix("/c/en/").replace(" ", "_")


def _word2vec(stream: Stream, wanted: Wanted) -> Iterator[tuple[bytes, np.ndarray]]:
    """word2vec's binary and text formats. fastText's .vec is the latter, as is GloVe's, less the header."""
    lines = (line for line in iter(partial(stream.readline, _LONGEST_LINE), b"") if not line.isspace())
    first = next(lines, b"").removeprefix(b"\xef\xbb\xbf")
    fields = first.split()
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        count, size = map(int, fields)
        if not 0 < size < _LONGEST_LINE // 4:
            raise ValueError(f"its header gives vectors of {size} numbers")
        start = stream.tell()
        first = next(lines, b"")
        if not _is_text(first, size):
            stream.seek(start)
            yield from _binary(stream, count, size, wanted)
            return
    elif len(fields) > 1 and _is_text(first, len(fields) - 1):
        count, size = 0, len(fields) - 1
    else:
        raise ValueError("it is not in fastText's, word2vec's or GloVe's format")
    seen = 0
    for line in chain([first], lines):
        seen += 1
        if wanted(line.lstrip()[:200].split(maxsplit=1)[0]):
            token, *numbers = line.rstrip().rsplit(maxsplit=size)
            if len(numbers) < size or _is_text(token, 1):
                raise ValueError(f"the line of {_word(token.split()[0])!r} does not hold {size} numbers")
            if wanted(token):
                yield token, np.array(numbers, dtype=np.float32)
    if seen < count:
        raise ValueError(f"{_CUT_SHORT}: it has {seen} words, and its header says {count}")


def _is_text(line: bytes, size: int) -> bool:
    numbers = line.split()[1:][-size:]
    try:
        return len([float(number.replace(b",", b".")) for number in numbers]) == size
    except ValueError:
        return False


def _binary(stream: Stream, count: int, size: int, wanted: Wanted) -> Iterator[tuple[bytes, np.ndarray]]:
    for _ in range(count):
        token, numbers = _until(stream, b" ").lstrip(b"\n"), _exactly(stream, 4 * size)
        if b"\n" in token:
            raise ValueError(f"its vectors do not have the {size} numbers that its header gives")
        if wanted(token):
            yield token, np.frombuffer(numbers, dtype="<f4")


def _fasttext(stream: Stream, words: Collection[str]) -> tuple[dict[str, np.ndarray], set[str]]:
    """A word's vector is the mean of its own row, if it has one, and the rows of its character n-grams."""
    check_gensim("a fastText model")
    from gensim.models.fasttext import ft_ngram_hashes

    def unpack(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    *_, buckets, shortest, longest, _, _ = unpack("<14id")
    entries, known, _, _, pruned = unpack("<3i2q")
    own_row = {}
    for row in range(entries):
        token = _until(stream, b"\0").decode(errors="replace")
        _exactly(stream, 9)  # The word's count and kind.
        if token in words and row < known:
            own_row[token] = [row]
    if pruned > 0 or unpack("<?")[0]:
        raise ValueError("it is a quantised fastText model; use the .bin or .vec file")
    _, size = unpack("<2q")
    if not 0 < size < _LONGEST_LINE // 4:
        raise ValueError(f"its header gives vectors of {size} numbers")
    rows = {word: own_row.get(word, []) for word in words}
    if buckets and longest:
        for word, own in rows.items():
            rows[word] = own + [known + n for n in ft_ngram_hashes(word, shortest, longest, buckets)]
    start, table = stream.tell(), {}
    for row in sorted({row for needed in rows.values() for row in needed}):
        stream.seek(start + 4 * size * row)
        table[row] = np.frombuffer(_exactly(stream, 4 * size), dtype="<f4")
    vectors = {
        word: np.mean([table[row] for row in needed], axis=0) for word, needed in rows.items() if needed
    }
    return vectors, vectors.keys() - own_row.keys()


def _until(stream: Stream, end: bytes) -> bytes:
    token = b""
    while end not in (ahead := stream.peek(64)[:64]):
        if not ahead or len(token) > _LONGEST_LINE:
            raise EOFError
        token += stream.read(len(ahead))
    return token + stream.read(ahead.index(end) + 1)[:-1]


def _exactly(stream: Stream, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
