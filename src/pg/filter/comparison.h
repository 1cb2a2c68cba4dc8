/* A column, or a monotone expression of a binned one, compared with constants: found by search. */
#ifndef UNLEARN_PG_COMPARISON_H
#define UNLEARN_PG_COMPARISON_H

#include "fmgr.h"

#include "pg/filter/clock.h"
#include "pg/filter/probe.h"

/* Where a condition on one column is true and where false.  Elsewhere it is NULL. */
typedef struct Truth
{
	ValueSet holds;
	ValueSet fails;
} Truth;

/* The column that a condition is about. */
typedef struct Subject
{
	Host *scratch;
	const ModelView *view;
	int varno;
	int column;
	const char **limit; /* set to what the column's bins cannot do, if a comparison needs it */
} Subject;

typedef struct Comparison
{
	const Subject *subject;
	const Ranking *ranking;
	int strategy; /* a B-tree strategy, with the column on the left */
	bool negated;
	FmgrInfo order;
	Oid collation;
	Oid constant_type;
	Probe *probe; /* NULL for the column itself */
	Clock *clock; /* NULL if the expression never steps back */
} Comparison;

/* False if this is no comparison that the column's order can decide. */
extern bool comparison_prepare(Comparison *comparison, const Subject *subject, Oid operator,
							   Oid collation, Node *column_side, bool column_on_left);

extern Truth comparison_truth(Comparison *comparison, Datum constant, bool is_null);

#endif
