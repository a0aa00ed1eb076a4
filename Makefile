PYTHON ?= python3
CONFIG ?= gemm rope
TARGET ?= xc7
OUT ?= build/verilog
TOKENS ?= 3
BENCHES ?= cycles model_error program speed encoding_speed lane_area formats exploration emit_scaling area \
  resource_error fmax filters limits against_scalesim vector language_model vision board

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

# A missed target fails the run at its end, so that it hides no later figure.
bench: .venv/.has-demo .venv/.has-board .venv/.has-vision build/scalesim/.installed
	@for name in $(BENCHES); do echo "== $$name"; $(BIN)/python bench/$$name.py || failed="$$failed $$name"; done; \
	  [ -z "$$failed" ] || { echo "these missed a target or failed:$$failed" >&2; exit 1; }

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
