EXTENSION = unlearn
MODULE_big = unlearn
DATA = sql/unlearn--0.1.0.sql
OBJS = $(patsubst %.c,%.o,$(wildcard src/*/*.c src/*/*/*.c))

PG_CPPFLAGS = -I$(CURDIR)/src
PG_CFLAGS = -O3 -MMD -MP -fopenmp-simd -fno-math-errno -fvisibility=hidden -Wno-declaration-after-statement
SHLIB_LINK = -lm -ldl
EXTRA_CLEAN = $(OBJS:.o=.d)

# Nothing here gains from being inlined into JIT-compiled queries.
override with_llvm = no

PG_CONFIG ?= pg_config
include $(shell $(PG_CONFIG) --pgxs)

-include $(OBJS:.o=.d)
