#include "postgres.h"

#include "pg/base/advice.h"

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#define LETTERS_PER_TYPO 4

#define CURLY_QUOTES "Replace the curly quotes with straight ones: 'text' and \"Column\"."
#define ODD_NAME_QUOTES "Put a column's name in double quotes, and a list in parentheses."
#define OPERATORS "The comparisons are =, <>, <, <=, > and >=."
#define CONNECTIVES "Join conditions with AND or OR."
#define TIME_PATTERN                                                                               \
	"Give a range in place of LIKE, as in day >= '2024-03-01' AND day < '2024-04-01'."
#define TIME_SHIFT "Move a time by an interval, as in now() - interval '7 days'."

typedef struct Slip
{
	const char *pattern; /* # is any digit */
	const char *hint;
	bool may_be_valid; /* so it explains only a syntax error */
} Slip;

static const Slip slips[] = {
	{"\u2018", CURLY_QUOTES},
	{"\u2019", CURLY_QUOTES},
	{"\u201c", CURLY_QUOTES},
	{"\u201d", CURLY_QUOTES},
	{"\u00a0", "Replace the no-break space with an ordinary one."},
	{"\u2013", "Replace the dash with a plain minus sign."},
	{"\u2212", "Replace the dash with a plain minus sign."},
	{"\u2260", OPERATORS},
	{"\u2264", OPERATORS},
	{"\u2265", OPERATORS},
	{"==", OPERATORS},
	{"=<", OPERATORS},
	{"`", ODD_NAME_QUOTES},
	{"####-##-##", "Put a date in single quotes, as in '2024-03-01'."},
	{"=>", OPERATORS, true},
	{"&&", CONNECTIVES, true},
	{"||", CONNECTIVES, true},
	{" [", ODD_NAME_QUOTES, true},
};

static bool
starts_with(const char *text, const char *pattern)
{
	for (; *pattern != '\0'; text++, pattern++)
		if (*pattern == '#' ? !isdigit((unsigned char) *text) : *text != *pattern)
			return false;
	return true;
}

const char *
advice_on_slips(const char *text, int error_code)
{
	const Slip *best = slips + lengthof(slips);
	char quote = '\0';

	for (; *text != '\0'; text++)
	{
		if (quote != '\0' ? *text == quote : *text == '\'' || *text == '"')
			quote = quote != '\0' ? '\0' : *text;
		for (const Slip *slip = slips; quote == '\0' && slip < best; slip++)
			if (starts_with(text, slip->pattern) &&
				(!slip->may_be_valid || error_code == ERRCODE_SYNTAX_ERROR))
				best = slip;
	}
	if (best < slips + lengthof(slips))
		return best->hint;
	return quote != '\0' ? "Close the quote, and double an apostrophe in text: 'O''Hare'." : NULL;
}

const char *
advice_on_operator(const char *message)
{
	/* The message names the operator between its operands' types, in any language. */
	static const char *const hints[][2] = {
		{" date ~~", TIME_PATTERN},
		{" date !~~", TIME_PATTERN},
		{" time zone ~~", TIME_PATTERN},
		{" time zone !~~", TIME_PATTERN},
		{" time zone + integer", TIME_SHIFT},
		{" time zone - integer", TIME_SHIFT},
		{" time zone + numeric", TIME_SHIFT},
		{" time zone - numeric", TIME_SHIFT},
		{"~~", "LIKE takes text. Cast the value, as in code::text LIKE '12%'."}};

	for (size_t i = 0; i < lengthof(hints); i++)
		if (strstr(message, hints[i][0]) != NULL)
			return hints[i][1];
	return NULL;
}

static char *
fold(const char *name)
{
	return downcase_identifier(name, (int) strlen(name), false, false);
}

const char *
advice_on_column(Relation table, const char *name)
{
	if (strnlen(name, NAMEDATALEN) == NAMEDATALEN)
		return NULL;

	const char *typed = fold(name);
	const char *nearest = NULL;
	int length = (int) strlen(typed);
	int most_typos = length / LETTERS_PER_TYPO;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
		const char *folded = fold(NameStr(column->attname));
		int typos = varstr_levenshtein(typed, length, folded, (int) strlen(folded), 1, 1, 1, true);

		if (column->attisdropped || typos > most_typos)
			continue;
		nearest = NameStr(column->attname);
		most_typos = typos - 1;
	}
	return nearest != NULL ? psprintf("Perhaps you meant the column %s.", quote_identifier(nearest))
						   : NULL;
}
