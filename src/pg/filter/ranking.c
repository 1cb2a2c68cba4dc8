#include "postgres.h"

#include "pg/filter/ranking.h"

#include "pg/base/arena.h"

typedef struct RankedValue
{
	Datum value;
	Code code;
} RankedValue;

static int
compare_values(const void *a, const void *b, void *order)
{
	return ApplySortComparator(((const RankedValue *) a)->value, false,
							   ((const RankedValue *) b)->value, false, order);
}

/* How many of the first `count` ranked values are at most `value`. */
static Code
ranks_up_to(const Ranking *ranking, Code count, Datum value)
{
	Code low = 0;

	while (low < count)
	{
		Code middle = low + (count - low) / 2;

		if (ApplySortComparator(ranking->values[middle], false, value, false, ranking->order) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Merges in the values of codes [first, end).  Those that training ordered cost one pass. */
static void
rank_codes(Ranking *ranking, const ColumnType *type, const Column *column, Code first, Code end)
{
	RankedValue *added = palloc_extended((end - first) * sizeof(RankedValue), MCXT_ALLOC_HUGE);
	Code nadded = 0;
	Code kept = ranking->count;

	for (Code code = first; code < end; code++)
		if (column->entries[code].kind == ENTRY_VALUE)
			added[nadded++] =
				(RankedValue){type_from_value(type, &column->entries[code].value), code};
	qsort_arg(added, nadded, sizeof(RankedValue), compare_values, ranking->order);
	ranking->count += nadded;
	while (nadded-- > 0)
	{
		Code at = ranks_up_to(ranking, kept, added[nadded].value);

		memmove(&ranking->values[at + nadded + 1], &ranking->values[at],
				(kept - at) * sizeof(Datum));
		memmove(&ranking->codes[at + nadded + 1], &ranking->codes[at], (kept - at) * sizeof(Code));
		ranking->values[at + nadded] = added[nadded].value;
		ranking->codes[at + nadded] = added[nadded].code;
		kept = at;
	}
	pfree(added);
}

static void
extend_ranking(Host *host, Ranking *ranking, const ColumnType *type, const Column *column)
{
	Code covered = ranking->axis.nslots;

	/* If this is cut short, the next use starts from nothing. */
	ranking->axis.nslots = 0;
	if (ranking->axis.slots != NULL)
		pfree(ranking->axis.slots);
	ranking->axis.slots = NULL;
	if (covered == 0 || axis_is_by_number(column))
		ranking->count = 0;
	if (!axis_is_by_number(column))
	{
		Code ordered = Max(covered, column->ordered);

		if (ranking->order == NULL)
			ranking->order = type_order(type);
		ranking->values =
			host_grow(host, ranking->values, ranking->count, column->ncodes, sizeof(Datum));
		ranking->codes =
			host_grow(host, ranking->codes, ranking->count, column->ncodes, sizeof(Code));
		rank_codes(ranking, type, column, covered, ordered);
		rank_codes(ranking, type, column, ordered, column->ncodes);
	}
	ranking->axis = axis_build(host, column, ranking->codes, ranking->count);
}

const Ranking *
view_ranking(const ModelView *view, int index)
{
	Ranking *ranking = &view->rankings[index];
	const Column *column = &view->pending->encoding->columns[index];

	if (ranking->axis.nslots != column->ncodes)
	{
		MemoryContext caller = MemoryContextSwitchTo(arena_context(view->pending->host));

		extend_ranking(view->pending->host, ranking, &view->shape->columns[index].type, column);
		MemoryContextSwitchTo(caller);
	}
	ranking->axis.column = column;
	return ranking;
}
