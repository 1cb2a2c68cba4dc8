/* unlearn.approximate in the planner: puts a model's answer in place of a table's aggregation. */
#ifndef UNLEARN_PG_APPROXIMATE_PATH_H
#define UNLEARN_PG_APPROXIMATE_PATH_H

extern void approximate_init(void);

#endif
