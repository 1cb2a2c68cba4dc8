#include "models/classifier/resnet.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/shape.h"
#include "nn/training.h"

#define DEFAULT_BLOCKS 2
#define DEFAULT_WIDTH 64
#define DEFAULT_WEIGHT_DECAY 0.1

#define OUTER_GAIN 0.5
#define HEAD_GAIN 0.3

/* The bias of a class that no row holds. */
#define ABSENT_LOGIT (-20.0F)

/*
 * Against the best class's, and also in place of NaN.  It is as low as floats allow, since unlikely
 * classes must keep their order for when the likely one is deleted.
 */
#define LEAST_LOGIT (-80.0F)

bool
resnet_lay_out(Resnet *resnet, const Encoding *encoding)
{
	const Column *target = &encoding->columns[resnet->target];
	int trunk = resnet->widths[0];

	if (target->binned || target->ncodes > MAX_CLASSES + 1)
		return false;
	resnet->nparameters = resnet->features.nparameters;
	for (int i = 0; i < resnet->nblocks; i++)
	{
		resnet->blocks[i].inner = dense_place(trunk, resnet->widths[i], &resnet->nparameters);
		resnet->blocks[i].outer = dense_place(resnet->widths[i], trunk, &resnet->nparameters);
	}
	resnet->head = dense_place(trunk, GREATER((int) target->ncodes - 1, 1), &resnet->nparameters);
	return true;
}

void
resnet_allocate(Resnet *resnet, Host *host)
{
	resnet->parameters = parameters_allocate(host, resnet->nparameters);
	resnet->knots = host_aligned_array(host, resnet->features.lines_end, sizeof(float));
}

/* The knots have four copies at most. */
static bool
fits_memory(const Resnet *resnet, const Host *host)
{
	size_t floats = TRAINING_COPIES * resnet->nparameters + 4 * resnet->features.lines_end;

	for (int i = 0; i < resnet->nblocks; i++)
		floats += (size_t) PASS_COPIES * resnet->widths[i];
	return network_fits(host, floats);
}

Resnet
resnet_create(Host *host, const Encoding *encoding, const Options *options)
{
	const Option *target = option_find(options, "target");
	Random random = training_random(options, 0);
	Resnet resnet = {.weight_decay = option_number(options, "weight_decay", DEFAULT_WEIGHT_DECAY)};

	if (target == NULL || target->count != 1)
		host_fail(host, FAILURE_OPTION, NULL, "option \"target\" must name one column");
	resnet.nblocks = widths_choose(host, options, resnet.widths, RESNET_MAX_BLOCKS, DEFAULT_BLOCKS,
								   DEFAULT_WIDTH);
	resnet.target = (int) target->numbers[0];
	resnet.features = features_plan(host, encoding, resnet.widths[0], resnet.target);
	if (!resnet_lay_out(&resnet, encoding))
		host_fail(host, FAILURE_LIMIT, "Make the target an expression that groups its values.",
				  "the target has more than %d classes, or one of over %d bytes", MAX_CLASSES,
				  DICTIONARY_VALUE_BYTES);
	if (!fits_memory(&resnet, host))
		network_refuse(host, resnet.nparameters);
	resnet_allocate(&resnet, host);
	resnet_randomize(&resnet, resnet.parameters, &random);
	return resnet;
}

void
resnet_randomize(const Resnet *resnet, float *parameters, Random *random)
{
	memset(parameters, 0, resnet->nparameters * sizeof(float));
	features_randomize(&resnet->features, parameters, random);
	for (const Block *block = resnet->blocks; block < resnet->blocks + resnet->nblocks; block++)
	{
		dense_randomize(&block->inner, parameters, M_SQRT2, random);
		dense_randomize(&block->outer, parameters, OUTER_GAIN / sqrt(resnet->nblocks), random);
	}
	dense_randomize(&resnet->head, parameters, HEAD_GAIN, random);
}

bool
resnet_extend(Resnet *resnet, Host *host, const Encoding *encoding)
{
	Resnet grown = *resnet;

	if (!features_extend(&grown.features, host, &resnet->features, encoding) ||
		!resnet_lay_out(&grown, encoding) || !fits_memory(&grown, host))
		return false;
	if (grown.nparameters > resnet->nparameters)
	{
		size_t blocks = resnet->features.nparameters;

		resnet_allocate(&grown, host);
		features_carry(&grown.features, grown.parameters, &resnet->features, resnet->parameters);
		memcpy(grown.parameters + grown.features.nparameters, resnet->parameters + blocks,
			   (resnet->head.offset - blocks) * sizeof(float));
		for (int input = 0; input <= resnet->head.inputs; input++)
			memcpy(grown.parameters + dense_row(&grown.head, input),
				   resnet->parameters + dense_row(&resnet->head, input),
				   resnet->head.outputs * sizeof(float));
	}
	*resnet = grown;
	return true;
}

void
resnet_prune(const Resnet *resnet, const Encoding *encoding)
{
	const Column *target = &encoding->columns[resnet->target];
	const Dense *head = &resnet->head;

	features_prune(&resnet->features, resnet->parameters, encoding);
	for (Code code = NULL_CODE + 1; code < target->ncodes; code++)
		for (int input = 0; input <= head->inputs && target->counts[code] == 0; input++)
			resnet->parameters[dense_row(head, input) + code - 1] =
				input < head->inputs ? 0 : ABSENT_LOGIT;
}

void
resnet_settle(const Resnet *resnet)
{
	features_sum_steps(&resnet->features, resnet->parameters, resnet->knots);
}

void
resnet_predict(const Resnet *resnet, const Place *places, float *probabilities)
{
	float trunk[RESNET_MAX_WIDTH];
	float inside[RESNET_MAX_WIDTH + ROW_SPAN];
	float out[GREATER(RESNET_MAX_WIDTH, MAX_CLASSES) + ROW_SPAN];
	size_t width = (size_t) resnet->widths[0];
	int nclasses = resnet->head.outputs;
	float best = -INFINITY;
	float sum = 0;

	features_forward(&resnet->features, resnet->parameters, resnet->knots, places, trunk);
	for (const Block *block = resnet->blocks; block < resnet->blocks + resnet->nblocks; block++)
	{
		dense_apply_row(&block->inner, resnet->parameters, trunk, inside);
		relu_forward(inside, (size_t) block->inner.outputs);
		dense_apply_row(&block->outer, resnet->parameters, inside, out);
		vector_add(trunk, out, width);
	}
	relu_forward(trunk, width);
	dense_apply_row(&resnet->head, resnet->parameters, trunk, out);
	for (int k = 0; k < nclasses; k++)
		best = fmaxf(best, out[k]);
	for (int k = 0; k < nclasses; k++)
		sum += out[k] = expf(GREATER(out[k] - best, LEAST_LOGIT));
	for (int k = 0; k < nclasses; k++)
		probabilities[k] = out[k] / sum;
}
