# make test                   install what is missing, then run the four suites below
# make unit [T=name]          test/unit/test_NAME.c: cmocka, no server, under ASan and UBSan
# make regress [T=name]       sql/NAME.sql against expected/; the output goes to results/
# make isolation [T=name]     test/specs/NAME.spec against test/expected/; output_iso/results/
# make tap [T=name]           test/t/*NAME*.pl; the logs go to tmp_check/log/
#
# Servers are throwaway ones: see test/cluster.

.PHONY: packages test unit regress isolation tap

export PG_CONFIG

packages:
	@test/packages

# A second make reads PGXS, which the first may have only just installed.
test:
	@test/packages test
	@$(MAKE) --no-print-directory -k -j$$(nproc) -Otarget all $(UNIT_PROGRAMS) -s
	@$(MAKE) --no-print-directory -k unit regress isolation tap

regress: export REGRESS := $(or $(T),$(REGRESS))
isolation: export ISOLATION := $(or $(T),$(ISOLATION))
tap: export TAP := $(sort $(foreach name,$(or $(T),*),$(wildcard test/t/*$(name)*.pl)))
regress isolation tap:
	@test/cluster run test/suites $@

UNIT_TESTS = $(or $(T:%=test/unit/test_%.c),$(sort $(wildcard test/unit/test_*.c)))
UNIT_PROGRAMS = $(UNIT_TESTS:%.c=build/unit/%)
UNIT_SUPPORT = $(filter-out test/unit/test_%,$(wildcard test/unit/*.c))
UNIT_OBJS = $(patsubst %.c,build/unit/%.o,$(filter-out src/pg/%,$(SOURCES)) $(UNIT_SUPPORT))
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
	$(CC) $(UNIT_FLAGS) $^ -lcmocka -lm -ldl -pthread -o $@

-include $(UNIT_OBJS:.o=.d) $(UNIT_PROGRAMS:=.d)
