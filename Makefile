PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# uv installs the same versions several times faster. If it cannot, pip does.
UV := uv==0.13.15
install = $(BIN)/python -m uv pip install -q --python $(BIN)/python $(1) || $(BIN)/python -m pip install -q $(1)

# The tested versions have wheels only for these systems. Elsewhere, installing would fail with a compiler's errors.
define CHECK_SYSTEM
import platform, sys
if not (3, 11) <= sys.version_info[:2] <= (3, 13):
    sys.exit("Playloop needs Python 3.11, 3.12 or 3.13, not %d.%d. Name one: make PYTHON=python3.13" % sys.version_info[:2])
if sys.platform == "darwin" and (platform.machine() != "arm64" or int(platform.mac_ver()[0].split(".")[0]) < 15):
    sys.exit("On a Mac, Playloop's tested libraries need macOS 15 or newer, and a Python built for Apple silicon.")
endef
export CHECK_SYSTEM

.PHONY: run install test test-slow lint programs

run: $(VENV)/.installed
	$(BIN)/python run_agent.py --map_name MoveToBeacon --agent_mode ppo $(ARGS)

# Adds the libraries of the other games.
install: $(VENV)/.installed
	$(call install,-r requirements.txt)

# Left to itself, xdist would run the files of one test last. Those take longest, so a core would stand idle.
test: $(VENV)/.installed-dev programs
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Each file gets a new process, since one process cannot hold every program that these tests compile.
# With ARGS, such as a file's name, pytest runs once.
EACH_SLOW_FILE := grep -rl --include='test_*.py' 'mark\.slow' tests | sort | xargs -t -n 1 -P 2
test-slow: $(VENV)/.installed-dev programs
	$(call install,-r requirements-suites.txt)
	$(if $(ARGS),,$(EACH_SLOW_FILE)) $(BIN)/python -m pytest -q -m slow $(ARGS)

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
	( command -v Xvfb && command -v cc && command -v chromium && command -v ffmpeg && cd /usr/games && ls xgalaga madbomber lbreakout2 xbill ) >/dev/null 2>&1 \
	  || { echo "Trying to install with apt: $(PACKAGES)"; \
	       { $$as_root apt-get update && $$as_root apt-get install -y --no-install-recommends $(PACKAGES); } >/dev/null 2>&1; } \
	  || echo "To run the window and stream tests too, install: $(PACKAGES)"

# Playloop without its extras. requirements.txt only sets the versions here.
$(VENV)/.installed: requirements.txt pyproject.toml
	@test -x $(BIN)/python || { $(PYTHON) -c "$$CHECK_SYSTEM" && $(PYTHON) -m venv $(VENV); }
	if $(BIN)/python -m pip show -q pygame 2>/dev/null; then $(BIN)/python -m pip uninstall -qy pygame pygame-ce; fi
	-$(BIN)/python -m pip install -q --disable-pip-version-check $(UV)
	grep == requirements.txt > $(VENV)/versions.txt
	$(call install,-c $(VENV)/versions.txt -e .)
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed requirements-dev.txt
	$(call install,-r requirements-dev.txt)
	touch $@
