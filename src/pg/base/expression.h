/*
 * Reads users' text as one expression over a table's columns, without running any of it.
 *
 * Analysis alone can run code, such as a domain's check on a literal, so the raw tree is vetted
 * before it and the analysed tree after it.  Only built-in functions that are not volatile pass.
 */
#ifndef UNLEARN_PG_EXPRESSION_H
#define UNLEARN_PG_EXPRESSION_H

#include "nodes/execnodes.h"
#include "utils/relcache.h"

/* Columns that text may name besides its table's.  `table` is NULL if the name stands alone. */
typedef struct OuterColumns
{
	Expr *(*find)(const struct OuterColumns *columns, const char *table, const char *column);
} OuterColumns;

typedef struct ExpressionText
{
	const char *text;
	const char *role;  /* for messages: "filter", "column" */
	List *params;      /* C strings for $1 and on; a NULL pointer is SQL's NULL */
	bool takes_params; /* the caller has that argument */
	bool is_condition;

	/* If not NULL, text that names the column `old_name` now means `new_name`. */
	const char *old_name;
	const char *new_name;

	const OuterColumns *outer; /* or NULL; the table's own names come first */
} ExpressionText;

/* The Var, with varno 1, of the column of exactly that name; or NULL. */
extern Expr *expression_of_column(Relation table, const char *name);

/* Columns become Vars with varno 1. */
extern Expr *expression_parse(Relation table, const ExpressionText *source);

/* What keeps an analysed expression from being evaluated for a model, or NULL. */
extern const char *expression_objection(Node *expression);

/* An error context callback: positions refer to the text, not to the statement that passed it. */
extern void point_into_text(void *text);

/*
 * Evaluates a model's column, or with a NULL name a filter.  An error keeps only its code, since
 * PostgreSQL's message may quote the row, and must reach neither the log nor the state.
 */
extern Datum expression_evaluate(ExprState *state, ExprContext *context, bool *is_null,
								 const char *column);

/* The same for one side of a join's equality. */
extern Datum expression_evaluate_key(ExprState *state, ExprContext *context, bool *is_null);

/* The same for a filter on a row.  It resets the context. */
extern bool expression_passes(ExprState *filter, ExprContext *context, TupleTableSlot *row);

extern Node *expression_not_null(Node *expression);

/* Text that reads back as the same expression under expression_fix_settings. */
extern char *expression_deparse(Oid table, Expr *expression);

/* The same with the names of a deparsing context. */
extern char *expression_deparse_in(List *naming, Node *expression);

/* Pins the settings that change what text means, until AtEOXact_GUC(true, the result). */
extern int expression_fix_settings(void);

#endif
