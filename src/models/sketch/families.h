/*
 * Training queries.  They come in families that filter the same columns and take their ends from a
 * few cuts in each, so that one pass over the rows labels a whole family: see labels.h.
 */
#ifndef UNLEARN_MODELS_SKETCH_FAMILIES_H
#define UNLEARN_MODELS_SKETCH_FAMILIES_H

#include "models/sketch/coding.h"

#define MAX_CUTS 200
#define MAX_CELLS 65536 /* the product of a family's numbers of cuts */
#define MAX_MEMBERS 2048

/* A box of the workload, as the least ranges that hold it. */
typedef struct Template
{
	ColumnSet set;
	uint32_t ends[MAX_FILTERED][2]; /* slots, in column order */
} Template;

typedef struct Member
{
	uint8_t ends[MAX_FILTERED][2]; /* cuts; the first is the lower */
} Member;

typedef struct Family
{
	int ncolumns;
	int columns[MAX_FILTERED];
	int ncuts[MAX_FILTERED];
	uint32_t cuts[MAX_FILTERED][MAX_CUTS]; /* ascending slots, from 0 to nslots */
	int count;
	Member members[MAX_MEMBERS];
} Family;

typedef struct Breeder Breeder;

/* Adds a filter's boxes to the sketch's templates.  Fails if one has too many columns. */
extern void templates_add(Sketch *sketch, Host *host, Filter filter);

/* Sorts the templates, and lists their sets of columns in the sketch. */
extern void templates_finish(Sketch *sketch, Host *host);

/* For about `queries` queries: around the templates if there are any, and else anywhere. */
extern Breeder *breeder_start(Host *host, const Sketch *sketch, const Encoding *encoding,
							  uint32_t queries, Random random);

/* False when there have been enough. */
extern bool breeder_next(Breeder *breeder, Family *family);

/* The member without its ranges that hold every slot, and without moments. */
extern RangeQuery family_query(const Sketch *sketch, const Family *family, const Member *member);

#endif
