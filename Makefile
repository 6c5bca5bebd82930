PYTHON ?= python3
BIN := .venv/bin

C_FILES = $(shell find crashscope/native tools -name '*.[ch]')

.PHONY: setup native test lint format

setup: .venv/ready native

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q cmake ninja -e '.[test,lint]' -C wheel.cmake=false -C editable.mode=inplace
	touch $@

# Builds the library into crashscope/lib, where a wheel has it too.
native: .venv/ready
	@PATH="$(CURDIR)/$(BIN):$$PATH"; \
	cmake -S . -B build/native -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo \
		-DCMAKE_COMPILE_WARNING_AS_ERROR=ON --log-level=WARNING >/dev/null && \
	cmake --build build/native -- --quiet && \
	cmake --install build/native --prefix . >/dev/null

test: setup
	$(BIN)/pytest -n 2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@$(BIN)/clang-format --dry-run -Werror $(C_FILES)

format: .venv/ready
	$(BIN)/ruff check -q --fix-only .
	$(BIN)/ruff format -q .
	@$(BIN)/clang-format -i $(C_FILES)
