/* A model's neighbours as RowSources. */
#ifndef UNLEARN_PG_NEIGHBOURS_SOURCES_H
#define UNLEARN_PG_NEIGHBOURS_SOURCES_H

#include "pg/sources/table_source.h"

/* Gives the source of `request` its neighbours, under the same snapshot.  They must be locked. */
extern void neighbours_attach(RowSource *source, const SourceRequest *request);

/* Raises an error if a new model's table has more rows than its option "total_rows". */
extern void neighbours_require_total(const Options *options, const Model *model);

#endif
