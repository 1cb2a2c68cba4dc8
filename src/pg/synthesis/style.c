#include "postgres.h"

#include "core/numeric.h"
#include "pg/synthesis/style.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "pg/base/text_list.h"

/* Whole numbers up to this are exact in a double, and in a float. */
#define MOST_NUMBERS 0x1p48
#define MOST_FLOAT4_NUMBERS 0x1p23

#define MOST_RANGES 1000000
#define MOST_CONSTANTS 256
#define MOST_LENGTH 1000
#define USUAL_LENGTH 12

/* What the checks on a field say of it. */
typedef struct Clues
{
	const Field *field;
	List *constants; /* Consts that are not NULL, arrays taken apart */
	List *regexes;
} Clues;

/* Tried on every type that is not text.  Those with many texts come first, for keys. */
static const char *const literals[] = {
	"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}",
	"\\{\\}",
	"\\[\\]",
	"\\(,\\)",
	"\\{\"n\": [1-9][0-9]{9}\\}",
	"\\{[1-9][0-9]{3}\\}",
	"\\[[1-9][0-9]{9}\\]",
	"10\\.1[0-9]{2}\\.1[0-9]{2}\\.1[0-9]{2}",
	"02(:[0-9a-f]{2}){5}",
	"[1-9][0-9]{8}",
	"0",
	"0/0",
	"\\(0,0\\)",
	"\\(\\(0,0\\),\\(1,1\\)\\)",
	"<\\(0,0\\),1>",
	"",
};

static const char *const alphabets[] = {"[a-z]", "[A-Z]", "[0-9]"};
static const int stretches[] = {8, 4, 16, 2, 1};

static void
note_constant(Clues *clues, Const *constant)
{
	Oid element = get_element_type(constant->consttype);

	if (constant->constisnull || list_length(clues->constants) >= MOST_CONSTANTS)
		return;
	if (!OidIsValid(element))
	{
		clues->constants = lappend(clues->constants, constant);
		return;
	}

	ArrayIterator items = array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
	Datum item;
	bool is_null;

	while (array_iterate(items, &item, &is_null))
		note_constant(clues, makeConst(element, -1, constant->constcollid, get_typlen(element),
									   item, is_null, get_typbyval(element)));
}

static void
note_match(Clues *clues, const OpExpr *match)
{
	const Const *right = llast(match->args);
	const char *name = get_opname(match->opno);

	if (!IsA(right, Const) || right->consttype != TEXTOID || right->constisnull || name[0] != '~')
		return;

	char *pattern = TextDatumGetCString(right->constvalue);

	clues->regexes = lappend(clues->regexes, name[1] == '~' ? pattern_from_like(pattern) : pattern);
}

static bool
gather_clues(Node *node, void *clues)
{
	if (node != NULL && IsA(node, Const))
		note_constant(clues, (Const *) node);
	if (node != NULL && IsA(node, OpExpr))
		note_match(clues, (OpExpr *) node);
	return expression_tree_walker(node, gather_clues, clues);
}

static List *
add_style(List *styles, Style style)
{
	return style.count > 0 ? lappend(styles, memcpy(palloc(sizeof(Style)), &style, sizeof(Style)))
						   : styles;
}

static List *
add_pattern(List *styles, const char *regex, int stretch)
{
	const Pattern *pattern = pattern_parse(regex, stretch);

	return add_style(styles, (Style){pattern->count, pattern});
}

/* All together, and then one by one. */
static List *
add_constants(List *styles, const List *constants)
{
	ListCell *cell;

	styles = add_style(styles, (Style){list_length(constants), .constants = constants});
	foreach(cell, constants)
		styles = add_style(styles, (Style){1, .constants = list_make1(lfirst(cell))});
	return styles;
}

/* With `is_open`, without the two ends. */
static List *
add_range(List *styles, const Field *field, double low, double high, bool is_open)
{
	double most = field->type.oid == FLOAT4OID ? MOST_FLOAT4_NUMBERS : MOST_NUMBERS;
	double step = Max(field->step, field->type.scale == SCALE_TIME ? USECS_PER_SEC : 1);

	low = Max(low, field->least);
	high = Min(high, field->most);
	if (high > low && high - low <= step)
		step = field->step > 0 ? field->step : (high - low) / MOST_FLOAT4_NUMBERS;

	double count = floor((high - low) / step) + 1 - 2 * is_open;

	return count < 1 ? styles
					 : add_style(styles, (Style){(uint64) Min(count, most),
												 .first = low + is_open * step, .step = step});
}

static int
compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const double *) a, *(const double *) b);
}

/* NaN unless the constant is of the same sort as the type. */
static double
number_of(const Const *constant, const ColumnType *like)
{
	ColumnType type;
	Value value;

	if (!type_describe(constant->consttype, -1, InvalidOid, &type) || type.scale == SCALE_NONE ||
		(like->is_number ? !type.is_number : type.is_number || type.scale != like->scale))
		return NAN;
	type_to_value(type.oid, constant->constvalue, &value);
	return value.number;
}

/* A check can turn true or false at each of its constants. */
static List *
number_styles(const Clues *clues, double first)
{
	const Field *field = clues->field;
	List *styles = add_range(NIL, field, first, INFINITY, false);
	double edges[MOST_CONSTANTS + 1];
	int count = 0;
	ListCell *cell;

	foreach(cell, clues->constants)
		count += isfinite(edges[count] = number_of(lfirst(cell), &field->type)) != 0;
	qsort(edges, count, sizeof(double), compare_numbers);
	edges[count] = INFINITY;
	for (int i = 0; i < count; i++)
	{
		styles = add_range(styles, field, edges[i], edges[i + 1], false);
		styles = add_range(styles, field, edges[i], edges[i + 1], true);
	}
	if (count > 0)
	{
		double span = MOST_FLOAT4_NUMBERS * Max(field->step, 1);

		if (edges[0] > 1)
			styles = add_range(styles, field, 0, edges[0], true);
		styles = add_range(styles, field, edges[0] - span, edges[0], true);
	}
	for (int i = 0; i < count; i++)
		styles = add_range(styles, field, edges[i], edges[i], false);
	return add_range(styles, field, 1, INFINITY, false);
}

static List *
add_words(List *styles, int length)
{
	for (size_t i = 0; i < lengthof(alphabets) && length > 0; i++)
		styles = add_pattern(styles, psprintf("%s{%d}", alphabets[i], length), 0);
	return styles;
}

/* Any whole number in a check may be a length. */
static List *
add_lengths(List *styles, const Clues *clues)
{
	ListCell *cell;

	foreach(cell, clues->constants)
	{
		const Const *constant = lfirst(cell);
		int length = constant->consttype == INT4OID ? DatumGetInt32(constant->constvalue) : 0;

		for (int change = -1; change <= 1 && length > 0 && length <= MOST_LENGTH; change++)
			styles = add_words(styles, length + change);
	}
	return styles;
}

static List *
texts_among(const List *constants)
{
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, constants)
	{
		Oid type = ((Const *) lfirst(cell))->consttype;

		if (type == TEXTOID || type == BPCHAROID || type == VARCHAROID)
			texts = lappend(texts, lfirst(cell));
	}
	return texts;
}

static List *
text_styles(const Clues *clues)
{
	const Field *field = clues->field;
	const char *address = "user[0-9]{10}@example\\.com";
	char *stem = pstrdup(field->name);
	List *styles = NIL;
	ListCell *cell;

	for (char *letter = stem; *letter != '\0'; letter++)
		*letter = isalnum((unsigned char) *letter) && !IS_HIGHBIT_SET(*letter)
					  ? (char) pg_ascii_tolower(*letter)
					  : '_';

	/* First, so that a test system which sends mail reaches nobody. */
	if (strstr(stem, "mail") != NULL)
		styles = add_pattern(styles, address, 0);
	foreach(cell, clues->regexes)
		for (size_t i = 0; i < lengthof(stretches); i++)
			styles = add_pattern(styles, lfirst(cell), stretches[i]);

	/* An expression without anchors may leave no room for a counter. */
	foreach(cell, clues->regexes)
	{
		styles = add_pattern(styles, psprintf("(%s)[a-z]{8}", (char *) lfirst(cell)), 1);
		styles = add_pattern(styles, psprintf("[a-z]{8}(%s)", (char *) lfirst(cell)), 1);
	}
	styles = add_pattern(styles, psprintf("%s_[0-9]{10}", stem), 0);
	styles = add_pattern(styles, address, 0);
	styles = add_words(styles, field->type.typmod < 0
								   ? USUAL_LENGTH
								   : Min(field->type.typmod - VARHDRSZ, USUAL_LENGTH));
	styles = add_lengths(styles, clues);

	/* Such a constant could be the very value that a modelled column has to hide. */
	return field->mask == NULL ? add_constants(styles, texts_among(clues->constants)) : styles;
}

static List *
enum_labels(Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *constants = NIL;

	for (int i = 0; i < labels->n_members; i++)
	{
		Oid label = ((Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple))->oid;

		constants = lappend(constants, makeConst(type, -1, InvalidOid, sizeof(Oid),
												 ObjectIdGetDatum(label), false, true));
	}
	ReleaseCatCacheList(labels);
	return constants;
}

static List *
add_text(List *styles, const char *text)
{
	Const *constant =
		makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(text), false, false);

	return add_style(styles, (Style){1, .constants = list_make1(constant)});
}

/* In double quotes, as both JSON and an array would have it. */
static char *
quoted(const Const *constant)
{
	StringInfo text = makeStringInfo();

	escape_json(text, type_spell(constant->consttype, constant->constvalue));
	return text->data;
}

/* An exclusion constraint accepts any number of empty ranges, or of ones that follow each other. */
static List *
range_styles(Oid subtype)
{
	List *styles = add_text(NIL, "empty");
	ColumnType *ends = palloc(sizeof(ColumnType));

	if (!type_describe(subtype, -1, InvalidOid, ends) || ends->scale == SCALE_NONE)
		return styles;
	return add_style(styles, (Style){MOST_RANGES, .ends = ends,
									 .step = ends->scale == SCALE_TIME ? USECS_PER_HOUR : 1});
}

/* Objects that have every text in the checks as a key. */
static List *
add_objects(List *styles, const Clues *clues)
{
	static const char *const members[] = {"\"1\"", "1", "{}", "[]", "true"};
	ListCell *cell;

	for (size_t i = 0; i < lengthof(members); i++)
	{
		List *pairs = NIL;

		foreach(cell, texts_among(clues->constants))
			pairs = lappend(pairs, psprintf("%s: %s", quoted(lfirst(cell)), members[i]));
		styles = add_text(styles, psprintf("{%s}", text_list_join(pairs)));
	}
	return styles;
}

/* Arrays of one element. */
static List *
add_arrays(List *styles, const Clues *clues, Oid element)
{
	ListCell *cell;

	foreach(cell, list_concat(type_is_enum(element) ? enum_labels(element) : NIL, clues->constants))
		styles = add_text(styles, psprintf("{%s}", quoted(lfirst(cell))));
	for (size_t i = 0; i < lengthof(literals); i++)
		styles = add_pattern(styles, psprintf("\\{\"%s\"\\}", literals[i]), 0);
	return add_text(styles, "{2000-01-01}");
}

/* A row of NULLs. */
static List *
composite_styles(Oid type)
{
	TupleDesc row = lookup_rowtype_tupdesc_copy(type, -1);
	int commas = -1;

	for (int i = 0; i < row->natts; i++)
		commas += !TupleDescAttr(row, i)->attisdropped;
	return add_pattern(NIL, psprintf("\\(,{%d}\\)", Max(commas, 0)), 0);
}

static List *
literal_styles(const Clues *clues)
{
	const ColumnType *type = &clues->field->type;
	List *styles = type_is_range(type->oid) ? range_styles(get_range_subtype(type->oid)) : NIL;
	ListCell *cell;

	if (type->oid == BITOID || type->oid == VARBITOID)
		return add_pattern(NIL, psprintf("[01]{%d}", type->typmod > 0 ? type->typmod : 32), 0);
	if (type_is_rowtype(type->oid))
		return composite_styles(type->oid);
	for (size_t i = 0; i < lengthof(literals); i++)
		styles = add_pattern(styles, literals[i], 0);
	if (type->oid == JSONBOID || type->oid == JSONOID)
		styles = add_objects(styles, clues);
	if (type_is_array(type->oid))
		styles = add_arrays(styles, clues, get_element_type(type->oid));
	foreach(cell, clues->constants)
		if (((Const *) lfirst(cell))->consttype == type->oid && clues->field->mask == NULL)
			styles = add_text(styles, type_spell(type->oid, ((Const *) lfirst(cell))->constvalue));
	return add_lengths(styles, clues);
}

List *
styles_for(const Field *field, double first)
{
	Clues clues = {field};
	ListCell *cell;

	foreach(cell, field->conditions)
		gather_clues((Node *) ((Formula *) lfirst(cell))->expression, &clues);
	if (field->type.scale != SCALE_NONE)
		return number_styles(&clues, first);
	if (field->type.is_enum)
		return field->mask == NULL ? add_constants(NIL, enum_labels(field->type.oid)) : NIL;

	char category;
	bool is_preferred;

	get_type_category_preferred(field->type.oid, &category, &is_preferred);
	return category == TYPCATEGORY_STRING ? text_styles(&clues) : literal_styles(&clues);
}
