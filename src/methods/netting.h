/* A row that is deleted and inserted in one batch leaves a network nothing to learn or forget. */
#ifndef UNLEARN_METHODS_NETTING_H
#define UNLEARN_METHODS_NETTING_H

#include "methods/method.h"

/* Drops each pair of a deleted and an inserted row with equal codes, if the batch has them all. */
extern void batch_net_out(Host *host, Batch *batch);

#endif
