/* The layers and the training loop, and the autoregressive network's gradients. */
#include <math.h>

#include "checks.h"
#include "core/survey.h"
#include "members.h"
#include "models/autoregressive/made.h"
#include "nn/blas.h"
#include "nn/training.h"
#include "support.h"

#define EXAMPLES 9

/* Its one parameter is best at the mean of the codes. */
static double
pass_towards_mean(Network *network, const void *examples, int count, const Objective *objective,
				  Random *random, float *gradient)
{
	const Code *codes = examples;
	double total = 0;

	assert_in_range(count, 1, PASS_EXAMPLES);
	for (int i = 0; i < count; i++)
	{
		float gap = network->parameters[0] - (float) codes[i];

		total += objective->loss * gap * gap;
		gradient[0] += 2 * objective->loss * gap;
	}
	return total;
}

static Network
mean_network(Host *host)
{
	return (Network){host, HOST_NEW(host, float), 1, .defaults = {300000, 300, 0.1},
					 .pass = pass_towards_mean};
}

static void
terms_count_by_weight_not_by_batch_share(void **state)
{
	Host *host = *state;
	Network network = mean_network(host);
	Deck low = deck_of_rows(host, &(Rows){(Code[]){0, 1, 5}, 3, 1});
	Deck high = deck_of_rows(host, &(Rows){(Code[]){12}, 1, 1});
	Deck empty = deck_of_rows(host, &(Rows){NULL, 0, 1});
	Term terms[] = {{&low, {.loss = 1}, .weight = 0.9, .batch_share = 0.5},
					{&high, {.loss = 1}, .weight = 0.1, .batch_share = 0.5},
					{&empty, {.loss = 1}, .weight = 1, .batch_share = 1}};
	Trainer trainer = trainer_start(&network, network.defaults, (Random){1});

	trainer_run(&trainer, terms, 3, INT64_MAX);
	assert_int_equal(trainer.adam.steps, 1000);
	assert_near(network.parameters[0], 0.9 * 2 + 0.1 * 12, 1e-3);
	assert_true(test_host_record(host)->checks >= 1000);
}

static void
options_set_the_schedule(void **state)
{
	Network network = mean_network(*state);
	Options options = quick_options(*state);
	Schedule schedule = training_schedule(&network, &options, 1000);

	assert_near(schedule.examples, 12000, 0);
	assert_int_equal(schedule.batch_size, 128);
	assert_near(schedule.learning_rate, network.defaults.learning_rate, 0);
}

static void
divergence_is_a_failure(void **state)
{
	Host *host = *state;
	Network network = mean_network(host);
	Deck deck = deck_of_rows(host, &(Rows){(Code[]){1}, 1, 1});

	network.defaults.learning_rate = 1e30;
	assert_fails(host, FAILURE_DIVERGED, train_network(&network, &(Options){0}, &deck));
}

static void
answers_and_training_compute_the_same_layer(void **state)
{
	enum
	{
		INPUTS = 7,
		OUTPUTS = TILE_LANES + 3
	};
	Random random = {1};
	size_t nparameters = 5;
	Dense dense = dense_place(INPUTS, OUTPUTS, &nparameters);
	float *parameters = HOST_ARRAY(*state, float, nparameters + TILE_LANES);
	float in[INPUTS][TILE_ROWS];
	float out[OUTPUTS][TILE_ROWS];
	float *rows[TILE_ROWS];

	blas_open(*state);
	randomize(parameters, nparameters, 1, &random);
	for (int row = 0; row < TILE_ROWS; row++)
	{
		rows[row] = HOST_ARRAY(*state, float, INPUTS + OUTPUTS + TILE_LANES);
		randomize(rows[row], INPUTS, 1, &random);
		for (int i = 0; i < INPUTS; i++)
			in[i][row] = rows[row][i];
	}
	dense_forward(&dense, parameters, (float *) in, (float *) out, TILE_ROWS);
	dense_apply(&dense, parameters, rows, 0, INPUTS);
	for (int row = 0; row < TILE_ROWS; row++)
		for (int i = 0; i < OUTPUTS; i++)
			assert_near(rows[row][INPUTS + i], out[i][row], 1e-5);
}

static void
check_gradient(Host *host, const double *widths, int nwidths, Objective objective)
{
	Options options = options_with(host, (Options){0}, "hidden", nwidths, widths);
	Rows rows;
	Encoding *encoding =
		survey_table(host, &members_create(host, EXAMPLES)->source, EXAMPLES, 1, &rows);
	Network *network = made_network(host, made_create(host, encoding, &options, 0), encoding);

	assert_gradient(network, &rows, objective, widths[0] > 100 ? 0.2 : 0.5);
}

static void
gradient_of_one_wide_layer(void **state)
{
	check_gradient(*state, (double[]){200}, 1, (Objective){.loss = 1});
}

static void
gradient_of_residual_and_plain_layers(void **state)
{
	check_gradient(*state, (double[]){9, 9, 7, 7}, 4, (Objective){.loss = 1});
}

static void
gradient_of_the_distance_from_a_teacher(void **state)
{
	check_gradient(*state, (double[]){9, 9}, 2, (Objective){.distance = -1});
	check_gradient(*state, (double[]){9, 9}, 2, (Objective){.loss = 0.7F, .distance = 0.3F});
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(terms_count_by_weight_not_by_batch_share),
		host_test(options_set_the_schedule),
		host_test(divergence_is_a_failure),
		host_test(answers_and_training_compute_the_same_layer),
		host_test(gradient_of_one_wide_layer),
		host_test(gradient_of_residual_and_plain_layers),
		host_test(gradient_of_the_distance_from_a_teacher),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
