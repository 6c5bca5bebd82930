PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
C_FILES = $(shell find crashscope/native tools -name '*.[ch]')
SOAK_RUNS ?= 10000
SYSTEMS ?= bullseye sid
# Two files of tests read the object files, which a wheel does not have.
SYSTEM_TESTS ?= tests/capture tests/heap tests/analysis \
	--ignore tests/capture/test_signal_safety.py --ignore tests/capture/test_layers.py

# Installs the dependencies and metadata alone, with these extras.
install_extras = $(BIN)/pip install -q '.[$(1)]' -C wheel.cmake=false -C wheel.exclude=crashscope/

.PHONY: demo setup native test test-install test-platforms test-systems test-foreign \
	soak field accuracy peak-sites lint tidy format bench release

demo: setup
	@rm -rf build/demo && mkdir -p build/demo
	$(CC) -g -O1 -shared -fPIC samples/ledger/ledger.c -o build/demo/ledger.so \
		-I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
	cd build/demo && ! PYTHONPATH=. $(BIN)/python $(CURDIR)/samples/ledger/billing.py
	@echo
	cd build/demo && $(BIN)/crashscope symbolize core.txt

setup: .venv/ready native

# The checkout goes on the path by a plain file. An editable install would add an import hook to
# every interpreter that the tests start.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=23.1' cmake ninja
	$(call install_extras,test)
	echo "$(CURDIR)" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/checkout.pth"
	touch $@

.venv/ready-%: .venv/ready
	$(call install_extras,$*)
	touch $@

# Builds the library into crashscope/lib, where a wheel has it too.
native: .venv/ready
	@PATH="$(BIN):$$PATH"; \
	cmake -S . -B build/native -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo \
		-DCMAKE_COMPILE_WARNING_AS_ERROR=$(if $(CI),ON,OFF) --log-level=WARNING >/dev/null && \
	cmake --build build/native -- --quiet && \
	cmake --install build/native --prefix . >/dev/null

test: setup
	$(BIN)/pytest -n auto --ignore tests/install --ignore tests/platforms

test-install: setup .venv/ready-release
	$(BIN)/pytest -n auto --dist loadfile tests/install

test-platforms: setup
	$(BIN)/pytest -n auto --dist loadfile tests/platforms

# The tests use the package beside them, so they run from a copy that has the release wheel's.
test-systems: build/systems/venv/ready release
	rm -rf build/systems/tree && mkdir -p build/systems/tree
	cp -r --parents benchmarks crashscope/native crashscope/launch/command.sh pyproject.toml \
		samples tests tools build/systems/tree
	$(BIN)/python -m zipfile -e "$$(ls -t dist/*.whl | head -n 1)" build/systems/tree
	cd build/systems/tree && for system in $(SYSTEMS); do \
		CRASHSCOPE_REQUIRE_TOOLS= PYTHONPATH=$$PWD $(CURDIR)/tools/in-system $$system \
			$(CURDIR)/build/systems/venv/bin/python -m pytest -n auto $(SYSTEM_TESTS) || exit; \
	done

# conda-forge's interpreter runs on any glibc.
build/systems/venv/ready: BIN := $(CURDIR)/build/systems/venv/bin
build/systems/venv/ready: pyproject.toml
	"$$CRASHSCOPE_PYTHONS/3.14/bin/python" -m venv build/systems/venv
	$(call install_extras,test)
	touch $@

test-foreign: setup .venv/ready-bench
	$(BIN)/python tools/foreign_suites.py

soak: setup
	$(BIN)/python -m tests.soak.soak $(SOAK_RUNS)

field: setup
	$(BIN)/python -m tests.field.study --compare $(NAMES)

accuracy: setup
	$(BIN)/python -m tests.symbols.oracle

peak-sites: setup .venv/ready-jobs
	$(BIN)/python -m benchmarks.peak_sites

lint: .venv/ready-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python tools/check_layers.py
	@$(BIN)/clang-format --dry-run -Werror $(C_FILES)

tidy: .venv/ready-lint native
	sed -n 's/^ *"file": "\(.*\)".*/\1/p' build/native/compile_commands.json | \
		xargs -P "$$(nproc)" -n 8 $(BIN)/clang-tidy --quiet -p build/native

format: .venv/ready-lint
	$(BIN)/ruff check -q --fix-only .
	$(BIN)/ruff format -q .
	@$(BIN)/clang-format -i $(C_FILES)

# JOBS may hold patterns, which the shell must not expand. OPTIONS are such as --write.
bench: setup .venv/ready-bench .venv/ready-jobs
	set -f; $(BIN)/python -m benchmarks $(OPTIONS) $(JOBS)

release: .venv/ready-release
	$(BIN)/python tools/release.py
