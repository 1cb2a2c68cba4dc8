/*
 * A model together with the changes that it has not yet taken in: the table as a caller sees it.
 *
 * A column may have values for only the first of the pending rows.  It must not be asked about
 * until it has them all.
 */
#ifndef UNLEARN_MODELS_PENDING_H
#define UNLEARN_MODELS_PENDING_H

#include "models/model.h"

typedef struct CodeList
{
	Code count;
	Code *codes; /* ascending */
} CodeList;

/* What answers need to know of a column, given the pending rows. */
typedef struct ColumnFacts
{
	bool current;
	CodeList vanished;   /* no row holds them now, yet the model may give them some */
	CodeList masked;     /* those of them that are worth hiding from an estimate */
	CodeList unmeasured; /* the vanished, and the codes of rows without a finite number */
	CodeList infinite;   /* of rows that hold an infinity or NaN */
	double least;        /* of the finite numbers */
	double greatest;
	double *means; /* [the model's ncodes], 0 where not finite */
} ColumnFacts;

typedef struct Pending
{
	Host *host;
	const Model *model;
	Encoding *encoding; /* the model's codes and then new ones, counting the pending rows too */
	int64_t count;
	int64_t nblocks;
	struct RowBlock **blocks;
	int64_t *given; /* [ncolumns] how many rows have a value */
	ColumnFacts *facts;

	/* A join has no pending rows, only changes to its tables: see origins.h. */
	bool lags; /* there are some */
	Counts origins_moved;
	int64_t norigin_changes;
	struct OriginChange *origin_changes;
} Pending;

extern Pending *pending_create(Host *host, const Model *model);

/* Returns the number of a new row without values.  `sign` is 1 for an insert, -1 for a delete. */
extern int64_t pending_append(Pending *pending, int sign);

/* Encodes and counts a value that the row lacked. */
extern void pending_set(Pending *pending, int64_t row, int column, const Value *value);

/* The same for the value that the row before has. */
extern void pending_repeat(Pending *pending, int64_t row, int column);

/* Takes back all but the first `count` rows.  The codes that they brought stay. */
extern void pending_truncate(Pending *pending, int64_t count);

extern const ColumnFacts *pending_facts(Pending *pending, int column);

/* Adds the pending rows that answer a question to its groups; ranges may hold the new codes. */
extern void pending_tabulate(const Pending *pending, const Question *question, Partial *groups);

/* Adds rows whose number is known only to lie in [low, high].  `weight` is in [0, 1]. */
static inline void
partial_add(Partial *group, double rows, double weight, bool certain, double mean, double low,
			double high)
{
	double least = rows * (rows > 0 ? low : high);
	double most = rows * (rows > 0 ? high : low);

	group->rows += rows * weight;
	group->sum += rows * weight * mean;
	group->sum_squares += rows * weight * mean * mean;
	group->rows_low += certain || rows < 0 ? rows : 0;
	group->rows_high += certain || rows > 0 ? rows : 0;
	group->sum_low += certain || least < 0 ? least : 0;
	group->sum_high += certain || most > 0 ? most : 0;
}

/* As if each row were so many. */
static inline Partial
partial_scaled(Partial group, double scale)
{
	return (Partial){group.rows * scale,         group.sum * scale,
					 group.sum_squares * scale,  group.variance * scale * scale,
					 group.blur * scale * scale, group.spread * scale * scale,
					 group.rows_low * scale,     group.rows_high * scale,
					 group.sum_low * scale,      group.sum_high * scale};
}

static inline void
partial_merge(Partial *group, const Partial *other)
{
	group->rows += other->rows;
	group->sum += other->sum;
	group->sum_squares += other->sum_squares;
	group->variance += other->variance;
	group->spread += other->spread;
	group->blur += other->blur;
	group->rows_low += other->rows_low;
	group->rows_high += other->rows_high;
	group->sum_low += other->sum_low;
	group->sum_high += other->sum_high;
}

#endif
