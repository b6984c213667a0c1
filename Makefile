PYTHON ?= python3
VENV ?= .venv
SOURCE ?=
OUT ?= run
ARGS ?=

.PHONY: backtest test lint package install

backtest: install
	$(VENV)/bin/volsel backtest $(if $(SOURCE),"$(SOURCE)") --out "$(OUT)" $(ARGS)

test: install
	$(VENV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

package:
	$(PYTHON) .ci/package.py
	$(PYTHON) .ci/package.py --from-git

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -c constraints.txt -e ".[dev]"
	touch $@
