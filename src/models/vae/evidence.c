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

#define LEAST_PROBABILITY 1e-30F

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

/* A value without a code may be any of the erased ones. */
static Sharing
share_cells(Host *scratch, const Field *field, const Column *column)
{
	Sharing sharing = {count_codes(scratch, field, column),
					   HOST_ARRAY(scratch, float, field_cells(field))};
	float erased = 0;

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
	Scorer scorer;
	Inputs inputs;
	Signals encoded;
	Decoder decoder;
	Sharing *sharings; /* [nfields] */
	float *noise;      /* [LIKELIHOOD_POINTS][latent], the same for every row */
	float unseen;      /* the least probability of a value without a code */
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
		for (int row = 0; row < count; row++)
		{
			int own = i * count + row;
			float deviation = expf(log_deviations[own]);

			for (int point = 0, at = row; point < npoints; point++, at += count)
			{
				float step = noise[point * latent + i];

				points[i * total + at] = means[own] + deviation * step;
				logs[at] += step * step / 2 + log_deviations[own];
			}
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
	const int *of_rows = assessor->inputs.cells[index];
	int count = assessor->inputs.count;
	int total = assessor->decoder.count;
	bool lacks_codes = false;
	int cells[PASS_EXAMPLES] = {0};
	float chances[PASS_EXAMPLES];
	float erased[PASS_EXAMPLES];

	for (int first = 0; first < total; first += count)
		for (int row = 0; row < count; row++)
			if (of_rows[row] == NO_CELL)
				lacks_codes = true;
			else
				cells[first + row] = of_rows[row];
	decoder_chances(&assessor->decoder, field, cells, chances);
	if (lacks_codes)
		weigh_cells(decoder_cells(&assessor->decoder, field), sharing->erased, field_cells(field),
					total, erased);
	for (int at = 0; at < total; at++)
		logs[at] += logf(lacks_codes && of_rows[at % count] == NO_CELL
							 ? GREATER(erased[at], assessor->unseen)
							 : GREATER(chances[at] / sharing->codes[cells[at]], LEAST_PROBABILITY));
}

static void
assess_rows(Assessor *assessor, double *logs)
{
	const Autoencoder *vae = assessor->inputs.vae;
	int count = assessor->inputs.count;
	double least = (double) vae->nfields * logf(LEAST_PROBABILITY);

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

static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	Assessor *assessor = (Assessor *) scorer;

	for (int64_t first = 0; first < rows->count; first += PASS_EXAMPLES)
	{
		inputs_read(&assessor->inputs, scorer->model->encoding, rows_at(rows, first),
					(int) LESSER(rows->count - first, PASS_EXAMPLES));
		assess_rows(assessor, logs + first);
		host_check(scratch);
	}
}

Scorer *
vae_scorer(Host *host, const Model *model)
{
	const Autoencoder *vae = model->state;
	size_t half = (size_t) LIKELIHOOD_POINTS / 2 * vae->latent;
	Assessor *assessor = HOST_NEW(host, Assessor);

	*assessor = (Assessor){{score, model},
						   inputs_allocate(host, vae),
						   signals_allocate(host, &vae->encoder),
						   decoder_start(host, vae),
						   HOST_ARRAY(host, Sharing, vae->nfields),
						   HOST_ARRAY(host, float, 2 * half),
						   (float) (UNSEEN_ROWS / ((double) model->encoding->rows + 1))};

	/* Opposite pairs leave less to the luck of so few draws. */
	draw_noise(assessor->noise, half, &(Random){0});
	for (size_t i = 0; i < half; i++)
		assessor->noise[half + i] = -assessor->noise[i];
	for (int i = 0; i < vae->nfields; i++)
		assessor->sharings[i] = share_cells(host, &vae->fields[i], &model->encoding->columns[i]);
	return &assessor->scorer;
}
