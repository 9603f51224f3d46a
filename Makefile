# Every target installs what it needs into .venv, at the versions in constraints.txt.
# PYTHON only installs uv, which finds or fetches the Python that .python-version names.
PYTHON ?= python3
UV := build/uv/bin/uv
VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(VENV)/bin
INSTALL := $(UV) pip install --quiet --constraint constraints.txt --python
# The tests start TensorFlow dozens of times, and would compile it each time.
unexport PYTHONDONTWRITEBYTECODE
# The folder of real images that benchmarks/README.md describes.
DATA ?= $(EDGECANCER_DATA)

.PHONY: demo install test lint test-installs test-arm bench bundled figures protocols workflows commands docs need-data

demo: install
	$(BIN)/edgecancer demo

install: $(VENV)/.installed

# Each worker has a core, and BLAS threads would spin on the other's.
test: lint
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup tests/device tests/workstation

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-installs: $(VENV)/.dev
	$(BIN)/pytest -n 2 tests/installs $(ONLY)

test-arm: $(UV)
	UV=$(abspath $(UV)) bash tests/arm.sh

bench: need-data install $(PEERS)/.installed
	$(BIN)/python -m benchmarks.build_peers $(DATA)
	$(PEERS)/bin/python -m benchmarks.speed $(DATA)
	$(BIN)/python -m benchmarks.tables

bundled: need-data install
	$(BIN)/python -m benchmarks.bundle $(DATA)

figures: need-data $(VENV)/.dev
	$(BIN)/python -m benchmarks.trust $(DATA)
	$(BIN)/python -m benchmarks.tables

protocols: need-data install
	$(BIN)/python -m benchmarks.protocols $(DATA) $(ONLY)
	$(BIN)/python -m benchmarks.workflows $(DATA) latency
	$(BIN)/python -m benchmarks.tables

workflows: need-data $(VENV)/.dev
	$(BIN)/python -m benchmarks.workflows $(DATA) steps evaluate slide scope scope_memory
	$(BIN)/python -m benchmarks.tables

commands: need-data install
	$(BIN)/python -m benchmarks.commands $(DATA)
	$(BIN)/python -m benchmarks.tables

docs: install
	$(BIN)/python -m benchmarks.tables

need-data:
	@test -d "$(DATA)" || { echo "Give the folder of real images: DATA=FOLDER. See benchmarks/README.md."; exit 2; }

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --constraint constraints.txt uv

$(VENV)/pyvenv.cfg $(PEERS)/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --seed $(@D)

$(VENV)/.installed: pyproject.toml constraints.txt $(VENV)/pyvenv.cfg | $(UV)
	$(INSTALL) $(VENV) --editable '.[all]'
	touch $@

# MediaPipe asks for another build of OpenCV, which would overwrite ours.
$(VENV)/.dev: $(VENV)/.installed | $(UV)
	$(INSTALL) $(VENV) --editable '.[dev]'
	$(INSTALL) $(VENV) --no-deps mediapipe
	touch $@

# The peers bring PyTorch, several GB, so they get an environment of their own.
$(PEERS)/.installed: pyproject.toml benchmarks/requirements.txt $(PEERS)/pyvenv.cfg | $(UV)
	$(INSTALL) $(PEERS) --requirement benchmarks/requirements.txt --editable '.[onnx]'
	touch $@
