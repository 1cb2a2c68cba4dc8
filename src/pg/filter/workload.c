#include "postgres.h"

#include "pg/filter/workload.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/base/arena.h"
#include "pg/base/attempt.h"
#include "pg/base/expression.h"
#include "pg/catalog/model_options.h"
#include "pg/filter/compile.h"

/* Goes through one option's filters. */
typedef struct Reading
{
	const Option *option;
	int index;
	ExpressionText source;
	bool is_stored;
	Relation table;
	ModelView view;
	MemoryContext memory; /* of the filter in hand */
	Expr *expression;
	Filter filter;
} Reading;

/* Without an encoding, filters are compiled as for an empty table. */
static Reading
reading_start(const Definition *definition, Encoding *encoding, const Option *option,
			  bool is_stored)
{
	Relation table = relation_open(definition->source, AccessShareLock);
	Shape *shape = shape_resolve(table, definition);
	Host *host = arena_in(CurrentMemoryContext, NULL);
	Model *model = HOST_NEW(host, Model);

	if (encoding == NULL)
		encoding = encoding_create(host, shape_specs(shape, &(Options){0}), shape->ncolumns);
	*model = (Model){.host = host, .kind = definition->kind, .encoding = encoding};
	return (Reading){.option = option,
					 .source = {.role = "filter", .is_condition = true},
					 .is_stored = is_stored,
					 .table = table,
					 .view = {.definition = definition,
							  .shape = shape,
							  .pending = pending_create(host, model),
							  .rankings = HOST_ARRAY(host, Ranking, shape->ncolumns)},
					 .memory = AllocSetContextCreate(CurrentMemoryContext, "unlearn workload",
													 ALLOCSET_DEFAULT_SIZES)};
}

static void
reading_finish(Reading *reading)
{
	MemoryContextDelete(reading->memory);
	relation_close(reading->table, NoLock);
}

static void
name_filter_in_error(void *argument)
{
	const Reading *reading = argument;

	errcontext("filter %d of option \"%s\"", reading->index + 1, reading->option->spec->name);
}

static void
read_filter(void *argument)
{
	Reading *reading = argument;
	ErrorContextCallback context = {error_context_stack, name_filter_in_error, reading};

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(reading->memory);

	MemoryContext caller = MemoryContextSwitchTo(reading->memory);
	int level = reading->is_stored ? expression_fix_settings() : NewGUCNestLevel();

	error_context_stack = &context;
	reading->source.text = reading->option->texts[reading->index];
	reading->expression = expression_parse(reading->table, &reading->source);
	AtEOXact_GUC(true, level);

	Compiled compiled = filter_compile(arena_in(reading->memory, NULL), &reading->view,
									   list_make1(copyObjectImpl(reading->expression)), 1);

	if (compiled.untaken != NIL)
		refusal_raise(&compiled.refusal);
	reading->filter = compiled.filter;
	error_context_stack = context.previous;
	MemoryContextSwitchTo(caller);
}

static char *
spell_filter(const Reading *reading)
{
	MemoryContext caller = MemoryContextSwitchTo(reading->memory);
	char *text = expression_deparse(RelationGetRelid(reading->table), reading->expression);

	MemoryContextSwitchTo(caller);
	return pstrdup(text);
}

/* A kind has at most one. */
static const Option *
find_filters(const Definition *definition)
{
	Options options = options_parse(definition);

	for (int i = 0; i < options.count; i++)
		if (options.items[i].spec->type == OPTION_FILTERS)
			return &options.items[i];
	return NULL;
}

void
workload_take(Definition *definition, Jsonb *given)
{
	const Option *option = find_filters(definition);
	List *texts = NIL;

	if (option == NULL || options_find_stored(given, option->spec->name) == NULL)
		return;

	Reading reading = reading_start(definition, NULL, option, false);

	for (; reading.index < option->count; reading.index++)
	{
		read_filter(&reading);
		texts = lappend(texts, spell_filter(&reading));
	}
	reading_finish(&reading);
	definition->options = options_set_texts(definition->options, option->spec->name, texts);
}

void
workload_revise(Definition *definition, const char *old_name, const char *new_name)
{
	const Option *option = find_filters(definition);
	List *texts = NIL;

	if (option == NULL)
		return;

	Reading reading = reading_start(definition, NULL, option, true);

	reading.source.old_name = old_name;
	reading.source.new_name = new_name;
	for (; reading.index < option->count; reading.index++)
		if (attempt(read_filter, &reading) == NULL)
			texts = lappend(texts, spell_filter(&reading));
	reading_finish(&reading);
	if (list_length(texts) < option->count)
		ereport(NOTICE,
				errmsg("model \"%s\" loses %d of the %d filters in option \"%s\"", definition->name,
					   option->count - list_length(texts), option->count, option->spec->name));
	definition->options = options_set_texts(definition->options, option->spec->name, texts);
}

void
workload_compile(const Definition *definition, Encoding *encoding, const Option *option,
				 FilterVisitor visit, void *context)
{
	Reading reading = reading_start(definition, encoding, option, true);

	/*
	 * Each compiled once, so a failure now comes from the rows, as a division by zero does.  It
	 * must neither quote them nor keep the model from forgetting.
	 */
	for (; reading.index < option->count; reading.index++)
		if (attempt_quietly(read_filter, &reading) == NULL)
			visit(context, reading.filter);
	reading_finish(&reading);
}
