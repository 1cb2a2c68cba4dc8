/*
 * A network's first layer, for rows of a table: the sum of a vector for each column.
 *
 * A category has a vector of its own.  A column with a scale is a line of knots, on which its codes
 * lie by rank, and takes its vector from the two knots around it: the piecewise-linear encoding of
 * Gorishniy et al. 2022.  The parameters are the steps from knot to knot, outward from the median,
 * so what one number teaches reaches its neighbours.  Nothing stored holds a value.
 */
#ifndef UNLEARN_MODELS_CLASSIFIER_FEATURES_H
#define UNLEARN_MODELS_CLASSIFIER_FEATURES_H

#include "core/encoding.h"
#include "core/placed.h"
#include "nn/layers.h"

/* A token, and in the low byte how far it is towards the next. */
typedef uint32_t Place;

typedef struct Feature
{
	Embedding vectors; /* none for a column that is left out */
	int median;        /* of a line, the knot whose vector is zero; 0 for categories */
	Code ncodes;
	Place *places; /* [ncodes] */
	Code nlandmarks;
	Placed *landmarks; /* a line's codes in order; derived */
} Feature;

/* They take a network's first parameters: the biases, the lines, and then the categories. */
typedef struct Features
{
	int ncolumns;
	int width;
	Feature *items;
	size_t lines_end;
	size_t nparameters;
} Features;

/* `left_out` is a column, or -1. */
extern Features features_plan(Host *host, const Encoding *encoding, int width, int left_out);

/* Sets `grown` to the same, with the encoding's new codes.  False if they need a new plan. */
extern bool features_extend(Features *grown, Host *host, const Features *features,
							const Encoding *encoding);

/* Moves parameters to where the extended features have them. */
extern void features_carry(const Features *grown, float *to, const Features *features,
						   const float *from);

extern void features_randomize(const Features *features, float *parameters, Random *random);

/* Clears the vectors of categories that no row holds. */
extern void features_prune(const Features *features, float *parameters, const Encoding *encoding);

/* The row's codes are those of `known`, which may have more than the features. */
extern void features_place_codes(const Features *features, const Encoding *known, const Code *row,
								 Place *places);

/* Any values will do, and the encoding gains no codes. */
extern void features_place_values(const Features *features, Encoding *encoding, const Value *row,
								  Place *places);

/* Adds the steps up to each knot's vector.  `knots` is [lines_end]. */
extern void features_sum_steps(const Features *features, const float *parameters, float *knots);

/* One row's units: [width]. */
extern void features_forward(const Features *features, const float *parameters, const float *knots,
							 const Place *places, float *units);

/* Adds one row's part to `gradient`, and for lines to `knot_gradient`, which is [lines_end]. */
extern void features_backward(const Features *features, float *gradient, float *knot_gradient,
							  const Place *places, const float *delta);

/* Passes the knots' gradient on to the steps, and clears it. */
extern void features_spread_gradient(const Features *features, float *gradient,
									 float *knot_gradient);

extern void features_save(const Features *features, Writer *writer);

/* False if damaged. */
extern bool features_load(Features *features, Host *host, const Encoding *encoding, int width,
						  Reader *reader);

#endif
