# `make`, `make install` and `make installcheck` work as for any extension.
# test/tasks.mk has `make demo`, `make test`, `make lint` and `make bench`.

EXTENSION = unlearn
MODULE_big = unlearn
SOURCES = $(sort $(wildcard src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:.c=.o)

# `make bench` takes DATA and PYTHON, names that PGXS has its own uses for.
BENCH_PYTHON := $(PYTHON)
BENCH_DATA := $(if $(filter command line,$(origin DATA)),$(DATA))
override DATA = $(wildcard sql/unlearn--*.sql)

REGRESS = $(sort $(basename $(notdir $(filter-out $(DATA),$(wildcard sql/*.sql)))))
REGRESS_OPTS = --load-extension=unlearn
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --load-extension=unlearn --inputdir=test

VECTOR_FLAGS = -fopenmp-simd -fno-math-errno
PG_CPPFLAGS = -I$(CURDIR)/src
PG_CFLAGS = -MMD -MP $(VECTOR_FLAGS) -fvisibility=hidden
SHLIB_LINK = -lm -ldl -pthread
EXTRA_CLEAN = $(OBJS:.o=.d) build/unit build/lint tmp_check

# Nothing here gains from being inlined into JIT-compiled queries.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifneq ($(PGXS),)
include $(PGXS)
else
all install installcheck:
	@echo "PostgreSQL's development files are missing: run 'make packages' or set PG_CONFIG" >&2
	@false
endif

# After PGXS, to win over the server's own flags.
OPTIMIZATION ?= -O3
override CFLAGS += $(OPTIMIZATION) -Wno-declaration-after-statement

VERSION_NUMBER = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" unlearn.control)
ARCHIVE = build/unlearn-$(VERSION_NUMBER).zip

# The last commit, as PGXN takes it.
.PHONY: dist
dist:
	@mkdir -p build
	git archive --prefix=unlearn-$(VERSION_NUMBER)/ -o $(ARCHIVE) HEAD

include test/tasks.mk
-include $(OBJS:.o=.d)
