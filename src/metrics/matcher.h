/* Keeps a workload's answers true, by testing each row against all its queries at once. */
#ifndef UNLEARN_METRICS_MATCHER_H
#define UNLEARN_METRICS_MATCHER_H

#include "metrics/workload.h"

typedef struct Matcher Matcher;

extern Matcher *matcher_create(Host *scratch, Workload *workload, const Encoding *encoding);

/* One that counts for the same workload meanwhile, and is finished with the original. */
extern Matcher *matcher_twin(Host *scratch, Matcher *matcher);

/* Adds (sign 1) or removes (sign -1) a row.  Its codes may be newer than the matcher. */
extern void matcher_count_row(Matcher *matcher, const Code *codes, const Value *row, int sign);

/* Writes the answers back, and blanks the queries that no row matches any longer. */
extern void matcher_finish(Matcher *matcher);

#endif
