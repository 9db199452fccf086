PYTHON ?= python3
BIN := .venv/bin
TRIALS ?= properties soak scheduler_agreement random_clusters faults fuzzing
IMAGE ?= trimtab
# Between them, these use every dependency.
TESTS ?= tests/unit/cli tests/unit/controller tests/unit/kube tests/unit/model \
	tests/unit/planning/goals/test_pack.py tests/installed/test_command_line.py \
	tests/installed/test_manual.py tests/cluster/kube/test_kubeconfigs.py \
	tests/cluster/controller/test_operator.py::test_a_node_that_turns_ready_is_filled_and_then_all_is_quiet

.PHONY: example demo sandbox docs test slow unit trials lint manifests plans bytecode image lowest newest

example: .venv/.installed
	$(BIN)/trimtab plan -f examples/scale-up.yaml --policy examples/policy.yaml

# With exec, a signal for the recipe reaches the demo, which then stops the control plane.
demo: bytecode
	@PYTHONPATH=tests exec $(BIN)/python tools/demo.py

sandbox: bytecode
	@PYTHONPATH=tests exec $(BIN)/python tools/demo.py --shell

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

# The tests on a real control plane often wait, so more workers than cores is quicker.
test: bytecode
	$(BIN)/pytest -n 4 --dist worksteal -m "not slow"

slow: bytecode
	$(BIN)/pytest -n 4 --dist worksteal -m slow

trials: export TRIMTAB_TEST_SEEDS ?= 3000
trials: export TRIMTAB_TEST_CLUSTERS ?= 128
trials: export TRIMTAB_TEST_FAULTS ?= 384
trials: export TRIMTAB_TEST_SOAK_SECONDS ?= 1800
trials: bytecode
	$(BIN)/pytest -n 5 --dist worksteal $(foreach trial,$(TRIALS),$(shell find tests -name test_$(trial).py))

unit: bytecode
	$(BIN)/pytest -n auto --dist worksteal tests/unit

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

manifests: .venv/.installed-dev
	PYTHONPATH=tests $(BIN)/python tools/render.py

plans: bytecode
	OMP_NUM_THREADS=1 PYTHONPATH=tests:benchmarks $(BIN)/python tools/record_plans.py

image:
	buildah build $(if $(BASE),--build-arg BASE=$(BASE)) $(BUILD_FLAGS) --tag $(IMAGE) .
	tools/check_image.sh $(IMAGE)

lowest: PINS = $$($(PYTHON) tools/lowest_versions.py)
lowest newest:
	$(PYTHON) -m venv --clear build/$@
	pins="$(PINS)" && build/$@/bin/pip install --quiet $$pins -e '.[dev]'
	build/$@/bin/pip freeze --exclude-editable
	build/$@/bin/python -m compileall -q operator
	build/$@/bin/pytest $(TESTS)

# Where Python is told not to keep bytecode, each of the tests' hundreds of runs would compile anew.
bytecode: .venv/.installed-dev
	$(BIN)/python -m compileall -q operator

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/.installed
