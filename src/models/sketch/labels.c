#include "models/sketch/labels.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"

/* Rows, then the sums of their values and squares as far as the aggregate needs them. */
#define MAX_SUMS 3

#define BLOCK_ROWS 1024

struct Labeller
{
	Host *host;
	const Sketch *sketch;
	const Rows *rows;
	Frame frame;
	double rows_per_row; /* of the table, for one of the sample */
	int nsums;
	uint32_t count;  /* of the rows that have a value */
	uint32_t *order; /* [count] those rows, by ascending value for a median */
	double *values;  /* [the measure's ncodes], in the frame's units */

	/* One family's grid.  Along each axis, place i has the rows between cuts i - 1 and i. */
	const Family *family;
	size_t strides[MAX_FILTERED + 1];
	uint32_t *offsets[MAX_FILTERED]; /* [ncodes] a code's place times the axis's stride */
	double *cells;
	double *totals;
};

static Code
measure_code(const Labeller *labeller, uint32_t row)
{
	int measure = labeller->sketch->specialty.measure;

	return measure != NO_MEASURE ? rows_at(labeller->rows, row)[measure] : NULL_CODE;
}

static bool
wants_median(const Labeller *labeller)
{
	return labeller->sketch->specialty.aggregate == AGGREGATE_MEDIAN;
}

/* A counting sort by the measure's slot. */
static void
sort_rows(Labeller *labeller)
{
	Host *host = labeller->host;
	const Profile *profile = &labeller->sketch->profiles[labeller->sketch->specialty.measure];
	uint32_t *starts = HOST_ARRAY(host, uint32_t, profile->nslots + 1);
	uint32_t *sorted = HOST_ARRAY(host, uint32_t, labeller->count);

	for (uint32_t i = 0; i < labeller->count; i++)
		starts[profile->slots[measure_code(labeller, labeller->order[i])] + 1]++;
	for (uint32_t slot = 0; slot < profile->nslots; slot++)
		starts[slot + 1] += starts[slot];
	for (uint32_t i = 0; i < labeller->count; i++)
		sorted[starts[profile->slots[measure_code(labeller, labeller->order[i])]]++] =
			labeller->order[i];
	host->release(host, labeller->order);
	labeller->order = sorted;
}

Labeller *
labeller_start(Host *host, const Sketch *sketch, const Encoding *encoding, const Rows *rows)
{
	Labeller *labeller = HOST_NEW(host, Labeller);
	int measure = sketch->specialty.measure;
	Code ncodes = measure != NO_MEASURE ? encoding->columns[measure].ncodes : 1;
	bool *counts = HOST_ARRAY(host, bool, ncodes);
	Code most_codes = encoding_most_codes(encoding);

	*labeller = (Labeller){host,
						   sketch,
						   rows,
						   coding_frame(sketch),
						   (double) encoding->rows / (double) GREATER(rows->count, 1),
						   .order = HOST_ARRAY(host, uint32_t, rows->count),
						   .values = HOST_ARRAY(host, double, ncodes)};
	labeller->nsums = wants_median(labeller) ? 1 : coding_outputs(sketch);
	labeller->cells = HOST_ARRAY(host, double, (size_t) MAX_CELLS * labeller->nsums);
	labeller->totals = HOST_ARRAY(host, double, (size_t) MAX_CELLS * labeller->nsums);
	for (Code code = 0; code < ncodes; code++)
	{
		double value;

		counts[code] = coding_value(sketch, encoding, code, &value);
		labeller->values[code] = (value - labeller->frame.centre) / labeller->frame.scale;
	}
	for (uint32_t row = 0; row < rows->count; row++)
		if (counts[measure_code(labeller, row)])
			labeller->order[labeller->count++] = row;
	if (wants_median(labeller))
		sort_rows(labeller);
	for (int i = 0; i < MAX_FILTERED; i++)
		labeller->offsets[i] = HOST_ARRAY(host, uint32_t, most_codes);
	return labeller;
}

static size_t
grid_size(const Labeller *labeller)
{
	return labeller->strides[labeller->family->ncolumns];
}

static void
start_grid(Labeller *labeller, const Family *family)
{
	labeller->family = family;
	labeller->strides[0] = labeller->nsums;
	for (int i = 0; i < family->ncolumns; i++)
	{
		const Profile *profile = &labeller->sketch->profiles[family->columns[i]];

		for (int place = 1; place < family->ncuts[i]; place++)
			for (uint32_t slot = family->cuts[i][place - 1]; slot < family->cuts[i][place]; slot++)
				labeller->offsets[i][profile->codes[slot]] =
					(uint32_t) (place * labeller->strides[i]);
		labeller->strides[i + 1] = labeller->strides[i] * family->ncuts[i];
	}
	memset(labeller->cells, 0, grid_size(labeller) * sizeof(double));
}

static void
add_rows(const Labeller *labeller, const uint32_t *rows, uint32_t count)
{
	const Family *family = labeller->family;
	size_t width = labeller->rows->ncolumns;
	uint32_t cells[BLOCK_ROWS];

	for (uint32_t left = count; left > 0; left -= count, rows += count)
	{
		count = LESSER(left, BLOCK_ROWS);
		memset(cells, 0, sizeof(cells));
		for (int axis = 0; axis < family->ncolumns; axis++)
		{
			const Code *codes = labeller->rows->codes + family->columns[axis];

			for (uint32_t i = 0; i < count; i++)
				cells[i] += labeller->offsets[axis][codes[rows[i] * width]];
		}
		for (uint32_t i = 0; i < count; i++)
		{
			double *sums = labeller->cells + cells[i];
			double value =
				labeller->nsums > 1 ? labeller->values[measure_code(labeller, rows[i])] : 0;

			sums[0]++;
			if (labeller->nsums > 1)
				sums[1] += value;
			if (labeller->nsums > 2)
				sums[2] += value * value;
		}
	}
}

VECTORIZED static void
accumulate(const Labeller *labeller)
{
	double *totals =
		memcpy(labeller->totals, labeller->cells, grid_size(labeller) * sizeof(double));

	for (int axis = 0; axis < labeller->family->ncolumns; axis++)
	{
		size_t stride = labeller->strides[axis];
		size_t length = labeller->strides[axis + 1];

		for (double *line = totals; line < totals + grid_size(labeller); line += length)
			for (size_t i = stride; i < length; i++)
				line[i] += line[i - stride];
	}
}

static void
sum_box(const Labeller *labeller, const Member *member, double sums[MAX_SUMS])
{
	int naxes = labeller->family->ncolumns;

	memset(sums, 0, MAX_SUMS * sizeof(double));
	for (unsigned lower = 0; lower < 1U << naxes; lower++)
	{
		const double *corner = labeller->totals;
		double sign = __builtin_parity(lower) ? -1 : 1;

		for (int axis = 0; axis < naxes; axis++)
			corner += member->ends[axis][1 - ((lower >> axis) & 1)] * labeller->strides[axis];
		for (int i = 0; i < labeller->nsums; i++)
			sums[i] += sign * corner[i];
	}
}

/* Half the values of the member's middle two rows, as far as they are among these. */
static double
middle_values(const Labeller *labeller, const Member *member, const uint32_t *rows, uint32_t count,
			  uint32_t seen, uint32_t total)
{
	const Family *family = labeller->family;
	double sum = 0;

	for (uint32_t i = 0; i < count && seen <= total / 2; i++)
	{
		const Code *codes = rows_at(labeller->rows, rows[i]);
		bool inside = true;

		for (int axis = 0; axis < family->ncolumns; axis++)
		{
			size_t offset = labeller->offsets[axis][codes[family->columns[axis]]];

			inside &= (offset > member->ends[axis][0] * labeller->strides[axis]) &
					  (offset <= member->ends[axis][1] * labeller->strides[axis]);
		}
		if (inside && seen >= (total - 1) / 2)
			sum += labeller->values[measure_code(labeller, rows[i])] * (total % 2 == 1 ? 1 : 0.5);
		seen += inside;
	}
	return sum;
}

/*
 * Fills the grid again, a run of the sorted rows at a time.  A member reads only the run in which
 * its count passes half.  The runs' length balances that reading against accumulating.
 */
static void
find_medians(Labeller *labeller, Result *results)
{
	const Family *family = labeller->family;
	uint32_t length = 1 + (uint32_t) sqrt((double) labeller->count * (double) grid_size(labeller) /
										  family->count);
	uint32_t seen[MAX_MEMBERS] = {0};

	memset(labeller->cells, 0, grid_size(labeller) * sizeof(double));
	for (uint32_t first = 0; first < labeller->count; first += length)
	{
		uint32_t count = LESSER(length, labeller->count - first);

		host_check(labeller->host);
		add_rows(labeller, labeller->order + first, count);
		accumulate(labeller);
		for (int i = 0; i < family->count; i++)
		{
			uint32_t total = (uint32_t) results[i].rows;
			double sums[MAX_SUMS];

			if (total == 0 || seen[i] > total / 2)
				continue;
			sum_box(labeller, &family->members[i], sums);
			if ((uint32_t) sums[0] > GREATER(seen[i], (total - 1) / 2))
				results[i].value += middle_values(labeller, &family->members[i],
												  labeller->order + first, count, seen[i], total);
			seen[i] = (uint32_t) sums[0];
		}
	}
}

void
labeller_label(Labeller *labeller, const Family *family, Result *results)
{
	Frame frame = labeller->frame;

	host_check(labeller->host);
	start_grid(labeller, family);
	add_rows(labeller, labeller->order, labeller->count);
	accumulate(labeller);
	for (int i = 0; i < family->count; i++)
	{
		double sums[MAX_SUMS];

		sum_box(labeller, &family->members[i], sums);

		double mean = sums[1] / GREATER(sums[0], 1);

		results[i] =
			(Result){sums[0], mean, sqrt(GREATER(sums[2] / GREATER(sums[0], 1) - mean * mean, 0))};
	}
	if (wants_median(labeller))
		find_medians(labeller, results);
	for (Result *result = results; result < results + family->count; result++)
		*result =
			(Result){result->rows * labeller->rows_per_row,
					 frame.centre + result->value * frame.scale, result->deviation * frame.scale};
}
