PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
NODE_BIN = $(dir $(shell $(BIN)/python -c 'from deploy.stack import tool; print(tool("npx"))'))
BIOME = PATH="$(NODE_BIN):$$PATH" npx --yes @biomejs/biome@2.6.12
PINNED := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
# More than the cores of a small machine, since the slow tests mostly wait.
WORKERS ?= 4
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
FLOORS := .cache/floors
FLOOR_EXTRAS := kafka grpc embeddings fleet learn plots
# These build environments of their own, or compare generated files with what the pinned versions write.
NOT_AT_FLOORS := --ignore tests/frameworks --ignore tests/install --ignore tests/manual \
	--deselect tests/events/test_events.py::test_the_committed_schemas_are_current
# The tests start hundreds of processes, and without a cache each would compile everything again.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help demo test quick lint tools stack eval bench chaos fuzz floors recipes collector generate constraints

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(VENV)/.base ## Watch a run drift and open it in the explorer (needs only Python 3.11+)
	$(BIN)/driftline demo $(ARGS)

test: ## Set everything up, then lint, type-check and test
	$(MAKE) -j 2 lint tools
	$(PYTEST) $(ARGS)

quick: $(VENV)/.dev ## Run the tests that need no broker, browser or other program
	$(PYTEST) -m 'not slow' $(ARGS)

lint: $(VENV)/.dev ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) ci --error-on-warnings
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict --explicit-package-bases deploy/stack deploy/healthcheck.py dashboards benchmarks
	$(BIN)/lint-imports

tools: | $(BIN)/python ## Find or install Kafka, Prometheus, Alertmanager and the tests' other programs
	$(BIN)/python -P deploy/stack/tools.py

stack: $(VENV)/.dev ## Run Kafka, driftline, Prometheus and Alertmanager without Docker
	$(BIN)/python -m deploy.stack $(ARGS)

eval: $(VENV)/.dev ## Measure recall, false pages and delay
	$(BIN)/python -m benchmarks.evaluation $(ARGS)

bench: $(VENV)/.bench ## Measure speed, memory and disk; ARGS=--help lists the parts
	$(BIN)/python -m benchmarks.speed $(ARGS)

chaos: $(VENV)/.dev ## Inject faults under load and check that nothing is lost
	$(BIN)/python -m benchmarks.chaos $(ARGS)
	$(BIN)/pytest -m drill

fuzz: $(VENV)/.dev ## Feed seeded, damaged input to the parsers, under caps on memory and time
	$(BIN)/python -m tests.fuzz $(ARGS)

floors: $(VENV)/.dev ## Test with the lowest version that pyproject.toml allows of each dependency
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip compile pyproject.toml $(addprefix --extra ,$(FLOOR_EXTRAS)) --resolution lowest-direct \
		--python $(FLOORS) --quiet --no-header --no-annotate > $(FLOORS)/lowest.txt
	@# No test needs the import linter, which refuses the lowest rich.
	echo import-linter > $(FLOORS)/excluded.txt
	$(BIN)/uv pip install --quiet --python $(FLOORS) --constraint $(FLOORS)/lowest.txt \
		--excludes $(FLOORS)/excluded.txt --editable '.[dev]'
	$(FLOORS)/bin/pytest $(or $(ARGS),--numprocesses $(WORKERS) --dist loadfile $(NOT_AT_FLOORS))

recipes: $(VENV)/.dev ## Run each framework, connected as the manual says, with a scripted model
	$(BIN)/pytest tests/recipes/check_recipes.py $(ARGS)

collector: $(VENV)/.dev tools ## Run the shipped configurations on a real Collector (needs Go)
	$(BIN)/pytest tests/collector/check_collector.py $(ARGS)

generate: $(VENV)/.dev ## Rewrite the dashboards, the schemas and the manual's generated parts
	$(BIN)/python -m dashboards.generator
	$(BIN)/python -m driftline.events.schemas schemas
	$(BIN)/python -m driftline.exporter.catalog docs/monitoring.md
	$(BIN)/python -m docs.commands

constraints: $(VENV)/.dev ## Pin the development environment again after a change to pyproject.toml
	$(BIN)/uv pip compile pyproject.toml --extra dev --extra bench --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "driftline needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; exit 2; }
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 2; }

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[fleet]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt uv
	$(PINNED) --editable '.[dev]'
	@touch $@ $(VENV)/.base

$(VENV)/.bench: $(VENV)/.dev
	$(PINNED) --editable '.[dev,bench]'
	@touch $@
