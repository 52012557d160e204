# Each target is a thin call of the ratecraft command, which decides what is up to date.

PYTHON ?= python3
OUT ?= .

# Values reach commands through the environment, unexpanded, so any text is safe in them.
SETTINGS := DATA OUT PRESET METRIC JOBS SEED SPLIT SCHEDULER FEATURES ROWS TO TOP USERS HISTORY MINUTES SECTIONS
$(foreach name,$(SETTINGS),$(eval export ARG_$(name) := $$(value $(name))))
unexport $(SETTINGS)
MAKEOVERRIDES :=

# $(call given,NAME) is the value, and $(call option,flag,NAME) the option; both only when set.
given = $(if $(ARG_$1),"$$ARG_$1")
option = $(if $(ARG_$2),--$1="$$ARG_$2")

RATECRAFT := .venv/bin/ratecraft
FOLDER := $(call option,out,OUT)
RUN := $(FOLDER) $(call option,preset,PRESET) $(call option,split,SPLIT) \
	$(call option,jobs,JOBS) $(call option,seed,SEED) $(call option,scheduler,SCHEDULER) \
	$(call option,features,FEATURES) $(call option,metric,METRIC)
SOURCE := -- $(call given,DATA)

comma := ,
WANTED := $(subst $(comma), ,$(EXTRAS)) $(if $(ARG_SCHEDULER),cluster)
STAGES := features train blend postprocess submission report
OTHERS := leaderboard rank tune predict recommend emi movielens bench

.DEFAULT_GOAL := report
.NOTPARALLEL:
.PHONY: help setup $(STAGES) $(OTHERS) test test-oldest lint clean

help: ## List the targets and variables
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile
	@echo 'Variables: $(SETTINGS) EXTRAS PYTHON'
	@echo 'Example: make DATA=my/folder PRESET=fast. See docs/commands.md.'

setup: .venv/compiled $(WANTED:%=.venv/with-%) ## Install into .venv and compile the training loops

features: ## Read and encode the data, and make the folds
train: ## Fit every model on every fold
blend: ## Blend the models
postprocess: ## Clip, and apply the min/max rule
submission: ## Write the submissions and save the models
report: ## Everything, up to reports/report.html (the default; the demo without DATA)
$(STAGES): setup
	@$(RATECRAFT) run $(RUN) --until=$@ $(SOURCE)

leaderboard: setup ## Compare the entries of all runs so far
	@$(RATECRAFT) leaderboard $(FOLDER)

rank: setup ## Run the ranking track; TOP is the length of the lists
	@$(RATECRAFT) rank $(RUN) $(call option,top,TOP) $(SOURCE)

recommend: setup ## Print lists for USERS, or for the new users in the file HISTORY
	@set -f; $(RATECRAFT) recommend $(FOLDER) $(call option,top,TOP) $(call option,history,HISTORY) \
		-- $$ARG_USERS

tune: setup .venv/with-tune ## Search for better settings for MINUTES, and write a preset
	@$(RATECRAFT) tune $(RUN) $(call option,minutes,MINUTES) $(call option,to,TO) $(SOURCE)

predict: setup ## Score the file ROWS into the file TO, with the saved models
	@$(if $(and $(ARG_ROWS),$(ARG_TO)),,$(error Give both files: make predict ROWS=new.csv TO=scored.csv))
	@$(RATECRAFT) predict $(FOLDER) $(call option,to,TO) $(call option,preset,PRESET) \
		$(call option,features,FEATURES) -- $(call given,ROWS)

emi: setup ## Download the EMI data with your Kaggle client, and run on it
	@$(RATECRAFT) download emi
	@$(RATECRAFT) run $(RUN) data/MusicHackathon.zip

movielens: setup ## Download MovieLens 100K, and run on it
	@$(RATECRAFT) download movielens
	@$(RATECRAFT) run $(RUN) data/ml-100k.zip

bench: setup .venv/with-bench .venv/with-neural .venv/with-tune ## Measure beside the peers; DATA is the folder of archives
	@.venv/bin/python -m benchmarks $(FOLDER) $(call option,data,DATA) $(call option,jobs,JOBS) \
		-- $(call given,SECTIONS)

test: setup .venv/with-dev .venv/with-cluster .venv/with-kaggle .venv/with-tune ## Run the tests
	.venv/bin/python -m pytest -n auto --maxprocesses 4 --dist loadfile

test-oldest: .venv/oldest/installed ## Run the tests on the lowest versions that are declared
	NUMBA_CACHE_DIR="$$PWD/.venv/oldest/compiled" .venv/oldest/bin/python -m pytest \
		--ignore tests/end_to_end --ignore tests/models --ignore tests/pipeline/report/test_browser.py \
		--disable-warnings -p no:cacheprovider

lint: .venv/with-dev .venv/with-cluster .venv/with-tune $(WANTED:%=.venv/with-%) ## Check style, types and the direction of imports
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	@# mypy and import-linter need the folders laid out as they are installed.
	@rm -rf .venv/tree && mkdir -p .venv/tree && cp -Rp ratecraft .venv/tree/
	@cp -Rp features models pipeline .venv/tree/ratecraft/
	cd .venv/tree && ../bin/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd .venv/tree && ../bin/lint-imports --no-logo --no-cache ../../pyproject.toml

clean: ## Remove the cache, saved models and reports; submissions and history stay
	@if [ -x $(RATECRAFT) ]; then $(RATECRAFT) clean $(FOLDER); else echo 'Nothing is set up.'; fi

INSTALL := .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Ratecraft needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	@touch $@

.venv/with-%: .venv/installed
	@grep -q '^$* = \[' pyproject.toml || { echo 'There is no extra named $*.' >&2; exit 2; }
	$(INSTALL) -e '.[$*]'
	@touch $@

.venv/oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv/oldest
	sed -n 's/^ *"\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > .venv/oldest/floors.txt
	.venv/oldest/bin/python -m pip install --quiet -c .venv/oldest/floors.txt -e . \
		hypothesis pytest
	@touch $@

.venv/compiled: .venv/installed
	$(RATECRAFT) compile
	@touch $@
