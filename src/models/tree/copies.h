/* Tells when cells have become so small that rows drawn from them would copy real ones. */
#ifndef UNLEARN_MODELS_TREE_COPIES_H
#define UNLEARN_MODELS_TREE_COPIES_H

#include "models/tree/gain.h"

typedef struct Originals Originals;

extern Originals *originals_create(Host *scratch, const Encoding *encoding, const Rows *sample);

/* Whether drawn rows equal a sampled row more often than the sampled rows equal each other. */
extern bool cells_copy_rows(Originals *originals, const Members *cells, uint32_t ncells);

#endif
