/* The completion kind on generated rooms and their hosts, whose hidden rows give the truth. */
#include "support.h"

#include <math.h>

#include "core/numeric.h"
#include "models/completion/completion.h"
#include "models/completion/moments.h"
#include "models/completion/queries.h"
#include "models/pending.h"
#include "update/stored.h"
#include "table.h"
#include "update/update.h"

enum
{
	ROOM_HOST,
	ROOM_PRICE,
	HOST_CLASS_IN_FILTERS = 3
};

#define CLASSES 8

/* How the observed rooms are chosen. */
typedef struct Survey
{
	int hosts;
	double cut_off; /* dearer rooms are all observed; negative for cheaper ones */
	double rate;    /* of the others */
	double slope;   /* multiplies that by a power of the price */
	double audited; /* if not 0, the share of hosts whose rooms are all observed, and marked */
	double effect;  /* of a host's class on its prices */
} Survey;

typedef struct World
{
	Table *rooms;
	Table *hosts;
	Neighbour parent;
	double rows;
	double sum;
	double observed_sum;
	double first_class_rows;
} World;

static double
normal(Random *random)
{
	return sqrt(-2 * log(1 - random_unit(random))) * cos(2 * M_PI * random_unit(random));
}

static bool
is_observed(Survey survey, double price, Random *random)
{
	return (survey.cut_off > 0 ? price > survey.cut_off : price < -survey.cut_off) ||
		   random_unit(random) < survey.rate * pow(price / 100, survey.slope);
}

static void
add_host(World *world, Survey survey, int host, Random *random)
{
	int class = host % CLASSES;
	bool is_audited = random_unit(random) < survey.audited;
	bool has_all = true;

	for (int64_t rooms = 1 + random_below(random, 5); rooms > 0; rooms--)
	{
		double price = round(100 * exp(survey.effect * (class - 3.5) + 0.5 * normal(random)));
		bool observed = is_audited || is_observed(survey, price, random);

		world->rows++;
		world->sum += price;
		world->first_class_rows += class == 0;
		world->observed_sum += observed ? price : 0;
		has_all &= observed;
		if (observed)
			table_insert(world->rooms, (Value[]){integer_value(host), real_value(price)});
	}
	table_insert(world->hosts, (Value[]){integer_value(host), integer_value(class),
										 integer_value(survey.audited > 0 ? is_audited : has_all)});
}

static World *
world_create(Host *host, Survey survey)
{
	static const ColumnSpec room_specs[] = {{SCALE_INTEGER}, {SCALE_REAL}};
	static const ColumnSpec host_specs[] = {{SCALE_INTEGER}, {SCALE_INTEGER}, {SCALE_INTEGER}};
	static const int first_column[] = {ROOM_HOST};
	static const bool is_bookkeeping[] = {true, false, true};
	World *world = HOST_NEW(host, World);
	Random random = {1};

	world->rooms = table_create(host, room_specs, COUNT_OF(room_specs));
	world->hosts = table_create(host, host_specs, COUNT_OF(host_specs));
	for (int i = 0; i < survey.hosts; i++)
		add_host(world, survey, i, &random);
	world->parent =
		(Neighbour){&world->hosts->source, true, 1, first_column, first_column, is_bookkeeping};
	world->rooms->source.nneighbours = 1;
	world->rooms->source.neighbours = &world->parent;
	return world;
}

static Model *
train(Host *host, const World *world, const char *aggregate)
{
	static const OptionSpec specs[] = {
		{"aggregate"}, {"measure"}, {"total_rows"}, {"hidden"}, {"epochs"}};
	const Option items[] = {{&specs[0], .text = aggregate},
							{&specs[1], 1, &(double){ROOM_PRICE}},
							{&specs[2], 1, &world->rows},
							{&specs[3], 1, &(double){8}},
							{&specs[4], 1, &(double){30}}};

	return update_train(host, &completion_kind, &(Options){COUNT_OF(items), items},
						&world->rooms->source);
}

static double
answer(Host *host, const Model *model, Box box)
{
	DirectAnswer direct;

	assert_null(
		model->kind->answer(host, pending_create(host, model), (Filter){1, &box}, 0, &direct));
	return direct.number;
}

/* The model's error in the average, as a share of the observed rows'. */
static double
error_ratio(Host *host, Survey survey)
{
	const World *world = world_create(host, survey);
	double truth = world->sum / world->rows;

	return fabs(answer(host, train(host, world, "avg"), (Box){0}) - truth) /
		   fabs(world->observed_sum / (double) world->rooms->live.count - truth);
}

static void
finds_a_cut_off_at_either_end(void **state)
{
	assert_between(error_ratio(*state, (Survey){2000, 200, 0.05}), 0, 0.2);
	assert_between(error_ratio(*state, (Survey){2000, -50, 0.05}), 0, 0.2);
}

static void
finds_a_gradual_bias_from_the_parents(void **state)
{
	assert_between(error_ratio(*state, (Survey){3000, 0, 0.15, 1, .effect = 0.2}), 0, 0.4);
}

static void
finds_a_gradual_bias_from_audited_parents(void **state)
{
	assert_between(error_ratio(*state, (Survey){3000, 0, 0.15, 1.5, .audited = 0.08}), 0, 0.4);
}

static void
leaves_an_unbiased_table_nearly_alone(void **state)
{
	const World *world = world_create(*state, (Survey){2000, 0, 0.2, .effect = 0.2});

	assert_near(answer(*state, train(*state, world, "sum"), (Box){0}) / world->sum, 1, 0.08);
}

static void
counts_by_a_parents_column(void **state)
{
	const World *world = world_create(*state, (Survey){2000, 200, 0.05, .effect = 0.2});
	const Model *model = train(*state, world, "count");
	ColumnFilter first_class = {HOST_CLASS_IN_FILTERS, 1, &(CodeRange){1, 2, 1}};

	assert_near(answer(*state, model, (Box){0}), world->rows, 0.5);
	assert_near(answer(*state, model, (Box){1, &first_class}) / world->first_class_rows, 1, 0.25);
}

static void
learns_averages_from_embeddings(void **state)
{
	const World *world = world_create(*state, (Survey){2000, 0, 0.5, .effect = 0.2});
	const Completion *completion = train(*state, world, "avg")->state;

	/* The only feature is the rank of the class. */
	assert_int_equal(completion->nfeatures, 1);
	assert_between(answerer_predict(&completion->answerer, &(float){0.2F}), 55, 90);
	assert_between(answerer_predict(&completion->answerer, &(float){0.8F}), 160, 230);
}

/* The rows alone would put the average of a host whose cheap rooms went unseen above the cut-off.
 */
static void
steadies_narrow_filters(void **state)
{
	const Model *model = train(*state, world_create(*state, (Survey){2000, 200, 0.02}), "avg");
	const Completion *completion = model->state;
	int64_t row = 0;

	while (completion->missing[row] > 1)
		row++;

	Code host = rows_at(&completion->rows, row)[ROOM_HOST];
	ColumnFilter one_host = {ROOM_HOST, 1, &(CodeRange){host, host + 1, 1}};

	assert_between(answer(*state, model, (Box){1, &one_host}), 80, 170);
}

static void
basis_is_orthonormal_and_skips_copies(void **state)
{
	Moments *moments = moments_create(*state, 4);
	Random random = {2};

	for (int i = 0; i < 1000; i++)
	{
		uint8_t a = (uint8_t) random_below(&random, 256);

		moments_add(moments, (uint8_t[]){a, 7, 255 - a, a / 2 + random_below(&random, 128)}, i % 3);
	}

	const Basis *basis = moments_basis(*state, moments);

	assert_int_equal(basis->count, 2);
	for (int a = 0; a < 2; a++)
		for (int b = 0; b < 2; b++)
		{
			double product = 0;

			for (int i = 0; i < moments->nterms; i++)
				for (int j = 0; j < moments->nterms; j++)
					product += basis->axes[a][i] * basis->axes[b][j] * moments_mean(moments, i, j);
			assert_near(product, a == b, 1e-9);
		}
}

static void
takes_tiny_tables_and_odd_values(void **state)
{
	for (int hosts = 0; hosts < 4; hosts++)
	{
		World *world = world_create(*state, (Survey){hosts, 0, 1});

		table_insert(world->rooms, (Value[]){null_value(), null_value()});
		table_insert(world->rooms, (Value[]){integer_value(-1), real_value(1e300)});
		world->rows += 1000;
		assert_near(answer(*state, train(*state, world, "count"), (Box){0}), world->rows, 0.5);
		table_insert(world->rooms, (Value[]){integer_value(0), real_value(INFINITY)});
		assert_true(answer(*state, train(*state, world, "avg"), (Box){0}) == INFINITY);
	}
}

static void
repeats_and_survives_damage(void **state)
{
	Host *host = *state;
	const World *world = world_create(host, (Survey){40, 120, 0.3, .effect = 0.2});
	const Model *model = train(host, world, "avg");
	Writer saved = model_save(host, model);
	Writer again = model_save(host, train(host, world, "avg"));

	assert_true(((Completion *) model->state)->answerer.regressor.nlayers > 0);
	assert_int_equal(again.size, saved.size);
	assert_memory_equal(again.bytes, saved.bytes, saved.size);
	assert_true(answer(host, model_load(host, saved.bytes, saved.size), (Box){0}) ==
				answer(host, model, (Box){0}));
	for (size_t at = 0; at < saved.size; at++)
	{
		Host *scratch = host->open_arena(host);

		assert_null(model_load(scratch, saved.bytes, at));
		saved.bytes[at] ^= 1 << at % 8;
		if ((model = model_load(scratch, saved.bytes, saved.size)) != NULL)
			answer(scratch, model, (Box){0});
		saved.bytes[at] = again.bytes[at];
		scratch->close_arena(scratch);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(finds_a_cut_off_at_either_end),
		host_test(finds_a_gradual_bias_from_the_parents),
		host_test(finds_a_gradual_bias_from_audited_parents),
		host_test(leaves_an_unbiased_table_nearly_alone),
		host_test(counts_by_a_parents_column),
		host_test(learns_averages_from_embeddings),
		host_test(steadies_narrow_filters),
		host_test(basis_is_orthonormal_and_skips_copies),
		host_test(takes_tiny_tables_and_odd_values),
		host_test(repeats_and_survives_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
