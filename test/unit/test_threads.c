/* The crew, and training on several threads. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "core/survey.h"
#include "members.h"
#include "nn/regression.h"
#include "update/stored.h"
#include "orders.h"
#include "support.h"

#define THREADS 3

static const char *const kinds[] = {"tree", "autoregressive", "mdn", "vae", "classifier"};

static Writer
trained_bytes(Host *host, const char *kind)
{
	static const double epochs = 8;
	static const double age = AGE;
	static const double plan = PLAN;
	Host *arena = host->open_arena(host);
	Table *table = members_create(arena, strcmp(kind, "tree") == 0 ? 12000 : 300);
	Options options = options_with(arena, quick_options(arena), "epochs", 1, &epochs);

	options = options_with(arena, options, "measure", 1, &age);
	options = options_with(arena, options, "target", 1, &plan);

	Writer bytes =
		model_save(host, update_train(arena, model_kind_find(kind), &options, &table->source));

	arena->close_arena(arena);
	return bytes;
}

static void
assert_same_bytes(Writer a, Writer b)
{
	assert_int_equal(a.size, b.size);
	assert_true(memcmp(a.bytes, b.bytes, a.size) == 0);
}

static void
note_thread(void *threads, int task, int thread)
{
	((int *) threads)[task] = thread;
	sched_yield();
}

/* It must come first, while there are no helpers. */
static void
models_are_the_same_whether_or_not_helpers_start(void **state)
{
	Host *host = *state;
	Writer alone[COUNT_OF(kinds)];
	pthread_attr_t usual;
	pthread_attr_t impossible;
	int threads[64];

	host->threads = THREADS;
	pthread_getattr_default_np(&usual);
	pthread_attr_init(&impossible);
	pthread_attr_setstacksize(&impossible, (size_t) 1 << 60);
	assert_int_equal(pthread_setattr_default_np(&impossible), 0);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		alone[i] = trained_bytes(host, kinds[i]);
	crew_run(THREADS, COUNT_OF(threads), note_thread, threads);
	assert_memory_equal(threads, (int[COUNT_OF(threads)]){0}, sizeof(threads));

	pthread_setattr_default_np(&usual);
	while (threads[COUNT_OF(threads) - 1] == 0)
		crew_run(THREADS, COUNT_OF(threads), note_thread, threads);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		assert_same_bytes(trained_bytes(host, kinds[i]), alone[i]);
	pthread_attr_destroy(&usual);
	pthread_attr_destroy(&impossible);
}

typedef struct Tally
{
	int runs[1000];
	atomic_int busy[THREADS];
	atomic_int clashes;
} Tally;

static void
tally_range(void *context, int64_t first, int64_t end, int thread)
{
	Tally *tally = context;

	tally->clashes += tally->busy[thread]++;
	while (first < end)
		tally->runs[first++]++;
	tally->busy[thread]--;
}

static void
every_item_is_covered_once(void **state)
{
	Host *host = *state;

	for (int count = 0; count < 1000; count += 7)
	{
		Tally tally = {0};

		host->threads = 1 + count % THREADS;
		crew_cover(host, count, 1 + count % 5, tally_range, &tally);
		for (int i = 0; i < 1000; i++)
			assert_int_equal(tally.runs[i], i < count);
		assert_int_equal(tally.clashes, 0);
	}
}

static void
read_mask(void *masks, int task, int thread)
{
	pthread_sigmask(SIG_SETMASK, NULL, (sigset_t *) masks + thread);
	sched_yield();
}

static void
only_helpers_block_signals(void **state)
{
	sigset_t masks[2];

	sigemptyset(&masks[0]);
	sigemptyset(&masks[1]);
	while (sigisemptyset(&masks[1]))
		crew_run(2, 8, read_mask, masks);
	for (int signal = SIGHUP; signal <= SIGTERM; signal++)
		assert_int_equal(sigismember(&masks[1], signal), signal != SIGKILL);
	read_mask(masks, 0, 0);
	assert_false(sigismember(&masks[0], SIGTERM));
}

/* With new values all along, some of them larger than a batch. */
static void
a_survey_counts_what_single_rows_would(void **state)
{
	static char text[200000];
	static const ColumnSpec specs[] = {{SCALE_NONE, true}, {SCALE_INTEGER}};
	Host *host = *state;
	Table *table = table_create(host, specs, 2);
	Rows sample;

	for (int row = 0; row < 30000; row++)
	{
		size_t padding = row % 7000 == 0 ? sizeof(text) - 16 : 0;

		memset(text, 'x', padding);
		(void) snprintf(text + padding, 16, "%d", row / 100);
		table_insert(table, (Value[]){text_value(text), integer_value((int64_t) row * row)});
	}
	host->threads = THREADS;

	Encoding *encoding = survey_table(host, &table->source, 30000, 1, &sample);

	assert_int_equal(sample.count, 30000);
	for (int64_t row = 0; row < sample.count; row++)
	{
		Code codes[2];

		encoding_count_row(encoding, table_row(table, row), -1, codes);
		assert_memory_equal(codes, rows_at(&sample, row), sizeof(codes));
	}
	assert_int_equal(encoding->rows, 0);
	assert_true(encoding_is_consistent(encoding));
}

static float
fitted_line(Host *host, int threads)
{
	enum
	{
		COUNT = 500
	};
	Random random = {1};
	float examples[COUNT][EXAMPLE_FLOATS(1)];

	host->threads = threads;
	for (int i = 0; i < COUNT; i++)
	{
		examples[i][0] = (float) random_unit(&random);
		examples[i][1] = examples[i][0] + (float) random_unit(&random);
		examples[i][2] = 1;
	}

	Regressor regressor = regressor_create(host, 1, (int[]){16}, 1, 1, &random);
	Deck deck = regressor_deck(host, &regressor, examples[0], COUNT);

	/* Each batch is the whole deck, so only rounding depends on how it is dealt. */
	train_network(regressor_network(host, &regressor, (Schedule){10 * COUNT, COUNT, 0.02}),
				  &(Options){0}, &deck);
	return regressor_predict(&regressor, (float[]){0.5F});
}

static void
lanes_add_up_to_the_whole_gradient(void **state)
{
	float alone = fitted_line(*state, 1);

	assert_near(fitted_line(*state, THREADS), alone, 1e-4);
}

static void
a_tree_grown_in_waves_counts_every_row(void **state)
{
	Host *host = *state;
	Where where = {2, {{REGION, 1, 2}, {AGE, 30, 45}}};

	host->threads = THREADS;

	Table *table = members_create(host, 12000);
	double truth = (double) table_count(table, where_matches, &where);

	assert_near(where_estimate(tree_of(table, 0), &where), truth, 0.02 * truth);
}

static struct
{
	Host *host;
	void (*scan)(RowSource *source, RowVisitor visit, void *context);
	RowVisitor visit;
} checked;

static void
visit_and_check(void *context, const Value *row)
{
	checked.visit(context, row);
	host_check(checked.host);
}

static void
scan_with_checks(RowSource *source, RowVisitor visit, void *context)
{
	checked.visit = visit;
	checked.scan(source, visit_and_check, context);
}

/* ASan would see a helper that outlived the memory. */
static void
training_can_be_cancelled_at_any_stage(void **state)
{
	Host *host = *state;
	HostRecord *record = test_host_record(host);
	Table *table = members_create(host, 3000);
	const ModelKind *kind = model_kind_find("tree");

	host->threads = THREADS;
	checked.host = host;
	checked.scan = table->source.scan;
	table->source.scan = scan_with_checks;

	Writer before = model_save(host, update_train(host, kind, &(Options){0}, &table->source));

	for (int64_t checks = record->checks, at = 5; at < checks; at += 512)
	{
		Host *arena = host->open_arena(host);

		record->checks = 0;
		record->cancel_at = at;
		assert_fails(host, FAILURE_SYSTEM,
					 update_train(arena, kind, &(Options){0}, &table->source));
		arena->close_arena(arena);
	}
	record->cancel_at = 0;
	assert_same_bytes(model_save(host, update_train(host, kind, &(Options){0}, &table->source)),
					  before);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(models_are_the_same_whether_or_not_helpers_start),
		host_test(every_item_is_covered_once),
		host_test(only_helpers_block_signals),
		host_test(a_survey_counts_what_single_rows_would),
		host_test(lanes_add_up_to_the_whole_gradient),
		host_test(a_tree_grown_in_waves_counts_every_row),
		host_test(training_can_be_cancelled_at_any_stage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
