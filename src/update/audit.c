/*
 * Taking some of the table's rows out of a copy of its counts leaves none below zero, and taking
 * all of them leaves nothing.
 */
#include "update/audit.h"

#include <math.h>

#include "core/relay.h"

/* A skim's size may be off by so many standard deviations and, as pages differ, by this share. */
#define CHANCE_DEVIATIONS 4
#define UNEVEN_SHARE 0.01

/* A source whose scan skims another. */
typedef struct Skim
{
	RowSource source;
	RowSource *table;
	double chance;
	int64_t rows;
	uint64_t seed;
} Skim;

typedef struct Audit
{
	Encoding *rest;
	Reservoir *reservoir;
	Model *observer; /* or NULL */
} Audit;

static void
skim_table(RowSource *source, RowVisitor visit, void *context)
{
	const Skim *skim = (Skim *) source;

	skim->table->skim(skim->table, skim->chance, skim->rows, skim->seed, visit, context);
}

static void
show_rows(void *context, const Rows *rows)
{
	const Audit *audit = context;

	reservoir_reserve(audit->reservoir, rows->count);

	/* A row that it refuses has a code without rows, so the counts will show it. */
	if (audit->observer != NULL)
		(void) audit->observer->kind->observe(audit->observer, rows, 1);
}

static void
take_rows(void *context, const Rows *rows, const Value *values)
{
	const Audit *audit = context;

	for (int64_t row = 0; row < rows->count; row++)
	{
		const Code *codes = rows_at(rows, row);

		for (int i = 0; i < rows->ncolumns; i++)
			audit->rest->columns[i].counts[codes[i]]--;
		reservoir_offer(audit->reservoir, codes);
	}
	audit->rest->rows -= rows->count;
}

static bool
is_likely_size(int64_t found, int64_t expected)
{
	return fabs((double) (found - expected)) <=
		   CHANCE_DEVIATIONS * sqrt((double) expected) + UNEVEN_SHARE * (double) expected;
}

static bool
read_and_compare(Model *model, RowSource *source, int64_t rows, bool tells_kind,
				 Reservoir *reservoir)
{
	Host *scratch = model->host->open_arena(model->host);
	bool skims = rows < model->encoding->rows;
	Audit audit = {encoding_copy(scratch, model->encoding), reservoir, tells_kind ? model : NULL};
	Skim skim = {{.scan = skim_table}, source, .rows = rows};

	if (skims)
	{
		skim.chance = (double) rows / (double) model->encoding->rows;
		skim.seed = random_next(&reservoir->random);
	}
	relay_scan(scratch, skims ? &skim.source : source, audit.rest,
			   (Recipient){show_rows, take_rows, &audit});

	bool agrees = (skims || audit.rest->rows == 0) && encoding_is_consistent(audit.rest);

	scratch->close_arena(scratch);
	return agrees;
}

/* Rows that left unseen contradict no count in a sample, and show only in its size. */
bool
audit_table(Model *model, RowSource *source, int64_t rows, bool tells_kind, Reservoir *reservoir)
{
	const Encoding *encoding = model->encoding;

	if (!read_and_compare(model, source, rows, tells_kind, reservoir))
		return false;
	if (rows >= encoding->rows || is_likely_size(reservoir->seen, rows))
		return true;

	Reservoir none = reservoir_start(model->host, encoding->ncolumns, 0, 0, 0);

	return read_and_compare(model, source, encoding->rows, false, &none);
}
