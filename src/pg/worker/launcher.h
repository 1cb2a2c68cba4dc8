/*
 * With shared_preload_libraries, a process that visits every database after a start or a promotion,
 * and now and then later, so that queued work resumes without anyone using a model.
 */
#ifndef UNLEARN_PG_LAUNCHER_H
#define UNLEARN_PG_LAUNCHER_H

extern void launcher_init(void);

#endif
