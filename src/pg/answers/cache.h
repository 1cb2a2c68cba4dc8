/*
 * This backend's copies of definitions and models.
 *
 * Definitions are the latest, and go with the table's relcache entry.  A model is that of the
 * caller's snapshot, known by its stamp.  What these functions return stays valid until the next
 * call of cache_table, which planning any query may make, or else until a hold ends.
 */
#ifndef UNLEARN_PG_CACHE_H
#define UNLEARN_PG_CACHE_H

#include "pg/answers/published.h"
#include "pg/filter/compile.h"

typedef struct TableModel
{
	const Definition *definition;
	const Shape *shape; /* NULL if it does not fit the table any more */
	uint64 generation;  /* differs once the table has been invalidated */
	const char *gap;    /* why its bases' changes are not captured, or NULL */
	bool is_bypassed;   /* its triggers were altered since its latest version */
} TableModel;

typedef struct TableModels
{
	List *models;    /* TableModels of kinds that answer best first, and then the narrowest */
	const char *gap; /* why changes are not captured, or NULL */
	bool has_foreign_partitions;
	List *views; /* Oids of the views that read the table, and have a model that plans joins */
} TableModels;

extern void cache_init(void);

extern const TableModels *cache_table(Relation table);

/* The same for a view that is not locked.  It keeps no lock, and gives NULL rather than wait. */
extern const TableModels *cache_view_models(Oid view);

/*
 * The model with the changes that the caller can see, or NULL and why it cannot answer.  It may be
 * asked only about the columns that read any of `attnums`.
 */
extern const ModelView *cache_view(const TableModel *model, const Bitmapset *attnums,
								   Refusal *refusal);

/* The model without them, or NULL and why plans should not rest on it. */
extern const Published *cache_published(const TableModel *model, Refusal *refusal);

/* A model that follows no changes, or NULL and why it cannot answer. */
extern const Model *cache_model(const TableModel *model, Refusal *refusal);

#endif
