MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
PYTHON ?= python3
VENV ?= .venv
VLLM_VENV ?= $(VENV)-vllm
TRL_VENV ?= $(VENV)-trl
CLIENTS_VENV ?= $(VENV)-clients
# More than the two cores that it is tuned for, as tests spend much of their time waiting.
WORKERS ?= 4
FAULTS ?= 500
# Further options, such as CHAOS="--kinds pause freeze --seed 7".
CHAOS ?=

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# None of these imports torch or needs a whole stack.
QUICK_TESTS := $(addprefix tests/, core manager arena/test_policy.py checker/test_stress.py scorer/test_scoring.py \
	gateway/test_submissions.py cli/test_reports.py cluster/test_generated.py)

# Through the environment, so that the shell never reads the name as code.
override MODEL := $(value MODEL)
export MODEL

# Without bytecode, each of the hundreds of processes that the tests start would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run up test test-slow test-quick test-vllm test-lm-eval test-trl lint lint-web chaos clients

run: $(INSTALLED)
	@$(BIN)/modelyard run "$$MODEL"

up: $(INSTALLED)
	@$(BIN)/modelyard up

test: $(INSTALLED)
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m slow

test-quick: $(INSTALLED)
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(QUICK_TESTS)

test-vllm: $(INSTALLED) $(VLLM_VENV)/.installed
	MODELYARD_TEST_VLLM=$(abspath $(VLLM_VENV))/bin/vllm \
		$(BIN)/pytest $(addprefix tests/predictor/test_, engines.py replies.py applications.py real_vllm.py) -k vllm

test-lm-eval: $(INSTALLED) $(CLIENTS_VENV)/.installed
	MODELYARD_TEST_LM_EVAL=$(abspath $(CLIENTS_VENV))/bin $(BIN)/pytest tests/gate/test_lm_eval.py

test-trl: $(INSTALLED) $(TRL_VENV)/.installed
	MODELYARD_TEST_TRL=$(abspath $(TRL_VENV))/bin/python $(BIN)/pytest -rP --show-capture=stdout tests/pipeline/test_preference_loop.py

clients: $(INSTALLED) $(CLIENTS_VENV)/.installed
	$(BIN)/python -m benchmarks.clients $(CLIENTS_VENV)

lint: $(INSTALLED) lint-web
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The page's scripts are checked against types made from the gateway's own models.
lint-web: $(INSTALLED) node_modules/.installed
	@mkdir -p build
	$(BIN)/python -m deploy.generate.web_types >build/web-api.json
	npx --no -- json2ts --no-additionalProperties --input build/web-api.json --output build/web-api.d.ts
	npx --no -- tsc --checkJs
	npx --no -- prettier --log-level warn --check services/gateway/modelyard_gateway/web

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos --faults $(FAULTS) $(CHAOS)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Modelyard needs Python 3.11 or newer: name one with PYTHON=")'
	@echo "Installing into $(VENV). The first time takes a few minutes."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[dev]' >$(VENV)/install.log 2>&1 \
		|| { tail -n 30 $(VENV)/install.log; exit 1; }
	@touch $@

node_modules/.installed: package.json package-lock.json
	npm ci --silent --ignore-scripts --no-audit --no-fund
	@touch $@

$(VLLM_VENV)/.installed: tests/predictor/install_vllm.sh
	PYTHON=$(PYTHON) $< $(VLLM_VENV)
	@touch $@

$(CLIENTS_VENV)/.installed: benchmarks/clients-requirements.txt
	$(PYTHON) -m venv $(CLIENTS_VENV)
	$(CLIENTS_VENV)/bin/pip install --quiet --requirement $<
	@touch $@

$(TRL_VENV)/.installed: examples/trl-requirements.txt
	$(PYTHON) -m venv $(TRL_VENV)
	$(TRL_VENV)/bin/pip install --quiet --requirement $< --editable .
	@touch $@
