/* A generated table of orders, and the true answers to questions about it. */
#ifndef UNLEARN_TEST_ORDERS_H
#define UNLEARN_TEST_ORDERS_H

#include "models/model.h"
#include "table.h"

enum
{
	ORDER_ID,       /* rises with every row */
	ORDER_TIME,     /* and so does this */
	ORDER_PRODUCT,  /* skewed, without a scale */
	ORDER_CATEGORY, /* follows from the product */
	ORDER_AMOUNT,   /* heavy-tailed, sometimes negative or NULL */
	ORDER_STATUS,
	ORDER_COLUMNS
};

/* Only orders inserted with `is_late` have this status. */
#define LATE_STATUS 2

extern Table *orders_create(Host *host, int64_t rows, uint64_t seed);
extern void orders_insert(Table *table, int64_t rows, bool is_late, Random *random);
extern void orders_delete_share(Table *table, double share, Random *random);

/* A tree of the table, read back from its bytes.  A max_size of 0 is the default. */
extern Model *tree_of(Table *table, double max_size);

/* Subtracts the table's changes, which must not make the tree regrow. */
extern Model *updated_tree(Model *model, Table *table);

extern Rows encoded_rows(const Model *model, const Table *table);
extern const double *means_of(const Model *model, int column);

/* One group's Partial, with variance and bounds. */
extern Partial asked(const Model *model, const Box *box, int measure);

/* The box's rows and sum, counted row by row.  Its ranges must be whole. */
extern Partial counted(const Table *table, const Rows *rows, const Box *box, int measure);

#endif
