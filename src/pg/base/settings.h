/* The unlearn.* settings. */
#ifndef UNLEARN_PG_SETTINGS_H
#define UNLEARN_PG_SETTINGS_H

#include "utils/guc.h"

extern bool setting_planner;
extern bool setting_approximate;
extern int setting_training_memory; /* kB */
extern int setting_training_time;   /* seconds */
extern int setting_training_threads;
extern int setting_history_retention; /* minutes */

extern void settings_define(void);

/* Pending rows past which a model with so many columns is rebuilt instead of updated. */
extern int64 settings_queue_limit(int ncolumns);

/* Sets one of PostgreSQL's as SET would: GUC_ACTION_LOCAL, or GUC_ACTION_SAVE in a nest level. */
extern void settings_override(const char *name, const char *value, GucAction action);

#endif
