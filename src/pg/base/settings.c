#include "postgres.h"

#include "pg/base/settings.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "core/crew.h"

#define MINUTES_PER_YEAR (365 * 24 * 60)

/* A backend that answers holds the pending rows, so wide ones count for more. */
#define QUEUE_LIMIT_COLUMNS 20

bool setting_planner = true;
bool setting_approximate = false;
int setting_training_memory = 256 * 1024;
int setting_training_time = 3600;
int setting_training_threads = 1;
int setting_history_retention = MINUTES_PER_YEAR;
static int setting_queue_limit = 2000000;

static void
assign_planner(bool value, void *extra)
{
	if (value != setting_planner)
		ResetPlanCache();
}

static void
assign_approximate(bool value, void *extra)
{
	if (value != setting_approximate)
		ResetPlanCache();

	/* Domains keep their checks planned, with calls inlined that must now be followed. */
	if (value && !setting_approximate)
		CallSyscacheCallbacks(CONSTROID, 0);
}

void
settings_define(void)
{
	DefineCustomBoolVariable("unlearn.planner", "Lets the planner take row estimates from models.",
							 NULL, &setting_planner, setting_planner, PGC_USERSET, GUC_EXPLAIN,
							 NULL, assign_planner, NULL);
	DefineCustomBoolVariable("unlearn.approximate",
							 "Answers ordinary aggregate queries from models.", NULL,
							 &setting_approximate, setting_approximate, PGC_USERSET, GUC_EXPLAIN,
							 NULL, assign_approximate, NULL);
	DefineCustomIntVariable("unlearn.training_memory", "Sets the memory for one training run.",
							"Larger tables are sampled or streamed.", &setting_training_memory,
							setting_training_memory, 16 * 1024, MAX_KILOBYTES, PGC_SUSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable("unlearn.training_time", "Caps the CPU time of one job of the worker.",
							"Other models wait for it meanwhile.", &setting_training_time,
							setting_training_time, 1, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL,
							NULL);
	DefineCustomIntVariable("unlearn.training_threads", "Caps the threads of one training run.",
							NULL, &setting_training_threads, setting_training_threads, 1,
							MOST_THREADS, PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("unlearn.history_retention",
							"Sets how long the rows of unlearn.history are kept.", NULL,
							&setting_history_retention, setting_history_retention, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_MIN, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"unlearn.queue_limit", "Sets the pending rows past which a model is rebuilt.",
		"The limit is lower in proportion for models of more than 20 columns.",
		&setting_queue_limit, setting_queue_limit, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
}

int64
settings_queue_limit(int ncolumns)
{
	return (int64) setting_queue_limit * QUEUE_LIMIT_COLUMNS / Max(ncolumns, QUEUE_LIMIT_COLUMNS);
}

void
settings_override(const char *name, const char *value, GucAction action)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, action, true, 0, false);
}
