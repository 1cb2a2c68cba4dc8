#include "models/tree/copies.h"

#include <stdatomic.h>

#include "core/crew.h"
#include "core/lottery.h"
#include "core/numeric.h"
#include "models/model.h"

/* Of one test.  Rows of many columns are rarely copies, so fewer will do. */
#define DRAWN_ROWS 8192
#define DRAWN_CODES 131072
#define DRAWS_PER_TASK 256

#define HASHED_PER_TASK 4096

/* A table without equal rows is allowed this share of copies, or chance would stop it early. */
#define TOLERANCE 0.002

/* Of the odds of a copy: the test is noisy, and should err towards fewer. */
#define MARGIN 0.1

struct Originals
{
	Host *host;
	bool **is_shown; /* [ncolumns][ncodes] */
	const Rows *sample;
	uint32_t
		*prints; /* open addressing: 0, or part of a row's hash and a low bit set if it recurs */
	uint64_t slot_mask;
	double chance; /* the share of rows that equal another */
	Random random;
	uint64_t *hashes; /* of the sample's rows, until they are in `prints` */
};

/* Values that synthetic rows disguise must not keep a row from counting as a copy. */
static bool **
find_shown_codes(Host *scratch, const Encoding *encoding)
{
	bool **is_shown = HOST_ARRAY(scratch, bool *, encoding->ncolumns);

	for (int i = 0; i < encoding->ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];

		is_shown[i] = HOST_ARRAY(scratch, bool, column->ncodes);
		for (Code code = 0; code < column->ncodes; code++)
			is_shown[i][code] = column->counts[code] >= DEFAULT_CATEGORY_ROWS &&
								column->entries[code].kind != ENTRY_BIN;
	}
	return is_shown;
}

static uint64_t
visible_hash(const Originals *originals, const Code *codes)
{
	int ncolumns = originals->sample->ncolumns;
	Code visible[MAX_COLUMNS];

	for (int i = 0; i < ncolumns; i++)
		visible[i] = codes[i] * originals->is_shown[i][codes[i]];
	return row_hash(visible, ncolumns);
}

/* The slot of the row with that hash, or the free one where it would go. */
static uint32_t *
find_print(const Originals *originals, uint64_t hash, uint32_t *print)
{
	*print = ((uint32_t) (hash >> 32) | 2) & ~1U;
	for (;; hash++)
	{
		uint32_t *slot = &originals->prints[hash & originals->slot_mask];

		if (*slot == 0 || (*slot & ~1U) == *print)
			return slot;
	}
}

static void
hash_rows(void *context, int64_t first, int64_t end, int thread)
{
	const Originals *originals = context;

	for (int64_t row = first; row < end; row++)
		originals->hashes[row] = visible_hash(originals, rows_at(originals->sample, row));
}

Originals *
originals_create(Host *scratch, const Encoding *encoding, const Rows *sample)
{
	Originals *originals = HOST_NEW(scratch, Originals);
	uint64_t nslots = 2;
	int64_t recurring = 0;

	while (nslots < 2 * (uint64_t) sample->count)
		nslots *= 2;
	*originals = (Originals){scratch, find_shown_codes(scratch, encoding), sample,
							 HOST_ARRAY(scratch, uint32_t, nslots), nslots - 1};
	originals->hashes = HOST_ARRAY(scratch, uint64_t, sample->count);
	crew_cover(scratch, sample->count, HASHED_PER_TASK, hash_rows, originals);
	for (int64_t row = 0; row < sample->count; row++)
	{
		uint32_t print;
		uint32_t *slot = find_print(originals, originals->hashes[row], &print);

		if (*slot != 0)
			recurring += 2 - (*slot & 1);
		*slot = print | (*slot != 0);
	}
	originals->chance = (double) recurring / (double) sample->count;
	scratch->release(scratch, originals->hashes);
	return originals;
}

typedef struct Drawing
{
	const Originals *originals;
	const Members *cells;
	uint32_t ncells;
	double *below; /* [ncells + 1] rows */
	int draws;
	atomic_int copies;
} Drawing;

static void
draw_rows(void *context, int64_t first, int64_t end, int thread)
{
	Drawing *drawing = context;
	const Originals *originals = drawing->originals;
	const Rows *sample = originals->sample;
	Random random = originals->random;
	int copies = 0;

	random_skip(&random, (uint64_t) first * sample->ncolumns);
	for (int64_t draw = first; draw < end; draw++)
	{
		double place = ((double) draw + 0.5) / drawing->draws;
		const Members *cell =
			&drawing->cells[lottery_pick(drawing->below, 0, drawing->ncells, place)];
		Code codes[MAX_COLUMNS];
		uint32_t print;

		for (int i = 0; i < sample->ncolumns; i++)
			codes[i] = rows_at(sample, cell->rows[random_below(&random, cell->count)])[i];
		copies += *find_print(originals, visible_hash(originals, codes), &print) != 0;
	}
	drawing->copies += copies;
}

bool
cells_copy_rows(Originals *originals, const Members *cells, uint32_t ncells)
{
	Host *host = originals->host;
	int ncolumns = originals->sample->ncolumns;
	Drawing drawing = {originals, cells, ncells, HOST_ARRAY(host, double, ncells + 1),
					   LESSER(DRAWN_ROWS, DRAWN_CODES / ncolumns)};
	double chance = originals->chance;

	for (uint32_t i = 0; i < ncells; i++)
		drawing.below[i + 1] = drawing.below[i] + cells[i].count;
	crew_cover(host, drawing.draws, DRAWS_PER_TASK, draw_rows, &drawing);
	random_skip(&originals->random, (uint64_t) drawing.draws * ncolumns);
	host->release(host, drawing.below);
	return drawing.copies > drawing.draws * (chance - MARGIN * chance * (1 - chance) + TOLERANCE);
}
