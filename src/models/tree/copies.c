#include "models/tree/copies.h"

#include "core/lottery.h"
#include "core/numeric.h"
#include "models/model.h"

/* Of one test.  Rows of many columns are rarely copies, so fewer will do. */
#define DRAWN_ROWS 8192
#define DRAWN_CODES 131072

/* A table without equal rows is allowed this share of copies, or chance would stop it early. */
#define TOLERANCE 0.002

/* Of the odds of a copy: the test is noisy, and should err towards fewer. */
#define MARGIN 0.1

struct Originals
{
	Host *host;
	const Encoding *encoding;
	const Rows *sample;
	uint32_t
		*prints; /* open addressing: 0, or part of a row's hash and a low bit set if it recurs */
	uint64_t slot_mask;
	double chance; /* the share of rows that equal another */
	Random random;
};

/* Values that synthetic rows disguise must not keep a row from counting as a copy. */
static uint64_t
visible_hash(const Encoding *encoding, const Code *codes)
{
	Code visible[MAX_COLUMNS];

	for (int i = 0; i < encoding->ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];
		bool is_shown = column->counts[codes[i]] >= DEFAULT_CATEGORY_ROWS &&
						(!column->binned || column->entries[codes[i]].kind != ENTRY_BIN);

		visible[i] = is_shown ? codes[i] : NULL_CODE;
	}
	return row_hash(visible, encoding->ncolumns);
}

/* The row's slot, or the free one where it would go. */
static uint32_t *
find_print(const Originals *originals, const Code *codes, uint32_t *print)
{
	uint64_t hash = visible_hash(originals->encoding, codes);

	*print = ((uint32_t) (hash >> 32) | 2) & ~1U;
	for (;; hash++)
	{
		uint32_t *slot = &originals->prints[hash & originals->slot_mask];

		if (*slot == 0 || (*slot & ~1U) == *print)
			return slot;
	}
}

Originals *
originals_create(Host *scratch, const Encoding *encoding, const Rows *sample)
{
	Originals *originals = HOST_NEW(scratch, Originals);
	uint64_t nslots = 2;
	int64_t recurring = 0;

	while (nslots < 2 * (uint64_t) sample->count)
		nslots *= 2;
	*originals =
		(Originals){scratch, encoding, sample, HOST_ARRAY(scratch, uint32_t, nslots), nslots - 1};
	for (int64_t row = 0; row < sample->count; row++)
	{
		uint32_t print;
		uint32_t *slot = find_print(originals, rows_at(sample, row), &print);

		if (*slot != 0)
			recurring += 2 - (*slot & 1);
		*slot = print | (*slot != 0);
	}
	originals->chance = (double) recurring / (double) sample->count;
	host_check(scratch);
	return originals;
}

bool
cells_copy_rows(Originals *originals, const Members *cells, uint32_t ncells)
{
	const Rows *sample = originals->sample;
	Random *random = &originals->random;
	double *below = HOST_ARRAY(originals->host, double, ncells + 1);
	int draws = LESSER(DRAWN_ROWS, DRAWN_CODES / sample->ncolumns);
	int copies = 0;

	for (uint32_t i = 0; i < ncells; i++)
		below[i + 1] = below[i] + cells[i].count;
	for (int draw = 0; draw < draws; draw++)
	{
		const Members *cell = &cells[lottery_pick(below, 0, ncells, (draw + 0.5) / draws)];
		Code codes[MAX_COLUMNS];
		uint32_t print;

		for (int i = 0; i < sample->ncolumns; i++)
			codes[i] = rows_at(sample, cell->rows[random_below(random, cell->count)])[i];
		copies += *find_print(originals, codes, &print) != 0;
	}
	originals->host->release(originals->host, below);

	double chance = originals->chance;

	return copies > draws * (chance - MARGIN * chance * (1 - chance) + TOLERANCE);
}
