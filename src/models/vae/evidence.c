/* The network cannot tell the codes of a cell apart, so here they share its probability evenly. */
#include "models/vae/evidence.h"

#include <math.h>

#include "core/log_sum.h"
#include "core/numeric.h"
#include "models/vae/decoder.h"
#include "models/vae/encoder.h"
#include "models/vae/noise.h"

#define BELIEF_POINTS 4096

/* Importance samples for each row. */
#define LIKELIHOOD_POINTS 8

#define LEAST_PROBABILITY 1e-30

/* What is needed of one column. */
typedef struct Sharing
{
	float *codes;  /* [ncells] how many each has */
	float *erased; /* [ncells] weights that give the mean probability of an erased code */
} Sharing;

static float *
count_codes(Host *scratch, const Field *field, const Column *column)
{
	float *codes = HOST_ARRAY(scratch, float, field_cells(field));

	for (Code code = 0; field->has_modes && code < column->ncodes; code++)
		codes[field->slots.of_code[code]]++;
	for (int cell = 0; !field->has_modes && cell < field->classes.count; cell++)
		codes[cell] = (float) (field->classes.starts[cell + 1] - field->classes.starts[cell]);
	return codes;
}

/* The share of each cell that a filter lets through. */
static float *
passing_shares(Host *scratch, const Field *field, const Column *column, const ColumnFilter *filter)
{
	float *codes = count_codes(scratch, field, column);
	float *weights = filter_new_weights(scratch, filter, column->ncodes);
	float *shares = HOST_ARRAY(scratch, float, field_cells(field));

	for (Code code = 0; code < column->ncodes; code++)
	{
		int cell = field_cell_of(field, code);

		shares[cell] += weights[code] / codes[cell];
	}
	return shares;
}

/* `shares` are the passing shares of each of the box's filters. */
static double
joint_belief(Host *scratch, const Autoencoder *vae, const Box *box, float *const *shares)
{
	Decoder decoder = decoder_start(scratch, vae);
	Random random = {0};
	double total = 0;

	for (int done = 0; done < BELIEF_POINTS; done += PASS_EXAMPLES)
	{
		double chances[PASS_EXAMPLES];
		float passed[PASS_EXAMPLES];

		decoder_run_prior(&decoder, PASS_EXAMPLES, &random);
		for (int point = 0; point < PASS_EXAMPLES; point++)
			chances[point] = 1;
		for (int i = 0; i < box->nfilters; i++)
		{
			const Field *field = &vae->fields[box->filters[i].column];

			weigh_cells(decoder_cells(&decoder, field), shares[i], field_cells(field),
						PASS_EXAMPLES, passed);
			for (int point = 0; point < PASS_EXAMPLES; point++)
				chances[point] *= passed[point];
		}
		for (int point = 0; point < PASS_EXAMPLES; point++)
			total += chances[point];
		host_check(scratch);
	}
	return total / BELIEF_POINTS;
}

double
vae_belief(Host *scratch, const Model *model, const Box *box)
{
	const Autoencoder *vae = model->state;
	float **shares = HOST_ARRAY(scratch, float *, box->nfilters);
	float belief = 1;

	for (int i = 0; i < box->nfilters; i++)
	{
		int column = box->filters[i].column;
		const Field *field = &vae->fields[column];

		shares[i] =
			passing_shares(scratch, field, &model->encoding->columns[column], &box->filters[i]);
		weigh_cells(field->beliefs, shares[i], field_cells(field), 1, &belief);
	}
	return fmin(fmax(box->nfilters > 1 ? joint_belief(scratch, vae, box, shares) : belief, 0), 1);
}

static bool
lacks_codes(const Column *column, const Rows *rows, int index)
{
	for (int64_t row = 0; row < rows->count; row++)
		if (rows_at(rows, row)[index] >= column->ncodes)
			return true;
	return false;
}

/* A value without a code may be any of the erased ones. */
static Sharing
share_cells(Host *scratch, const Field *field, const Column *column, bool needs_erased)
{
	Sharing sharing = {count_codes(scratch, field, column),
					   HOST_ARRAY(scratch, float, field_cells(field))};
	float erased = 0;

	if (!needs_erased)
		return sharing;
	for (Code code = 0; code < column->ncodes; code++)
		erased += column->entries[code].kind == ENTRY_ERASED ? 1 : 0;
	for (Code code = 0; code < column->ncodes; code++)
		if (column->entries[code].kind == ENTRY_ERASED)
		{
			int cell = field_cell_of(field, code);

			sharing.erased[cell] += 1 / (erased * sharing.codes[cell]);
		}
	return sharing;
}

typedef struct Assessor
{
	Inputs inputs;
	Signals encoded;
	Decoder decoder;
	Sharing *sharings; /* [nfields] */
	float *noise;      /* [LIKELIHOOD_POINTS][latent], the same for every row */
	double unseen;     /* the least probability of a value without a code */
} Assessor;

/*
 * Decodes `npoints` points for each row, [npoints][rows], and sets the logs of the prior's density
 * over the encoder's.
 */
static void
decode_points(Assessor *assessor, const float *noise, int npoints, double *logs)
{
	int latent = assessor->inputs.vae->latent;
	int count = assessor->inputs.count;
	int total = npoints * count;
	const float *means = assessor->encoded.outputs;
	const float *log_deviations = means + (size_t) latent * count;
	float *points = assessor->decoder.points;
	float densities[PASS_EXAMPLES];

	for (int at = 0; at < total; at++)
		logs[at] = 0;
	for (int i = 0; i < latent; i++)
		for (int at = 0; at < total; at++)
		{
			int own = i * count + at % count;
			float step = noise[at / count * latent + i];

			points[i * total + at] = means[own] + expf(log_deviations[own]) * step;
			logs[at] += step * step / 2 + log_deviations[own];
		}
	prior_judge(&assessor->decoder.prior, points, total, densities);
	for (int at = 0; at < total; at++)
		logs[at] += densities[at];
	decoder_run(&assessor->decoder, total);
}

static void
add_field_logs(Assessor *assessor, int index, double *logs)
{
	const Field *field = &assessor->inputs.vae->fields[index];
	const Sharing *sharing = &assessor->sharings[index];
	const float *cells = decoder_cells(&assessor->decoder, field);
	int total = assessor->decoder.count;
	float erased[PASS_EXAMPLES];

	weigh_cells(cells, sharing->erased, field_cells(field), total, erased);
	for (int at = 0; at < total; at++)
	{
		int cell = assessor->inputs.cells[index][at % assessor->inputs.count];

		logs[at] += log(cell == NO_CELL ? fmax(erased[at], assessor->unseen)
										: fmax(cells[cell * total + at] / sharing->codes[cell],
											   LEAST_PROBABILITY));
	}
}

static void
assess_rows(Assessor *assessor, double *logs)
{
	const Autoencoder *vae = assessor->inputs.vae;
	int count = assessor->inputs.count;
	double least = vae->nfields * log(LEAST_PROBABILITY);

	/* A few rows alone would leave the vectors' lanes empty. */
	int together = count * LIKELIHOOD_POINTS <= PASS_EXAMPLES ? LIKELIHOOD_POINTS : 1;

	encoder_forward(&assessor->inputs, vae->parameters, &assessor->encoded);
	for (int point = 0; point < LIKELIHOOD_POINTS; point += together)
	{
		double terms[PASS_EXAMPLES];

		decode_points(assessor, assessor->noise + (size_t) point * vae->latent, together, terms);
		for (int i = 0; i < vae->nfields; i++)
			add_field_logs(assessor, i, terms);
		for (int at = 0; at < together * count; at++)
		{
			double term = fmin(fmax(terms[at] - log(LIKELIHOOD_POINTS), least), 0);
			double *sum = &logs[at % count];

			*sum = point == 0 && at < count ? term : fmin(log_sum(*sum, term), 0);
		}
	}
}

void
vae_log_likelihood(Host *scratch, const Model *model, const Encoding *known, const Rows *rows,
				   double *logs)
{
	const Autoencoder *vae = model->state;
	size_t half = (size_t) LIKELIHOOD_POINTS / 2 * vae->latent;
	Assessor assessor = {
		inputs_allocate(scratch, vae),        signals_allocate(scratch, &vae->encoder),
		decoder_start(scratch, vae),          HOST_ARRAY(scratch, Sharing, vae->nfields),
		HOST_ARRAY(scratch, float, 2 * half), UNSEEN_ROWS / ((double) model->encoding->rows + 1)};

	/* Opposite pairs leave less to the luck of so few draws. */
	draw_noise(assessor.noise, half, &(Random){0});
	for (size_t i = 0; i < half; i++)
		assessor.noise[half + i] = -assessor.noise[i];
	for (int i = 0; i < vae->nfields; i++)
		assessor.sharings[i] = share_cells(scratch, &vae->fields[i], &model->encoding->columns[i],
										   lacks_codes(&model->encoding->columns[i], rows, i));
	for (int64_t first = 0; first < rows->count; first += PASS_EXAMPLES)
	{
		inputs_read(&assessor.inputs, model->encoding, rows_at(rows, first),
					(int) LESSER(rows->count - first, PASS_EXAMPLES));
		assess_rows(&assessor, logs + first);
		host_check(scratch);
	}
}
