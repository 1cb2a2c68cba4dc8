/*
 * What a column's NULLs go with, for synthetic rows: another column's NULLs, or one of its values.
 *
 * Splits are chosen for filters on ranges, and pass over a pattern that few rows have.
 */
#ifndef UNLEARN_MODELS_TREE_NULLS_H
#define UNLEARN_MODELS_TREE_NULLS_H

#include "models/tree/links.h"

/* Saved, a rule takes no more. */
#define NULL_RULE_BYTES 12

typedef struct NullRule
{
	int column;
	int leader;
	Code code; /* of the leader */

	/* At FULL_STRENGTH a cell's NULLs overlap the code all they can.  Negative if they shun it. */
	int strength;
} NullRule;

/* A leader's own rule comes before those that follow it. */
typedef struct NullRules
{
	int count;
	NullRule *items;
} NullRules;

extern NullRules nulls_learn(Host *host, const Encoding *encoding, const Rows *sample,
							 const Members *cells, uint32_t ncells);

extern void nulls_save(const NullRules *rules, Writer *writer);
extern NullRules nulls_load(Host *host, const Encoding *encoding, Reader *reader);

#endif
