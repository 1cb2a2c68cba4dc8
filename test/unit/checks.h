/* What is asked of every kind that is a network.  The models are of the table in members.h. */
#ifndef UNLEARN_TEST_CHECKS_H
#define UNLEARN_TEST_CHECKS_H

#include "members.h"
#include "nn/network.h"

/* Draws parameters of that size, and compares a pass's gradient with finite differences. */
extern void assert_gradient(Network *network, const Rows *rows, Objective objective,
							double deviation);

/* Asks a question whose keys, measure and filters share columns. */
extern void assert_groups(const Model *model, const Table *table, int measure);

/* Cuts and changes its bytes, and tries each copy that still loads.  Returns how many did not. */
typedef void (*ModelTrial)(Model *copy, void *context);
extern size_t try_damaged_copies(const Model *model, ModelTrial trial, void *context);

/* The same for a kind that tabulates, which must answer within the table's size. */
extern void assert_survives_damage(const Model *model);

#endif
