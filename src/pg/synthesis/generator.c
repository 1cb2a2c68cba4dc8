#include "postgres.h"

#include "pg/answers/loaded.h"
#include "pg/synthesis/generator.h"

#include "access/relation.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "pg/base/arena.h"
#include "pg/catalog/model_options.h"
#include "pg/synthesis/checks.h"
#include "pg/synthesis/choice.h"
#include "pg/synthesis/invent.h"
#include "pg/synthesis/keys.h"
#include "pg/synthesis/layout.h"
#include "pg/synthesis/partitions.h"
#include "pg/synthesis/references.h"

/* Of changes to one row, each of which may undo what an earlier one achieved. */
#define MOST_ROUNDS 24

/* So many rows may fail the filter before one passes; one that fails a constraint costs more. */
#define PATIENCE 200000
#define CONSTRAINT_COST 100

#define NULL_TRIES 8

static const char the_filter[] = "the filter";

Order
order_from_arguments(FunctionCallInfo fcinfo, int first)
{
	if (PG_GETARG_INT64(1) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("n must not be negative"));
	return (Order){.ask = ask_from_arguments(fcinfo, first),
				   .rows = PG_GETARG_INT64(1),
				   .seed = PG_ARGISNULL(first + 3) ? pg_prng_uint64(&pg_global_prng_state)
												   : (uint64) PG_GETARG_INT64(first + 3)};
}

static void report_impossible(const char *model) __attribute__((noreturn));

static void
report_impossible(const char *model)
{
	ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
			errmsg("model \"%s\" has too few rows that pass the filter", model),
			errdetail("Values that fewer than min_category_rows rows hold are never shown, and "
					  "nor are deleted ones."),
			errhint("Widen the filter.  If its rows are new, CALL unlearn.wait() first."));
}

static Mask *
create_masks(Host *host, const ModelView *view)
{
	Options options = options_parse(view->definition);
	int64 least_rows = (int64) option_number(&options, "min_category_rows", DEFAULT_CATEGORY_ROWS);
	Mask *masks = HOST_ARRAY(host, Mask, view->shape->ncolumns);

	if (view->pending->encoding->rows < least_rows)
		return NULL;
	for (int i = 0; i < view->shape->ncolumns; i++)
		masks[i] = mask_create(host, view->pending, i, least_rows,
							   type_step(&view->shape->columns[i].type));
	return masks;
}

Generator *
generator_open(const Order *order)
{
	Generator *generator = palloc0(sizeof(Generator));
	Draft *draft = &generator->draft;
	Relation table = relation_open(order->table, AccessShareLock);
	Host *host = arena_in(CurrentMemoryContext, NULL);
	Choice choice = choose_generator(host, &order->ask);
	const Model *model = choice.view->pending->model;
	Mask *masks = create_masks(host, choice.view);

	generator->model = pstrdup(choice.view->definition->name);
	*draft = (Draft){.context = CurrentMemoryContext,
					 .table = order->table,
					 .source = order->ask.source,
					 .is_inserted = order->is_inserted,
					 .skips_conflicts = order->skips_conflicts,
					 .rows = order->rows,
					 .random = {hash_word(~order->seed)},
					 .ncolumns = model->encoding->ncolumns};
	loaded_pin(model, CurrentMemoryContext);

	/* Reading constraints may plan a query, after which the view is gone. */
	Shape *shape = choice_copy_shape(&choice);

	if (order->rows > 0 &&
		(masks == NULL ||
		 (draft->stream = stream_open(host, model, masks, choice.filter, order->seed)) == NULL))
		report_impossible(generator->model);
	if (order->rows > 0)
	{
		draft->row = (Drawn){HOST_ARRAY(host, Code, draft->ncolumns),
							 HOST_ARRAY(host, double, draft->ncolumns)};
		layout_fields(draft, table, shape, masks);

		List *partitions = partitions_read(table);

		generator->checks =
			checks_read(draft, table, partitions, layout_translate(draft, shape, choice.clause));
		generator->references = references_read(draft, table);
		generator->keys = keys_read(draft, table, partitions, generator->references);
		for (Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
			field->is_fresh |= OidIsValid(field->sequence) && !field->is_filtered &&
							   !field->is_reference && (order->is_inserted || field->mask == NULL);
	}
	relation_close(table, NoLock);
	return generator;
}

static bool
fill_field(Draft *draft, Field *field)
{
	if (field->is_fresh || (field->mask == NULL && field->not_null))
		return invent_again(draft, field);
	if (field->mask == NULL)
	{
		field_set(draft, field, 0, true, ORIGIN_INVENTED);
		return true;
	}
	if (field_take(draft, field, &draft->row))
		return true;
	for (int i = 0; i < NULL_TRIES; i++)
		if (field_borrow(draft, field))
			return true;
	return invent_next(draft, field, 0);
}

static const char *
describe_column(const Generator *generator, const Field *field)
{
	const UniqueKey *key = field->is_fresh ? keys_with(generator->keys, field) : NULL;

	if (key != NULL)
		return key_name(key);
	return psprintf("the type and constraints of column \"%s\"", field->name);
}

/* These return what the row fails, or NULL. */
static const char *
fill_row(Generator *generator)
{
	Draft *draft = &generator->draft;
	Drawn drawn;
	ListCell *cell;

	if (!stream_next(draft->stream, &drawn))
		report_impossible(generator->model);
	memcpy(unconstify(Code *, draft->row.codes), drawn.codes, draft->ncolumns * sizeof(Code));
	memcpy(unconstify(double *, draft->row.numbers), drawn.numbers,
		   draft->ncolumns * sizeof(double));
	draft->row.box = drawn.box;
	foreach(cell, draft->drawn)
		if (!fill_field(draft, lfirst(cell)))
			return describe_column(generator, lfirst(cell));
	return NULL;
}

static const char *
pass_checks(Generator *generator, const char **mended)
{
	for (int i = 0; i < list_length(generator->checks); i++)
	{
		const Check *check = list_nth(generator->checks, i);

		if (check_holds(&generator->draft, check))
			continue;
		*mended = check->name != NULL ? check->name : the_filter;
		if (!checks_mend(&generator->draft, generator->checks, i))
			return *mended;
	}
	return NULL;
}

/* Sets `is_hopeless` if no other row would do better. */
static const char *
settle_row(Generator *generator, bool *is_hopeless)
{
	Draft *draft = &generator->draft;
	const char *obstacle = NULL;

	for (int round = 0; round < MOST_ROUNDS; round++)
	{
		const Reference *orphan = references_settle(draft, generator->references);
		const Field *uncomputed = orphan == NULL ? draft_compute(draft) : NULL;

		if (orphan != NULL || uncomputed != NULL)
			return orphan != NULL ? orphan->name : describe_column(generator, uncomputed);
		obstacle = NULL;
		if (pass_checks(generator, &obstacle) != NULL)
			return obstacle;
		if (obstacle != NULL && generator->references != NIL)
			continue;

		UniqueKey *key = keys_conflict(draft, generator->keys);

		if (key == NULL)
			return NULL;
		obstacle = key_name(key);
		if ((*is_hopeless = !key_evade(draft, key, round)))
			break;
	}
	return obstacle;
}

static void
finish_row(Generator *generator)
{
	ListCell *cell;

	keys_record(generator->keys);
	references_record(&generator->draft, generator->references);
	foreach(cell, generator->draft.drawn)
		if (((Field *) lfirst(cell))->inventor != NULL)
			invent_spend(lfirst(cell));
}

void
generator_report(const Generator *generator, const char *obstacle)
{
	ereport(ERROR, errcode(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION),
			errmsg("no synthetic row of \"%s\" can be found that meets %s",
				   get_rel_name(generator->draft.table), obstacle),
			errhint("Fill the tables that it refers to first, model the columns that the "
					"constraint reads, or ask for fewer rows."));
}

void
generator_next(Generator *generator)
{
	Draft *draft = &generator->draft;
	MemoryContext caller = MemoryContextSwitchTo(draft->evaluation->ecxt_per_tuple_memory);
	char constraint[4 * NAMEDATALEN];
	bool is_hopeless = false;

	constraint[0] = '\0';
	for (int effort = 0; effort < PATIENCE && !is_hopeless; effort++)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(draft->evaluation);

		const char *obstacle = fill_row(generator);

		if (obstacle == NULL && (obstacle = settle_row(generator, &is_hopeless)) == NULL)
		{
			finish_row(generator);
			MemoryContextSwitchTo(caller);
			return;
		}
		if (obstacle == the_filter)
			continue;
		strlcpy(constraint, obstacle, sizeof(constraint));
		effort += CONSTRAINT_COST;
	}
	if (constraint[0] == '\0')
		report_impossible(generator->model);
	generator_report(generator, constraint);
}
