/* Answers one level of an aggregate query from the best model that can. */
#ifndef UNLEARN_PG_SOLVE_H
#define UNLEARN_PG_SOLVE_H

#include "nodes/params.h"
#include "nodes/pg_list.h"

/* Its expressions read range table entry 1, and may hold the statement's parameters. */
typedef struct Problem
{
	Oid table;
	Oid view_owner; /* whose rights the table is read with, or InvalidOid */
	bool is_grouped;
	List *clauses;
	List *keys;
	List *aggregates;
} Problem;

typedef struct Solution
{
	const char *model; /* NULL if the query must run exactly */
	const char *why_not;
	size_t ngroups;
	NullableDatum *values; /* [ngroups][the keys, then the aggregates] */
} Solution;

extern Node *problem_expressions(const Problem *problem);

/* A form that plans can hold and copy. */
extern List *problem_pack(const Problem *problem);
extern Problem problem_unpack(const List *packed);

/* Both answer for the current role and snapshot, and raise no error but a cancellation. */
extern Solution problem_solve(const Problem *problem, ParamListInfo params);

/* Only finds the model, as far as that can be done without the parameters' values. */
extern Solution problem_check(const Problem *problem);

#endif
