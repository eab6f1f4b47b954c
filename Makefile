# The first Python that is new enough, and can make a virtual environment.
CANDIDATES := python3 python3.15 python
SUITABLE := import ensurepip, sys; sys.exit(sys.version_info < (3, 15))
PYTHON ?= $(shell for python in $(CANDIDATES); do \
	$$python -c '$(SUITABLE)' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
# xdist would otherwise schedule files with few tests last, and those are the slowest.
PYTEST_COMMAND = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto \
	--dist loadfile --no-loadscope-reorder $(PYTEST)
# Without bytecode, every command that a test starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-fast test-frameworks bench bench-quick pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(or $(PYTHON),false) -c '$(SUITABLE)' 2>/dev/null || { printf '%s\n' \
		'The kit needs Python 3.15 or later, with its venv module. To get it:' \
		'  Anywhere, with no sudo   uv python install 3.15, or conda create -n kit -c conda-forge python=3.15' \
		'  macOS                    brew install python' \
		'If it is not on the PATH, name it: make PYTHON=/path/to/python3 demo' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,cluster]'
	touch $@

demo: install
	$(BIN)/autograder demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/lint-imports --no-cache
	$(BIN)/autograder build --check
	$(PYTEST_COMMAND)

test-fast: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(PYTEST_COMMAND) -m 'not slow'

# PyTorch and JAX go in a second environment, and TensorFlow in a third, with an older Python.
.venv-frameworks/installed: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-frameworks
	$(BIN)/uv pip install --quiet --python .venv-frameworks/bin/python --constraint constraints.txt \
		--editable '.[dev]' torch jax
	$(BIN)/uv venv --quiet --clear --no-project --python 3.14 .venv-tensorflow
	$(BIN)/uv pip install --quiet --python .venv-tensorflow/bin/python ipykernel tensorflow-cpu 'numpy<2.6'
	@# uv writes no bytecode and a sandbox cannot, so every kernel would compile TensorFlow.
	.venv-tensorflow/bin/python -c 'import ipykernel.kernelapp, tensorflow'
	touch $@

test-frameworks: .venv-frameworks/installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-frameworks/bin/pytest tests/ml_course/frameworks $(PYTEST)

bench: install
	$(BIN)/python -m tests.benchmark.run $(BENCH)

bench-quick: install
	$(BIN)/python -m tests.benchmark.run real light changes build --only ps4-regularisation --count 40

# Pin what is installed now.
pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
