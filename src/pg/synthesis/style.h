/* The forms that a field's made-up values could take, given its type and its checks' constants. */
#ifndef UNLEARN_PG_STYLE_H
#define UNLEARN_PG_STYLE_H

#include "pg/synthesis/draft.h"
#include "pg/synthesis/pattern.h"

/* A numbered set of values: texts for the type's input function, numbers, or listed constants. */
typedef struct Style
{
	uint64 count;
	const Pattern *pattern;
	const List *constants;  /* Consts */
	const ColumnType *ends; /* of a range's ends: it runs from one number to the next */
	double first;
	double step;
} Style;

/* The most natural first.  Numbers start at `first` unless the checks suggest otherwise. */
extern List *styles_for(const Field *field, double first);

#endif
