#include "methods/netting.h"

#include <string.h>

#define ROWS_PER_CHECK 4096

/* Deleted rows with equal codes.  Rows are numbered from 1, so that a zeroed slot is free. */
typedef struct Twins
{
	uint32_t row;
	uint32_t unpaired;
} Twins;

static Twins *
find_twins(Twins *slots, size_t nslots, const Rows *deleted, const Code *codes)
{
	size_t size = deleted->ncolumns * sizeof(Code);
	size_t at = row_hash(codes, deleted->ncolumns) % nslots;

	while (slots[at].row != 0 && memcmp(rows_at(deleted, slots[at].row - 1), codes, size) != 0)
		at = (at + 1) % nslots;
	return &slots[at];
}

static void
keep_rows(Rows *rows, const bool *kept)
{
	int64_t count = 0;

	for (int64_t row = 0; row < rows->count; row++)
		if (kept[row])
			memmove(rows_at(rows, count++), rows_at(rows, row), rows->ncolumns * sizeof(Code));
	rows->count = count;
}

/* Marks the rows that no pair takes.  A deleted row is one while its twins have any unpaired. */
static bool *
mark_unpaired(Host *scratch, Twins *slots, size_t nslots, const Rows *deleted, const Rows *rows)
{
	bool *kept = HOST_ARRAY(scratch, bool, rows->count);

	for (int64_t row = 0; row < rows->count; row++)
	{
		Twins *twins = find_twins(slots, nslots, deleted, rows_at(rows, row));
		bool left = twins->unpaired > 0;

		twins->unpaired -= left;
		kept[row] = left == (rows == deleted);
		if (row % ROWS_PER_CHECK == 0)
			host_check(scratch);
	}
	return kept;
}

void
batch_net_out(Host *host, Batch *batch)
{
	Rows *deleted = &batch->deleted;
	Rows *inserted = &batch->inserted;

	/* Pairing within samples would leave them no longer uniform. */
	if (deleted->count == 0 || inserted->count == 0 || deleted->count < batch->deleted_rows ||
		inserted->count < batch->inserted_rows)
		return;

	Host *scratch = host->open_arena(host);
	size_t nslots = (size_t) deleted->count * 3 / 2 + 1;
	Twins *slots = HOST_ARRAY(scratch, Twins, nslots);

	for (int64_t row = 0; row < deleted->count; row++)
	{
		Twins *twins = find_twins(slots, nslots, deleted, rows_at(deleted, row));

		*twins = (Twins){(uint32_t) row + 1, twins->unpaired + 1};
	}
	keep_rows(inserted, mark_unpaired(scratch, slots, nslots, deleted, inserted));
	keep_rows(deleted, mark_unpaired(scratch, slots, nslots, deleted, deleted));
	batch->deleted_rows = deleted->count;
	batch->inserted_rows = inserted->count;
	scratch->close_arena(scratch);
}
