#include "postgres.h"

#include "pg/filter/clock.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgtime.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "core/random.h"
#include "pg/filter/probe.h"

/* A change is never undone this soon, even in a time that has been moved by a day. */
#define STRIDE (12.0 * USECS_PER_HOUR)

/* Time zones began after the first, and conversions may overflow after the second. */
#define EARLIEST (-1e16)
#define LATEST 9e18

struct Clock
{
	const Shape *shape;
	const ColumnType *type;
	int varno;
	List *probes; /* in pairs: a time before a conversion, and after it */

	/* The offsets hold from `from` to `until`, and differ at `change` if that is finite. */
	uint64 offsets;
	double from;
	double until;
	double change;
};

static void
watch(Clock *clock, Node *before, Node *after)
{
	clock->probes = lappend(clock->probes, probe_create(clock->shape, before, clock->varno));
	clock->probes = lappend(clock->probes, probe_create(clock->shape, after, clock->varno));
}

static Node *
to_local_time(Oid function, List *arguments)
{
	return (Node *) makeFuncExpr(function, TIMESTAMPOID, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static void
watch_call(Clock *clock, Node *call, Oid function, const List *arguments)
{
	long offset;
	bool session_changes = !pg_get_timezone_offset(session_timezone, &offset);
	Node *time = list_nth(arguments, growing_argument(function, arguments));

	if (function == F_TIMEZONE_TEXT_TIMESTAMP || function == F_TIMEZONE_TEXT_TIMESTAMPTZ)
		watch(clock, time, call);
	else if (function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT)
		watch(clock, time,
			  to_local_time(F_TIMEZONE_TEXT_TIMESTAMPTZ, list_make2(lthird(arguments), time)));
	else if (session_changes)
	{
		if (exprType(time) == TIMESTAMPTZOID)
			watch(clock, time, to_local_time(F_TIMESTAMP_TIMESTAMPTZ, list_make1(time)));
		if (function == F_TIMESTAMPTZ_TIMESTAMP || function == F_TIMESTAMPTZ_PL_INTERVAL ||
			function == F_TIMESTAMPTZ_MI_INTERVAL)
			watch(clock, time, call);
	}
}

Clock *
clock_create(const Shape *shape, int column, Node *expression, int varno)
{
	Clock clock = {shape, &shape->columns[column].type, varno, .from = INFINITY};

	if (clock.type->oid != TIMESTAMPOID && clock.type->oid != TIMESTAMPTZOID)
		return NULL;
	while (plain_column(shape, expression, varno) < 0)
	{
		Oid function;
		const List *arguments = call_arguments(expression, &function);

		watch_call(&clock, expression, function, arguments);
		expression = list_nth(arguments, growing_argument(function, arguments));
	}
	return clock.probes != NIL ? memcpy(palloc(sizeof(Clock)), &clock, sizeof(Clock)) : NULL;
}

static Timestamp
time_at(Probe *probe, Datum value)
{
	bool is_null;
	Datum time = probe_at(probe, value, false, &is_null);

	return is_null ? DT_NOEND : DatumGetTimestamp(time);
}

/* A digest of how far each conversion moves its time. */
static uint64
offsets_at(const Clock *clock, double position)
{
	Datum value = type_at_position(clock->type, position);
	uint64 digest = 0;

	for (int i = 0; i < list_length(clock->probes); i += 2)
	{
		Timestamp before = time_at(list_nth(clock->probes, i), value);
		Timestamp after = time_at(list_nth(clock->probes, i + 1), value);

		/* A NULL zone or an infinite shift gives one result everywhere. */
		if (!TIMESTAMP_NOT_FINITE(after))
			digest = hash_word(digest + (uint64) after - (uint64) before);
	}
	return digest;
}

double
clock_next_change(Clock *clock, double from, double to)
{
	if (!(to > EARLIEST && to < LATEST))
		return INFINITY;
	if (from < clock->from || from > clock->until)
	{
		clock->from = clock->until = from;
		clock->change = INFINITY;
		clock->offsets = offsets_at(clock, from);
	}
	while (clock->until < to)
	{
		double next = isinf(clock->change) ? clock->until + STRIDE
										   : floor(clock->until / 2 + clock->change / 2);

		if (next <= clock->until || next >= clock->change)
			break;
		*(offsets_at(clock, next) == clock->offsets ? &clock->until : &clock->change) = next;
	}
	return clock->change <= to ? clock->change : INFINITY;
}
