#include "postgres.h"

#include "pg/answers/labels.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/answers/step.h"
#include "pg/base/effort.h"
#include "pg/filter/clock.h"
#include "pg/filter/probe.h"

/* Groups that are on average finer than this share of a bin would be mostly guesswork. */
#define MOST_PIECES_PER_BIN 32

/* A few wide bins around outliers may have this many more. */
#define SPARE_PIECES 4096

#define MAX_BISECTIONS 64
#define MAX_LABEL_BYTES 16384

/* An expression's value, for one piece or for several in a row. */
typedef struct Sample
{
	Label label;
	NullableDatum input; /* a value of the column that gives it */
	uint32 serial;
} Sample;

typedef struct Labeller
{
	Host *scratch;
	const ModelView *view;
	int index;
	const Column *column;
	const ColumnType *type;

	/* Of the expression, or while bins are being cut, of its step */
	Probe *probe; /* NULL for the column itself */
	Clock *clock; /* of the step, or NULL */
	SortSupport order;
	int16 length;
	bool by_value;

	Sample *samples;
	uint32 nsamples;
	Piece *pieces; /* in the order of the axis, labelled with samples' serials */
	Code *owners;
	uint32 npieces;
	uint32 capacity;
	double spare; /* pieces that may yet be cut */
} Labeller;

static Refusal
refuse_bins(const ModelView *view, int column, const char *why)
{
	return (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
					 psprintf("model \"%s\" keeps column \"%s\" in bins, %s",
							  view->definition->name, view->shape->columns[column].name, why),
					 "Use coarser groups, such as date_trunc's or floor's; list the column in the "
					 "option exact_columns; or add the expression as a column."};
}

/* The expression's column, or -1. */
static int
groupable_column(const ModelView *view, Node *expression, Refusal *refusal)
{
	int index = filter_sole_column(view->definition, view->shape, expression, 1, refusal);
	Oid type = exprType(expression);

	if (index == NO_COLUMN || index == SEVERAL_COLUMNS)
		*refusal = (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
							 "a group or a measure must read exactly one column",
							 "Add the expression to the model as a column, in parentheses."};
	if (index < 0)
		return -1;

	const Column *column = &view->pending->encoding->columns[index];

	if (!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
		*refusal = (Refusal){ERRCODE_UNDEFINED_FUNCTION,
							 psprintf("cannot group by type %s", format_type_be(type))};
	else if (column->binned &&
			 (!axis_is_by_number(column) || step_of(view->shape, expression) == NULL))
		*refusal = refuse_bins(view, index, "so it cannot tell these groups apart");
	else
		return index;
	return -1;
}

bool
labels_can_group(const ModelView *view, const List *expressions, Refusal *refusal)
{
	ListCell *cell;

	foreach(cell, expressions)
		if (groupable_column(view, lfirst(cell), refusal) < 0)
			return false;
	return true;
}

static int
compare_labels(const Label *a, const Label *b, SortSupport order)
{
	return ApplySortComparator(a->value, a->is_null, b->value, b->is_null, order);
}

static int
compare_samples(const void *left, const void *right, void *order)
{
	const Sample *a = left;
	const Sample *b = right;
	int comparison = compare_labels(&a->label, &b->label, order);

	return comparison != 0 ? comparison : a->serial < b->serial ? -1 : 1;
}

static void
use_expression(Labeller *labeller, Node *expression)
{
	const Shape *shape = labeller->view->shape;
	ColumnType type = {.oid = getBaseType(exprType(expression)),
					   .collation = exprCollation(expression)};

	labeller->probe =
		shape_match(shape, expression, 1) >= 0 ? NULL : probe_create(shape, expression, 1);
	labeller->order = type_order(&type);
	get_typlenbyval(type.oid, &labeller->length, &labeller->by_value);
}

/* Its value lasts until the next call. */
static Sample
evaluate(const Labeller *labeller, Datum value, bool is_null)
{
	Sample sample = {.label = {.value = value, .is_null = is_null}, .input = {value, is_null}};

	CHECK_FOR_INTERRUPTS();
	if (labeller->probe != NULL)
		sample.label.value = probe_at(labeller->probe, value, is_null, &sample.label.is_null);
	return sample;
}

static void
keep_value(const Labeller *labeller, Label *label)
{
	if (labeller->probe == NULL || label->is_null)
		return;
	if (datumGetSize(label->value, labeller->by_value, labeller->length) > MAX_LABEL_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an expression to group by may give at most %d bytes", MAX_LABEL_BYTES));
	label->value = datumCopy(label->value, labeller->by_value, labeller->length);
}

static bool
repeats_last(const Labeller *labeller, const Label *label)
{
	if (labeller->nsamples == 0)
		return false;

	const Label *last = &labeller->samples[labeller->nsamples - 1].label;

	return !last->is_bin && !label->is_bin && compare_labels(last, label, labeller->order) == 0;
}

/* With a NULL sample the piece has that of the one before. */
static void
add_piece(Labeller *labeller, Code code, double from, const Sample *sample)
{
	if (labeller->npieces == labeller->capacity)
	{
		Host *host = labeller->scratch;
		uint32 count = labeller->npieces;
		uint32 capacity = labeller->capacity = Max(2 * count, labeller->column->ncodes);

		labeller->pieces = host_grow(host, labeller->pieces, count, capacity, sizeof(Piece));
		labeller->owners = host_grow(host, labeller->owners, count, capacity, sizeof(Code));
		labeller->samples = host_grow(host, labeller->samples, count, capacity, sizeof(Sample));
	}
	if (sample != NULL && !repeats_last(labeller, &sample->label))
	{
		Sample *kept = &labeller->samples[labeller->nsamples];

		*kept = (Sample){sample->label, sample->input, labeller->nsamples++};
		kept->label.code = code;
		keep_value(labeller, &kept->label);
	}
	labeller->samples[labeller->nsamples - 1].label.held += (double) labeller->column->counts[code];
	labeller->owners[labeller->npieces] = code;
	labeller->pieces[labeller->npieces++] = (Piece){labeller->nsamples - 1, from};
}

static Sample
evaluate_at(const Labeller *labeller, double position)
{
	return evaluate(labeller, type_at_position(labeller->type, position), false);
}

static bool
stays_until(const Labeller *labeller, double position)
{
	Sample sample = evaluate_at(labeller, position);

	return repeats_last(labeller, &sample.label);
}

/* The first position in (low, high] at which the last piece's value has given way. */
static double
find_turn(const Labeller *labeller, double low, double high)
{
	for (int i = 0; i < MAX_BISECTIONS; i++)
	{
		double middle = low / 2 + high / 2;

		if (labeller->type->scale != SCALE_REAL)
			middle = floor(middle);
		if (middle <= low || middle >= high)
			break;
		if (stays_until(labeller, middle))
			low = middle;
		else
			high = middle;
	}
	return high;
}

/* A change of clocks in (from, to], or INFINITY.  One far from both ends hides no other value. */
static double
change_near_ends(const Labeller *labeller, double from, double to)
{
	if (labeller->clock == NULL)
		return INFINITY;

	double near = fmin(from + LONGEST_CLOCK_CHANGE, to);
	double change = clock_next_change(labeller->clock, from, near);

	return isinf(change) && near < to
			   ? clock_next_change(labeller->clock, fmax(near, to - LONGEST_CLOCK_CHANGE), to)
			   : change;
}

/* Where the piece that starts at `from` has ended, or INFINITY if it holds through `last`. */
static double
find_end(const Labeller *labeller, double from, double last)
{
	double end =
		from >= last || stays_until(labeller, last) ? INFINITY : find_turn(labeller, from, last);
	double change = change_near_ends(labeller, from, isinf(end) ? last : end - 1);

	return isinf(change)
			   ? end
			   : fmin(find_end(labeller, from, fmin(change - 1, nextafter(change, from))), change);
}

/* A step is monotone, so a stretch with equal ends has one value unless clocks change in it. */
static void
add_bin(Labeller *labeller, Code code)
{
	double from;
	double last;

	column_extent(labeller->column, code, &from, &last);
	if (labeller->type->scale == SCALE_REAL)
		last = fmax(from, last - (last - from) * 1e-9);
	if (stays_until(labeller, last) &&
		(labeller->clock == NULL ||
		 (stays_until(labeller, from) && isinf(change_near_ends(labeller, from, last)))))
	{
		add_piece(labeller, code, from, NULL);
		return;
	}
	for (;;)
	{
		Sample sample = evaluate_at(labeller, from);

		add_piece(labeller, code, from, &sample);
		if (isinf(from = find_end(labeller, from, last)))
			return;
		if (--labeller->spare < 0)
		{
			Refusal refusal = refuse_bins(labeller->view, labeller->index,
										  "which are much wider than the groups");

			refusal_raise(&refusal);
		}
	}
}

static void
add_code(Labeller *labeller, const Ranking *ranking, const Slot *slot)
{
	const Entry *entry = &labeller->column->entries[slot->code];
	Datum value = 0;

	if (entry->kind == ENTRY_BIN && labeller->probe != NULL)
	{
		labeller->spare += fmin(MOST_PIECES_PER_BIN, (double) labeller->column->counts[slot->code]);
		add_bin(labeller, slot->code);
		return;
	}
	if (entry->kind == ENTRY_VALUE)
		value = ranking->axis.by_number ? type_from_value(labeller->type, &entry->value)
										: ranking->values[(Code) slot->position - FIRST_RANK];

	Sample sample = evaluate(labeller, value, entry->kind == ENTRY_NULL);

	sample.label.is_bin = entry->kind == ENTRY_BIN;
	add_piece(labeller, slot->code, slot->position, &sample);
}

/* Turns the values of a step into those of the whole expression. */
static void
reevaluate_samples(Labeller *labeller, Node *expression)
{
	use_expression(labeller, expression);
	for (Sample *sample = labeller->samples; sample < labeller->samples + labeller->nsamples;
		 sample++)
	{
		Label label = evaluate(labeller, sample->input.value, sample->input.isnull).label;

		sample->label.value = label.value;
		sample->label.is_null = label.is_null;
		keep_value(labeller, &sample->label);
	}
}

/* Returns each sample's label. */
static uint32 *
merge_samples(Labeller *labeller, Labels *labels)
{
	uint32 *merged = HOST_ARRAY(labeller->scratch, uint32, labeller->nsamples);
	Label *items = labels->items = HOST_ARRAY(labeller->scratch, Label, labeller->nsamples);
	bool in_order = labeller->probe == NULL;
	uint32 count = 0;

	if (!in_order && labeller->nsamples > 1)
		qsort_arg(labeller->samples, labeller->nsamples, sizeof(Sample), compare_samples,
				  labeller->order);
	for (uint32 i = 0; i < labeller->nsamples; i++)
	{
		const Sample *sample = &labeller->samples[i];

		if (in_order || count == 0 ||
			compare_labels(&items[count - 1], &sample->label, labeller->order) != 0)
			items[count++] = sample->label;
		else
			items[count - 1].held += sample->label.held;
		merged[sample->serial] = count - 1;
	}
	labels->labelling.nlabels = count;
	return merged;
}

static void
file_pieces(const Labeller *labeller, const uint32 *merged, Labelling *labelling)
{
	Code ncodes = labeller->column->ncodes;
	uint32 *starts = labelling->starts = HOST_ARRAY(labeller->scratch, uint32, ncodes + 1);

	labelling->pieces = HOST_ARRAY(labeller->scratch, Piece, labeller->npieces);
	for (uint32 i = 0; i < labeller->npieces; i++)
		starts[labeller->owners[i]]++;
	for (Code code = 1; code <= ncodes; code++)
		starts[code] += starts[code - 1];
	for (uint32 i = labeller->npieces; i-- > 0;)
		labelling->pieces[--starts[labeller->owners[i]]] =
			(Piece){merged[labeller->pieces[i].label], labeller->pieces[i].from};
}

static Labels *
label_codes(Host *scratch, const ModelView *view, Filter filter, int index, Node *expression,
			Node *step)
{
	const Ranking *ranking = view_ranking(view, index);
	const bool *live = crosstab_live_codes(scratch, view->pending, filter, index);
	Labels *labels = HOST_NEW(scratch, Labels);
	Labeller labeller = {.scratch = scratch,
						 .view = view,
						 .index = index,
						 .column = ranking->axis.column,
						 .type = &view->shape->columns[index].type,
						 .spare = SPARE_PIECES};

	labels->labelling.column = index;
	labels->type = getBaseType(exprType(expression));
	use_expression(&labeller, step);
	if (labeller.column->binned)
		labeller.clock = clock_create(view->shape, index, step, 1);

	/* NULL lies first on the axis. */
	for (uint32 i = 1; i <= ranking->axis.nslots; i++)
	{
		const Slot *slot = &ranking->axis.slots[i < ranking->axis.nslots ? i : 0];

		if (live[slot->code])
			add_code(&labeller, ranking, slot);
	}
	if (step != expression)
		reevaluate_samples(&labeller, expression);
	file_pieces(&labeller, merge_samples(&labeller, labels), &labels->labelling);
	return labels;
}

Labels *
labels_of(Host *scratch, const ModelView *view, Filter filter, Node *expression)
{
	Refusal refusal;
	int column = groupable_column(view, expression, &refusal);

	if (column < 0)
		refusal_raise(&refusal);

	bool binned = view->pending->encoding->columns[column].binned;
	Effort effort = {QUESTION_SECONDS, "an expression to group by", "Use a simpler expression."};
	Labels *volatile labels = NULL;

	WITHIN_EFFORT(&effort,
				  labels = label_codes(scratch, view, filter, column, expression,
									   binned ? step_of(view->shape, expression) : expression));
	return labels;
}

Labels *
labels_of_column(Host *scratch, const ModelView *view, Filter filter, int column)
{
	Node *expression = (Node *) view->shape->columns[column].expression;

	return label_codes(scratch, view, filter, column, expression, expression);
}
