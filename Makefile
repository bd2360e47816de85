PYTHON ?= python3
SWITCH ?= engine
BIN := .venv/bin
INSTALLED := .venv/installed
BLOCKS := lab/p4fabric_lab/reproductions/building_blocks

.PHONY: setup demo test ptf tofino lint p4 reference lock

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: setup
	$(BIN)/p4fabric run topologies/demo.yaml --out results/demo

# A file stays in one process, so that its tests share their runs.
test: setup
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

# SWITCH=bmv2 runs the same tests on simple_switch_grpc.
ptf: setup
	$(BIN)/p4fabric ptf tests/ptf --switch $(SWITCH)

# Needs p4c-barefoot and bfas on PATH. PROFILE=NAME takes only that one; ALL=1 the unchanged too.
tofino: setup
	$(BIN)/python -m p4fabric_lab.tofino $(PROFILE:%=--profile %) $(if $(ALL),--all)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs p4c-bm2-ss on PATH, or Docker.
p4: setup
	$(BIN)/python -m p4fabric.build
	$(BIN)/python -m p4fabric.build examples/spray/spray.p4
	$(BIN)/python -m p4fabric.build examples/flowlets/flowlets.p4 --library p4src
	$(BIN)/python -m p4fabric.build $(BLOCKS)/exact_conga/exact_conga.p4
	$(BIN)/python -m p4fabric.build examples/census/census.p4 --library p4src
	$(BIN)/python -m p4fabric.build $(BLOCKS)/exact_feedback/exact_feedback.p4
	$(BIN)/python -m p4fabric.build $(BLOCKS)/trials/trials.p4 --library p4src
	$(BIN)/python tests/support/programs.py

reference: setup
	$(BIN)/python -m p4fabric_lab.inputs.reference > docs/reference.md

# Needs uv on PATH.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock pyproject.toml
