/*
 * unlearn.spend: the epsilon that each table has paid for collections.  Nothing ever lowers
 * it, and only the database's one worker pays, so a check and a payment cannot race.
 */
#ifndef UNLEARN_PG_LEDGER_H
#define UNLEARN_PG_LEDGER_H

#include "pg/catalog/definition.h"

enum
{
	SPEND_COLLECTION,
	SPEND_SOURCE,
	SPEND_MODEL,
	SPEND_EPSILON,
	SPEND_SPENT_AT,
	SPEND_FIELDS
};

/* Raises an error unless the model's budget allows one more collection. */
extern void ledger_require_budget(const Definition *definition);

/* Checks the budget, and charges the table's members, which are locked.  Returns the epsilon. */
extern double ledger_pay(const Definition *definition, const List *members);

/* Stores a dumped row, unless one as dear is there already. */
extern void ledger_restore(Datum *values, bool *nulls);

#endif
