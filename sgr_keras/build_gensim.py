"""Installs gensim on Python 3.14, for which it has no wheels: `python -m sgr_keras.build_gensim`.

pip alone cannot, because the C files in gensim's source archive were made for older Pythons. Without them,
gensim's own build makes new ones. The archive lacks the source of one module, for edit distances, so this
build has none. sgr-keras does not use them.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

_REQUIREMENT = "gensim==4.4.0"
_NO_EDIT_DISTANCES = """
def editdist(*arguments, **options):
    raise NotImplementedError("This build of gensim has no edit distances.")
FastSS = editdist
"""


def _pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def _build(folder: Path) -> None:
    _pip("download", "--no-deps", "--no-binary", "gensim", "--dest", str(folder), _REQUIREMENT)
    (archive,) = folder.iterdir()
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    source = folder / archive.name.removesuffix(".tar.gz")
    for outdated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        outdated.unlink()
    (source / "gensim/similarities/fastss.pyx").write_text(_NO_EDIT_DISTANCES)
    _pip("install", str(source))


if __name__ == "__main__":
    print("Building gensim, which takes a minute or two.", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _build(Path(scratch))
        except subprocess.CalledProcessError:
            sys.exit("gensim was not installed. Building it needs a network, and a compiler for C and C++.")
