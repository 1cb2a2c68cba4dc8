/* The unlearn.* settings. */
#ifndef UNLEARN_PG_SETTINGS_H
#define UNLEARN_PG_SETTINGS_H

extern bool setting_planner;
extern bool setting_approximate;
extern int setting_training_memory; /* kB */
extern int setting_training_time;   /* seconds */
extern int setting_training_threads;
extern int setting_history_retention; /* minutes */
extern int setting_queue_limit;       /* rows */

extern void settings_define(void);

/* Pending rows past which a model with so many columns is rebuilt instead of updated. */
extern int64 settings_queue_limit(int ncolumns);

#endif
