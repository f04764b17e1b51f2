# Set-up reads no input and reports on stderr, so that `make chat` can sit in a pipe.
BIN := .venv/bin
SETUP := sh scripts/setup.sh </dev/null >&2
# Only the command line may set it: `make chat ARGS="--user ann"`.
ARGS :=
# The tests whose queries run again with the journal in PostgreSQL. `make promises` runs more of them there.
ON_BOTH_JOURNALS := tests/core/test_journal.py tests/core/test_delivery.py tests/memory/test_erasure.py \
	tests/memory/test_revisions.py tests/imports/test_storing.py tests/channels/test_listening.py \
	tests/operating/test_spending.py
# A little of every layer and of both platforms, in under two minutes on two cores. The slowest files come first.
QUICK_TESTS := tests/discord/test_messages.py tests/slack/test_answers.py \
	tests/memory/test_erasure.py tests/scaling/test_release.py tests/core/test_agent.py tests/core/test_commands.py \
	tests/core/test_audience.py tests/core/test_delivery.py tests/core/test_journal.py \
	tests/reminders/test_times.py tests/channels/test_audience.py \
	tests/memory/test_reach.py tests/memory/test_revisions.py tests/memory/test_secrets.py \
	tests/recall/test_ranking.py tests/recall/test_budget.py tests/recall/test_periods.py tests/learning/test_resolution.py \
	tests/slack/test_commands.py tests/models/test_protocol.py tests/models/test_tool_calls.py \
	tests/models/test_failed_requests.py tests/models/test_embedding_api.py tests/operating/test_settings.py \
	tests/imports/test_chatgpt.py tests/imports/test_documents.py tests/imports/test_transcripts.py tests/test_docs.py
# tests/support/scheduling.py groups the tests and puts the longest groups first, which xdist must not reorder.
PARALLEL_PYTEST := $(BIN)/pytest --dist loadgroup --no-loadscope-reorder
# Without bytecode, each start of Whilom would compile its source again.
unexport PYTHONDONTWRITEBYTECODE
MAKEFLAGS += --no-print-directory

.PHONY: help init chat run test pytest test-quick promises lint format setup install install-neo4j install-ollama \
	test-real-model constraints setup-start setup-lint setup-test

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

init: setup-start ## Choose a model and platforms, and write .env; options go in ARGS
	@exec $(BIN)/whilom init $(ARGS)

chat: setup-start ## Talk to Whilom in this terminal; options go in ARGS="--user ann"
	@exec $(BIN)/whilom chat $(ARGS)

run: setup-start ## Serve Slack and Discord with the tokens in .env
	@exec $(BIN)/whilom run $(ARGS)

test: lint pytest ## Run the checks and the tests; pytest's options go in ARGS

# A test spends about half of its time waiting for a server or a timer, so two cores need five workers.
pytest: setup-test
	@echo "Ollama's tests are not part of this run: see make test-real-model." >&2
	$(PARALLEL_PYTEST) -n 5 $(or $(ARGS),$(addprefix --both-journals=,$(ON_BOTH_JOURNALS)))

test-quick: lint setup-test ## Run the checks and a broad selection of the tests, in under 2 minutes
	$(PARALLEL_PYTEST) -n 3 $(QUICK_TESTS) $(ARGS)

promises: setup-test install-neo4j ## Check the five promises in full; takes hours
	PROMISES_TIMES=200 PROMISES_SEED=1 $(BIN)/pytest tests/promises/chats
	PROMISES_TIMES=27 PROMISES_SEED=1 $(BIN)/pytest tests/promises/faults/test_kills.py
	PROMISES_TIMES=10 PROMISES_SEED=3 PROMISES_GRAPH=neo4j $(BIN)/pytest tests/promises/faults/test_kills.py -k servers
	PROMISES_TIMES=2 PROMISES_SEED=1 $(BIN)/pytest tests/promises/faults --ignore tests/promises/faults/test_kills.py
	PROMISES_TIMES=30 PROMISES_SEED=1 $(BIN)/pytest tests/promises/dates
	PROMISES_TIMES=20 PROMISES_SEED=2 PROMISES_GRAPH=neo4j $(BIN)/pytest tests/promises/dates tests/promises/inputs/test_syntax.py
	PROMISES_TIMES=50 PROMISES_SEED=2 $(BIN)/pytest tests/promises/inputs
	$(PARALLEL_PYTEST) -n 3 --postgresql tests/core/test_agent.py tests/memory tests/channels tests/exports/test_round_trip.py
	$(BIN)/python -m benchmarks.soak

lint: setup-lint ## Check style, types and import boundaries
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy scripts
	$(BIN)/lint-imports

format: setup-lint ## Format the code and sort its imports
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

setup: ## Install everything, with the graph database and the embedding model; retries what failed
	@$(SETUP) setup

install: ## As setup, but also check what is already in .venv
	@$(SETUP) reinstall

# Each installs only what its commands need: see GOALS in scripts/install.py.
setup-start setup-lint setup-test:
	@$(SETUP) $(@:setup-%=%)

install-neo4j: ## Fetch the Neo4j that the tests start (needs a JDK and Maven)
	@command -v mvn >/dev/null || { echo "Maven is missing: install it and a JDK (17 or 21), then run this again." >&2; exit 1; }
	@echo "Fetching Neo4j's jars with Maven..." >&2
	@mvn -B -q -f tests/support/java/pom.xml dependency:build-classpath "-Dmdep.outputFile=$$PWD/.cache/neo4j.classpath" >&2

install-ollama: setup-test ## Fetch Ollama, unless it is on PATH, and a tiny model
	@$(BIN)/python -m tests.support.ollama >&2

test-real-model: install-ollama ## Run the tests that talk to a real model server
	$(BIN)/pytest tests/real_model/test_*.py $(ARGS)

# Needs no set-up: the old pins may contradict the new pyproject.toml.
constraints: ## Pin what pyproject.toml now needs; ARGS=--upgrade moves the existing pins too
	@"$$(command -v $(BIN)/uv || command -v .cache/uv || echo uv)" pip compile pyproject.toml --all-extras --universal --python-version 3.12 \
		--no-annotate --custom-compile-command "make constraints" --quiet -o constraints.txt $(ARGS)
