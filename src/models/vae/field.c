#include "models/vae/field.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/model.h"
#include "models/vae/modes.h"

/* Past what any table holds, and so a sign of damage. */
#define MOST_ROWS 1e19F
#define MOST_FIT 1e12F

int
field_cell_of(const Field *field, Code code)
{
	return field->has_modes ? field->slots.of_code[code] : token_of_code(&field->classes, code);
}

static double
quantile_offset(double below, double above)
{
	return below <= 0 ? -FAR_OFFSET : above <= 0 ? FAR_OFFSET : log(below / above);
}

static void
place_mode(Field *field, int mode)
{
	Code first = field->classes.starts[mode];
	Code end = field->classes.starts[mode + 1];
	double aboves[MAX_SLOTS];
	double below = 0;

	/* Summed from each end, so that a few rows are not lost beside very many. */
	aboves[end - 1] = 0;
	for (Code cell = end - 1; cell > first; cell--)
		aboves[cell - 1] = aboves[cell] + field->rows[cell] + UNSEEN_ROWS;
	for (Code cell = first; cell < end; cell++)
	{
		double rows = field->rows[cell] + UNSEEN_ROWS;
		double low = quantile_offset(below, aboves[cell] + rows);
		double high = quantile_offset(below + rows, aboves[cell]);
		double middle = quantile_offset(below + rows / 2, aboves[cell] + rows / 2);

		field->cells[cell] = (Cell){mode, (float) low, (float) (high - low), (float) middle};
		below += rows;
	}
}

static void
place_cells(Field *field)
{
	for (int label = 0; label < field->classes.count; label++)
		if (field->has_modes)
			place_mode(field, label);
		else
			field->cells[label] = (Cell){.label = label};
}

/* Keeps what the first `kept` cells have. */
static void
allocate_cells(Field *field, Host *host, int kept)
{
	int ncells = field_cells(field);

	field->rows = host_copy(host, field->rows, kept, ncells, sizeof(float));
	field->fits = host_copy(host, field->fits, kept, ncells, sizeof(float));
	field->beliefs = host_copy(host, field->beliefs, kept, ncells, sizeof(float));
	field->cells = HOST_ARRAY(host, Cell, ncells);
	for (int cell = kept; cell < ncells; cell++)
		field->fits[cell] = 1;
	place_cells(field);
}

Field
field_plan(Host *host, const Column *column, int mode_limit, int token_limit)
{
	Field field = {.has_modes =
					   column->spec.scale != SCALE_NONE && column->ordered > 2 * (Code) mode_limit};

	if (field.has_modes)
	{
		field.slots = slots_plan(host, column);
		field.classes = modes_plan(host, &field.slots, column, LESSER(mode_limit, token_limit));
	}
	else
		field.classes = tokens_plan(host, column, token_limit);
	allocate_cells(&field, host, 0);
	field_rescale(&field, column);
	return field;
}

bool
field_extend(Field *field, Host *host, const Column *column, int token_limit)
{
	if (field->has_modes)
	{
		field->slots = slots_extend(host, &field->slots, column);
		return !slots_are_crowded(&field->slots, column);
	}

	int kept = field->classes.count;

	field->classes = tokens_extend(host, &field->classes, column, token_limit);
	allocate_cells(field, host, kept);
	return field->classes.count <= 2 * token_limit;
}

void
field_count_rows(const Field *field, const Column *column, float *rows)
{
	double slot_rows[MAX_SLOTS];

	if (field->has_modes)
		slots_count_rows(&field->slots, column, slot_rows);
	for (int cell = 0; cell < field_cells(field); cell++)
		rows[cell] = field->has_modes ? (float) slot_rows[cell]
									  : (float) token_rows(&field->classes, column, cell);
}

void
field_rescale(Field *field, const Column *column)
{
	field_count_rows(field, column, field->rows);
	place_cells(field);
}

void
field_save(const Field *field, Writer *writer)
{
	write_varint(writer, field->has_modes);
	if (field->has_modes)
		slots_save(&field->slots, writer);
	tokens_save(&field->classes, writer);
	write_array(writer, field->rows, field_cells(field), sizeof(float));
	write_array(writer, field->fits, field_cells(field), sizeof(float));
	write_array(writer, field->beliefs, field_cells(field), sizeof(float));
}

bool
field_load(Field *field, Host *host, const Column *column, Reader *reader)
{
	*field = (Field){.has_modes = read_varint(reader, 1) > 0};
	if (field->has_modes && !slots_load(&field->slots, host, column, reader))
		return false;
	if (!tokens_load(&field->classes, host,
					 field->has_modes ? &(Column){.ncodes = field->slots.count} : column, reader))
		return false;
	allocate_cells(field, host, 0);
	read_array(reader, field->rows, field_cells(field), sizeof(float));
	read_array(reader, field->fits, field_cells(field), sizeof(float));
	read_array(reader, field->beliefs, field_cells(field), sizeof(float));
	for (int cell = 0; cell < field_cells(field); cell++)
		if (!(field->rows[cell] >= 0 && field->rows[cell] <= MOST_ROWS &&
			  field->fits[cell] >= 1 / MOST_FIT && field->fits[cell] <= MOST_FIT &&
			  field->beliefs[cell] >= 0 && field->beliefs[cell] <= 1))
			return false;
	place_cells(field);
	return !reader->damaged;
}
