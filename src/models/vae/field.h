/*
 * What the autoencoder sees of a column.
 *
 * Codes are grouped into at most a few hundred cells, inside which exact counts share out the rows.
 * The network predicts a class.  For a category that is the cell.  For a number it is a mode, which
 * is a run of cells, and the network also predicts an offset within it.  Offsets are normalised by
 * mode: a row's is the logit of its quantile among the mode's rows.  So a field holds no value, not
 * even a mean or a range.
 */
#ifndef UNLEARN_MODELS_VAE_FIELD_H
#define UNLEARN_MODELS_VAE_FIELD_H

#include "models/slots.h"
#include "models/tokens.h"

#define MAX_MODES 64

/* The offset of a mode's ends. */
#define FAR_OFFSET 1000.0F

typedef struct Cell
{
	int label;
	float low; /* it holds the offsets from here, */
	float width;
	float middle; /* and its median row has this one */
} Cell;

typedef struct Field
{
	bool has_modes;
	Slots slots;    /* the cells, if it has modes */
	Tokens classes; /* runs of slots if it has modes, and otherwise of codes */
	int first_unit; /* of the network's inputs and outputs: one a class, then one for an offset */

	/* [ncells] */
	float *rows;    /* as they were when the network was last trained; they set the offsets */
	float *fits;    /* multiply the odds of cells in synthetic rows, to meet the exact counts */
	float *beliefs; /* the shares of rows that the network alone gives them */
	Cell *cells;    /* derived from `rows` */
} Field;

static inline int
field_cells(const Field *field)
{
	return field->has_modes ? field->slots.count : field->classes.count;
}

static inline int
field_units(const Field *field)
{
	return field->classes.count + field->has_modes;
}

static inline int
field_offset_unit(const Field *field)
{
	return field->first_unit + field->classes.count;
}

extern int field_cell_of(const Field *field, Code code);

extern Field field_plan(Host *host, const Column *column, int mode_limit, int token_limit);

/* Gives cells to the column's new codes.  False if it should be planned anew. */
extern bool field_extend(Field *field, Host *host, const Column *column, int token_limit);

/* Fills rows[ncells] from the column's counts. */
extern void field_count_rows(const Field *field, const Column *column, float *rows);

/* Normalises the offsets for the rows that the column has now. */
extern void field_rescale(Field *field, const Column *column);

extern void field_save(const Field *field, Writer *writer);
extern bool field_load(Field *field, Host *host, const Column *column, Reader *reader);

#endif
