/* Compiles analysed conditions, from filter text or the planner, into boxes of a model's codes. */
#ifndef UNLEARN_PG_COMPILE_H
#define UNLEARN_PG_COMPILE_H

#include "pg/filter/ranking.h"

/* Why a model cannot take a clause. */
typedef struct Refusal
{
	int code; /* an SQLSTATE */
	const char *message;
	const char *hint;
} Refusal;

typedef struct Compiled
{
	Filter filter;   /* the rows that pass all clauses but the untaken */
	List *untaken;   /* those that the model cannot decide */
	Refusal refusal; /* for the first of them */
} Compiled;

/*
 * The clauses are joined by AND, read range table entry `varno`, and have passed
 * expression_objection.  Their constant parts are evaluated, and some of them on the dictionary's
 * values, so whatever the exact query could raise may be raised.
 */
extern Compiled filter_compile(Host *scratch, const ModelView *view, const List *clauses,
							   int varno);

#define NO_COLUMN (-1)
#define SEVERAL_COLUMNS (-2)
#define UNUSABLE (-3)

/* The one column of the model that an expression reads, or one of the above with a refusal. */
extern int filter_sole_column(const Definition *definition, const Shape *shape, Node *expression,
							  int varno, Refusal *refusal);

extern void refusal_raise(const Refusal *refusal) __attribute__((noreturn));

#endif
