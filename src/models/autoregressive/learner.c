/* The forward and backward passes of training. */
#include "models/autoregressive/made.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/blas.h"
#include "nn/softmax.h"

/* Larger tables have more to teach, but need fewer epochs. */
#define EXAMPLES_PER_ROOT_ROW 5000
#define MOST_EXAMPLES 2e6
#define NEW_TOKEN_PACE 20
#define BATCH_SIZE 512
#define LEARNING_RATE 0.01 /* with one hidden layer; deeper networks need less */

/* For each layer, [width][count]. */
typedef struct Activations
{
	float *layers[2 * MAX_WIDTHS];
} Activations;

typedef struct Learner
{
	Network network;
	Made *made;
	const Encoding *encoding;
	uint16_t **token_of; /* [nlinks][ncodes] */

	/* The pass under way */
	int count;
	int (*tokens)[PASS_EXAMPLES];  /* [nlinks] */
	bool (*hidden)[PASS_EXAMPLES]; /* [nlinks] inputs that are wildcards */
	float *by_example;             /* [count][width] of the first layer */
	Activations student;
	Activations teacher;
	Activations delta;
	Logits logits;
} Learner;

/* Each row hides its own share of its inputs, so that any set of filters can be answered. */
static void
read_rows(Learner *learner, const Code *rows, Random *random)
{
	const Made *made = learner->made;

	for (int row = 0; row < learner->count; row++, rows += made->nlinks)
	{
		double hidden_share = random_unit(random);

		for (int i = 0; i < made->nlinks; i++)
		{
			learner->tokens[i][row] = learner->token_of[i][rows[made->links[i].column]];
			learner->hidden[i][row] = random_unit(random) < hidden_share;
		}
	}
}

/* Adds the inputs' embeddings to `by_example`, or with a gradient, adds `by_example` to that. */
static void
visit_embeddings(Learner *learner, const float *parameters, float *gradient)
{
	const Made *made = learner->made;
	const Layer *bottom = &made->layers[0];

	for (int i = 0; i < made->nlinks; i++)
	{
		const Embedding *input = &made->links[i].input;
		float *units = learner->by_example + bottom->starts[i];

		for (int row = 0; row < learner->count; row++, units += bottom->width)
		{
			size_t vector = embedding_row(input, learner->tokens[i][row]);

			if (learner->hidden[i][row])
				continue;
			if (gradient != NULL)
				vector_add(gradient + vector, units, input->width);
			else
				vector_add(units, parameters + vector, input->width);
		}
	}
}

static void
forward(Learner *learner, const float *parameters, const Activations *activations)
{
	const Made *made = learner->made;
	float *const *units = activations->layers;
	int count = learner->count;
	size_t width = made->layers[0].width;

	for (int row = 0; row < count; row++)
		memcpy(learner->by_example + row * width, parameters, width * sizeof(float));
	visit_embeddings(learner, parameters, NULL);
	blas_transpose(units[0], learner->by_example, count, (int) width);
	relu_forward(units[0], width * count);

	for (int level = 1; level < made->nlayers; level++)
	{
		const Layer *layer = &made->layers[level];
		size_t size = (size_t) layer->width * count;

		for (int i = 0; i < made->nlinks; i++)
			dense_forward(&layer->runs[i], parameters, units[level - 1],
						  units[level] + (size_t) layer->starts[i] * count, count);
		if (layer->residual)
			vector_add(units[level], units[level - 2], size);
		relu_forward(units[level], size);
	}
}

/* The units that a link is predicted from. */
static float *
link_units(const Learner *learner, const Activations *activations, const Link *link)
{
	return activations->layers[learner->made->nlayers - 1] +
		   (size_t) link->first_unit * learner->count;
}

/* Predicts every link, and sends the errors back as far as the last hidden layer. */
static double
predict(Learner *learner, const Objective *objective, float *gradient)
{
	const Made *made = learner->made;
	Logits *logits = &learner->logits;
	double total = 0;

	logits->count = learner->count;
	for (int i = 0; i < made->nlinks; i++)
	{
		const Link *link = &made->links[i];
		const float *units = link_units(learner, &learner->student, link);

		logits->nclasses = link->tokens.count;
		dense_forward(&link->output, made->parameters, units, logits->student, logits->count);
		if (objective->teacher != NULL)
			dense_forward(&link->output, objective->teacher,
						  link_units(learner, &learner->teacher, link), logits->teacher,
						  logits->count);
		total += softmax_objective(logits, learner->tokens[i], objective);
		dense_backward(&link->output, made->parameters, gradient, units,
					   link_units(learner, &learner->delta, link), logits->delta, logits->count);
	}
	return total;
}

static void
backward(Learner *learner, float *gradient)
{
	const Made *made = learner->made;
	float *const *units = learner->student.layers;
	float *const *delta = learner->delta.layers;
	int count = learner->count;

	for (int level = made->nlayers - 1; level >= 0; level--)
	{
		const Layer *layer = &made->layers[level];
		size_t size = (size_t) layer->width * count;
		int below = GREATER(level - 1, 0); /* the first layer's runs read nothing */

		relu_backward(units[level], delta[level], size);
		if (layer->residual)
			vector_add(delta[level - 2], delta[level], size);
		for (int i = 0; i < made->nlinks; i++)
			dense_backward(&layer->runs[i], made->parameters, gradient, units[below], delta[below],
						   delta[level] + (size_t) layer->starts[i] * count, count);
	}
	blas_transpose(learner->by_example, delta[0], made->layers[0].width, count);
	visit_embeddings(learner, NULL, gradient);
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Learner *learner = (Learner *) network;
	const Made *made = learner->made;

	learner->count = count;
	read_rows(learner, examples, random);
	forward(learner, made->parameters, &learner->student);
	if (objective->teacher != NULL)
		forward(learner, objective->teacher, &learner->teacher);
	for (int level = 0; level < made->nlayers; level++)
		memset(learner->delta.layers[level], 0, sizeof(float) * made->layers[level].width * count);

	double total = predict(learner, objective, gradient);

	backward(learner, gradient);
	return total;
}

/* Sets the weights that are one token's own, in an array laid out as the parameters are. */
static void
fill_token(float *parameters, const Link *link, int token, float value)
{
	for (int unit = 0; unit < link->input.width; unit++)
		parameters[embedding_row(&link->input, token) + unit] = value;
	for (int unit = 0; unit < link->output.inputs; unit++)
		parameters[dense_row(&link->output, unit) + token] = value;
}

static bool
token_is_untrained(const float *parameters, const Link *link, int token)
{
	for (int unit = 0; unit < link->input.width; unit++)
		if (parameters[embedding_row(&link->input, token) + unit] != 0)
			return false;
	for (int unit = 0; unit < link->output.inputs; unit++)
		if (parameters[dense_row(&link->output, unit) + token] != 0)
			return false;
	return true;
}

/* A token's weights would go on describing the rows that held it: no gradient reaches most. */
static void
prune(Network *network)
{
	const Learner *learner = (Learner *) network;
	const Made *made = learner->made;

	for (const Link *link = made->links; link < made->links + made->nlinks; link++)
	{
		const Column *column = &learner->encoding->columns[link->column];
		bool is_held[MAX_TOKENS];

		for (int token = 0; token < link->tokens.count; token++)
			is_held[token] = token_rows(&link->tokens, column, token) > 0;
		dense_centre(&link->output, made->parameters, 0, link->tokens.count, is_held);
		for (int token = 0; token < link->tokens.count; token++)
			if (!is_held[token])
			{
				fill_token(made->parameters, link, token, 0);
				made_start_bias(made, link, token, learner->encoding);
			}
	}
}

/* New tokens start from nothing, and have as far to go as in a whole training. */
static void
hasten_new_tokens(Network *network, const Made *made)
{
	float *pace = HOST_ARRAY(network->host, float, made->nparameters);

	for (size_t i = 0; i < made->nparameters; i++)
		pace[i] = 1;
	for (const Link *link = made->links; link < made->links + made->nlinks; link++)
		for (int token = 0; token < link->tokens.count; token++)
			if (token_is_untrained(made->parameters, link, token))
				fill_token(pace, link, token, NEW_TOKEN_PACE);
	network->pace = pace;
}

/* Shifts the biases so that, knowing no column, the network gives each token its share. */
static void
prepare(Network *network)
{
	Learner *learner = (Learner *) network;
	Made *made = learner->made;
	float *logits = learner->logits.student;

	learner->count = 1;
	for (int i = 0; i < made->nlinks; i++)
		learner->hidden[i][0] = true;
	forward(learner, made->parameters, &learner->student);
	for (const Link *link = made->links; link < made->links + made->nlinks; link++)
	{
		const float *units = link_units(learner, &learner->student, link);

		dense_forward(&link->output, made->parameters, units, logits, 1);
		for (int token = 0; token < link->tokens.count; token++)
		{
			float *bias = &made->parameters[dense_row(&link->output, link->output.inputs) + token];
			float from_units = logits[token] - *bias;

			made_start_bias(made, link, token, learner->encoding);
			*bias -= from_units;
		}
	}
	hasten_new_tokens(network, made);
}

static uint16_t *
index_tokens(Host *scratch, const Tokens *tokens)
{
	uint16_t *token_of = HOST_ARRAY(scratch, uint16_t, tokens->starts[tokens->count]);

	for (int token = 0; token < tokens->count; token++)
		for (Code code = tokens->starts[token]; code < tokens->starts[token + 1]; code++)
			token_of[code] = (uint16_t) token;
	return token_of;
}

static Network *
twin(const Network *network)
{
	const Learner *learner = (const Learner *) network;

	return made_network(network->host, learner->made, learner->encoding);
}

Network *
made_network(Host *scratch, Made *made, const Encoding *encoding)
{
	Learner *learner = HOST_NEW(scratch, Learner);
	double examples = EXAMPLES_PER_ROOT_ROW * sqrt((double) encoding->rows);

	learner->network = (Network){
		.host = scratch,
		.parameters = made->parameters,
		.nparameters = made->nparameters,
		.defaults = {LESSER(examples, MOST_EXAMPLES), BATCH_SIZE,
					 LEARNING_RATE / sqrt(made->nlayers)},
		.pass = pass,
		.twin = twin,
		.prune = prune,
		.prepare = prepare,
	};
	learner->made = made;
	learner->encoding = encoding;
	learner->token_of = HOST_ARRAY(scratch, uint16_t *, made->nlinks);
	for (int i = 0; i < made->nlinks; i++)
		learner->token_of[i] = index_tokens(scratch, &made->links[i].tokens);
	learner->tokens = host_array(scratch, made->nlinks, sizeof(*learner->tokens));
	learner->hidden = host_array(scratch, made->nlinks, sizeof(*learner->hidden));
	learner->by_example = pass_array(scratch, made->layers[0].width);
	for (int level = 0; level < made->nlayers; level++)
	{
		learner->student.layers[level] = pass_array(scratch, made->layers[level].width);
		learner->teacher.layers[level] = pass_array(scratch, made->layers[level].width);
		learner->delta.layers[level] = pass_array(scratch, made->layers[level].width);
	}
	learner->logits = (Logits){
		.student = pass_array(scratch, made->most_tokens),
		.teacher = pass_array(scratch, made->most_tokens),
		.delta = pass_array(scratch, made->most_tokens),
		.scratch = pass_array(scratch, made->most_tokens),
	};
	return &learner->network;
}
