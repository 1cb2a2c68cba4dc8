/* The loss is a row's reconstruction, plus the encoder's divergence from the prior. */
#include "models/vae/learner.h"

#include <string.h>

#include "core/numeric.h"
#include "models/vae/encoder.h"
#include "models/vae/noise.h"
#include "models/vae/offsets.h"
#include "models/vae/prior.h"
#include "nn/softmax.h"
#include "nn/vector_math.h"

#define EXAMPLES_PER_ROOT_ROW 6000
#define MOST_EXAMPLES 4e6
#define BATCH_SIZE 256
#define LEARNING_RATE 0.008
#define NEW_CLASS_PACE 20

/* Nothing pushes back where deleted rows lay, so the rest must move far enough to draw away. */
#define TUNING_PACE 4
#define TUNING_LOGIT_PACE 20

/* At the paper's half, more of the prior's points fall between the rows'.  At 1, detail is lost. */
#define PRIOR_WEIGHT (2 / 3.0F)

typedef struct Both
{
	Signals encoder;
	Signals decoder;
} Both;

typedef struct Learner
{
	Network network;
	Autoencoder *vae;
	const Encoding *encoding;

	/* The pass under way */
	Inputs inputs;
	float *noise; /* [latent][count] */
	Prior prior;
	Both student;
	Both teacher;
	Both delta;
	float *scratch;
} Learner;

static void
forward(const Learner *learner, const float *parameters, const Both *signals)
{
	const Autoencoder *vae = learner->vae;
	int count = learner->inputs.count;

	encoder_forward(&learner->inputs, parameters, &signals->encoder);
	place_points(signals->encoder.outputs, learner->noise, (size_t) vae->latent * count,
				 signals->decoder.units[0]);
	stack_forward(&vae->decoder, parameters, &signals->decoder, count);
}

/* Returns `weight` times half the squared differences, and adds their gradient. */
VECTORIZED static double
squared_distance(const float *student, const float *teacher, size_t size, float weight,
				 float *restrict deltas)
{
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (size_t i = 0; i < size; i++)
	{
		float gap = student[i] - teacher[i];

		sum += gap * gap;
		deltas[i] += weight * gap;
	}
	return weight * sum / 2;
}

/* Returns one field's part of the objective, and sets its gradient by the decoder's outputs. */
static double
judge_field(const Learner *learner, int index, const Objective *objective, float *gradient)
{
	const Autoencoder *vae = learner->vae;
	const Field *field = &vae->fields[index];
	const int *cells = learner->inputs.cells[index];
	int count = learner->inputs.count;
	float *student = learner->student.decoder.outputs;
	float *teacher = learner->teacher.decoder.outputs;
	float *delta = learner->delta.decoder.outputs;
	size_t at = (size_t) field->first_unit * count;
	size_t sharpness = vae->sharpness + field->first_unit;
	int classes[PASS_EXAMPLES];

	for (int i = 0; i < count; i++)
		classes[i] = field->cells[cells[i]].label;

	double total = softmax_objective(&(Logits){field->classes.count, count, student + at,
											   teacher + at, delta + at, learner->scratch},
									 classes, objective);

	if (!field->has_modes)
		return total;
	at = (size_t) field_offset_unit(field) * count;
	total += offsets_loss(&(Offsets){field, count, student + at, vae->parameters + sharpness},
						  cells, objective->loss, delta + at, gradient + sharpness);
	if (objective->teacher != NULL)
		total +=
			squared_distance(student + at, teacher + at, count, objective->distance, delta + at);
	return total;
}

/* Returns `weight` times the points' negative log densities under the prior. */
static double
judge_points(Learner *learner, float weight)
{
	float logs[PASS_EXAMPLES];
	double total = 0;

	prior_read(&learner->prior);
	prior_judge(&learner->prior, learner->student.decoder.units[0], learner->inputs.count, logs);
	for (int i = 0; i < learner->inputs.count; i++)
		total -= logs[i];
	return weight * total;
}

/* Returns `weight` times the negative entropy, and sets the gradient by the encoder's outputs. */
VECTORIZED static double
judge_deviations(const Learner *learner, size_t size, float weight)
{
	const float *means = learner->student.encoder.outputs;
	const float *points = learner->student.decoder.units[0];
	const float *point_deltas = learner->delta.decoder.units[0];
	float *deltas = learner->delta.encoder.outputs;
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (size_t i = 0; i < size; i++)
	{
		sum -= means[size + i] + 0.5F;
		deltas[i] = point_deltas[i];
		deltas[size + i] = point_deltas[i] * (points[i] - means[i]) - weight;
	}
	return weight * sum;
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Learner *learner = (Learner *) network;
	const Autoencoder *vae = learner->vae;
	size_t size = (size_t) vae->latent * count;
	double total = 0;

	inputs_read(&learner->inputs, learner->encoding, examples, count);
	draw_noise(learner->noise, size, random);
	forward(learner, vae->parameters, &learner->student);
	if (objective->teacher != NULL)
		forward(learner, objective->teacher, &learner->teacher);
	for (int i = 0; i < vae->nfields; i++)
		total += judge_field(learner, i, objective, gradient);
	stack_backward(&vae->decoder, vae->parameters, gradient, &learner->student.decoder,
				   &learner->delta.decoder, count);

	/* An ascent would push the rows' points away without bound, and leave the rows as likely. */
	bool descends = objective->loss >= 0;

	/* The teacher says nothing of the prior, which would lean to the rows that it teaches least. */
	float weight = PRIOR_WEIGHT * (objective->loss + objective->distance);

	total += judge_points(learner, weight);
	if (descends)
		prior_backward(&learner->prior, learner->student.decoder.units[0], count, weight,
					   learner->delta.decoder.units[0], gradient);
	total += judge_deviations(learner, size, weight);
	if (objective->teacher != NULL)
		total +=
			squared_distance(learner->student.encoder.outputs, learner->teacher.encoder.outputs,
							 2 * size, objective->distance, learner->delta.encoder.outputs);
	if (descends)
		encoder_backward(&learner->inputs, gradient, &learner->student.encoder,
						 &learner->delta.encoder);
	return total;
}

static void
start(Network *network)
{
	const Learner *learner = (Learner *) network;

	for (int i = 0; i < learner->vae->nfields; i++)
		field_rescale(&learner->vae->fields[i], &learner->encoding->columns[i]);
}

/* A class's weights would go on describing the rows that held it: no gradient reaches most. */
static void
prune(Network *network)
{
	const Learner *learner = (Learner *) network;
	const Autoencoder *vae = learner->vae;

	autoencoder_centre(vae);
	for (const Field *field = vae->fields; field < vae->fields + vae->nfields; field++)
		for (int label = 0; label < field->classes.count; label++)
			if (class_rows(field, label) == 0)
				autoencoder_clear_class(vae, field, label, learner->encoding->rows);
}

static bool
is_untrained(const Autoencoder *vae, int unit)
{
	for (int i = 0; i < vae->input.width; i++)
		if (vae->parameters[embedding_row(&vae->input, unit) + i] != 0)
			return false;
	return true;
}

/* Vanished classes go at once.  New ones have as far to go as in a whole training. */
static void
prepare(Network *network)
{
	const Learner *learner = (Learner *) network;
	const Autoencoder *vae = learner->vae;
	float *pace = HOST_ARRAY(network->host, float, vae->nparameters);

	prune(network);
	for (size_t i = 0; i < vae->nparameters; i++)
		pace[i] = TUNING_PACE;
	for (int k = 0; k < vae->ncomponents; k++)
		pace[embedding_row(&vae->prior, k + 1) - 1] = TUNING_LOGIT_PACE;
	for (const Field *field = vae->fields; field < vae->fields + vae->nfields; field++)
		for (int label = 0; label < field->classes.count; label++)
			if (class_rows(field, label) > 0 && is_untrained(vae, field->first_unit + label))
			{
				autoencoder_fill_unit(vae, pace, field->first_unit + label, NEW_CLASS_PACE);
				autoencoder_start_bias(vae, field, label, learner->encoding->rows);
			}
	network->pace = pace;
}

static Both
allocate_both(Host *scratch, const Autoencoder *vae)
{
	return (Both){signals_allocate(scratch, &vae->encoder),
				  signals_allocate(scratch, &vae->decoder)};
}

static Network *
twin(const Network *network)
{
	const Learner *learner = (const Learner *) network;

	return autoencoder_network(network->host, learner->vae, learner->encoding);
}

Network *
autoencoder_network(Host *scratch, Autoencoder *vae, const Encoding *encoding)
{
	Learner *learner = HOST_NEW(scratch, Learner);
	double examples = EXAMPLES_PER_ROOT_ROW * sqrt((double) encoding->rows);

	*learner = (Learner){
		.network = {.host = scratch,
					.parameters = vae->parameters,
					.nparameters = vae->nparameters,
					.defaults = {LESSER(examples, MOST_EXAMPLES), BATCH_SIZE, LEARNING_RATE},
					.pass = pass,
					.twin = twin,
					.start = start,
					.prepare = prepare,
					.prune = prune},
		.vae = vae,
		.encoding = encoding,
		.inputs = inputs_allocate(scratch, vae),
		.noise = pass_array(scratch, vae->latent),
		.prior = prior_allocate(scratch, vae),
		.student = allocate_both(scratch, vae),
		.teacher = allocate_both(scratch, vae),
		.delta = allocate_both(scratch, vae),
		.scratch = pass_array(scratch, vae->most_cells),
	};
	return &learner->network;
}
