PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
FLOORS ?= .venv-floors
BIN := $(VENV)/bin

# Without cached bytecode, each new process would compile pandas and SciPy again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test floors lint docs benchmarks clean

demo: $(VENV)/.runtime
	mkdir -p fairkit-demo
	$(BIN)/python -c "from fairkit.datasets import make_lending; \
		loans = make_lending(20_000, quality_mean={'protected': 0.6, 'other': 0.8}, random_state=0); \
		loans.frame.to_csv('fairkit-demo/simulated-loans.csv', index=False)"
	$(BIN)/fairkit compare fairkit-demo/simulated-loans.csv --target repaid --sensitive protected \
		--fp-cost 1500 --fn-cost 1000 --splits 10 --out fairkit-demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The tests that lean most on pandas, SciPy and scikit-learn, on the oldest of every dependency.
# Those use deprecated parts of their own dependencies, which are new.
floors: $(FLOORS)/.floors
	$(FLOORS)/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal -p no:cacheprovider \
		-W ignore::DeprecationWarning \
		fairkit tests/io tests/datasets tests/metrics tests/preprocessing tests/compatibility \
		tests/test_with_scikit_learn.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	rm -rf docs/generated
	$(BIN)/sphinx-build -q -W --keep-going docs docs/_build

benchmarks: $(PEERS)/.peers
	for script in benchmarks/[a-z]*.py; do echo "== $$script"; $(PEERS)/bin/python $$script || exit; done

clean:
	rm -rf $(VENV) $(PEERS) $(FLOORS) docs/_build docs/generated fairkit-demo

# uv installs in seconds what takes pip minutes.
$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q uv

$(VENV)/.runtime: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[dev]"
	touch $@ $(VENV)/.runtime

$(PEERS)/.peers: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --allow-existing --python $(BIN)/python $(PEERS)
	$(BIN)/uv pip install -q --python $(PEERS)/bin/python -e ".[aif360,serve]" --group peers
	touch $@

# The tools for testing come second, and may not raise any version.
$(FLOORS)/.floors: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip compile -q --python $(FLOORS)/bin/python --resolution lowest-direct --extra serve \
		pyproject.toml > $(FLOORS)/floors.txt
	$(BIN)/uv pip install -q --python $(FLOORS)/bin/python -c $(FLOORS)/floors.txt \
		-e ".[aif360,serve]" fairlearn openpyxl polars pytest pytest-xdist
	touch $@
