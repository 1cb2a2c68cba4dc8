# make demo                   a tour on a generated table, then psql
# make test                   install what is missing, then run the five suites below
# make unit [T=name]          test/unit/test_NAME.c: cmocka, no server, under ASan and UBSan
# make regress [T=name]       sql/NAME.sql against expected/; the output goes to results/
# make isolation [T=name]     test/specs/NAME.spec against test/expected/; output_iso/results/
# make tap [T=name]           test/t/*NAME*.pl; the logs go to tmp_check/log/
# make fuzz [SECONDS=60] [SEED=1]    damaged models, and odd arguments through SQL: test/fuzz/
# make release-check          build a Debian package and a clone, and run the README's example on each
# make lint                   formatting, the order of includes, static analysis and compiler warnings
# make format                 reformat the C files
# make bench [DATA=folder] [ONLY=section,...] [PYTHON=interpreter]    see docs/benchmarks.md
#
# Servers are throwaway ones: see test/cluster.

.PHONY: packages demo bench test unit regress isolation tap fuzz release-check
.PHONY: lint lint-clones lint-format lint-layers lint-scripts lint-python format

export PG_CONFIG

packages:
	@test/packages

demo:
	@test/packages
	@echo "Building, and starting a throwaway cluster"
	@test/cluster run test/demo

define BENCH_SETTINGS
shared_buffers = 1GB
max_connections = 150
max_wal_size = 20GB
checkpoint_timeout = 1h
max_parallel_workers_per_gather = 0
jit = off
endef

bench: export SETTINGS = $(BENCH_SETTINGS)
bench:
	@test/packages bench
	@test/cluster run test/bench/run "$(or $(BENCH_PYTHON),/usr/bin/python3)" \
		--data "$(BENCH_DATA)" --only "$(ONLY)"

# A second make reads PGXS, which the first may have only just installed.
test:
	@test/packages test
	@$(MAKE) --no-print-directory -k -j$$(nproc) -Otarget all $(UNIT_PROGRAMS) $(FUZZER) -s
	@$(MAKE) --no-print-directory -k -j2 -Otarget tap unit regress isolation fuzz

regress: export REGRESS := $(or $(T),$(REGRESS))
isolation: export ISOLATION := $(or $(T),$(ISOLATION))
tap: export TAP := $(sort $(foreach name,$(or $(T),*),$(wildcard test/t/*$(name)*.pl)))
regress isolation tap:
	@test/cluster run test/suites $@

release-check: dist
	@test/packages release
	@test/release $(ARCHIVE)

UNIT_TESTS = $(or $(T:%=test/unit/test_%.c),$(sort $(wildcard test/unit/test_*.c)))
UNIT_PROGRAMS = $(UNIT_TESTS:%.c=build/unit/%)
UNIT_SUPPORT = $(filter-out test/unit/test_%,$(wildcard test/unit/*.c))
UNIT_OBJS = $(patsubst %.c,build/unit/%.o,$(filter-out src/pg/%,$(SOURCES)) $(UNIT_SUPPORT))
UNIT_LIBS = -lcmocka -lm -ldl -pthread
UNIT_FLAGS = -O2 -g -Wall -Werror=vla -D_GNU_SOURCE -Isrc $(VECTOR_FLAGS) $(COPT) \
	-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-omit-frame-pointer

unit: $(UNIT_PROGRAMS)
	@status=0; for program in $^; do echo "== $$program"; $$program 2>&1 || status=1; done; \
		exit $$status

build/unit/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(UNIT_FLAGS) -MMD -MP -c $< -o $@

build/unit/libunlearn.a: $(UNIT_OBJS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(UNIT_PROGRAMS): %: %.o build/unit/libunlearn.a
	$(CC) $(UNIT_FLAGS) $^ $(UNIT_LIBS) -o $@

FUZZER = build/unit/test/fuzz/blobs
FUZZER_OBJS = $(patsubst %.c,build/unit/%.o,$(wildcard test/fuzz/*.c))

$(FUZZER): $(FUZZER_OBJS) build/unit/libunlearn.a
	$(CC) $(UNIT_FLAGS) $^ $(UNIT_LIBS) -o $@

fuzz: $(FUZZER)
	@test/cluster run test/fuzz/run $(or $(SECONDS),60) $(or $(SEED),1) \
		"$(or $(BENCH_PYTHON),/usr/bin/python3)"

-include $(UNIT_OBJS:.o=.d) $(UNIT_PROGRAMS:=.d) $(FUZZER_OBJS:.o=.d)

C_FILES = $(SOURCES) $(wildcard test/*/*.c test/*/*/*.c)
C_HEADERS = $(wildcard src/*/*.h src/*/*/*.h test/*/*.h)
SHELL_SCRIPTS = .ci/run $(shell grep -ls '^.!/usr/bin/env bash' test/* test/bench/* test/fuzz/*)
PERL_SCRIPTS = $(wildcard test/t/*.pl test/t/*.pm)
PYTHON_TOOLS = $(shell find test -name '*.py')
LINT_CPPFLAGS = -D_GNU_SOURCE -Isrc -isystem $(includedir_server)

lint:
	@test/packages test lint bench
	@$(MAKE) --no-print-directory -k -j$$(nproc) -Otarget \
		lint-clones lint-format lint-layers lint-scripts lint-python $(C_FILES:%.c=build/lint/%.o)

format:
	clang-format -i $(C_FILES) $(C_HEADERS)

lint-format:
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES) $(C_HEADERS)

# The linker takes two exported VECTORIZED functions of one name without a word, and keeps one.
lint-clones:
	@! grep -rhA1 '^VECTORIZED' src | sed -n '/^VECTORIZED static/{n;d;}; s/^\([a-z0-9_]*\)(.*/\1/p' | \
		sort | uniq -d | sed 's/$$/ is defined twice/' | grep .

lint-layers:
	test/layers

lint-scripts:
	shellcheck $(SHELL_SCRIPTS)
	$(if $(PERL_SCRIPTS),perlcritic --quiet $(PERL_SCRIPTS))

lint-python:
	$(if $(PYTHON_TOOLS),flake8 test && mypy $(PYTHON_TOOLS))

# The object is only a mark that the file passed, with the list of headers that it depends on.
build/lint/%.o: %.c .clang-tidy
	@echo "clang-tidy $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LINT_CPPFLAGS) $(VECTOR_FLAGS) -fno-caret-diagnostics
	@$(CC) $(CFLAGS) -O1 -g0 -Werror $(LINT_CPPFLAGS) -c $< -o $@

-include $(C_FILES:%.c=build/lint/%.d)
