/*
 * unlearn.spend: the epsilon that each table has paid for collections.  Nothing ever deletes from
 * it, and only the database's one worker adds to it, so a check and a payment cannot race.
 */
#ifndef UNLEARN_PG_LEDGER_H
#define UNLEARN_PG_LEDGER_H

#include "pg/catalog/definition.h"

/* Raises an error unless the model's budget allows one more collection. */
extern void ledger_require_budget(const Definition *definition);

/* Checks the budget, and charges the table's members, which are locked.  Returns the epsilon. */
extern double ledger_pay(const Definition *definition, const List *members);

#endif
