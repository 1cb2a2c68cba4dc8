/*
 * What synthetic rows may show of one column, and what they show in place of the rest.
 *
 * A dictionary value is shown only if enough rows hold it now, pending changes counted.  A row that
 * drew another keeps its other columns, so that hiding a value changes no other column's shares.
 */
#ifndef UNLEARN_MODELS_SYNTHESIS_MASK_H
#define UNLEARN_MODELS_SYNTHESIS_MASK_H

#include "core/value_set.h"
#include "models/pending.h"

typedef enum Treatment
{
	TREAT_SHOW,     /* NULL, or a common value */
	TREAT_REDIRECT, /* as its stand-in: the nearest number that can be shown or blurred, or NULL */
	TREAT_SWAP,     /* for any common value */
	TREAT_BLUR,     /* any number in a round cell */
	TREAT_INVENT    /* a made-up value: the column is one of names, not of categories */
} Treatment;

typedef struct Disguise
{
	Treatment treatment;
	bool is_crowded; /* a rare number among so many that the gaps may be deleted ones */
	Code stand_in;   /* of a blurred number too, for want of room in its cell; 0 if it has none */
	GridCell cell;
} Disguise;

typedef enum Secrecy
{
	SECRECY_NONE,
	SECRECY_RARE,
	SECRECY_DELETED
} Secrecy;

typedef struct Mask
{
	const Column *column; /* the model's */
	int64_t least_rows;
	bool hides_addresses;
	int64_t *rows;       /* [ncodes] now */
	Disguise *disguises; /* [ncodes] */
	bool *is_barred;     /* [ncodes] no row may be drawn with it: all that had it are deleted */
	double *shown_below; /* [ncodes + 1] rows of common values */
	bool is_categorical; /* nearly all its rows have common values */
	double step;         /* its numbers are multiples of this, or 0 */
	double top;          /* a round number above them all */
	Code nsecrets;
	struct Secret *secrets; /* the hidden values, by position */
} Mask;

/* Keeps nothing of `pending` but its model.  `least_step` is the precision of the column's type. */
extern Mask mask_create(Host *host, Pending *pending, int column, int64_t least_rows,
						double least_step);

/* Why a value that was made up should not be used. */
extern Secrecy mask_secrecy(const Mask *mask, const Value *value);

/* A common value by its share of the rows, or NULL_CODE if there is none. */
extern Code mask_common_code(const Mask *mask, Random *random);

/* A number in a code's cell and, unless that is NULL, in `allowed`.  `wish` may be NaN. */
extern double mask_blur(const Mask *mask, Code code, const ValueSet *allowed, double wish,
						Random *random);

#endif
