#include "models/completion/attributes.h"

#include <math.h>

#define MOST_MARKS 7 /* of a column */
#define LEAST_MARKED_SHARE 0.03

/* Each code's middle rank among the rows that are not NULL; NULL itself lies halfway. */
static uint8_t *
ranks_of(Host *host, const Column *column, int64_t rows)
{
	uint8_t *ranks = HOST_ARRAY(host, uint8_t, column->ncodes);
	double known = (double) (rows - column->counts[NULL_CODE]);
	double below = 0;

	ranks[NULL_CODE] = UINT8_MAX / 2;
	for (Code code = NULL_CODE + 1; code < column->ncodes && known > 0; code++)
	{
		double count = (double) column->counts[code];

		ranks[code] = (uint8_t) lround(FEATURE_UNIT * (below + count / 2) / known);
		below += count;
	}
	return ranks;
}

/* Marks the most frequent code after `skipped` others, or returns NULL. */
static uint8_t *
mark_of(Host *host, const Column *column, int64_t rows, int skipped)
{
	Code ncodes = column->spec.scale == SCALE_NONE ? column->ncodes : NULL_CODE + 1;
	double least = LEAST_MARKED_SHARE * (double) rows;

	for (Code code = 0; code < ncodes; code++)
	{
		int64_t count = column->counts[code];
		int ahead = 0;

		if ((double) count <= least || (double) (rows - count) <= least)
			continue;
		for (Code other = 0; other < ncodes; other++)
			ahead +=
				column->counts[other] > count || (column->counts[other] == count && other < code);
		if (ahead == skipped)
		{
			uint8_t *marks = HOST_ARRAY(host, uint8_t, column->ncodes);

			marks[code] = UINT8_MAX;
			return marks;
		}
	}
	return NULL;
}

static void
add_feature(Attributes *attributes, int index, uint8_t *by_code)
{
	const Column *column = &attributes->encoding->columns[index];
	double sum = 0;

	for (Code code = 0; code < column->ncodes; code++)
		sum += (double) column->counts[code] * by_code[code];
	attributes->means[attributes->nfeatures] =
		(uint8_t) lround(sum / (double) attributes->encoding->rows);
	attributes->columns[attributes->nfeatures] = index;
	attributes->by_code[attributes->nfeatures++] = by_code;
}

Attributes *
attributes_plan(Host *host, Encoding *encoding, const Neighbour *neighbour, int most)
{
	Attributes *attributes = HOST_NEW(host, Attributes);

	attributes->encoding = encoding;
	for (int round = 0; round < MOST_MARKS && encoding->rows > 0; round++)
		for (int i = 0; i < encoding->ncolumns && attributes->nfeatures < most; i++)
		{
			const Column *column = &encoding->columns[i];
			bool ranked = column->spec.scale != SCALE_NONE;
			uint8_t *by_code;

			if (neighbour->is_bookkeeping[i])
				continue;
			by_code = ranked && round == 0 ? ranks_of(host, column, encoding->rows)
										   : mark_of(host, column, encoding->rows, round - ranked);
			if (by_code != NULL)
				add_feature(attributes, i, by_code);
		}
	return attributes;
}

void
attributes_encode(const Attributes *attributes, const Value *row, Code *codes, uint8_t *features)
{
	encoding_encode_row(attributes->encoding, row, codes);
	for (int i = 0; i < attributes->nfeatures; i++)
		features[i] = attributes->by_code[i][codes[attributes->columns[i]]];
}
