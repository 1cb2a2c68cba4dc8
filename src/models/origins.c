#include "models/origins.h"

typedef struct OriginChange
{
	Code code;
	int16_t column;
	int8_t sign;
} OriginChange;

typedef struct Counting
{
	Encoding *encoding;
	Counts counts;
} Counting;

static void
count_value(void *context, int index, const Value *value, int64_t rows)
{
	const Counting *counting = context;
	Column *column = &counting->encoding->columns[index];

	if (column_has_code(column, value))
		counting->counts[index][column_encode(column, value)] += rows;
}

Counts
origins_count(Host *host, Encoding *encoding, RowSource *source)
{
	Counting counting = {encoding, counts_create(host, encoding)};

	source->scan_tables(source, count_value, &counting);
	return counting.counts;
}

static void
apply_change(Pending *pending, OriginChange change, int sign)
{
	int64_t *moved = &pending->origins_moved[change.column][change.code];
	int64_t *rows = &pending->encoding->columns[change.column].counts[change.code];
	int64_t before = *rows;

	*moved += sign;
	*rows = pending->model->origins[change.column][change.code] + *moved > 0
				? model_table(pending->model)->columns[change.column].counts[change.code]
				: 0;
	pending->facts[change.column].current &= *rows == before;
}

void
origins_add_pending(Pending *pending, int index, const Value *value, int sign)
{
	int64_t count = pending->norigin_changes;

	if (pending->origins_moved == NULL)
	{
		pending->encoding = encoding_copy(pending->host, pending->encoding);
		pending->origins_moved = counts_create(pending->host, pending->encoding);
	}

	Column *column = &pending->encoding->columns[index];

	if (!column_has_code(column, value))
		return;
	if ((count & (count - 1)) == 0)
		pending->origin_changes = host_grow(pending->host, pending->origin_changes, (size_t) count,
											2 * (size_t) count + 1, sizeof(OriginChange));
	pending->origin_changes[count] =
		(OriginChange){column_encode(column, value), (int16_t) index, (int8_t) sign};
	pending->norigin_changes++;
	apply_change(pending, pending->origin_changes[count], sign);
}

void
origins_truncate_pending(Pending *pending, int64_t count)
{
	while (pending->norigin_changes > count)
	{
		OriginChange change = pending->origin_changes[--pending->norigin_changes];

		apply_change(pending, change, -change.sign);
	}
}
