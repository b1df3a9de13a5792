PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin

.PHONY: demo test lint docs bench bench-regret

demo: .venv/.core
	$(BIN)/kernelbandits reproduce

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# Everything on docs/benchmarks.md. TABLES is a folder with the public tables; without it they are left out.
bench: .venv/.dev .venv-peers/.installed
	$(BIN)/python benchmarks/run_all.py --peers $(PEERS)/python $(if $(TABLES),--tables $(TABLES))

# The peers' regret takes hours, so `bench` reads it from benchmarks/results. This adds the runs missing there.
bench-regret: .venv-peers/.installed
	$(PEERS)/python benchmarks/regret_peers.py $(if $(TABLES),--tables $(TABLES))
	$(PEERS)/python benchmarks/two_outcomes_peers.py $(if $(TABLES),--tables $(TABLES))

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/.core $@

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/pip install --quiet --requirement benchmarks/peers.txt --editable .
	touch $@
