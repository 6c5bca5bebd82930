PYTHON ?= python3
BIN := .venv/bin

C_FILES = $(shell find crashscope/native tools -name '*.[ch]')

.PHONY: setup native test lint format

setup: .venv/ready native

# Installs the metadata alone and puts the checkout on the path. An editable install would add an
# import hook to every interpreter that the tests start.
.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q cmake ninja '.[test,lint]' -C wheel.cmake=false -C wheel.exclude=crashscope/
	echo "$(CURDIR)" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/checkout.pth"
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
