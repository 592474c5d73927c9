PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: run test test-slow lint programs

run: $(VENV)/.installed
	$(BIN)/python run_agent.py --map_name MoveToBeacon --agent_mode ppo $(ARGS)

test: $(VENV)/.installed-dev programs
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

test-slow: $(VENV)/.installed-dev programs
	$(BIN)/python -m pip install -q -r requirements-suites.txt
	$(BIN)/python -m pytest -m slow $(ARGS)

# mypy and the import checker cannot follow pyproject.toml's folder mapping, so they read a copy
# laid out as the installed package is.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT \
	  && cp -R playloop pyproject.toml run_agent.py "$$tree" \
	  && cp -R agents games models plugins "$$tree/playloop" && cd "$$tree" \
	  && $(BIN)/mypy --cache-dir "$(CURDIR)/.mypy_cache" -p playloop -m run_agent \
	  && $(BIN)/lint-imports --no-cache

# The window and stream tests skip without these. They are installed only where that needs no password.
PACKAGES := xvfb gcc libc6-dev xgalaga madbomber lbreakout2 xbill xfonts-base chromium ffmpeg
programs:
	@as_root=$$(test "$$(id -u)" = 0 || echo sudo -n); \
	{ command -v Xvfb && command -v cc && command -v chromium && command -v ffmpeg && test -x /usr/games/xgalaga; } >/dev/null \
	  || { echo "Trying to install with apt: $(PACKAGES)"; \
	       { $$as_root apt-get update && $$as_root apt-get install -y --no-install-recommends $(PACKAGES); } >/dev/null 2>&1; } \
	  || echo "To run the window and stream tests too, install: $(PACKAGES)"

$(VENV)/.installed: requirements.txt requirements-starcraft.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Playloop needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	if $(BIN)/python -m pip show -q pygame 2>/dev/null; then $(BIN)/python -m pip uninstall -qy pygame pygame-ce; fi
	$(BIN)/python -m pip install -q -r requirements.txt
	$(BIN)/python -m pip install -q --no-deps -r requirements-starcraft.txt
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed requirements-dev.txt
	$(BIN)/python -m pip install -q -r requirements-dev.txt
	touch $@
