PYTHON ?= python3
# Options for pytest, the chaos run or the benchmark: make test ARGS="-k cascade"
ARGS ?=

DEV := .venv
DEMO := .venv-demo
NEEDS_PYTHON := import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")

.PHONY: demo test lint schemas chaos bench venv constraints

demo: $(DEMO)/installed
	cd examples/trade-settlement && ../../$(DEMO)/bin/quorumbus run app:app --events events.jsonl

test: venv
	$(DEV)/bin/python -m pytest -ra --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: venv
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy --strict worker rig benchmarks chaos
	$(DEV)/bin/lint-imports

schemas: venv
	$(DEV)/bin/python -m quorumbus.schemas schemas

chaos: venv
	@$(DEV)/bin/python -m chaos $(ARGS)

bench: venv
	@$(DEV)/bin/python -m benchmarks $(ARGS)

venv: $(DEV)/installed

$(DEV)/installed: EXTRAS := [dev,faust,otel]
$(DEV)/installed $(DEMO)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c '$(NEEDS_PYTHON)'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.$(EXTRAS)'
	@touch $@

constraints:
	$(PYTHON) -m venv --clear .venv-latest
	.venv-latest/bin/python -m pip install --quiet --editable '.[dev,faust,otel]'
	{ head -n 1 constraints.txt && .venv-latest/bin/python -m pip freeze --exclude-editable; } > .venv-latest/pins
	mv .venv-latest/pins constraints.txt
	rm -r .venv-latest
