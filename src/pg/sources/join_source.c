#include "postgres.h"

#include "pg/sources/join_source.h"

#include "pg/capture/decoder.h"
#include "pg/sources/join_index.h"
#include "pg/sources/table_scan.h"
#include "pg/sources/wrapper.h"

/* A join is read whole if it has at most this many rows, or this many for each of its tables'. */
#define MOST_SCANNED_ROWS 4000000
#define MOST_SCANNED_GROWTH 2

/* What a scan of a larger one visits */
#define DRAWN_ROWS 2000000

typedef struct JoinSource
{
	Wrapper plain;
	SourceRequest request;
	JoinIndex *index; /* made on first use, and only one at a time */
	bool has_queue;
} JoinSource;

static void
drop_index(JoinSource *source)
{
	if (source->index != NULL)
		join_index_free(source->index);
	source->index = NULL;
}

static JoinIndex *
index_of(RowSource *base, bool with_queue)
{
	JoinSource *source = (JoinSource *) base;

	if (source->has_queue != with_queue)
		drop_index(source);
	if (source->index == NULL)
		source->index = join_index_create(&source->request, source->has_queue = with_queue);
	return source->index;
}

static bool
is_too_large(JoinIndex *index)
{
	JoinSize size = join_index_size(index);

	return size.rows > Max(MOST_SCANNED_ROWS, MOST_SCANNED_GROWTH * size.table_rows);
}

static int64_t
source_sample(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	JoinIndex *index = index_of(source, false);

	source->scan_is_sample = is_too_large(index);
	join_index_sample(index, rows, seed, visit, context);
	return join_index_size(index).rows;
}

static void
source_scan(RowSource *source, RowVisitor visit, void *context)
{
	double seed = option_number(((JoinSource *) source)->request.options, "seed", 0);

	if (source->scan_is_sample)
		join_index_sample(index_of(source, false), DRAWN_ROWS, ~(uint64) (int64) seed, visit,
						  context);
	else
		join_index_scan(index_of(source, false), visit, context);
}

static void
source_weigh(RowSource *source, ValueVisitor visit, void *context)
{
	join_index_weigh(index_of(source, false), visit, context);
}

typedef struct PartScan
{
	const Shape *part;
	Decoder *decoder;
	ValueVisitor visit;
	void *context;
} PartScan;

static void
visit_part_row(void *context, TupleTableSlot *slot)
{
	const PartScan *scan = context;
	const Value *row = decode_slot(scan->decoder, slot, &scan->part->inputs);

	for (int i = 0; row != NULL && i < scan->part->ncolumns; i++)
		scan->visit(scan->context, scan->part->places[i], &row[i], 1);
}

static void
source_scan_tables(RowSource *source, ValueVisitor visit, void *context)
{
	const SourceRequest *request = &((JoinSource *) source)->request;
	const Shape *shape = request->shape;

	for (const Shape *part = shape->parts; part < shape->parts + shape->join->ntables; part++)
		if (part->ncolumns > 0)
			table_scan_rows(request->host, part->base, request->snapshot, visit_part_row,
							&(PartScan){part, decoder_create(part), visit, context});
}

typedef struct LayoutCheck
{
	const Shape *shape;
	bool fits;
} LayoutCheck;

static void
check_layout(void *context, const QueueItem *item)
{
	LayoutCheck *check = context;

	check->fits &= shape_reads_item(check->shape, item);
}

static bool
source_can_list_changes(RowSource *base)
{
	const SourceRequest *request = &((JoinSource *) base)->request;
	LayoutCheck check = {request->shape, true};

	queue_read(request->definition->id, request->snapshot, WHOLE_QUEUE, check_layout, &check);
	return check.fits && (!shape_is_join(request->shape) || !is_too_large(index_of(base, true)));
}

static void
source_changes(RowSource *source, int sign, RowVisitor visit, void *context)
{
	join_index_changes(index_of(source, true), sign, visit, context);
}

static void
source_finish(RowSource *base)
{
	JoinSource *source = (JoinSource *) base;

	drop_index(source);
	source->plain.inner->finish(source->plain.inner);
}

RowSource *
join_source_create(const SourceRequest *request, RowSource *plain)
{
	JoinSource *source = palloc(sizeof(JoinSource));

	if (request->includes != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("model \"%s\" is of a view, from which no rows can be supposed deleted",
					   request->definition->name),
				errhint("Model a materialized view or a copy of its rows instead."));
	*source = (JoinSource){wrapper_around(plain), *request};

	RowSource *own = &source->plain.source;

	own->sample = source_sample;
	own->scan = source_scan;
	own->changes = source_changes;
	own->finish = source_finish;
	own->scan_tables = shape_is_join(request->shape) ? source_scan_tables : NULL;
	own->weigh = source_weigh;
	own->can_list_changes = source_can_list_changes;
	return own;
}
