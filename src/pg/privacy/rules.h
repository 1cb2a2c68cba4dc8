/* What the commands must check for a model of a private kind, and who may see it. */
#ifndef UNLEARN_PG_PRIVACY_RULES_H
#define UNLEARN_PG_PRIVACY_RULES_H

#include "pg/catalog/definition.h"

#define HINT_COLLECT "CALL unlearn.wait(name, method => 'retrain') collects, if the budget allows."

/* Whether the current user owns the table, or can read those columns of it. */
extern bool privacy_is_insider(Oid table, const Bitmapset *attnums);

/* Raises an error unless the current user is an insider or one of the model's readers. */
extern void privacy_require_reader(const Definition *definition);

/* For wait's method 'retrain': asks for a collection, but only of a model that was named. */
extern bool privacy_request_retraining(const Definition *definition, bool by_name);

/* Raises an error if any of the models is private, since those keep what they have collected. */
extern void privacy_require_forgetful(const List *definitions);

/* The rest do nothing for a model of another kind. */

/* Raises an error unless its columns and options are fit for a collection. */
extern void privacy_require_fit(const Definition *definition);

/* The same, and unless the collection fits in the training memory. */
extern void privacy_require_room(const Definition *definition);

/* Raises an error that says the model cannot do that. */
extern void privacy_refuse(const Definition *definition, const char *action);

/* Has the worker collect once this transaction commits.  Raises an error if the budget forbids. */
extern void privacy_request_collection(const Definition *definition);

/* Checks options that the owner has just given.  `before` is NULL for a new model. */
extern void privacy_take_options(const Definition *before, const Definition *after);

#endif
