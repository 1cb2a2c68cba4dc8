/* A materialized view can have no triggers, so its changes are read from it after each REFRESH. */
#ifndef UNLEARN_PG_REFRESH_H
#define UNLEARN_PG_REFRESH_H

#include "nodes/parsenodes.h"

extern void refresh_starts(const RefreshMatViewStmt *statement);
extern void refresh_ends(const RefreshMatViewStmt *statement);

#endif
