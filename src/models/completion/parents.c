/*
 * A parent does not say how many rows it is missing, only whether it is missing any.  Those that
 * are are taken to have equally many rows in truth, which is the less sure the more they have.
 */
#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/completion/gather.h"
#include "models/completion/keys.h"

/* How far uneven fan-out may move a feature's mean, in standard deviations. */
#define FAN_OUT_ERROR 0.13
#define LEAST_UNEVENNESS 0.05

#define LEAST_REPRESENTATIVES 10
#define MOST_DEVIATIONS 3.5
#define MOST_REPRESENTED_SHARE 0.9 /* of the observed rows */

/* The parents that stored rows have are known one by one, and the strangers by their moments. */
typedef struct Parents
{
	const Joining *joining;
	KeyTable table;
	Rows codes;        /* with a spare row at the end for strangers */
	uint8_t *features; /* likewise */
	bool *exists;
	double *rows;          /* observed, of each */
	Moments *strangers[2]; /* by whether they are complete */
} Parents;

static uint8_t *
features_of(const Parents *parents, int32_t number)
{
	return parents->features + (size_t) number * parents->joining->attributes->nfeatures;
}

static void
meet_parent(void *context, const Value *row)
{
	Parents *parents = context;
	const Joining *joining = parents->joining;
	const Neighbour *neighbour = joining->neighbour;
	bool is_complete = neighbour_says_complete(neighbour, row);
	int32_t number = key_table_find(&parents->table, key_of_row(neighbour, row, neighbour->keys));
	int32_t place = number != NO_NUMBER ? number : parents->table.count;

	attributes_encode(joining->attributes, row, rows_at(&parents->codes, place),
					  features_of(parents, place));
	if (number == NO_NUMBER)
	{
		moments_add(parents->strangers[is_complete], features_of(parents, place), 1);
		return;
	}
	parents->exists[number] = true;
	joining->testimony->is_complete[number] = is_complete;
}

/* A row without a parent has NULL in its columns, as in a left join. */
static void
copy_to_rows(Parents *parents)
{
	const Joining *joining = parents->joining;
	const Completion *completion = joining->model->state;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		int32_t *number = &joining->testimony->parent_of[row];
		const uint8_t *features = joining->attributes->means;

		if (*number == NO_NUMBER || !parents->exists[*number])
			*number = NO_NUMBER;
		else
		{
			features = features_of(parents, *number);
			parents->rows[*number] += completion->observed;
			memcpy(rows_at(&completion->rows, row) + joining->first_column,
				   rows_at(&parents->codes, *number), parents->codes.ncolumns * sizeof(Code));
		}
		memcpy(completion_features(completion, row) + joining->first_feature, features,
			   joining->attributes->nfeatures);
	}
}

typedef struct FanOut
{
	double parents;
	double rows;
	double squares;
} FanOut;

static FanOut
fan_out_of(const Parents *parents, bool is_complete)
{
	FanOut fan_out = {moments_weight(parents->strangers[is_complete])};

	for (int32_t i = 0; i < parents->table.count; i++)
		if (parents->exists[i] && parents->joining->testimony->is_complete[i] == is_complete)
		{
			fan_out.parents++;
			fan_out.rows += parents->rows[i];
			fan_out.squares += parents->rows[i] * parents->rows[i];
		}
	return fan_out;
}

static bool
complete_ones_look_different(const Parents *parents)
{
	const Attributes *attributes = parents->joining->attributes;
	Moments *complete = moments_create(parents->joining->scratch, attributes->nfeatures);

	moments_merge(complete, parents->strangers[true], 1);
	for (int32_t i = 0; i < parents->table.count; i++)
		if (parents->joining->testimony->is_complete[i])
			moments_add(complete, features_of(parents, i), 1);
	for (int term = 1; term < complete->nterms; term++)
	{
		double expected = attributes->means[term - 1] / FEATURE_UNIT;
		double gap = fabs(moments_mean(complete, term, 0) - expected) - 1 / FEATURE_UNIT;

		/* No feature varies more than a mark with its mean does. */
		if (gap > MOST_DEVIATIONS * sqrt(expected * (1 - expected) / moments_weight(complete)))
			return true;
	}
	return false;
}

/* Parents that are complete by luck have fewer rows than the average, if fan-out varies at all. */
static Marking
judge_marking(const Parents *parents)
{
	const Joining *joining = parents->joining;
	const Completion *completion = joining->model->state;
	FanOut complete = fan_out_of(parents, true);

	if (complete.parents < LEAST_REPRESENTATIVES ||
		complete.rows > MOST_REPRESENTED_SHARE * (double) joining->model->encoding->rows)
		return MARKED_BY_LUCK;

	double mean = complete.rows / complete.parents;
	double variance = complete.squares / complete.parents - mean * mean;
	double gap = fabs(mean - joining->testimony->fan_out);
	double error = sqrt(fmax(variance, 0) / complete.parents);

	if (gap > fmin(MOST_DEVIATIONS * error + 0.01 * mean, mean / 2) ||
		complete_ones_look_different(parents))
		return MARKED_BY_LUCK;
	return variance - mean * (completion->observed - 1) > LEAST_UNEVENNESS * mean * mean
			   ? MARKED_BLINDLY
			   : MARKED_SOMEHOW;
}

static void
testify(const Parents *parents, double missing)
{
	Testimony *testimony = parents->joining->testimony;

	/* If all are said to be complete, nothing tells which are not. */
	bool verdict = fan_out_of(parents, false).parents == 0;
	FanOut lacking = fan_out_of(parents, verdict);

	if (lacking.parents == 0)
		return;

	double rows_each = (lacking.rows + missing) / lacking.parents;

	moments_merge(testimony->missing, parents->strangers[verdict], GREATER(rows_each, 1));
	for (int32_t i = 0; i < parents->table.count; i++)
		if (parents->exists[i] && testimony->is_complete[i] == verdict)
			moments_add(testimony->missing, features_of(parents, i),
						GREATER(rows_each - parents->rows[i], 1));
	testimony->doubt =
		FAN_OUT_ERROR * FAN_OUT_ERROR * CLAMP(missing / lacking.parents - 1, LEAST_UNEVENNESS, 1) +
		1 / lacking.parents;
	testimony->fan_out = ((double) parents->joining->model->encoding->rows + missing) /
						 (double) parents->joining->attributes->encoding->rows;
	testimony->marking = judge_marking(parents);
}

void
join_parent(const Joining *joining)
{
	Host *scratch = joining->scratch;
	const Completion *completion = joining->model->state;
	const Attributes *attributes = joining->attributes;
	Testimony *testimony = joining->testimony;
	Parents parents = {joining, key_table_create(scratch, (int32_t) completion->rows.count)};

	testimony->parent_of = HOST_ARRAY(completion->gathered->host, int32_t, completion->rows.count);
	for (int64_t row = 0; row < completion->rows.count; row++)
		testimony->parent_of[row] = key_table_add(&parents.table, joining->keys[row]);

	size_t count = testimony->nparents = parents.table.count;

	testimony->is_complete = HOST_ARRAY(completion->gathered->host, bool, count);
	parents.codes = rows_allocate(scratch, (int64_t) count + 1, attributes->encoding->ncolumns);
	parents.features = HOST_ARRAY(scratch, uint8_t, (count + 1) * attributes->nfeatures);
	parents.exists = HOST_ARRAY(scratch, bool, count);
	parents.rows = HOST_ARRAY(scratch, double, count);
	for (size_t i = 0; i < COUNT_OF(parents.strangers); i++)
		parents.strangers[i] = moments_create(scratch, attributes->nfeatures);
	joining->neighbour->rows->scan(joining->neighbour->rows, meet_parent, &parents);
	copy_to_rows(&parents);
	testify(&parents, completion->gathered->missing);
}
