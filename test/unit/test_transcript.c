/* The rows that a survey keeps, and training from them. */
#include "core/survey.h"
#include "members.h"
#include "metrics/calibration.h"
#include "support.h"
#include "update/update.h"

#define ROWS 30000
#define PLENTY ((size_t) 64 << 20)

static const ColumnSpec specs[] = {{SCALE_INTEGER}, {SCALE_NONE}, {SCALE_INTEGER}};

/* Values come in falling order, so that codes are renumbered.  The last column is binned. */
static Table *
falling_table(Host *host)
{
	Table *table = table_create(host, specs, 3);

	for (int64_t row = ROWS; row > 0; row--)
		table_insert(table,
					 (Value[]){row % 11 ? integer_value(row / 100) : (Value){.is_null = true},
							   text_value(row % 3 ? "b" : "a"), integer_value(row * row)});
	return table;
}

static Transcript
transcribe(Host *host, Table *table, size_t memory, Encoding **encoding)
{
	Transcript transcript;
	Rows sample;

	*encoding = survey_and_transcribe(host, &table->source, 10, 1, &sample, memory, &transcript);
	return transcript;
}

static void
it_gives_back_every_code_and_number(void **state)
{
	Table *table = falling_table(*state);
	Encoding *encoding;
	Transcript transcript = transcribe(*state, table, PLENTY, &encoding);

	assert_non_null(transcript.arena);
	assert_int_equal(transcript.rows, ROWS);
	assert_true(encoding->columns[2].binned);
	for (int64_t row = 0; row < ROWS; row++)
	{
		Code expected[3];
		Code codes[3];
		Value values[3];

		encoding_encode_row(encoding, table_row(table, row), expected);
		transcript_discard(&transcript, row);
		transcript_read(&transcript, row, codes, values);
		assert_memory_equal(codes, expected, sizeof(codes));
		assert_true(values[0].number == table_row(table, row)[0].number);
		assert_true(values[2].number == table_row(table, row)[2].number);
	}
}

static void
it_gives_up_when_rows_outgrow_its_memory(void **state)
{
	Encoding *encoding;

	assert_null(transcribe(*state, falling_table(*state), 200000, &encoding).arena);

	Transcript transcript = transcript_start(*state, encoding, 10, 200000);

	transcript_reserve(&transcript, encoding, 10);
	assert_non_null(transcript.arena);
	transcript_reserve(&transcript, encoding, ROWS);
	assert_null(transcript.arena);
}

/* An exact column gains too many codes, and any other starts to bin. */
static void
it_gives_up_when_a_dictionary_outgrows_the_plan(void **state)
{
	for (int exact = 0; exact < 2; exact++)
	{
		Encoding *encoding = encoding_create(*state, &(ColumnSpec){SCALE_INTEGER, exact}, 1);
		Transcript transcript = transcript_start(*state, encoding, 10, PLENTY);

		for (int64_t number = 0; number < (exact ? 70000 : 30000); number++)
		{
			Value value = integer_value(number);

			column_encode(encoding->columns, &value);
		}
		transcript_reserve(&transcript, encoding, 10);
		assert_null(transcript.arena);
	}
}

static int scans;
static void (*real_scan)(RowSource *source, RowVisitor visit, void *context);

static void
counted_scan(RowSource *source, RowVisitor visit, void *context)
{
	scans++;
	real_scan(source, visit, context);
}

static void
one_scan_gives_the_true_answers_on_any_threads(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 3000);
	int ncolumns = table->source.ncolumns;

	real_scan = table->source.scan;
	table->source.scan = counted_scan;
	host->threads = 3;

	Model *model = update_train(host, model_kind_find("tree"), &(Options){0}, &table->source);
	const Workload *workload = &model->calibration->workload;
	Rows rows = rows_allocate(host, 3000, ncolumns);

	assert_int_equal(scans, 1);
	assert_true(workload->count > 100);
	for (int64_t row = 0; row < 3000; row++)
		encoding_encode_row(model->encoding, table_row(table, row), rows_at(&rows, row));
	for (const Query *query = workload->queries; query < workload->queries + workload->count;
		 query++)
	{
		int64_t count = 0;
		double sum = 0;

		for (int64_t row = 0; row < 3000; row++)
		{
			bool passes = true;

			for (int i = 0; i < query->nspans; i++)
				passes &= rows_at(&rows, row)[query->columns[i]] - query->firsts[i] <
						  query->ends[i] - query->firsts[i];
			count += passes;
			if (passes && query->measure != NO_MEASURE)
				sum += table_row(table, row)[query->measure].number;
		}
		assert_int_equal(query->rows, count);
		assert_near(query->sum, sum, 1e-3);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(it_gives_back_every_code_and_number),
		host_test(it_gives_up_when_rows_outgrow_its_memory),
		host_test(it_gives_up_when_a_dictionary_outgrows_the_plan),
		host_test(one_scan_gives_the_true_answers_on_any_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
