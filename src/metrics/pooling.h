/* One aggregate of a table from those of its shards, each an estimate in an interval. */
#ifndef UNLEARN_METRICS_POOLING_H
#define UNLEARN_METRICS_POOLING_H

#include "models/direct.h"

/* What one shard says of a group.  Aggregates that were not asked for are NULL. */
typedef struct ShardReport
{
	DirectAnswer of[AGGREGATE_STDDEV + 1]; /* by aggregate; the count is of the measure's values */
} ShardReport;

extern ShardReport shard_report_empty(void);

/* Whether a shard must report `part` for `whole` to be pooled. */
extern bool pooling_needs(Aggregate whole, Aggregate part);

/*
 * Takes aggregates up to the standard deviation.  The interval holds whenever all the shards' do,
 * and adds their widths as if they all erred the same way.
 */
extern DirectAnswer pooling_combine(Aggregate aggregate, const ShardReport *reports, int count);

#endif
