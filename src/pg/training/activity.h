/* What the worker is doing, passed to other backends as its text in pg_stat_activity. */
#ifndef UNLEARN_PG_ACTIVITY_H
#define UNLEARN_PG_ACTIVITY_H

typedef struct Activity
{
	int pid;     /* 0 if there is no worker */
	int32 model; /* 0 if it is idle */
	int64 stamp; /* of the state that it started from */
	int percent;
} Activity;

extern void activity_report(int32 model, int64 stamp, int percent);
extern void activity_report_idle(void);
extern Activity activity_read(void);

/* Without this, each of the worker's transactions would show as old as the worker. */
extern void activity_start_transaction(void);

/* Ends an idle worker's nap. */
extern void activity_wake(const Activity *activity);

#endif
