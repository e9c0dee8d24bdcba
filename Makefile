VENV ?= .venv
PEERS ?= .venv-peers
BIN := $(abspath $(VENV))/bin
LOCK := requirements.lock
INSTALLED := $(VENV)/.installed
# Without bytecode, every new process takes more than twice as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install run test lint types imports test-library test-pipeline test-slow test-wheel bench reference-pages lock

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

install: $(INSTALLED) ## Install the locked versions into .venv.

run: $(INSTALLED) ## Find the topics of CORPUS=file, or of the demo. ARGS are more options.
	"$(BIN)/sematopic" run $(if $(CORPUS),"$(CORPUS)") $(ARGS)

test: test-pipeline lint imports types test-library ## Check style, types and imports, and run the quick tests.

# Two halves, which `make --jobs 2` runs side by side.
test-library: $(INSTALLED)
	"$(BIN)/python" -m pytest --ignore tests/pipeline $(ARGS)

test-pipeline: $(INSTALLED)
	"$(BIN)/python" -m pytest tests/pipeline $(ARGS)

lint: $(INSTALLED)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check

# mypy and import-linter need flows/ and tasks/ inside the package, where they are once installed.
IN_PACKAGE_TREE = tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT \
	&& cp -R src/sematopic "$$tree" && cp -R flows tasks "$$tree/sematopic" && cd "$$tree" &&

types: $(INSTALLED)
	@$(IN_PACKAGE_TREE) "$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p sematopic

imports: $(INSTALLED)
	@$(IN_PACKAGE_TREE) "$(BIN)/lint-imports" --config "$(CURDIR)/pyproject.toml" --no-cache

test-slow: $(INSTALLED) ## Run the tests that `make test` leaves out.
	"$(BIN)/python" -m pytest -m slow $(ARGS)

test-wheel: $(INSTALLED) ## Build the wheel, and use it from a new environment outside the checkout.
	UV="$(BIN)/uv" PYTHON="$(PYTHON)" bash .ci/check-wheel

bench: $(INSTALLED) $(if $(CORPUS),$(PEERS)/.installed) ## Compare speed and quality with other tools on CORPUS=file.jsonl.
	$(if $(CORPUS),,$(error Name a JSON Lines corpus with id, text and label: make bench CORPUS=file.jsonl))
	"$(BIN)/python" -m benchmarks.speed "$(CORPUS)" --peers "$(PEERS)/bin/python" $(ARGS)
	"$(BIN)/python" -m benchmarks.quality "$(CORPUS)" --peers "$(PEERS)/bin/python" $(ARGS)

reference-pages: $(INSTALLED) ## Generate docs/settings.md and docs/api.md from the source.
	"$(BIN)/python" scripts/generate_settings_page.py
	"$(BIN)/python" scripts/generate_api_page.py

lock: ## Rewrite the lock after a change to pyproject.toml. ARGS=--upgrade takes newer versions.
	"$(BIN)/uv" pip compile pyproject.toml --extra test --universal --python-version $$(cat .python-version) --no-annotate \
		--custom-compile-command "make lock" --quiet --output-file $(LOCK) $(ARGS)

$(INSTALLED): pyproject.toml $(LOCK)
	PYTHON="$(PYTHON)" bash .ci/install "$(VENV)" --with-gensim --constraint $(LOCK) --editable ".[test]"
	@# Some libraries ship files that are no valid Python.
	@"$(BIN)/python" -m compileall -qq -j0 -x '/tests?/' "$(VENV)/lib" src flows tasks || true
	@touch $@

$(PEERS)/.installed: benchmarks/peers.txt
	PYTHON="$(PYTHON)" bash .ci/install "$(PEERS)" --with-gensim --requirement benchmarks/peers.txt
	@touch $@
