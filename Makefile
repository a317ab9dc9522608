PYTHON ?= python3
# Of the operators in `make test` and `make e2e`: job-controller or direct.
LAUNCHER ?= job-controller
# Of every local cluster: 1.30 to 1.34. By default the newest.
KUBERNETES ?=
export ONTICK_KUBERNETES := $(KUBERNETES)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: help demo sandbox test test-chart test-oldest test-console test-alerts test-package test-upgrade e2e
.PHONY: simulate fuzz chaos bench docs lint generate pins release publish install tools e2e-image

# The tests start Python hundreds of times, and each start would compile ontick again.
unexport PYTHONDONTWRITEBYTECODE

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' Makefile

demo: $(INSTALLED) ## Watch three tasks run on a local cluster, for about a minute
	@$(BIN)/python -m devtools.demo

sandbox: $(INSTALLED) ## Leave that cluster up, to try things with kubectl
	@$(BIN)/python -m devtools.demo --sandbox

test: tools ## Run the tests on a local control plane; ARGS="-k name" goes to pytest
	$(BIN)/pytest -n 8 --dist worksteal --launcher=$(LAUNCHER) tests/unit tests/simulation tests/cli tests/integration tests/docs tests/scenarios $(ARGS)

test-chart: tools ## Test the chart's rights and policies, and ontick beside Helm, Argo CD and k9s
	$(BIN)/pytest -n 5 --dist worksteal --launcher=$(LAUNCHER) tests/deploy $(ARGS)

test-oldest: export ONTICK_KUBERNETES := 1.30
test-oldest: $(INSTALLED) ## Run a short subset of the tests on Kubernetes 1.30, the oldest supported
	@$(BIN)/python -m devtools.cluster.tools
	$(BIN)/pytest -n 3 --dist worksteal tests/integration/test_schema.py tests/integration/test_runs.py tests/scenarios/test_staging.py tests/scenarios/test_direct.py tests/cli/test_nulls.py tests/deploy/test_admission_policy.py tests/deploy/test_requested_by.py $(ARGS)

test-console: tools ## Test the console on SQLite, on PostgreSQL and in a browser
	$(BIN)/pytest -n 4 --dist worksteal tests/console $(ARGS)

test-alerts: $(INSTALLED) ## Test the chart's alert rules; needs promtool, or apt to fetch it
	$(BIN)/pytest tests/alerts $(ARGS)

test-package: $(INSTALLED) ## Install from a wheel and from the last commit, and run a task with each
	$(BIN)/pytest -n 2 tests/packaging $(ARGS)

test-upgrade: tools ## Upgrade from the release, and check that nothing of it is broken; needs git's history
	$(BIN)/pytest tests/upgrade $(ARGS)

# Workers take the tests singly and in order: long ones first, last those that need the node alone.
e2e: e2e-image ## Run the scenarios and the chart in real containers; needs root on Linux
	$(BIN)/python -c 'from devtools.cluster.tools import chromium; chromium()'
	$(BIN)/python -m devtools.cluster.real_node \
		$(BIN)/pytest --node=real --launcher=$(LAUNCHER) -n 4 --dist load --maxschedchunk 1 tests/e2e tests/scenarios $(ARGS)

e2e-image: $(INSTALLED)
	$(BIN)/python -m devtools.image

simulate: $(INSTALLED) ## Simulate random faults for five minutes; SEED=n replays one with its trace
	$(BIN)/python -m tests.simulation $(if $(SEED),--seed $(SEED)) $(ARGS)

fuzz: $(INSTALLED) ## Feed the parsers new random input for a few minutes; EXAMPLES=n for each
	FUZZ_EXAMPLES=$(or $(EXAMPLES),3000) $(BIN)/pytest tests/unit/test_fuzz.py $(ARGS)

chaos: $(INSTALLED) ## Run three operators under faults, and check every slot; ARGS="--short" for CI
	$(BIN)/python -m devtools.chaos $(ARGS)

bench: $(INSTALLED) ## Measure ontick beside CronJob, for hours; see ARGS="--help"
	$(BIN)/python -m devtools.bench $(ARGS)

docs: $(INSTALLED) ## Build the manual as a site in build/docs; a broken link fails
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir devtools/manual . build/docs

release: $(INSTALLED) ## Write the files of a release to dist/; IMAGE=registry.example.com/platform/ontick
	$(BIN)/python -m devtools.release --image='$(IMAGE)' $(ARGS)

publish: $(INSTALLED) ## The same, then build that image, and push it and the chart; see ARGS="--help"
	$(BIN)/python -m devtools.release --image='$(IMAGE)' --publish $(ARGS)

lint: $(INSTALLED) ## Check style, types, the direction of imports and the workflows
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$$($(BIN)/python -c 'from devtools.cluster.tools import actionlint; print(actionlint())') .github/workflows/*

generate: $(INSTALLED) ## Write the CRDs, the chart's copies of them, the Kustomize component, the chart's version and the reference pages
	for name in scheduledtasks schedulepolicies; do $(BIN)/ontick crd $$name > crds/$$name.ontick.dev.yaml; done
	cp crds/*.yaml charts/ontick/files/
	$(BIN)/ontick component contrib/kustomize
	version=$$($(BIN)/ontick --version | cut -d ' ' -f 2) && perl -pi -e "s/^(version|appVersion): .*/\$$1: $$version/" charts/ontick/Chart.yaml contrib/helm/ontick-follow/plugin.yaml
	$(BIN)/python -m devtools.manual

pins: $(INSTALLED) ## Resolve requirements/ from pyproject.toml
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 pyproject.toml --all-extras --generate-hashes -o requirements/runtime.txt
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --universal pyproject.toml --all-extras --group dev -c requirements/runtime.txt -o requirements/dev.txt

install: $(INSTALLED) ## Install ontick and its development tools into .venv

tools: $(INSTALLED)
	@$(BIN)/python -m devtools.cluster.tools

$(INSTALLED): pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements/dev.txt
	$(BIN)/python -m compileall -qq -j 0 .venv/lib
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
