/*
 * The executor's node for an approximated query.
 *
 * Its custom_private is a packed Problem, whose keys and aggregates are its scan tuple.  Its one
 * child is the exact plan for the same result, started only if no model answers after all.
 */
#ifndef UNLEARN_PG_NODE_H
#define UNLEARN_PG_NODE_H

#include "nodes/extensible.h"

#define APPROXIMATE_NODE_NAME "Approximate"

extern const CustomScanMethods approximate_node;

#endif
