#include "postgres.h"

#include "pg/catalog/model_options.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/base/text_list.h"
#include "pg/catalog/shape.h"

#define MAX_OPTIONS_BYTES (16 * 1024 * 1024)
#define MAX_LIST_ITEMS 1000
#define MAX_FILTERS 100000
#define MAX_RECTANGLES 100000

static const OptionSpec common_options[] = {
	{"method", OPTION_TEXT, false},
	{"batch_rows", OPTION_INTEGER, false, 1, 1e15},
	{"max_delay", OPTION_SECONDS, false, 0, 366.0 * SECS_PER_DAY},
	{"seed", OPTION_INTEGER, true, -0x1p53, 0x1p53},
	{"exact_columns", OPTION_COLUMNS, true},
	{"min_category_rows", OPTION_INTEGER, false, 1, 1e15},
	{0},
};

static const char *const type_descriptions[] = {
	[OPTION_INTEGER] = "a whole number",
	[OPTION_REAL] = "a number",
	[OPTION_BYTES] = "a size in bytes, or text such as \"4MB\",",
	[OPTION_SECONDS] = "a time in seconds, or text such as \"5 minutes\",",
	[OPTION_TEXT] = "text",
	[OPTION_OBJECT] = "a JSON object",
	[OPTION_FILTERS] = "a list of 1 to 100,000 filters, each as text",
	[OPTION_RECTANGLES] = "rectangles as [x_min, y_min, x_max, y_max], at most 100,000, in numbers",
	[OPTION_INTEGERS] = "a JSON list of whole numbers",
	[OPTION_COLUMNS] = "a list of the model's columns",
};

static List *
append_specs(List *specs, const OptionSpec *table)
{
	for (; table != NULL && table->name != NULL; table++)
		specs = list_append_unique_ptr(specs, unconstify(OptionSpec *, table));
	return specs;
}

static const OptionSpec *
find_spec(const ModelKind *kind, const char *name)
{
	List *specs = append_specs(append_specs(NIL, common_options), kind->options);
	List *names = NIL;
	ListCell *cell;

	for (const Method *method = methods; method->name != NULL; method++)
		if (method_serves(method, kind))
			specs = append_specs(specs, method->options);
	foreach(cell, specs)
	{
		const OptionSpec *spec = lfirst(cell);

		if (pg_strcasecmp(spec->name, name) == 0)
			return spec;
		if (text_list_find(names, spec->name) < 0)
			names = lappend(names, pstrdup(spec->name));
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown option \"%s\" for a model of kind %s", name, kind->name),
			errhint("The options are: %s.", text_list_join(names)));
}

static void reject(const OptionSpec *spec) __attribute__((noreturn));

static void
reject(const OptionSpec *spec)
{
	const char *expected = type_descriptions[spec->type];

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\"", spec->name),
			spec->least < spec->most
				? errhint("Give %s from %.15g to %.15g.", expected, spec->least, spec->most)
				: errhint("Give %s.", expected));
}

static char *
text_of(const OptionSpec *spec, const JsonbValue *value)
{
	if (value->type != jbvString)
		reject(spec);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static double
number_in_text(const OptionSpec *spec, const char *text)
{
	double number;

	if (spec->type == OPTION_BYTES)
		return (double) DatumGetInt64(
			DirectFunctionCall1(pg_size_bytes, CStringGetTextDatum(text)));
	if (spec->type == OPTION_SECONDS)
		return DatumGetFloat8(DirectFunctionCall2(
			interval_part, CStringGetTextDatum("epoch"),
			DirectFunctionCall3(interval_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
								Int32GetDatum(-1))));
	if (!parse_real(text, &number, 0, NULL))
		reject(spec);
	return number;
}

static double
parse_item(const Definition *definition, const OptionSpec *spec, const JsonbValue *value)
{
	if (spec->type == OPTION_COLUMNS)
		return shape_require_column(definition, text_of(spec, value));

	double number = value->type == jbvNumeric
						? DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow,
															 NumericGetDatum(value->val.numeric)))
						: number_in_text(spec, text_of(spec, value));
	bool whole = spec->type == OPTION_INTEGER || spec->type == OPTION_INTEGERS;

	if (!(number >= spec->least && number <= spec->most) || (whole && number != floor(number)))
		reject(spec);
	return number;
}

static int
list_size(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data)
			   ? (int) JsonContainerSize(value->val.binary.data)
			   : 0;
}

static Option
parse_rectangles(const Definition *definition, const OptionSpec *spec, const JsonbValue *value)
{
	if (list_size(value) == 0 || list_size(value) > MAX_RECTANGLES)
		reject(spec);

	bool is_one = list_size(getIthJsonbValueFromContainer(value->val.binary.data, 0)) == 0;
	int count = is_one ? 4 : 4 * list_size(value);
	double *numbers = palloc(count * sizeof(double));

	for (int first = 0; first < count; first += 4)
	{
		const JsonbValue *one =
			is_one ? value : getIthJsonbValueFromContainer(value->val.binary.data, first / 4);
		double *corners = numbers + first;

		if (list_size(one) != 4)
			reject(spec);
		for (int i = 0; i < 4; i++)
			corners[i] = parse_item(definition, spec,
									getIthJsonbValueFromContainer(one->val.binary.data, i));
		if (corners[0] >= corners[2] || corners[1] >= corners[3])
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a rectangle in option \"%s\" is empty", spec->name),
					errhint("Give [x_min, y_min, x_max, y_max], each minimum below its maximum."));
	}
	return (Option){.spec = spec, .count = count, .numbers = numbers};
}

static Option
parse_filters(const OptionSpec *spec, const JsonbValue *value)
{
	int count = list_size(value);

	if (count == 0 || count > MAX_FILTERS)
		reject(spec);

	const char **texts = palloc(count * sizeof(char *));

	for (int i = 0; i < count; i++)
		texts[i] = text_of(spec, getIthJsonbValueFromContainer(value->val.binary.data, i));
	return (Option){.spec = spec, .count = count, .texts = texts};
}

static Option
parse_option(const Definition *definition, const OptionSpec *spec, const JsonbValue *value)
{
	if (spec->type == OPTION_TEXT)
		return (Option){.spec = spec, .text = text_of(spec, value)};
	if (spec->type == OPTION_OBJECT)
	{
		if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
			reject(spec);
		return (Option){.spec = spec, .text = JsonbToCString(NULL, value->val.binary.data, 0)};
	}
	if (spec->type == OPTION_FILTERS)
		return parse_filters(spec, value);
	if (spec->type == OPTION_RECTANGLES)
		return parse_rectangles(definition, spec, value);

	bool takes_list = spec->type == OPTION_INTEGERS || spec->type == OPTION_COLUMNS;
	bool is_list =
		takes_list && value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
	int count = is_list ? (int) JsonContainerSize(value->val.binary.data) : 1;

	if (count > MAX_LIST_ITEMS || (count == 0 && spec->type == OPTION_INTEGERS))
		reject(spec);

	double *numbers = palloc(count * sizeof(double));

	for (int i = 0; i < count; i++)
		numbers[i] =
			parse_item(definition, spec,
					   is_list ? getIthJsonbValueFromContainer(value->val.binary.data, i) : value);
	return (Option){spec, count, numbers, NULL};
}

static void
name_option_in_error(void *name)
{
	errcontext("option \"%s\"", (char *) name);
	if (geterrcode() == ERRCODE_INVALID_DATETIME_FORMAT)
		errhint("Give seconds, or text such as \"5 minutes\".");
}

static void
require_object(const Jsonb *options)
{
	if (VARSIZE(options) > MAX_OPTIONS_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("options may take at most %d bytes", MAX_OPTIONS_BYTES));
	if (!JB_ROOT_IS_OBJECT(options))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"),
				errhint("Write them as in '{\"batch_rows\": 1000}'."));
}

Options
options_parse(const Definition *definition)
{
	require_object(definition->options);

	JsonbIterator *iterator = JsonbIteratorInit(&definition->options->root);
	Option *items = palloc(JB_ROOT_COUNT(definition->options) * sizeof(Option));
	Options options = {0, items};
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token != WJB_KEY)
			continue;

		char *name = pnstrdup(value.val.string.val, value.val.string.len);
		const OptionSpec *spec = find_spec(definition->kind, name);
		ErrorContextCallback context = {error_context_stack, name_option_in_error, name};

		JsonbIteratorNext(&iterator, &value, true);
		error_context_stack = &context;
		if (value.type != jbvNull)
			items[options.count++] = parse_option(definition, spec, &value);
		error_context_stack = context.previous;
	}
	options_method(definition, &options, NULL, true);
	return options;
}

JsonbValue *
options_find_stored(Jsonb *options, const char *name)
{
	return JB_ROOT_IS_OBJECT(options)
			   ? getKeyJsonValueFromContainer(&options->root, name, (int) strlen(name), NULL)
			   : NULL;
}

const Method *
options_method(const Definition *definition, const Options *options, const char *name,
			   bool standing)
{
	const ModelKind *kind = definition->kind;
	const Option *own = option_find(options, "method");

	if (name == NULL)
		name = own != NULL ? own->text : kind->default_method;

	const Method *method = method_find(kind, name);
	List *names = NIL;

	if (method != NULL && (method->standing || !standing))
		return method;
	for (const Method *valid = methods; valid->name != NULL; valid++)
		if (method_serves(valid, kind) && (valid->standing || !standing))
			names = lappend(names, pstrdup(valid->name));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			method != NULL ? errmsg("method \"%s\" can only be given to unlearn.refresh", name)
						   : errmsg("a model of kind %s has no method \"%s\"", kind->name, name),
			errhint("The methods are: %s.", text_list_join(names)));
}

Jsonb *
options_merge(Jsonb *options, Jsonb *changes)
{
	require_object(changes);
	return DatumGetJsonbP(DirectFunctionCall1(
		jsonb_strip_nulls,
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(options), JsonbPGetDatum(changes))));
}

static bool
is_same(const Option *option, const Option *other)
{
	if (other == NULL || other->count != option->count)
		return false;
	if (option->text != NULL)
		return strcmp(option->text, other->text) == 0;
	if (option->texts == NULL)
		return memcmp(option->numbers, other->numbers, option->count * sizeof(double)) == 0;
	for (int i = 0; i < option->count; i++)
		if (strcmp(option->texts[i], other->texts[i]) != 0)
			return false;
	return true;
}

static bool
any_differs_in(const Options *options, const Options *others)
{
	for (int i = 0; i < options->count; i++)
	{
		const Option *option = &options->items[i];

		if (option->spec->retrains && !is_same(option, option_find(others, option->spec->name)))
			return true;
	}
	return false;
}

bool
options_need_training(const Definition *before, const Definition *after)
{
	Options old_options = options_parse(before);
	Options new_options = options_parse(after);

	return options_method(before, &old_options, NULL, true)->wrap !=
			   options_method(after, &new_options, NULL, true)->wrap ||
		   any_differs_in(&old_options, &new_options) || any_differs_in(&new_options, &old_options);
}

static JsonbValue *
json_text(const char *text)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	value->type = jbvString;
	value->val.string.val = pstrdup(text);
	value->val.string.len = (int) strlen(text);
	return value;
}

Jsonb *
options_respell(const ModelKind *kind, Jsonb *options)
{
	require_object(options);

	JsonbIterator *iterator = JsonbIteratorInit(&options->root);
	JsonbParseState *respelled = NULL;
	JsonbIteratorToken token;
	JsonbValue value;

	pushJsonbValue(&respelled, WJB_BEGIN_OBJECT, NULL);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
		if (token == WJB_KEY)
			pushJsonbValue(
				&respelled, token,
				json_text(
					find_spec(kind, pnstrdup(value.val.string.val, value.val.string.len))->name));
		else if (token == WJB_VALUE)
			pushJsonbValue(&respelled, token, &value);
	return JsonbValueToJsonb(pushJsonbValue(&respelled, WJB_END_OBJECT, NULL));
}

Jsonb *
options_set_texts(Jsonb *options, const char *name, const List *texts)
{
	JsonbParseState *changes = NULL;
	ListCell *cell;

	pushJsonbValue(&changes, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&changes, WJB_KEY, json_text(name));
	if (texts == NIL)
		pushJsonbValue(&changes, WJB_VALUE, &(JsonbValue){.type = jbvNull});
	else
	{
		pushJsonbValue(&changes, WJB_BEGIN_ARRAY, NULL);
		foreach(cell, texts)
			pushJsonbValue(&changes, WJB_ELEM, json_text(lfirst(cell)));
		pushJsonbValue(&changes, WJB_END_ARRAY, NULL);
	}
	return options_merge(options,
						 JsonbValueToJsonb(pushJsonbValue(&changes, WJB_END_OBJECT, NULL)));
}

Jsonb *
options_follow_columns(const Definition *definition, const List *columns)
{
	Options options = options_parse(definition);
	JsonbParseState *changes = NULL;

	pushJsonbValue(&changes, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < options.count; i++)
	{
		const Option *option = &options.items[i];

		if (option->spec->type != OPTION_COLUMNS)
			continue;
		pushJsonbValue(&changes, WJB_KEY, json_text(option->spec->name));
		if (options_find_stored(definition->options, option->spec->name)->type == jbvString &&
			list_nth(columns, (int) option->numbers[0]) != NULL)
		{
			pushJsonbValue(&changes, WJB_VALUE,
						   json_text(list_nth(columns, (int) option->numbers[0])));
			continue;
		}
		pushJsonbValue(&changes, WJB_BEGIN_ARRAY, NULL);
		for (int j = 0; j < option->count; j++)
			if (list_nth(columns, (int) option->numbers[j]) != NULL)
				pushJsonbValue(&changes, WJB_ELEM,
							   json_text(list_nth(columns, (int) option->numbers[j])));
		pushJsonbValue(&changes, WJB_END_ARRAY, NULL);
	}
	return options_merge(definition->options,
						 JsonbValueToJsonb(pushJsonbValue(&changes, WJB_END_OBJECT, NULL)));
}
