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

/* Cuts and changes its bytes.  Whatever still loads must answer within the table's size. */
extern void assert_survives_damage(const Model *model);

#endif
