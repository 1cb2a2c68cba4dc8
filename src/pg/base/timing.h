/* Wall-clock time, for schedules and waits. */
#ifndef UNLEARN_PG_TIMING_H
#define UNLEARN_PG_TIMING_H

#include "datatype/timestamp.h"

extern double seconds_since(TimestampTz time);

/* Ends early if the latch is set.  The caller checks for interrupts. */
extern void nap(long milliseconds);

#endif
