#include "models/sketch/answers.h"

#include <math.h>
#include <stdio.h>

#include "core/numeric.h"
#include "models/sketch/partition.h"
#include "models/sketch/passage.h"

#define PHRASE_BYTES 160

/* Profiles are merged in floating point, and deviations stored as floats. */
#define ROUNDING 1e-6

/* One call's work. */
typedef struct Inquiry
{
	Host *scratch;
	const Sketch *sketch;
	Pending *pending;
	int npassages;
	Passage
		passages[MAX_SKETCH_COLUMNS]; /* of the columns that leave out some of the model's rows */
	double most_rows;

	const Leaf *leaf; /* NULL if the profiles answer */
	float outputs[MAX_OUTPUTS];

	/* The pending rows that pass: in all, and by the measure's code unless none is pending */
	Scatter inserted;
	Scatter deleted;
	Partial *changes;

	/* Of the measure */
	const Column *column;
	float *weights; /* [ncodes] as its own filter lets them through */
	double least;
	double greatest;
	double blur; /* the standard deviation within its bins */
} Inquiry;

static const char *
not_trained_for(Host *scratch, const char *what)
{
	char *phrase = HOST_ARRAY(scratch, char, PHRASE_BYTES);

	snprintf(phrase, PHRASE_BYTES, "was not trained for %s", what);
	return phrase;
}

static bool
needs_network(const Inquiry *inquiry)
{
	const Specialty *specialty = &inquiry->sketch->specialty;

	return inquiry->npassages > 1 ||
		   (inquiry->npassages == 1 && specialty->aggregate == AGGREGATE_MEDIAN &&
			inquiry->passages[0].span.column != specialty->measure);
}

static const char *
find_objection(const Inquiry *inquiry)
{
	const Sketch *sketch = inquiry->sketch;
	ColumnSet set = 0;
	char what[PHRASE_BYTES / 2];

	for (const Passage *passage = inquiry->passages;
		 passage < inquiry->passages + inquiry->npassages; passage++)
	{
		if (passage->is_unknown || (passage->objection != NULL && needs_network(inquiry)))
			return not_trained_for(inquiry->scratch, passage->objection);
		set |= 1U << passage->span.column;
	}
	if (!needs_network(inquiry) || inquiry->npassages <= sketch->most_filtered)
		return NULL;
	for (uint32_t i = 0; i < sketch->nsets; i++)
		if ((set & ~sketch->sets[i]) == 0 && inquiry->npassages <= MAX_FILTERED)
			return NULL;
	if (sketch->most_filtered == 0)
		return not_trained_for(inquiry->scratch,
							   "these columns: no filter of its workload has them all");
	snprintf(what, sizeof(what), "filters on more than %d column%s", sketch->most_filtered,
			 sketch->most_filtered > 1 ? "s" : "");
	return not_trained_for(inquiry->scratch, what);
}

/* Returns the box for pending rows. */
static Box
read_box(Inquiry *inquiry, const Box *box)
{
	ColumnFilter *filters = HOST_ARRAY(inquiry->scratch, ColumnFilter, box->nfilters);

	for (int i = 0; i < box->nfilters; i++)
	{
		Passage passage = passage_of(inquiry->scratch, inquiry->pending, &box->filters[i]);

		filters[i] = passage.filter;
		inquiry->most_rows = LESSER(inquiry->most_rows, passage.most_rows);
		if (!passage.is_everything)
			inquiry->passages[inquiry->npassages++] = passage;
	}
	return (Box){box->nfilters, filters};
}

/* False if rows that may pass hold a number that cannot be aggregated. */
static bool
read_measure(Inquiry *inquiry, const Box *box)
{
	const Column *column = inquiry->column;
	double squares = 0;
	double rows = 0;

	inquiry->weights = filter_new_weights(
		inquiry->scratch, box_filter(box, inquiry->sketch->specialty.measure), column->ncodes);
	inquiry->least = INFINITY;
	inquiry->greatest = -INFINITY;
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
	{
		double low;
		double high;

		if (column->counts[code] <= 0 || inquiry->weights[code] == 0)
			continue;
		column_extent(column, code, &low, &high);
		if (!(low >= -MOST_MEASURE && high <= MOST_MEASURE))
			return false;
		inquiry->least = LESSER(inquiry->least, low);
		inquiry->greatest = GREATER(inquiry->greatest, high);
		squares += (double) column->counts[code] * (high - low) * (high - low) / 12;
		rows += (double) column->counts[code];
	}
	inquiry->blur = rows > 0 ? sqrt(squares / rows) : 0;
	return true;
}

static void
read_changes(Inquiry *inquiry, const Box *box)
{
	bool has_values = sketch_has_values(inquiry->sketch);
	int measure = inquiry->sketch->specialty.measure;
	Code ncodes = measure != NO_MEASURE ? inquiry->column->ncodes : 1;
	uint32_t *labels = HOST_ARRAY(inquiry->scratch, uint32_t, ncodes);
	Key key = {measure, ncodes, labels};

	for (Code code = 0; code < ncodes; code++)
		labels[code] = code != NULL_CODE ? code : NO_LABEL;
	inquiry->changes = HOST_ARRAY(inquiry->scratch, Partial, ncodes);
	pending_tabulate(
		inquiry->pending,
		&(Question){box, measure != NO_MEASURE, &key, has_values ? measure : NO_MEASURE},
		inquiry->changes);
	for (const Partial *change = inquiry->changes; change < inquiry->changes + ncodes; change++)
	{
		Scatter *side = change->rows > 0 ? &inquiry->inserted : &inquiry->deleted;

		if (change->rows != 0 && fabs(change->sum / change->rows) <= MOST_MEASURE)
			*side = scatter_merge(*side, (Scatter){fabs(change->rows), change->sum / change->rows});
	}
}

static RangeQuery
query_with(const Inquiry *inquiry, Cuts cuts)
{
	RangeQuery query = {inquiry->npassages};

	for (int i = 0; i < query.nspans; i++)
	{
		query.spans[i] = inquiry->passages[i].core;
		query.spans[i].moments = inquiry->passages[i].moments[cuts];
	}
	return query;
}

static bool
has_trained_rows(const Inquiry *inquiry, Cuts cuts)
{
	for (int i = 0; i < inquiry->npassages; i++)
		if (inquiry->passages[i].moments[cuts].rows == 0)
			return false;
	return true;
}

/* Networks know whole bins only.  What they say of those is applied to the shares that pass. */
static bool
ask_network(Inquiry *inquiry)
{
	const Sketch *sketch = inquiry->sketch;
	RangeQuery query = query_with(inquiry, CUTS_IN);
	float inputs[MAX_INPUTS];

	if (sketch->nleaves == 0)
		return false;
	coding_place(sketch, &query, inputs);
	inquiry->leaf = &sketch->leaves[partition_find(sketch, inputs)];
	coding_describe(sketch, inquiry->leaf->frame, &query, inputs);
	regressor_apply(&inquiry->leaf->network, inputs, inquiry->outputs);
	return parameters_are_finite(inquiry->outputs, MAX_OUTPUTS);
}

/* The rows as the model has them, with `errors` added to the network's outputs. */
static Result
trained_result(const Inquiry *inquiry, Cuts cuts, const float errors[MAX_OUTPUTS])
{
	const Profile *profile = &inquiry->sketch->profiles[0];
	float outputs[MAX_OUTPUTS];

	if (!has_trained_rows(inquiry, cuts))
		return (Result){0};
	if (inquiry->leaf == NULL)
	{
		Scatter moments = inquiry->npassages > 0 ? inquiry->passages[0].moments[cuts]
												 : profile_between(profile, 0, profile->nslots);

		return (Result){moments.rows, moments.mean, scatter_deviation(moments)};
	}

	RangeQuery query = query_with(inquiry, cuts);

	for (int i = 0; i < MAX_OUTPUTS; i++)
		outputs[i] = inquiry->outputs[i] + errors[i];
	return coding_decode(inquiry->sketch, inquiry->leaf->frame, &query, outputs);
}

/* How many of the model's rows that pass lie in the measure's slots up to this one. */
static double
trained_rows_through(const Inquiry *inquiry, Result trained, uint32_t slot, double before)
{
	const Profile *profile = &inquiry->sketch->profiles[inquiry->sketch->specialty.measure];

	if (inquiry->leaf == NULL)
		return trained.rows > 0 ? before + profile_at(profile, slot)->rows *
											   inquiry->weights[profile->codes[slot]]
								: 0;

	/* They are taken to lie evenly around their median, as widely as their deviation says. */
	double width = sqrt(12) * trained.deviation + ROUNDING;
	double share = (profile_position(profile, slot + 1) - trained.value) / width + 0.5;

	return trained.rows * CLAMP(share, 0, 1);
}

/* Walks up the measure's values until half of the rows are behind.  It picks only held values. */
static double
median_of(const Inquiry *inquiry, Result trained, double rows)
{
	const Column *column = inquiry->column;
	const Profile *profile = &inquiry->sketch->profiles[inquiry->sketch->specialty.measure];
	Code *codes = profile->codes;
	uint32_t count = inquiry->changes != NULL ? codes_in_order(inquiry->scratch, column, &codes)
											  : profile->nslots;
	double of_trained = 0;
	double of_changes = 0;
	double lower = NAN;
	double value = inquiry->greatest;

	for (const Code *code = codes; code < codes + count; code++)
	{
		if (profile_slot(profile, *code) != NO_SLOT)
			of_trained = trained_rows_through(inquiry, trained, profile->slots[*code], of_trained);
		if (inquiry->changes != NULL)
			of_changes += inquiry->changes[*code].rows;
		if (*code == NULL_CODE || column->counts[*code] <= 0 || inquiry->weights[*code] == 0)
			continue;
		value = column_mean(column, *code);
		if (isnan(lower) && of_trained + of_changes >= rows / 2)
			lower = value;
		if (of_trained + of_changes > rows / 2)
			break;
	}
	return isnan(lower) ? value : lower / 2 + value / 2;
}

/* The aggregate of the model's rows and the pending ones, or NaN for SQL's NULL. */
static double
conclude(const Inquiry *inquiry, Result trained, double *rows)
{
	Aggregate aggregate = inquiry->sketch->specialty.aggregate;

	/* Rows that were deleted were there, whatever the network says. */
	trained.rows = GREATER(trained.rows, inquiry->deleted.rows);

	Scatter kept = scatter_merge((Scatter){trained.rows, trained.value,
										   trained.rows * trained.deviation * trained.deviation},
								 scatter_scale(inquiry->deleted, -1));

	kept.mean = fmin(fmax(kept.mean, inquiry->least), inquiry->greatest);
	kept.squares = fmax(kept.squares, 0);

	Scatter all = scatter_merge(kept.rows >= 0.5 ? kept : (Scatter){0}, inquiry->inserted);

	*rows = LESSER(all.rows * model_scale(inquiry->pending->model), inquiry->most_rows);
	if (aggregate == AGGREGATE_COUNT)
		return round(*rows);
	if (round(*rows) < (aggregate == AGGREGATE_STDDEV ? 2 : 1) ||
		inquiry->least > inquiry->greatest)
		return NAN;
	if (aggregate == AGGREGATE_STDDEV)
		return fmin(sqrt(all.squares / (all.rows - 1)),
					(inquiry->greatest - inquiry->least) * M_SQRT1_2);
	if (aggregate == AGGREGATE_MEDIAN)
		return median_of(inquiry, trained, all.rows);
	return aggregate == AGGREGATE_SUM ? round(*rows) * all.mean : all.mean;
}

/* What bins hide of a value, by Chebyshev's inequality: its place in one, and which rows pass. */
static double
error_from_bins(const Inquiry *inquiry, double rows, double confidence)
{
	Aggregate aggregate = inquiry->sketch->specialty.aggregate;
	double deviations = 1 / sqrt(1 - confidence);
	double variance = rows * inquiry->blur * inquiry->blur;

	if (aggregate == AGGREGATE_COUNT)
		return 0;
	if (aggregate == AGGREGATE_MEDIAN)
		return deviations * inquiry->blur;
	for (const Passage *passage = inquiry->passages;
		 passage < inquiry->passages + inquiry->npassages; passage++)
	{
		const Scatter *in = &passage->moments[CUTS_IN];

		if (in->rows > 0)
			variance +=
				rows * (1 - passage->moments[CUTS_OUT].rows / in->rows) * in->squares / in->rows;
	}
	return deviations * sqrt(variance) / (aggregate == AGGREGATE_SUM ? 1 : GREATER(rows, 1));
}

/* What chance does to the sample of a large join, by the same inequality. */
static double
error_from_sampling(const Inquiry *inquiry, double rows, double confidence)
{
	Aggregate aggregate = inquiry->sketch->specialty.aggregate;
	double scale = model_scale(inquiry->pending->model);
	double sampled = rows / scale + 1;
	double deviations = scale > 1 ? sqrt(sampled / (1 - confidence)) : 0;

	if (aggregate == AGGREGATE_COUNT)
		return deviations * scale;
	if (aggregate == AGGREGATE_SUM)
		return deviations * scale * fmax(fabs(inquiry->least), fabs(inquiry->greatest));
	return deviations / sampled * (inquiry->greatest - inquiry->least) / 2;
}

/* Spans the answers with fewer and more rows, each with a lower and a higher value. */
static void
set_bounds(const Inquiry *inquiry, double rows, double confidence, DirectAnswer *answer)
{
	double chance = error_from_sampling(inquiry, rows, confidence);
	double slack = error_from_bins(inquiry, rows, confidence) + chance;
	int level = 0;

	while (level < ERROR_LEVELS && error_levels[level] < confidence)
		level++;
	answer->has_bounds = true;
	answer->low = answer->high = answer->number;
	for (int corner = 0; corner < 4; corner++)
	{
		float errors[MAX_OUTPUTS] = {0};

		for (int i = 0; i < coding_outputs(inquiry->sketch) && inquiry->leaf != NULL; i++)
		{
			float error = level < ERROR_LEVELS ? inquiry->leaf->errors[i][level] : INFINITY;

			errors[i] = corner & (i == OUTPUT_ROWS ? 1 : 2) ? error : -error;
			slack = isinf(error) ? INFINITY : slack;
		}

		double number = conclude(
			inquiry, trained_result(inquiry, corner & 1 ? CUTS_IN : CUTS_OUT, errors), &rows);

		/* A sum of no rows is NULL, but lies next to 0. */
		if (isnan(number) && inquiry->sketch->specialty.aggregate == AGGREGATE_SUM)
			number = 0;
		answer->low = fmin(answer->low, number);
		answer->high = fmax(answer->high, number);
	}
	if (!sketch_has_values(inquiry->sketch))
	{
		answer->low = fmax(floor(answer->low - chance), 0);
		answer->high = ceil(answer->high + chance);
		return;
	}
	answer->low -= slack + ROUNDING * fabs(answer->low);
	answer->high += slack + ROUNDING * fabs(answer->high);
}

const char *
sketch_answer(Host *scratch, Pending *pending, Filter filter, double confidence,
			  DirectAnswer *answer)
{
	const Sketch *sketch = pending->model->state;
	Inquiry inquiry = {scratch, sketch, pending, .most_rows = (double) pending->encoding->rows};
	const char *objection;
	double rows;

	if (filter.nboxes > 1)
		return not_trained_for(scratch, "OR between columns");
	if (sketch->specialty.measure != NO_MEASURE)
		inquiry.column = &pending->encoding->columns[sketch->specialty.measure];

	Box box = filter.nboxes > 0 ? read_box(&inquiry, filter.boxes) : (Box){0};

	if ((objection = find_objection(&inquiry)) != NULL)
		return objection;
	if (filter.nboxes == 0 || inquiry.most_rows <= 0)
	{
		*answer = (DirectAnswer){.is_null = sketch_has_values(sketch),
								 .has_bounds = !sketch_has_values(sketch)};
		return NULL;
	}
	if (sketch_has_values(sketch) && !read_measure(&inquiry, &box))
		return not_trained_for(scratch,
							   "a measure that holds NaN, an infinity or a number past 1e30");
	if (needs_network(&inquiry) && has_trained_rows(&inquiry, CUTS_IN) && !ask_network(&inquiry))
		return not_trained_for(scratch, "this filter");
	if (pending->count > 0)
		read_changes(&inquiry, &box);
	answer->number =
		conclude(&inquiry, trained_result(&inquiry, CUTS_SHARED, (float[MAX_OUTPUTS]){0}), &rows);
	answer->is_null = isnan(answer->number);
	if (confidence > 0 && !answer->is_null)
		set_bounds(&inquiry, rows, confidence, answer);
	return NULL;
}
