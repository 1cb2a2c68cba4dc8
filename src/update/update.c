#include "update/update.h"

#include "core/numeric.h"
#include "core/survey.h"
#include "metrics/calibration.h"
#include "models/origins.h"
#include "update/audit.h"
#include "update/check.h"
#include "update/feed.h"

/* Erased and appended codes are out of order, so a column with this many more is planned anew. */
#define SPARE_CODES 2048

/* Up to here an update reads every row, and so notices any change that was not captured. */
#define MOST_AUDITED_ROWS 250000

/* Of a larger table: enough to spread the tested rows over. */
#define LEAST_SKIMMED_ROWS ((int64_t) 8 * TESTED_ROWS)

/* Of the training memory, for the sample and the transcript together. */
#define KEPT_ROWS_SHARE 0.625

/* The same with the columns' own memory: a usual dictionary each, and each thread's scratch. */
#define KEPT_AND_COLUMNS_SHARE 0.875
#define BYTES_PER_COLUMN 100e3
#define THREAD_BYTES_PER_COLUMN 30e3

static size_t
memory_for_kept_rows(const Host *host, int ncolumns)
{
	double memory = (double) host->memory;
	double columns = ncolumns * (BYTES_PER_COLUMN + host->threads * THREAD_BYTES_PER_COLUMN);

	return (size_t) CLAMP(KEPT_AND_COLUMNS_SHARE * memory - columns, 0, KEPT_ROWS_SHARE * memory);
}

/* `share` is the part of the training memory that the sample may take. */
static int64_t
sample_limit(const Model *model, const Options *options, int ncolumns, double share)
{
	double affordable = share * (double) model->host->memory / (double) (ncolumns * sizeof(Code));

	return LESSER(model->kind->sample_rows(options, ncolumns), (int64_t) affordable);
}

typedef struct Census
{
	Encoding *encoding;
	Counts counts;
} Census;

static void
count_scanned(void *context, const Value *row)
{
	const Census *census = context;

	for (int i = 0; i < census->encoding->ncolumns; i++)
		census->counts[i][column_encode(&census->encoding->columns[i], &row[i])]++;
}

/* A kind that must see every row takes those that a scan visits for all there are. */
static void
narrow_to_scan(Model *model, RowSource *source)
{
	Census census = {model->encoding, counts_create(model->host, model->encoding)};

	source->scan(source, count_scanned, &census);
	model->whole = model->encoding;
	model->encoding = encoding_of_sample(model->host, model->whole, census.counts);
}

static void
finish_reading(Model *model, RowSource *source)
{
	model->origins =
		source->scan_tables != NULL ? origins_count(model->host, model_table(model), source) : NULL;
	source->finish(source);
}

static void
limit_numbers(Host *host, RowSource *source, int most)
{
	if (most == 0)
		return;

	ColumnSpec *specs =
		host_copy(host, source->specs, source->ncolumns, source->ncolumns, sizeof(ColumnSpec));

	for (int i = 0; i < source->ncolumns; i++)
		specs[i].most_numbers = most;
	source->specs = specs;
}

static void
begin_kind(Model *model, const Options *options, RowSource *source)
{
	if (model->kind->begin != NULL)
		model->kind->begin(model, options);
	if (model->kind->consult != NULL)
		model->kind->consult(model, options, source);
}

Model *
update_train(Host *host, const ModelKind *kind, const Options *options, RowSource *source)
{
	Model *model = HOST_NEW(host, Model);
	bool exact = kind->apply != NULL;
	Rows sample;
	Transcript transcript;

	model->host = host;
	model->subjoins = source->subjoins;
	model->kind = kind = method_form(host, kind, options);
	limit_numbers(host, source, kind->most_numbers);

	bool sees_every_row = exact || kind->observe != NULL || kind->tabulate != NULL;

	model->encoding = survey_and_transcribe(
		host, source, sample_limit(model, options, source->ncolumns, exact ? 0.25 : 0.5),
		option_seed(options), &sample,
		sees_every_row ? memory_for_kept_rows(host, source->ncolumns) : 0, &transcript);
	if (source->scan_is_sample && sees_every_row)
		narrow_to_scan(model, source);
	if (kind->tabulate != NULL)
		calibration_create(model, &sample, option_seed(options));

	/* A kind that counts exactly needs its shape before the scan; others let the table go first. */
	if (exact)
	{
		kind->train(model, options, &sample);
		host->release(host, sample.codes);
	}
	begin_kind(model, options, source);
	if (sees_every_row)
		feed_table(model, source, &transcript);
	transcript_close(&transcript);
	if (kind->gather != NULL)
		kind->gather(model, options, source);
	finish_reading(model, source);
	if (!exact)
	{
		kind->train(model, options, &sample);
		host->release(host, sample.codes);
	}
	if (kind->settle != NULL)
		kind->settle(model, options);
	if (model->calibration != NULL)
		calibration_fit(model);
	if (kind->rest != NULL)
		kind->rest(model);
	return model;
}

static bool
columns_are_outgrown(const Encoding *encoding)
{
	for (int i = 0; i < encoding->ncolumns; i++)
		if (encoding->columns[i].ncodes > 2 * encoding->columns[i].ordered + SPARE_CODES)
			return true;
	return false;
}

static Outcome
subtract_changes(Model *model, const Options *options, RowSource *source)
{
	if (model->kind->is_outgrown_by != NULL &&
		model->kind->is_outgrown_by(model, source->least_changes))
		return OUTCOME_OUTGROWN;

	bool consistent = feed_changes(model, source, NULL, true);

	finish_reading(model, source);
	if (!consistent)
		return OUTCOME_INCONSISTENT;
	if (columns_are_outgrown(model->encoding) || !model->kind->settle(model, options))
		return OUTCOME_OUTGROWN;
	return OUTCOME_UPDATED;
}

static int64_t
rows_to_read(Model *model, const Method *method, const Options *options, const Batch *batch)
{
	if (model->encoding->rows <= MOST_AUDITED_ROWS)
		return model->encoding->rows;
	if (method == NULL)
		return LEAST_SKIMMED_ROWS;
	if (method->needs_rows == NULL)
		return batch->epoch_rows;
	return GREATER(method->needs_rows(model, options, batch), LEAST_SKIMMED_ROWS);
}

/*
 * Counts the changes, and samples them and the table.  False if they are inconsistent.  With no
 * method the kind hears nothing of them.
 */
static bool
read_batch(Model *model, const Method *method, const Options *options, RowSource *source,
		   Batch *batch, Model *before)
{
	Host *host = model->host;
	Encoding *encoding = model->encoding;
	int64_t limit = sample_limit(model, options, encoding->ncolumns, 0.25);
	Random random = {option_seed(options) ^ hash_word((uint64_t) encoding->rows)};
	bool refits = method != NULL && method->style == METHOD_REFITS;
	Reservoir changes[2];

	*before = *model;
	before->encoding = encoding_copy(host, encoding);
	for (size_t i = 0; i < COUNT_OF(changes); i++)
		changes[i] = reservoir_start(host, encoding->ncolumns, limit / 2, 0, random_next(&random));
	if (!feed_changes(model, source, changes, method != NULL && !refits))
		return false;
	*batch = (Batch){.deleted = changes[1].rows,
					 .inserted = changes[0].rows,
					 .deleted_rows = changes[1].seen,
					 .inserted_rows = changes[0].seen,
					 .epoch_rows = LESSER(limit, encoding->rows)};

	int64_t rows = source->skim != NULL && !refits ? rows_to_read(model, method, options, batch)
												   : encoding->rows;
	Reservoir current = reservoir_start(host, encoding->ncolumns, batch->epoch_rows,
										rows + rows / 8, random_next(&random));

	if (refits)
		begin_kind(model, options, source);

	bool consistent = audit_table(model, source, rows, refits, &current);

	finish_reading(model, source);
	batch->current = current.rows;
	return consistent;
}

static Outcome
tune_network(Model *model, const Method *method, const Options *options, RowSource *source)
{
	Batch batch;
	Model before;

	if (!read_batch(model, method, options, source, &batch, &before))
		return OUTCOME_INCONSISTENT;
	if (columns_are_outgrown(model->encoding))
		return OUTCOME_OUTGROWN;
	if (method->style == METHOD_REFITS)
		return model->kind->refit(model, options, &batch) ? OUTCOME_UPDATED : OUTCOME_OUTGROWN;
	return tune_and_check(&before, model, method, options, &batch);
}

static bool
can_take_changes(const Model *model, RowSource *source)
{
	return model->whole == NULL &&
		   (source->can_list_changes == NULL || source->can_list_changes(source));
}

bool
update_drift(Model *model, const Options *options, RowSource *source, Drift *drift)
{
	Batch batch;
	Model before;

	if (!can_take_changes(model, source))
		host_fail(model->host, FAILURE_UNSUPPORTED, NULL, "%s", outcome_reason(OUTCOME_UNLISTED));
	if (!read_batch(model, NULL, options, source, &batch, &before))
		return false;
	*drift = drift_measure(&before, model->encoding, &batch);
	return true;
}

static Outcome
update(Model *model, const Method *method, const Options *options, RowSource *source, bool erases)
{
	if (!can_take_changes(model, source))
		return OUTCOME_UNLISTED;

	Outcome outcome = method->style == METHOD_SUBTRACTS
						  ? subtract_changes(model, options, source)
						  : tune_network(model, method, options, source);

	/* Only training can leave room for them. */
	if (model->subjoins != NULL)
		model->subjoins = source->subjoins;
	for (int i = 0; i < model->encoding->ncolumns && erases; i++)
		column_erase_vanished(&model->encoding->columns[i]);
	if (outcome_has_model(outcome) && model->calibration != NULL)
		calibration_follow(model);
	return outcome;
}

Outcome
update_apply(Model *model, const Method *method, const Options *options, RowSource *source)
{
	return update(model, method, options, source, true);
}

Outcome
update_rehearse(Model *model, const Method *method, const Options *options, RowSource *source)
{
	return update(model, method, options, source, false);
}

const char *
outcome_reason(Outcome outcome)
{
	static const char *const reasons[] = {
		[OUTCOME_WORSE] = "the update made the model worse",
		[OUTCOME_REMEMBERS] = "the update had not forgotten the deleted rows",
		[OUTCOME_OUTGROWN] = "much of the table changed",
		[OUTCOME_UNLISTED] = "the join is too large to list its changes",
		[OUTCOME_INCONSISTENT] = "some changes were not captured",
	};

	return reasons[outcome];
}
