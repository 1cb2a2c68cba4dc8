/* What a sketch keeps.  Training queries are not part of it: each fitting draws its own. */
#ifndef UNLEARN_MODELS_SKETCH_STATE_H
#define UNLEARN_MODELS_SKETCH_STATE_H

#include "models/model.h"
#include "models/sketch/profile.h"
#include "nn/regression.h"

#define MAX_SKETCH_COLUMNS 24
#define MAX_FILTERED 6 /* columns in one query */
#define MAX_LEAVES 32
#define MAX_NODES (4 * MAX_LEAVES)
#define THRESHOLD_STEPS 256
#define ERROR_LEVELS 8

/* A measure past this is treated as an infinity is, so that squares fit a float's range. */
#define MOST_MEASURE 1e30

/* A network's outputs.  A count has only the first, and only a standard deviation has the last. */
enum
{
	OUTPUT_ROWS,
	OUTPUT_VALUE,
	OUTPUT_DEVIATION,
	MAX_OUTPUTS
};

typedef uint32_t ColumnSet; /* a bit for each column */

/* The table when a leaf was last fitted: the units of its network.  Both sizes are round. */
typedef struct Frame
{
	double rows;
	double centre;
	double scale;
} Frame;

typedef struct Leaf
{
	Frame frame;
	Regressor network;
	float errors[MAX_OUTPUTS][ERROR_LEVELS]; /* on held-out queries, at error_levels */
} Leaf;

/* Of the kd-tree.  The root is node 1, and node i has the children 2i and 2i + 1. */
typedef struct Split
{
	bool is_split;
	int input;
	int threshold; /* inputs above it, in THRESHOLD_STEPS, go to the second child */
	int leaf;
} Split;

typedef struct Sketch
{
	Specialty specialty;
	int ncolumns;
	Profile profiles[MAX_SKETCH_COLUMNS];

	/* It was trained for any `most_filtered` columns, or for those within a workload's set */
	int most_filtered;
	uint32_t nsets;
	ColumnSet *sets;

	Split nodes[MAX_NODES];
	int nleaves; /* 0 if the profiles answer all that it covers */
	Leaf *leaves;

	/* While a version is made */
	const Profile *old_profiles; /* NULL in a first training */
	struct Template *templates;  /* the workload's filters */
	uint32_t ntemplates;
} Sketch;

extern const double error_levels[ERROR_LEVELS];

static inline bool
sketch_has_values(const Sketch *sketch)
{
	return sketch->specialty.aggregate != AGGREGATE_COUNT;
}

/* Profiles answer any question about one column, except a median. */
static inline int
sketch_least_filtered(const Sketch *sketch)
{
	return sketch->specialty.aggregate == AGGREGATE_MEDIAN ? 1 : 2;
}

#endif
