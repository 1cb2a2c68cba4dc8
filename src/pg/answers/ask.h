/* The start of every answering function: reads its text, checks privileges, and finds the model. */
#ifndef UNLEARN_PG_ASK_H
#define UNLEARN_PG_ASK_H

#include "fmgr.h"

#include "pg/answers/cache.h"

typedef struct Ask
{
	Oid source;
	const char *filter;
	const char *model; /* or NULL for the best that can answer */
	List *params;
	const char *measure; /* a column of the model, or NULL */
	List *keys;          /* texts of expressions that each read one column of the model */
	Aggregate aggregate; /* these two matter only to kinds that answer directly */
	double confidence;
	bool for_belief; /* then a kind need not answer aggregates */
} Ask;

/* Its texts as expressions, with varno 1. */
typedef struct Parsed
{
	List *clauses;
	Node *measure;
	List *keys;
	Bitmapset *attnums; /* that they read */
} Parsed;

typedef struct Asked
{
	Host *scratch; /* the current context */
	const ModelView *view;
	Filter filter;
	int measure;                /* or NO_MEASURE */
	List *key_expressions;      /* with varno 1 */
	const DirectAnswer *direct; /* if not NULL, the model has answered already */

	/* If the rows lie on other servers, nothing else is set, and shards_answer takes this. */
	const Parsed *for_shards;
} Asked;

/* From the arguments `source` at 0, and `filter`, `model` and `params` from `first` on. */
extern Ask ask_from_arguments(FunctionCallInfo fcinfo, int first);

/* Raises an error if neither a model nor the source's shards can answer. */
extern Asked ask_prepare(const Ask *ask);

/*
 * The view of one model, for a caller who can read all that it does.  Raises an error if none.
 * Unless the kind has `gather`, pending rows are counted in no column but a classifier's target.
 */
extern const ModelView *ask_whole_model(const Definition *definition);

/* Raises an error unless the measure can be summed. */
extern void asked_require_number(const Asked *asked);

/* Locks a table that a caller has named. */
extern Relation ask_open_source(Oid source);

/* For when the source has no model, or none of the name that was asked for. */
extern void ask_report_no_model(const Ask *ask) __attribute__((noreturn));

#endif
