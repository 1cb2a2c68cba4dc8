/* A table of correlated columns, and ways to question a network of it. */
#ifndef UNLEARN_TEST_MEMBERS_H
#define UNLEARN_TEST_MEMBERS_H

#include "table.h"
#include "update/update.h"

/* Each depends on the one before.  FEE has more values than a network has tokens, and NULLs. */
enum
{
	REGION, /* 0 to 5 */
	PLAN,   /* 0 to 2 */
	AGE,    /* 20 to 69 */
	FEE,    /* 0 to 1199 */
	MEMBER_COLUMNS
};

typedef struct Between
{
	int column;
	int64_t low;
	int64_t high;
} Between;

/* One or two conditions, in column order. */
typedef struct Where
{
	int count;
	Between conditions[2];
} Where;

extern Table *members_create(Host *host, int64_t rows);

/* A RowPredicate whose context is a Where. */
extern bool where_matches(void *context, const Value *row);

extern Box *where_box(const Model *model, const Where *where);
extern double where_estimate(const Model *model, const Where *where);

/* `options` and one more.  Its name and numbers must outlast the result. */
extern Options options_with(Host *host, Options options, const char *name, int count,
							const double *numbers);

/* A small network, briefly trained. */
extern Options quick_options(Host *host);

extern Model *train_autoregressive(Table *table, Options options);

#endif
