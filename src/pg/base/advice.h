/* Hints for text that has already failed to parse: what was probably meant. */
#ifndef UNLEARN_PG_ADVICE_H
#define UNLEARN_PG_ADVICE_H

#include "utils/relcache.h"

/* For habits from word processors and other languages, outside quotes.  NULL if it shows none. */
extern const char *advice_on_slips(const char *text, int error_code);

/* For PostgreSQL's message that an operator does not exist for its operands, or NULL. */
extern const char *advice_on_operator(const char *message);

/* For a name that is nearly a column's, or NULL. */
extern const char *advice_on_column(Relation table, const char *name);

#endif
