#include "models/tree/affinity.h"

#include <math.h>

#include "core/numeric.h"

#define LEAST_COLUMNS 32

/* Stronger pairs than a byte holds are mostly split on, or linked. */
#define CORRELATION_UNIT 512.0

/* Ranks from 0 to 1 have a standard deviation below 0.29. */
#define SPREAD_UNIT 880.0

/* Standard errors within which a correlation is taken for chance. */
#define LEAST_EVIDENCE 2

/* Cells that are looked at to judge how wide they are. */
#define PROBED_CELLS 512

static size_t
pairs_before(int column)
{
	return (size_t) column * (column - 1) / 2;
}

/* With as many cells as columns, they take a small part of the model. */
bool
affinities_are_wanted(int ncolumns, uint32_t ncells)
{
	return ncolumns >= LEAST_COLUMNS && ncells >= (uint32_t) ncolumns;
}

/* Writes each code's middle rank, from 0 to 1, and returns the variance of the rows' ranks. */
static double
rank_codes(const Column *column, int64_t rows, float *ranks)
{
	double below = 0;
	double variance = 0;

	for (Code code = 0; code < column->ncodes; code++)
	{
		double share = (double) column->counts[code] / (double) rows;

		ranks[code] = (float) (below + share / 2);
		variance += share * pow(ranks[code] - 0.5, 2);
		below += share;
	}
	return variance;
}

/* Half the mean squared difference between two rows of one cell. */
static double
variance_in_cells(const Division *division, int column, const float *ranks)
{
	double squares = 0;
	double weight = 0;

	for (uint32_t i = 0; i < division->ncells; i += division->ncells / PROBED_CELLS + 1)
	{
		const Members *cell = &division->cells[i];
		uint32_t half = cell->count / 2;
		uint32_t pairs = LESSER(half, LEAST_CELL_ROWS);

		for (uint32_t j = 0; j < pairs; j++)
		{
			double gap = ranks[rows_at(division->sample, cell->rows[j])[column]] -
						 ranks[rows_at(division->sample, cell->rows[half + j])[column]];

			squares += gap * gap / 2 * cell->count / pairs;
		}
		weight += cell->count;
	}
	return squares / weight;
}

Affinities
affinities_create(Host *host, const Division *division, const float *correlations, size_t width)
{
	const Encoding *encoding = division->encoding;
	Host *scratch = host->open_arena(host);
	float *ranks = HOST_ARRAY(scratch, float, encoding_most_codes(encoding));
	double *breadths = HOST_ARRAY(scratch, double, encoding->ncolumns);
	uint8_t *spreads = HOST_ARRAY(host, uint8_t, encoding->ncolumns);
	int8_t *kept = HOST_ARRAY(host, int8_t, pairs_before(encoding->ncolumns));
	double least = LEAST_EVIDENCE / sqrt((double) division->sample->count);

	for (int b = 0; b < encoding->ncolumns; b++)
	{
		double variance = rank_codes(&encoding->columns[b], encoding->rows, ranks);

		spreads[b] = (uint8_t) fmin(ceil(SPREAD_UNIT * sqrt(variance)), UINT8_MAX);
		breadths[b] = variance > 0 ? fmin(variance_in_cells(division, b, ranks) / variance, 1) : 0;
		for (int a = 0; a < b; a++)
		{
			double r = correlations[a * width + b] * breadths[a] * breadths[b];

			if (fabs(r) > least)
				kept[pairs_before(b) + a] =
					(int8_t) lrint(CLAMP(r * CORRELATION_UNIT, -INT8_MAX, INT8_MAX));
		}
	}
	scratch->close_arena(scratch);
	return (Affinities){encoding->ncolumns, spreads, kept};
}

double
affinities_rank(const Affinities *affinities, const ColumnFilter *filter, const int64_t *below,
				Code ncodes)
{
	double spread = affinities->spreads[filter->column] / SPREAD_UNIT;
	double passing = 0;
	double ranks = 0;

	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
	{
		double first = (double) below[LESSER(range->first, ncodes)];
		double end = (double) below[LESSER(range->end, ncodes)];

		passing += range->weight * (end - first);
		ranks += range->weight * (end - first) * (first + end) / 2;
	}
	return passing * spread > 0 ? (ranks / passing / (double) below[ncodes] - 0.5) / spread : 0;
}

double
affinities_correlation(const Affinities *affinities, int a, int b)
{
	return affinities->correlations[pairs_before(GREATER(a, b)) + LESSER(a, b)] / CORRELATION_UNIT;
}

size_t
affinities_size(const Affinities *affinities)
{
	return pairs_before(affinities->ncolumns) + affinities->ncolumns;
}

void
affinities_save(const Affinities *affinities, Writer *writer)
{
	write_varint(writer, affinities->ncolumns > 0);
	if (affinities->ncolumns == 0)
		return;
	write_array(writer, affinities->spreads, (size_t) affinities->ncolumns, 1);
	write_array(writer, affinities->correlations, pairs_before(affinities->ncolumns), 1);
}

Affinities
affinities_load(int ncolumns, Reader *reader)
{
	if (read_varint(reader, 1) == 0)
		return (Affinities){0};

	const uint8_t *spreads = read_bytes(reader, (size_t) ncolumns);

	return (Affinities){ncolumns, spreads,
						(const int8_t *) read_bytes(reader, pairs_before(ncolumns))};
}
