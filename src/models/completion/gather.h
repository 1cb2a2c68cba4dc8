/* Reads the table and its neighbours.  No key outlives the training. */
#ifndef UNLEARN_MODELS_COMPLETION_GATHER_H
#define UNLEARN_MODELS_COMPLETION_GATHER_H

#include "models/completion/attributes.h"
#include "models/completion/moments.h"

/* Why the complete parents seem to be so. */
typedef enum Marking
{
	MARKED_SOMEHOW,
	MARKED_BY_LUCK, /* nothing of theirs happened to go missing */
	MARKED_BLINDLY  /* they are a random choice, whose rows were all collected */
} Marking;

/* What one neighbour says of the missing rows. */
typedef struct Testimony
{
	Moments *missing; /* of their features; its weight is 0 if the neighbour says nothing */
	double doubt;     /* the squared error of those means, as a share of a feature's variance */

	/* Only of a parent */
	int32_t nparents;   /* that stored rows have */
	int32_t *parent_of; /* [rows], or NO_NUMBER */
	bool *is_complete;  /* [nparents] */
	double fan_out;     /* true rows a parent */
	Marking marking;
} Testimony;

typedef struct Gathered
{
	Host *host;     /* goes when the training ends */
	double missing; /* rows, in all */
	bool is_key[MAX_COLUMNS];
	Testimony testimonies[MAX_NEIGHBOURS];
} Gathered;

/* One neighbour, being joined to the stored rows. */
typedef struct Joining
{
	Host *scratch;
	const Model *model;
	RowSource *table;
	const Neighbour *neighbour;
	const Attributes *attributes;
	const uint64_t *keys; /* [rows] */
	int first_column;     /* for a parent's codes */
	int first_feature;
	Testimony *testimony;
} Joining;

/* A child has these features besides its attributes: "has any", and one over how many. */
#define FAN_OUT_FEATURES 2

/* Sets the Completion's rows, features and neighbours, and its `gathered`. */
extern void gather_rows(Model *model, const Options *options, RowSource *source);

/* These fill in the neighbour's part of each stored row, and its testimony. */
extern void join_parent(const Joining *joining);
extern void join_child(const Joining *joining);

static inline bool
neighbour_says_complete(const Neighbour *neighbour, const Value *row)
{
	const Value *verdict = &row[neighbour->rows->ncolumns - 1];

	return !verdict->is_null && verdict->word != 0;
}

#endif
