#include <math.h>

#include "checks.h"
#include "nn/regression.h"
#include "support.h"

#define INPUTS 5
#define OUTPUTS 2
#define WIDTH (INPUTS + 2 * OUTPUTS)

static const int hidden[] = {37, 9};

static Regressor
create(Host *host)
{
	return regressor_create(host, INPUTS, hidden, 2, OUTPUTS, &(Random){1});
}

static float *
draw_examples(Host *host, size_t count)
{
	float *examples = HOST_ARRAY(host, float, count *WIDTH);

	randomize(examples, count * WIDTH, 0.6, &(Random){2});
	for (float *example = examples; example < examples + count * WIDTH; example += WIDTH)
	{
		example[INPUTS] = example[0] * example[1];
		example[INPUTS + 1] = 1;
		example[INPUTS + 2] = fabsf(example[2]);
		example[INPUTS + 3] = 1.5F + example[3];
	}
	return examples;
}

static void
has_the_gradient_of_either_loss(void **state)
{
	Regressor regressor = create(*state);
	Network *network = regressor_network(*state, &regressor, (Schedule){0});
	Rows examples = {(Code *) draw_examples(*state, 7), 7, WIDTH};

	assert_gradient(network, &examples, (Objective){.loss = 0.7F}, 0.3);
	regressor.tolerance = 0.5F;
	assert_gradient(network, &examples, (Objective){.loss = 0.7F}, 0.3);
}

static void
predicts_what_it_was_taught(void **state)
{
	Host *host = *state;
	Regressor regressor = create(host);
	const float *examples = draw_examples(host, 2100);
	Deck deck = regressor_deck(host, &regressor, examples, 2000);

	train_network(regressor_network(host, &regressor, (Schedule){150000, 64, 0.01}), &(Options){0},
				  &deck);
	for (size_t i = 2000; i < 2100; i++)
	{
		const float *example = examples + i * WIDTH;
		float outputs[OUTPUTS];

		regressor_apply(&regressor, example, outputs);
		assert_near(outputs[0], example[INPUTS], 0.15);
		assert_near(outputs[1], example[INPUTS + 2], 0.1);
	}
}

static void
loads_only_whole_blobs(void **state)
{
	Host *host = *state;
	Regressor regressor = create(host);
	Regressor copy;
	Writer writer = writer_start(host);
	const float *example = draw_examples(host, 1);

	regressor_save(&regressor, &writer);
	for (size_t size = 0; size < writer.size; size++)
		assert_false(regressor_load(&copy, host, &(Reader){writer.bytes, writer.bytes + size}));
	assert_true(regressor_load(&copy, host, &(Reader){writer.bytes, writer.bytes + writer.size}));
	assert_near(regressor_predict(&copy, example), regressor_predict(&regressor, example), 0);
	assert_fails(host, FAILURE_LIMIT,
				 regressor_create(host, REGRESSOR_MAX_WIDTH + 1, hidden, 2, 1, &(Random){1}));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(has_the_gradient_of_either_loss),
		host_test(predicts_what_it_was_taught),
		host_test(loads_only_whole_blobs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
