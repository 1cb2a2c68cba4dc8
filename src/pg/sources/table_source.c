#include "postgres.h"

#include "pg/sources/table_source.h"

#include "access/table.h"
#include "access/tableam.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/numeric.h"
#include "core/random.h"
#include "pg/capture/decoder.h"
#include "pg/filter/workload.h"
#include "pg/sources/join_source.h"
#include "pg/sources/table_scan.h"

/* Rows of one page tend to be alike, so a sample takes about this many from each. */
#define ROWS_PER_SKIMMED_PAGE 3

/* Or more, rather than read above one page in so many, as long as it reads enough of them. */
#define THRIFTY_STRIDE 4
#define ENOUGH_SKIMMED_PAGES 4096

/* A sample of more rows than this takes more from each page, but up to this share of a page's. */
#define MOST_SPREAD_ROWS 200000
#define MOST_SKIMMED_SHARE 0.25

#define ROWS_PER_CHECK 256

/* The rows that `includes` passes are listed if they are so few, and then fetched one by one. */
#define MOST_LISTED_ROWS 500000
#define ROWS_PER_LISTED 4

typedef struct Place
{
	int member;
	ItemPointerData row;
} Place;

typedef struct TableSource
{
	RowSource source;
	SourceRequest request;
	Decoder *decoder;
	SortSupport *orders; /* made on first use */
	MemoryContext context;
	MemoryContext comparison_memory;
	int64 rows_read;
	Place *listed; /* or NULL */
	int64 nlisted;
} TableSource;

/* One table or partition, open for reading. */
typedef struct Leaf
{
	Relation table;
	TupleTableSlot *slot;
	Inputs inputs;
} Leaf;

/* False for a member that has no rows of its own. */
static bool
leaf_open(const TableSource *source, int member, Leaf *leaf)
{
	Oid oid = list_nth_oid(source->request.members, member);

	if ((leaf->table = table_open_leaf(oid)) == NULL)
		return false;
	leaf->slot = table_slot_create(leaf->table, NULL);
	if (!inputs_resolve(leaf->table, source->request.definition->inputs, &leaf->inputs))
		elog(ERROR, "partition \"%s\" lacks a column of its parent", get_rel_name(oid));
	return true;
}

static void
leaf_close(Leaf *leaf)
{
	ExecDropSingleTupleTableSlot(leaf->slot);
	table_close(leaf->table, NoLock);
}

static inline void
count_read(TableSource *source)
{
	if (++source->rows_read % ROWS_PER_CHECK == 0)
		host_check(source->request.host);
}

typedef void (*SlotVisitor)(TableSource *source, int member, const Leaf *leaf, void *context);

static pg_attribute_always_inline void
offer_slot(TableSource *source, int member, const Leaf *leaf, SlotVisitor visit, void *context)
{
	if (source->request.includes == NULL ||
		source->request.includes(source->request.context, leaf->table, leaf->slot))
		visit(source, member, leaf, context);
	count_read(source);
}

static void
fetch_places(TableSource *source, Place *places, int64 count, SlotVisitor visit, void *context)
{
	for (int64 i = 0; i < count;)
	{
		int member = places[i].member;
		Leaf leaf;

		if (!leaf_open(source, member, &leaf))
			break;
		for (; i < count && places[i].member == member; i++)
		{
			if (table_tuple_fetch_row_version(leaf.table, &places[i].row, source->request.snapshot,
											  leaf.slot))
				visit(source, member, &leaf, context);
			count_read(source);
		}
		leaf_close(&leaf);
	}
}

/* Synchronized scans start anywhere, and the same rows must give the same model. */
static pg_attribute_always_inline void
scan_leaves(TableSource *source, SlotVisitor visit, void *context)
{
	if (source->listed != NULL)
	{
		fetch_places(source, source->listed, source->nlisted, visit, context);
		return;
	}
	for (int member = 0; member < list_length(source->request.members); member++)
	{
		Leaf leaf;

		if (!leaf_open(source, member, &leaf))
			continue;

		TableScanDesc scan =
			table_beginscan_strat(leaf.table, source->request.snapshot, 0, NULL, true, false);

		while (table_scan_getnextslot(scan, ForwardScanDirection, leaf.slot))
			offer_slot(source, member, &leaf, visit, context);
		table_endscan(scan);
		leaf_close(&leaf);
	}
}

typedef struct Visit
{
	TableSource *source;
	RowVisitor visit;
	void *context;
	int sign;
} Visit;

static inline void
visit_slot(TableSource *source, int member, const Leaf *leaf, void *context)
{
	const Visit *visit = context;

	visit->visit(visit->context, decode_slot(source->decoder, leaf->slot, &leaf->inputs));
}

static void
source_scan(RowSource *source, RowVisitor visit, void *context)
{
	scan_leaves((TableSource *) source, visit_slot, &(Visit){.visit = visit, .context = context});
}

typedef struct Drawing
{
	Place *places;
	int64 capacity;
	int64 seen;
	Random random;
} Drawing;

static inline void
draw_slot(TableSource *source, int member, const Leaf *leaf, void *context)
{
	Drawing *drawing = context;
	int64 at = random_reservoir_slot(&drawing->random, drawing->seen++, drawing->capacity);

	if (at >= 0)
		drawing->places[at] = (Place){member, leaf->slot->tts_tid};
}

/* Until the list is full, drawing keeps every row in the order of the scan. */
static void
list_if_few(TableSource *source)
{
	Drawing drawing = {palloc(MOST_LISTED_ROWS * sizeof(Place)), MOST_LISTED_ROWS};

	scan_leaves(source, draw_slot, &drawing);
	if (drawing.seen > Min(MOST_LISTED_ROWS, source->rows_read / ROWS_PER_LISTED))
	{
		pfree(drawing.places);
		return;
	}
	source->listed = repalloc(drawing.places, drawing.seen * sizeof(Place));
	source->nlisted = drawing.seen;
}

/* One page in how many is enough for a sample; 1 if the table must be scanned. */
static int64
skimming_stride(const TableSource *source, int64 rows)
{
	int64 pages = 0;

	for (int member = 0; member < list_length(source->request.members); member++)
	{
		Leaf leaf;

		if (!leaf_open(source, member, &leaf))
			continue;

		bool is_heap = leaf.table->rd_tableam == GetHeapamTableAmRoutine();

		pages += is_heap ? RelationGetNumberOfBlocks(leaf.table) : 0;
		leaf_close(&leaf);
		if (!is_heap)
			return 1;
	}
	return Max(pages * ROWS_PER_SKIMMED_PAGE / Max(rows, 1),
			   CLAMP(pages / ENOUGH_SKIMMED_PAGES, 1, THRIFTY_STRIDE));
}

/* Visits one random page of every `stride`. */
static pg_attribute_always_inline void
skim_leaves(TableSource *source, int64 stride, Random *random, SlotVisitor visit, void *context)
{
	for (int member = 0; member < list_length(source->request.members); member++)
	{
		ItemPointerData first;
		ItemPointerData last;
		Leaf leaf;

		if (!leaf_open(source, member, &leaf))
			continue;
		ItemPointerSet(&first, 0, FirstOffsetNumber);
		last = first;

		TableScanDesc scan =
			table_beginscan_tidrange(leaf.table, source->request.snapshot, &first, &last);
		int64 pages = RelationGetNumberOfBlocks(leaf.table);

		/* With a ring of buffers, as a scan has, it pushes nothing out of the shared ones. */
		table_rescan_set_params(scan, NULL, true, false, true);
		for (int64 start = 0; start < pages; start += stride)
		{
			int64 page = start + random_below(random, stride);

			if (page >= pages)
				break;
			ItemPointerSet(&first, (BlockNumber) page, FirstOffsetNumber);
			ItemPointerSet(&last, (BlockNumber) page, MaxOffsetNumber);
			table_rescan_tidrange(scan, &first, &last);
			while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, leaf.slot))
				offer_slot(source, member, &leaf, visit, context);
			host_check(source->request.host);
		}
		table_endscan(scan);
		leaf_close(&leaf);
	}
}

static inline int
compare_places(const Place *a, const Place *b)
{
	if (a->member != b->member)
		return COMPARE(a->member, b->member);
	return COMPARE(ItemPointerGetBlockNumber(&a->row), ItemPointerGetBlockNumber(&b->row)) * 2 +
		   COMPARE(a->row.ip_posid, b->row.ip_posid);
}

#define ST_SORT sort_places
#define ST_ELEMENT_TYPE Place
#define ST_COMPARE(a, b) compare_places(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Draws the rows' places first, so that only the chosen rows are taken apart. */
static int64_t
source_sample(RowSource *base, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	TableSource *source = (TableSource *) base;
	Drawing drawing = {palloc_extended(rows * sizeof(Place), MCXT_ALLOC_HUGE), rows, 0, {seed}};
	Visit visiting = {.visit = visit, .context = context};
	int64 stride = source->request.may_skim ? skimming_stride(source, rows) : 1;

	if (stride > 1)
		skim_leaves(source, stride, &drawing.random, draw_slot, &drawing);

	/* Wide rows and bloat can leave the skimmed pages with too few. */
	if (stride == 1 || drawing.seen < rows)
	{
		stride = 1;
		drawing.seen = 0;
		scan_leaves(source, draw_slot, &drawing);
	}
	rows = Min(rows, drawing.seen);
	sort_places(drawing.places, rows);
	fetch_places(source, drawing.places, rows, visit_slot, &visiting);
	pfree(drawing.places);
	return drawing.seen * stride;
}

typedef struct Thinning
{
	Visit visit;
	double chance;
	Random random;
} Thinning;

static inline void
thin_slot(TableSource *source, int member, const Leaf *leaf, void *context)
{
	Thinning *thinning = context;

	if (random_unit(&thinning->random) < thinning->chance)
		visit_slot(source, member, leaf, &thinning->visit);
}

/* Going by the chance too keeps enough pages with rows among those read, however many are empty. */
static void
source_skim(RowSource *base, double chance, int64_t rows, uint64_t seed, RowVisitor visit,
			void *context)
{
	TableSource *source = (TableSource *) base;
	int64 spreading = skimming_stride(source, Min(rows, MOST_SPREAD_ROWS));
	int64 stride = (int64) CLAMP(MOST_SKIMMED_SHARE / chance, 1, (double) spreading);
	Thinning thinning = {{.visit = visit, .context = context}, chance * (double) stride, {seed}};

	if (stride > 1)
		skim_leaves(source, stride, &thinning.random, thin_slot, &thinning);
	else
		scan_leaves(source, thin_slot, &thinning);
}

static void
visit_change(void *context, const Value *row, int sign)
{
	const Visit *visit = context;

	visit->visit(visit->context, row);
	count_read(visit->source);
}

static void
visit_item(void *context, const QueueItem *item)
{
	Visit *visit = context;

	decode_item(visit->source->decoder, item, visit->sign, visit_change, visit);
}

static void
source_changes(RowSource *base, int sign, RowVisitor visit, void *context)
{
	TableSource *source = (TableSource *) base;

	queue_read(source->request.definition->id, source->request.snapshot, WHOLE_QUEUE, visit_item,
			   &(Visit){source, visit, context, sign});
}

static int
source_compare(RowSource *base, int column, const Value *a, const Value *b)
{
	TableSource *source = (TableSource *) base;
	const ColumnType *type = &source->request.shape->columns[column].type;
	MemoryContext caller = MemoryContextSwitchTo(source->context);

	if (source->orders[column] == NULL)
		source->orders[column] = type_order(type);
	MemoryContextReset(source->comparison_memory);
	MemoryContextSwitchTo(source->comparison_memory);

	int order = ApplySortComparator(type_from_value(type, a), false, type_from_value(type, b),
									false, source->orders[column]);

	MemoryContextSwitchTo(caller);
	return order;
}

static void
source_compile(RowSource *source, Encoding *encoding, const Option *filters, FilterVisitor visit,
			   void *context)
{
	workload_compile(((TableSource *) source)->request.definition, encoding, filters, visit,
					 context);
}

static void
source_finish(RowSource *source)
{
	const SourceRequest *request = &((TableSource *) source)->request;

	request->finish(request->context);
}

RowSource *
table_source_create(const SourceRequest *request)
{
	TableSource *source = palloc(sizeof(TableSource));
	int ncolumns = request->shape->ncolumns;

	*source =
		(TableSource){.source = {ncolumns, shape_specs(request->shape, request->options),
								 source_sample, source_scan, source_skim, source_changes,
								 source_compare, source_finish, .compile = source_compile},
					  .request = *request,
					  .decoder = decoder_create(request->shape),
					  .orders = palloc0(ncolumns * sizeof(SortSupport)),
					  .context = CurrentMemoryContext,
					  .comparison_memory = AllocSetContextCreate(
						  CurrentMemoryContext, "unlearn comparison", ALLOCSET_DEFAULT_SIZES)};
	if (request->includes_few && request->shape->join == NULL)
		list_if_few(source);
	return request->shape->join != NULL ? join_source_create(request, &source->source)
										: &source->source;
}
