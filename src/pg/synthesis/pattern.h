/* Numbers the texts that match a simple regular expression, so that a counter spells fresh ones. */
#ifndef UNLEARN_PG_PATTERN_H
#define UNLEARN_PG_PATTERN_H

#include "nodes/pg_list.h"

#define MOST_SERIALS ((uint64) 1 << 62)

typedef struct Pattern
{
	List *places; /* for each byte, a C string of those that it may be */
	uint64 count; /* of its texts, at most MOST_SERIALS */
} Pattern;

/*
 * Takes the first of any alternatives, and repeats a class `stretch` times where it may.  What it
 * does not understand gives texts that fail to match, so callers test them.
 */
extern Pattern *pattern_parse(const char *regex, int stretch);

/* The regular expression that means what a LIKE pattern does. */
extern char *pattern_from_like(const char *like);

/* Texts ascend with `serial`.  `salt` fills the places that no serial reaches. */
extern char *pattern_spell(const Pattern *pattern, uint64 serial, uint64 salt);

#endif
