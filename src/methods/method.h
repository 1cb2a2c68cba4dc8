/* The ways in which a model takes in a batch of changes. */
#ifndef UNLEARN_METHODS_METHOD_H
#define UNLEARN_METHODS_METHOD_H

#include "models/model.h"

typedef enum MethodStyle
{
	METHOD_RETRAINS,  /* every kind: start again from the table */
	METHOD_SUBTRACTS, /* kinds with `apply` */
	METHOD_REFITS,    /* kinds with `refit` */
	METHOD_TUNES      /* kinds with `network` */
} MethodStyle;

typedef struct Method
{
	const char *name;
	MethodStyle style;
	bool standing;             /* may be a model's own method, and not just one refresh's */
	const OptionSpec *options; /* or NULL */

	/* For METHOD_TUNES.  False if the batch is beyond it, and the model must be retrained. */
	bool (*tune)(Model *model, const Options *options, const Batch *batch);

	/* Optional: how many current rows that needs, if not an epoch's.  The batch has none yet. */
	int64_t (*needs_rows)(Model *model, const Options *options, const Batch *batch);

	/* Optional: the form that it needs a model to be trained in.  No other method tunes that. */
	const ModelKind *(*wrap)(Host *host, const ModelKind *kind);
} Method;

/* Ends with a NULL name. */
extern const Method methods[];

extern bool method_serves(const Method *method, const ModelKind *kind);

/* NULL unless the kind has a method of that name. */
extern const Method *method_find(const ModelKind *kind, const char *name);

/* The kind in the form that the options' method needs. */
extern const ModelKind *method_form(Host *host, const ModelKind *kind, const Options *options);

/* The kind as the one method with `wrap` needs it, or NULL if that does not serve it. */
extern const ModelKind *method_wrapped_form(Host *host, const ModelKind *kind);

#endif
