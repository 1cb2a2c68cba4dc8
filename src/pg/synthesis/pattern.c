#include "postgres.h"

#include "pg/synthesis/pattern.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "core/numeric.h"
#include "core/random.h"

#define MOST_PLACES 4096
#define ASCII 128

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef struct Parser
{
	const char *at;
	int stretch;
} Parser;

typedef struct NamedClass
{
	const char *name;
	const char *members;
} NamedClass;

static const NamedClass named_classes[] = {
	{"\\d", DIGITS},
	{"\\w", DIGITS LOWER UPPER "_"},
	{"\\s", " "},
	{"\\D", LOWER},
	{"\\S", LOWER},
	{"\\W", "-"},
	{"[:digit:]", DIGITS},
	{"[:alpha:]", LOWER UPPER},
	{"[:alnum:]", DIGITS LOWER UPPER},
	{"[:lower:]", LOWER},
	{"[:upper:]", UPPER},
	{"[:xdigit:]", DIGITS "abcdef"},
	{"[:space:]", " "},
	{"[:punct:]", "-"},
};

static bool
skip(Parser *parser, const char *text)
{
	bool is_next = strncmp(parser->at, text, strlen(text)) == 0;

	parser->at += is_next ? strlen(text) : 0;
	return is_next;
}

static const char *
read_named_class(Parser *parser)
{
	for (size_t i = 0; i < lengthof(named_classes); i++)
		if (skip(parser, named_classes[i].name))
			return named_classes[i].members;
	return NULL;
}

static char
read_literal(Parser *parser)
{
	parser->at += parser->at[0] == '\\' && parser->at[1] != '\0';
	return *parser->at++;
}

static void
append_members(StringInfo place, const bool *members, bool wanted, const char *candidates)
{
	for (; *candidates != '\0'; candidates++)
		if (members[(int) *candidates] == wanted)
			appendStringInfoChar(place, *candidates);
}

/* Letters of one case only, so that texts stay distinct under lower(); other signs if need be. */
static char *
choose_members(const bool *members, bool wanted)
{
	StringInfo place = makeStringInfo();

	append_members(place, members, wanted, DIGITS);

	int ndigits = place->len;

	append_members(place, members, wanted, LOWER);
	if (place->len == ndigits)
		append_members(place, members, wanted, UPPER);
	for (char sign = ' '; sign < ASCII - 1 && place->len == 0; sign++)
		append_members(place, members, wanted, (char[]){sign, '\0'});
	return place->len > 0 ? place->data : "?";
}

static char *
read_class(Parser *parser, bool is_bracketed)
{
	bool members[ASCII] = {0};
	bool is_negated = is_bracketed && skip(parser, "^");

	while (*parser->at != '\0')
	{
		const char *named = read_named_class(parser);
		int first = named != NULL ? ASCII : (unsigned char) read_literal(parser);
		int last = first;

		for (; named != NULL && *named != '\0'; named++)
			members[(int) *named] = true;
		if (first < ASCII && parser->at[0] == '-' && parser->at[1] != ']' &&
			parser->at[1] != '\0' && skip(parser, "-"))
			last = (unsigned char) read_literal(parser);
		for (; first <= last && first < ASCII; first++)
			members[first] = true;
		if (!is_bracketed || skip(parser, "]"))
			break;
	}
	return choose_members(members, !is_negated);
}

static List *read_alternatives(Parser *parser);

static List *
read_atom(Parser *parser)
{
	Parser ahead = *parser;

	if (skip(parser, "^") || skip(parser, "$") || skip(parser, "\\A") || skip(parser, "\\Z") ||
		skip(parser, "(?i)"))
		return NIL;
	if (skip(parser, "(?=") || skip(parser, "(?!"))
	{
		read_alternatives(parser);
		return NIL;
	}
	if (skip(parser, "(?:") || skip(parser, "("))
		return read_alternatives(parser);
	if (skip(parser, "."))
		return list_make1(LOWER);
	if (skip(parser, "["))
		return list_make1(read_class(parser, true));
	if (read_named_class(&ahead) != NULL)
		return list_make1(read_class(parser, false));
	return list_make1(psprintf("%c", read_literal(parser)));
}

static long
read_repeats(Parser *parser, long wanted)
{
	long least = 1;
	long most = 1;
	char *end;

	if (skip(parser, "?"))
		least = most = 0;
	else if (*parser->at == '*' || *parser->at == '+')
	{
		least = *parser->at++ == '+';
		most = MOST_PLACES;
	}
	else if (skip(parser, "{"))
	{
		least = most = strtol(parser->at, &end, 10);
		parser->at = end;
		if (skip(parser, ","))
		{
			most = *parser->at == '}' ? MOST_PLACES : strtol(parser->at, &end, 10);
			parser->at = Max(parser->at, end);
		}
		skip(parser, "}");
	}
	skip(parser, "?");
	return CLAMP(wanted, least, Min(most, MOST_PLACES));
}

/* Reads past the closing parenthesis, if there is one. */
static List *
read_alternatives(Parser *parser)
{
	List *places = NIL;
	bool is_first = true;

	check_stack_depth();
	while (*parser->at != '\0' && !skip(parser, ")"))
	{
		if (skip(parser, "|"))
		{
			is_first = false;
			continue;
		}

		List *atom = read_atom(parser);
		bool is_class = list_length(atom) == 1 && strlen(linitial(atom)) > 1;

		for (long left = read_repeats(parser, is_class ? parser->stretch : 0);
			 left > 0 && is_first && list_length(places) < MOST_PLACES; left--)
			places = list_concat(places, atom);
	}
	return places;
}

Pattern *
pattern_parse(const char *regex, int stretch)
{
	Pattern *pattern = palloc(sizeof(Pattern));
	ListCell *cell;

	*pattern = (Pattern){read_alternatives(&(Parser){regex, stretch}), 1};
	foreach(cell, pattern->places)
	{
		size_t choices = strlen(lfirst(cell));

		if (pattern->count > MOST_SERIALS / choices)
			pattern->count = MOST_SERIALS;
		else
			pattern->count *= choices;
	}
	return pattern;
}

char *
pattern_from_like(const char *like)
{
	StringInfo regex = makeStringInfo();
	Parser parser = {like};

	while (*parser.at != '\0')
		if (skip(&parser, "%"))
			appendStringInfoString(regex, ".*");
		else if (skip(&parser, "_"))
			appendStringInfoChar(regex, '.');
		else
		{
			char literal = read_literal(&parser);

			appendStringInfo(regex, strchr(DIGITS LOWER UPPER, literal) ? "%c" : "\\%c", literal);
		}
	return regex->data;
}

char *
pattern_spell(const Pattern *pattern, uint64 serial, uint64 salt)
{
	char *text = palloc0(list_length(pattern->places) + 1);
	uint64 reach = MOST_SERIALS - 1;

	for (int i = list_length(pattern->places) - 1; i >= 0; i--)
	{
		const char *choices = list_nth(pattern->places, i);
		size_t count = strlen(choices);

		text[i] = choices[count == 1 ? 0 : (reach > 0 ? serial : hash_word(salt + i)) % count];
		if (count == 1)
			continue;
		serial /= count;
		reach /= count;
	}
	return text;
}
