/* The planner's hooks exist only in sessions that have loaded the library. */
#ifndef UNLEARN_PG_PRELOAD_H
#define UNLEARN_PG_PRELOAD_H

/* Unless this session preloaded it, sends a NOTICE with the statement that makes new ones do so. */
extern void preload_advise(void);

#endif
