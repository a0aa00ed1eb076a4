PYTHON ?= python3
CONFIG ?= gemm rope
TARGET ?= xc7
OUT ?= build/verilog
TOKENS ?= 3

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# With --strict, a broken link or anchor is an error.
SITE := $(BIN)/mkdocs build --strict
GENERATE = $(BIN)/ropewalk generate build/smol --prompt "The capital of France is" --tokens $(TOKENS)

.PHONY: sim test regress exhaustive verilog synth bench demo llm vision docs lint clean

sim: .venv/.has-base
	@for config in $(CONFIG); do \
	  $(BIN)/ropewalk sim "$$config" $(if $(SIM),--sim $(SIM)) $(if $(filter-out 0,$(WAVES)),--waves) || exit; \
	done

test: .venv/.has-dev
	$(BIN)/ropewalk doctor
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup

regress: .venv/.has-dev $(if $(PARTS),,.venv/.has-demo)
ifndef PARTS
	$(BIN)/pytest -q -n auto --dist loadgroup --junitxml build/regress/configs.xml --every-array tests/test_shipped_configs.py
	$(BIN)/pytest -q -n auto --dist loadgroup --junitxml build/regress/slow.xml -m regress
	$(BIN)/pytest -q --junitxml build/regress/transformers.xml tests/importers/against_transformers.py tests/compiler/against_transformers.py
endif
	$(BIN)/python -m ropewalk.regress $(PARTS) $(if $(SEED),--seed $(SEED)) $(if $(CASES),--cases $(CASES)) $(if $(SCHEDULER),--scheduler $(SCHEDULER))

exhaustive: .venv/.has-base
	$(BIN)/python -m ropewalk.regress.exhaustive $(if $(JOBS),--jobs $(JOBS)) $(UNITS)

verilog: .venv/.has-base
	@for config in $(CONFIG); do $(BIN)/ropewalk emit "$$config" -o "$(OUT)" || exit; done

synth: .venv/.has-base
	@for config in $(CONFIG); do \
	  $(BIN)/ropewalk synth "$$config" --target $(TARGET) $(if $(PART),--part $(PART)) $(if $(filter-out 0,$(PNR)),--pnr) || exit; \
	done

bench: .venv/.has-demo .venv/.has-board .venv/.has-vision build/scalesim/.installed
	$(BIN)/python bench/cycles.py
	$(BIN)/python bench/model_error.py
	$(BIN)/python bench/program.py
	$(BIN)/python bench/speed.py
	$(BIN)/python bench/encoding_speed.py
	$(BIN)/python bench/lane_area.py
	$(BIN)/python bench/formats.py
	$(BIN)/python bench/exploration.py build/scalesim/bin/python
	$(BIN)/python bench/emit_scaling.py
	$(BIN)/python bench/area.py
	$(BIN)/python bench/resource_error.py
	$(BIN)/python bench/fmax.py
	$(BIN)/python bench/filters.py
	$(BIN)/python bench/limits.py
	$(BIN)/python bench/against_scalesim.py build/scalesim/bin/python
	$(BIN)/python bench/vector.py
	$(BIN)/python bench/language_model.py
	$(BIN)/python bench/vision.py
	$(BIN)/python bench/board.py

demo: .venv/.has-demo
	$(BIN)/python examples/smollm2.py

# The RTL and the golden models must say the same.
llm: .venv/.has-base
	$(BIN)/ropewalk compile HuggingFaceTB/SmolLM2-135M-Instruct -o build/smol $(if $(LAYERS),--layers $(LAYERS))
	$(GENERATE) --on model > build/smol.txt
	$(GENERATE) --on rtl | tee build/smol.rtl.txt
	cmp build/smol.txt build/smol.rtl.txt

vision: .venv/.has-vision
	$(BIN)/python examples/classify.py $(if $(PICTURE),"$(PICTURE)")

docs: .venv/.has-docs
	$(SITE)

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SITE)
	$(BIN)/pytest -q tests/test_manual.py -k 'links and README'

clean:
	rm -rf .venv build dist *.egg-info .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

.venv/.has-base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ropewalk needs Python 3.11 or newer; name one with PYTHON=")'
	@echo "setting up .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(INSTALL) ".[mlir,pnr]"
	@$(BIN)/python -m compileall -q ropewalk rtl models sim
	@touch $@

# SCALE-Sim needs an older numpy than ours.
build/scalesim/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check scalesim==3.0.0 "numpy<2.4"
	@touch $@

.venv/.has-%: .venv/.has-base
	@echo "installing the $* extra" >&2
	@$(INSTALL) ".[$*]"
	@touch $@
