PYTHON ?= python3
BIN := .venv/bin
# Extra arguments, as in: make test ARGS="-k csv"
ARGS ?=

.PHONY: demo test test-engines test-rt64 lint bench docs

demo: .venv/.has-demo
	$(BIN)/python -m pipelines.flights $(ARGS)

test: .venv/.has-test
	$(BIN)/python -m pytest -n 2 $(ARGS)

# The SQL tests, on MySQL and Spark too. This needs micromamba and Java 17.
test-engines: .venv/.has-engines .venv/mysql/bin/mysqld
	PLENTROPY_MYSQLD="$(CURDIR)/.venv/mysql/bin/mysqld" $(BIN)/python -m pytest tests/sql/test_engines.py $(ARGS)

# Scoring on Polars' runtime with 64-bit row numbers. It is kept apart, or every test would use it.
test-rt64: .venv/.has-test
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target .venv/rt64 \
		"polars-runtime-64==$$($(BIN)/python -c 'import polars; print(polars.__version__)')"
	PYTHONPATH=.venv/rt64 $(BIN)/python -c 'import polars; assert polars.get_index_type() == polars.UInt64'
	PYTHONPATH=.venv/rt64 $(BIN)/python -m pytest plentropy/predict tests/predict/test_evaluation.py tests/predict/test_fitted_sums.py $(ARGS)

lint: .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(ARGS)

# The API reference, from the docstrings. One that is malformed fails the build.
docs: .venv/.has-docs
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs/api build/api $(ARGS)
	@echo "Open build/api/index.html"

# One stamp for each extra, so that a target installs only what it needs, and only once.
.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

.venv/mysql/bin/mysqld: | $(BIN)/pip
	micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/mysql" --channel conda-forge mysql-server

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("plentropy needs Python 3.11 or later. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
