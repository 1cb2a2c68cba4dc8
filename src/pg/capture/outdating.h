/* Outdates what is stored for a model, when no queued rows could bring it up to date. */
#ifndef UNLEARN_PG_OUTDATING_H
#define UNLEARN_PG_OUTDATING_H

#include "utils/relcache.h"

#include "pg/catalog/definition.h"

/* Their tables changed unseen: they cannot answer until they are trained anew. */
extern void models_note_rebuild(const List *definitions, const char *reason);

/* It answers until it is trained anew, and a training under way is abandoned.  Needs its lock. */
extern void model_retrain(const Definition *definition, const char *reason);

/* Its table, or one of its view's, was emptied: it holds no rows now, and is trained anew. */
extern void model_empty(const Definition *definition, Relation table);

/* What it holds can no longer be read: it is untrained from now on, and is trained anew. */
extern void model_reset(const Definition *definition, const char *reason);

#endif
