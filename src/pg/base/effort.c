#include "postgres.h"

#include "pg/base/effort.h"

#include <time.h>

#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#define TICK_MS 50

static Effort *volatile innermost;
static volatile double ticked_at; /* in CPU seconds; 0 before the first tick */
static volatile sig_atomic_t has_ticked;
static TimeoutId timer = MAX_TIMEOUTS;

/* In a signal handler.  Reading the CPU clock is a system call, which short work is spared. */
static void
tick(void)
{
	struct timespec clock;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &clock);

	double now = (double) clock.tv_sec + (double) clock.tv_nsec / 1e9;

	for (Effort *effort = innermost; effort != NULL && ticked_at > 0; effort = effort->outer)
		if ((effort->spent += now - ticked_at) > effort->seconds)
			InterruptPending = QueryCancelPending = true;
	ticked_at = now;
	has_ticked = true;
}

void
effort_begin(Effort *effort)
{
	effort->outer = innermost;
	effort->spent = 0;
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, tick);
	pg_compiler_barrier();
	innermost = effort;
	if (effort->outer != NULL)
		return;
	ticked_at = 0;
	enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS),
						 TICK_MS);
}

void
effort_end(Effort *effort, bool in_error)
{
	innermost = effort->outer;
	if (innermost == NULL && timer != MAX_TIMEOUTS)
		disable_timeout(timer, false);
	if (effort->spent > effort->seconds)
	{
		QueryCancelPending = false;
		if (in_error)
			FlushErrorState();
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s took more than %g s of CPU time", effort->what, effort->seconds),
				errhint("%s", effort->hint));
	}
	if (!in_error && has_ticked && innermost != NULL && innermost->watch != NULL)
	{
		has_ticked = false;
		innermost->watch(-1);
	}
}
