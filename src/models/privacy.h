/*
 * The abilities of a kind that is differentially private, with one row as the unit protected.
 *
 * Such a kind sees rows only in `survey` and `count`, and lets out only what `release` writes: a
 * collection.  Its model is fitted to that alone, has an empty encoding, and follows no changes.
 */
#ifndef UNLEARN_MODELS_PRIVACY_H
#define UNLEARN_MODELS_PRIVACY_H

#include "core/blob.h"
#include "core/noise.h"
#include "core/options.h"
#include "core/source.h"

/* Entries for the option table of every private kind. */
/* clang-format off */
#define PRIVACY_OPTIONS \
	{"epsilon", OPTION_REAL, false, 1e-4, 1e6}, \
	{"budget", OPTION_REAL, false, 1e-4, 1e9}, \
	{"readers", OPTION_TEXT, false}
/* clang-format on */

struct Model;

typedef struct Privacy
{
	int ncolumns;                          /* all of them numbers */
	const char *const *collection_options; /* that only a new collection heeds; ends with NULL */

	/* Fails unless the options are enough to collect and fit, so that no budget is wasted. */
	void (*check)(Host *host, const Options *options);

	/*
	 * Scans, and then spends part of `epsilon` on planning how to spend the rest.  The plan is all
	 * that it allocates.  It draws no noise until the scan has ended.
	 */
	void *(*survey)(Host *host, const Options *options, RowSource *source, double epsilon,
					Entropy *entropy);

	/* Scans for exact counts.  Neither its memory nor its failures may depend on the rows. */
	void *(*count)(Host *host, const void *plan, RowSource *source);

	/* Adds the noise, and writes the collection. */
	void (*release)(const void *counts, Entropy *entropy, Writer *collection);

	/* Sets model->state.  False if the collection is damaged. */
	bool (*fit)(struct Model *model, const Options *options, Reader *collection);

	/* The rows between two corners: each column's least value, and then each one's greatest. */
	double (*count_within)(const struct Model *model, const double *corners);
} Privacy;

#endif
