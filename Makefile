PYTHON ?= python$(shell cat .python-version)
GARDEN_PYTHON ?= python3.13
BIN := .venv/bin
# With an NVIDIA driver, TensorFlow's CUDA libraries are installed too. `make GPU=` leaves them out.
GPU ?= $(shell command -v nvidia-smi)
# Without cached bytecode, every import of TensorFlow takes several times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: environment install demo test lint reference test-garden

environment: .venv/installed $(if $(GPU),.venv/installed-gpu)

install: environment .venv/installed-gensim

# The package comes first, so that an unsupported Python is refused before anything large is downloaded.
.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/installed-gpu: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable ".[gpu]"
	touch $@

.venv/installed-gensim: | .venv/installed
	$(BIN)/python -m sgr_keras.build_gensim
	touch $@

demo: environment
	$(BIN)/sgr demo

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: environment
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: environment
	$(BIN)/python scripts/make_reference.py

# Model Garden pins an older TensorFlow, which needs an older Python, so it gets an environment of its own.
.venv-garden/installed: pyproject.toml
	test -x .venv-garden/bin/python || $(GARDEN_PYTHON) -m venv .venv-garden
	.venv-garden/bin/python -m ensurepip
	.venv-garden/bin/python -m pip install --quiet --no-compile --editable ".[garden]" \
		tf-models-official==2.20.0 tensorflow==2.20.0 keras==3.16.0 pytest hypothesis
	touch $@

test-garden: .venv-garden/installed
	.venv-garden/bin/python -m pytest tests/garden tests/test_docstrings.py -k garden
