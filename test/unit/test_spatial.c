/* Exact noise, and the spatial kind from rows to answers.  Here the entropy is seeded. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "models/spatial/denoiser.h"
#include "models/spatial/spatial.h"
#include "models/spatial/surface.h"
#include "support.h"

#define ROWS 20000
#define DRAWS 100000

static Random bits;

static void
fill_seeded(void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += sizeof(uint64_t))
		memcpy((char *) bytes + i, &(uint64_t){random_next(&bits)}, sizeof(uint64_t));
}

static Entropy
entropy_of(uint64_t seed)
{
	bits = (Random){seed};
	return (Entropy){.fill = fill_seeded};
}

/* Against the discrete Laplace distribution, in the bins -4 or less, -3, ... 4 or more. */
static double
chi_square(double drawn_at, double epsilon, int64_t bin_width)
{
	Entropy entropy = entropy_of(1);
	double ratio = exp(-epsilon);
	double seen[9] = {0};
	double total = 0;

	for (int i = 0; i < DRAWS; i++)
	{
		int64_t noise = noise_draw(&entropy, noise_rate(drawn_at));
		int64_t size = LESSER((llabs(noise) + bin_width - 1) / bin_width, 4);

		seen[4 + (noise < 0 ? -size : size)]++;
	}
	for (int bin = -4; bin <= 4; bin++)
	{
		double from = pow(ratio, (double) ((abs(bin) - 1) * bin_width + 1));
		double to = abs(bin) == 4 ? 0 : pow(ratio, (double) (abs(bin) * bin_width + 1));
		double expected = DRAWS * (bin == 0 ? 1 - ratio : from - to) / (1 + ratio);

		total += pow(seen[4 + bin] - expected, 2) / expected;
	}
	return total;
}

/* With 8 degrees of freedom, chance passes 26.1 once in a thousand. */
static void
noise_is_discrete_laplace(void **state)
{
	assert_between(chi_square(0.001, 0.001, 700), 0, 26.1);
	assert_between(chi_square(0.05, 0.05, 15), 0, 26.1);
	assert_between(chi_square(0.8, 0.8, 1), 0, 26.1);
	assert_between(chi_square(2, 2, 1), 0, 26.1);
	assert_between(chi_square(0.83, 0.8, 1), 26.1, INFINITY);
	assert_true(noise_epsilon(noise_rate(0.1)) <= 0.1);
}

/* Rows in a corner of the unit square and along a street, and four that count nowhere. */
typedef struct Town
{
	RowSource source;
	int rows;
	double marks;  /* coordinates are rounded to these, unless 0 */
	double margin; /* by which the bounds reach past the square */
	uint64_t seed; /* of the noise */
} Town;

static void
scan_town(RowSource *source, RowVisitor visit, void *context)
{
	const Town *town = (Town *) source;
	Random random = {5};

	for (int i = 0; i < town->rows; i++)
	{
		Value row[] = {{.number = random_unit(&random) * (i % 2 ? 1 : 0.25)},
					   {.number = random_unit(&random) * (i % 2 ? 0.05 : 0.25) + i % 2 * 0.6}};

		for (int axis = 0; axis < 2 && town->marks > 0; axis++)
			row[axis].number = rint(row[axis].number * town->marks) / town->marks;
		visit(context, row);
	}
	visit(context, (Value[]){{.is_null = true}, {.number = 0.5}});
	visit(context, (Value[]){{.number = NAN}, {.number = 0.5}});
	visit(context, (Value[]){{.number = 0.5}, {.number = INFINITY}});
	visit(context, (Value[]){{.number = 1.001}, {.number = 0.5}});
}

static Option
option(const char *name, int count, const double *numbers)
{
	const OptionSpec *spec = spatial_kind.options;

	while (strcmp(spec->name, name) != 0)
		spec++;
	return (Option){.spec = spec, .count = count, .numbers = numbers};
}

static Writer
collect_town(Host *host, Town town, double epsilon, const Option *extra)
{
	static const ColumnSpec specs[] = {{SCALE_REAL}, {SCALE_REAL}};
	Option items[2] = {option("bounds", 4, (double[]){0, 0, 1 + town.margin, 1 + town.margin})};
	Options options = {1, items};
	Entropy entropy = entropy_of(2 + town.seed);
	Writer collection = writer_start(host);

	if (extra != NULL)
		items[options.count++] = *extra;
	town.source = (RowSource){.ncolumns = 2, .specs = specs, .scan = scan_town};

	const void *plan = collect_survey(host, &options, &town.source, epsilon, &entropy);

	collect_release(collect_count(host, plan, &town.source), &entropy, &collection);
	return collection;
}

static Reader
reader_of(const Writer *writer, size_t size)
{
	return (Reader){writer->bytes, writer->bytes + size, false};
}

static NoisyGrid
grid_of(Host *host, Town town, double epsilon, const Option *extra)
{
	Writer collection = collect_town(host, town, epsilon, extra);
	Reader reader = reader_of(&collection, collection.size);
	NoisyGrid grids[MOST_GRIDS];

	assert_int_equal(noisy_grids_load(grids, host, &reader), 1);
	return grids[0];
}

static NoisyGrid
grid_of_width(Host *host, int rows, double epsilon, double width)
{
	Option cell_width = option("cell_width", 1, &width);

	return grid_of(host, (Town){.rows = rows}, epsilon, &cell_width);
}

/* Under the same noise, which only a test can have. */
static void
one_row_moves_one_cell_by_one(void **state)
{
	NoisyGrid with = grid_of_width(*state, 101, 1, 0.1);
	NoisyGrid without = grid_of_width(*state, 100, 1, 0.1);
	NoisyGrid exact = grid_of_width(*state, 100, 1e6, 0.1);
	double moved = 0;
	double rows = 0;

	assert_int_equal(plane_cells(&with.plane), 100);
	for (int i = 0; i < 100; i++)
	{
		moved += fabsf(with.counts[i] - without.counts[i]) * with.scale;
		rows += exact.counts[i] * exact.scale;
	}
	assert_near(moved, 1, 1e-3);
	assert_near(rows, 100, 1e-3);
}

static void
the_survey_is_paid_for(void **state)
{
	assert_near(1 / grid_of_width(*state, 0, 1, 0.1).scale, 1 - 1.0 / 100, 1e-8);
	assert_near(1 / grid_of(*state, (Town){.rows = ROWS}, 1, NULL).scale, 1 - 1.0 / 100 - 1.0 / 32,
				1e-8);
}

static void
cells_suit_the_signal_and_the_workload(void **state)
{
	Option large = option("workload", 4, (double[]){0, 0, 0.3, 0.3});
	int usual = grid_of(*state, (Town){.rows = ROWS}, 0.8, NULL).plane.axes[0].cells;

	assert_in_range(usual, 80, 300);
	assert_in_range(grid_of(*state, (Town){.rows = ROWS}, 0.02, NULL).plane.axes[0].cells, 10,
					usual / 2);
	assert_in_range(grid_of(*state, (Town){.rows = ROWS}, 0.8, &large).plane.axes[0].cells, 10,
					usual / 2);
}

/* A bisection of exact balances would give the same plane under any noise. */
static void
cells_follow_the_rows_through_the_noise(void **state)
{
	double narrow = grid_of(*state, (Town){.rows = ROWS}, 0.1, NULL).plane.axes[0].width;
	double redrawn =
		grid_of(*state, (Town){.rows = ROWS, .seed = 1}, 0.1, NULL).plane.axes[0].width;
	double wide = grid_of(*state, (Town){.rows = ROWS, .margin = 2}, 0.1, NULL).plane.axes[0].width;

	assert_between(fabs(redrawn / narrow - 1), 1e-4, 0.3);
	assert_between(wide / narrow, 0.8, 2.2);
}

static void
wide_bounds_get_an_inset(void **state)
{
	Host *host = *state;
	Writer collection =
		collect_town(host, (Town){.rows = ROWS, .margin = 15, .seed = 1}, 0.5, NULL);
	Reader reader = reader_of(&collection, collection.size);
	Option epochs = option("epochs", 1, (double[]){0.2});
	NoisyGrid grids[MOST_GRIDS];
	Model model = {host};

	assert_int_equal(noisy_grids_load(grids, host, &reader), 2);
	assert_near(1 / grids[1].scale, 0.5 * (1 - 1.0 / 100 - 1.0 / 32 - 1.0 / 20), 1e-8);
	assert_between(grids[1].plane.axes[0].width / grids[0].plane.axes[0].width, 0.05, 0.5);
	assert_between((double) grids[1].nused / (double) plane_cells(&grids[1].plane), 0.02, 0.5);
	reader = reader_of(&collection, collection.size);
	assert_true(spatial_kind.privacy->fit(&model, &(Options){1, &epochs}, &reader));

	Writer saved = writer_start(host);

	spatial_kind.save(&model, &saved);
	reader = reader_of(&saved, saved.size);
	assert_true(spatial_kind.load(&model, &reader));

	/* Each row counts once, and a street is told from its verge. */
	assert_near(spatial_kind.privacy->count_within(&model, (double[]){0, 0, 1, 1}), ROWS,
				0.03 * ROWS);
	assert_between(spatial_kind.privacy->count_within(&model, (double[]){0, 0.6, 1, 0.65}),
				   0.4 * ROWS, 0.55 * ROWS);
	reader = reader_of(&collection, collection.size - 1);
	assert_int_equal(noisy_grids_load(grids, host, &reader), 0);
}

static void
a_workload_of_large_queries_needs_no_inset(void **state)
{
	Option large = option("workload", 4, (double[]){0, 0, 0.5, 0.5});

	assert_near(1 / grid_of(*state, (Town){.rows = ROWS, .margin = 15}, 0.5, &large).scale,
				0.5 * (1 - 1.0 / 100 - 1.0 / 32), 1e-8);
}

static void
rounding_is_found_only_through_the_noise(void **state)
{
	Town rounded = {.rows = ROWS, .marks = 100};

	assert_near(grid_of(*state, rounded, 0.5, NULL).plane.axes[0].marks, 100, 0);
	assert_near(grid_of(*state, rounded, 0.01, NULL).plane.axes[0].marks, 0, 0);
	assert_near(grid_of(*state, (Town){.rows = ROWS}, 0.5, NULL).plane.axes[0].marks, 0, 0);
}

static void
rulers_close_both_ends(void **state)
{
	Ruler plain = ruler_create(0, 1, 0, 0.3);
	Ruler marked = ruler_create(-0.03, 0.07, 100, 0.02);

	assert_int_equal(plain.cells, 4);
	assert_int_equal(ruler_cell(&plain, 1), 3);
	assert_near(ruler_edge(&plain, 0.95, true), 3.5, 1e-9);
	assert_near(ruler_edge(&plain, -INFINITY, false), 0, 0);
	assert_int_equal(marked.cells, 6);
	assert_int_equal(ruler_cell(&marked, 0.07), 5);
	assert_near(ruler_edge(&marked, 0.07, false), 5, 1e-9);
	assert_near(ruler_edge(&marked, 0.07, true), 6, 0);
	assert_near(ruler_edge(&marked, -0.025, true), 0.5, 1e-9);
	assert_near(ruler_edge(&marked, INFINITY, true), 6, 0);
}

static void
gradient_is_right(void **state)
{
	Host *host = *state;
	NoisyGrid grid = grid_of_width(host, ROWS, 0.1, 0.04);
	Option hidden = option("hidden", 2, (double[]){6, 5});
	Network *network =
		denoiser_create(host, neighbours_create(host, &grid, NULL), &(Options){1, &hidden});
	Code cells[24];

	for (size_t i = 0; i < COUNT_OF(cells); i++)
		cells[i] = i * 11;
	assert_gradient(network, &(Rows){cells, COUNT_OF(cells), 1}, (Objective){.loss = 0.7F}, 0.3);
}

static void
a_cell_is_described_without_its_own_count(void **state)
{
	NoisyGrid grid = grid_of_width(*state, ROWS, 0.1, 0.04);
	uint32_t cells[] = {55, 56};
	float inputs[2][2 * MOST_PATCHES] = {0};
	double changes[2] = {0};

	for (int i = 0; i < 2; i++, grid.counts[55] += 30)
		neighbours_describe(neighbours_create(*state, &grid, NULL), cells, 2, inputs[i]);
	for (int i = 0; i < 2 * MOST_PATCHES; i++)
		changes[i % 2] += fabsf(inputs[0][i] - inputs[1][i]);
	assert_near(changes[0], 0, 1e-5);
	assert_between(changes[1], 0.1, INFINITY);
}

static void
views_turn_the_neighbours(void **state)
{
	NoisyGrid grid = grid_of_width(*state, ROWS, 0.1, 0.04);
	const Neighbours *neighbours = neighbours_create(*state, &grid, NULL);
	float upright[MOST_PATCHES];

	neighbours_describe(neighbours, &(uint32_t){55}, 1, upright);
	for (uint32_t view = 1; view < VIEWS; view++)
	{
		float turned[MOST_PATCHES];
		double net = 0;
		double moved = 0;

		neighbours_describe(neighbours, &(uint32_t){view * MOST_CELLS + 55}, 1, turned);
		for (int i = 0; i < neighbours->npatches; i++)
		{
			net += turned[i] - upright[i];
			moved += fabsf(turned[i] - upright[i]);
		}
		assert_near(net, 0, 1e-4);
		assert_between(moved, 1, INFINITY);
	}
}

static void
the_workload_draws_the_examples(void **state)
{
	NoisyGrid grid = grid_of_width(*state, ROWS, 0.1, 0.1);
	Option workload = option("workload", 8, (double[]){0.91, 0.91, 0.99, 0.99, 5, 5, 6, 6});
	int in_corner[2] = {0};

	for (int i = 0; i < 2; i++)
	{
		const uint32_t *cells =
			neighbours_choose(*state, neighbours_create(*state, &grid, i ? &workload : NULL), 1000);

		for (int j = 0; j < 1000; j++)
			in_corner[i] += example_cell(cells[j]) == 99;
	}
	assert_in_range(in_corner[0], 1, 20);
	assert_in_range(in_corner[1], 490, 520);
}

static void
the_network_removes_most_of_the_noise(void **state)
{
	NoisyGrid noisy = grid_of_width(*state, ROWS, 0.05, 0.02);
	NoisyGrid exact = grid_of_width(*state, ROWS, 1e6, 0.02);
	const float *estimates = denoise(*state, &noisy, &(Options){0});
	double before = 0;
	double after = 0;
	double total = 0;

	for (size_t i = 0; i < plane_cells(&noisy.plane); i++)
	{
		before += pow(noisy.counts[i] * noisy.scale - exact.counts[i] * exact.scale, 2);
		after += pow(estimates[i] * noisy.scale - exact.counts[i] * exact.scale, 2);
		total += estimates[i] * noisy.scale;
	}
	assert_between(after / before, 0, 0.25);
	assert_near(total, ROWS, 0.2 * ROWS);
}

static Surface *
uneven_surface(Host *host)
{
	Plane plane = {{ruler_create(0, 1, 0, 0.13), ruler_create(0, 1, 100, 0.15)}};
	float estimates[8 * 7];

	assert_int_equal(plane_cells(&plane), COUNT_OF(estimates));
	for (size_t i = 0; i < COUNT_OF(estimates); i++)
		estimates[i] = (float) (i * 5 % 7);
	estimates[30] += 32;
	return surface_create(host, &plane, estimates, 10);
}

static void
answers_add_up(void **state)
{
	const Surface *surface = uneven_surface(*state);
	Random random = {2};

	assert_near(surface_count(surface, (double[]){-INFINITY, -1, 2, INFINITY}), 2000, 0);
	assert_near(surface_count(surface, (double[]){1.5, 0, 2, 1}), 0, 0);
	for (int i = 0; i < 2000; i++)
	{
		double x = random_unit(&random) - 0.1;
		double y = random_unit(&random) - 0.1;
		double cut = x + pow(random_unit(&random), 3);
		double right = cut + pow(random_unit(&random), 3);
		double top = y + random_unit(&random);

		assert_near(surface_count(surface, (double[]){x, y, cut, top}) +
						surface_count(surface, (double[]){cut, y, right, top}),
					surface_count(surface, (double[]){x, y, right, top}), 1e-8);
	}
}

static void
damage_is_refused_or_harmless(void **state)
{
	Host *host = *state;
	Option width = option("cell_width", 1, (double[]){0.25});
	Option epochs = option("epochs", 1, (double[]){0.01});
	Writer blobs[] = {writer_start(host), collect_town(host, (Town){.rows = 99}, 1, &width)};
	const double corners[] = {0.1, 0.2, 0.8, 0.9};

	write_varint(&blobs[0], 0); /* no inset */
	surface_save(uneven_surface(host), &blobs[0]);
	for (int which = 0; which < 2; which++)
		for (size_t i = 0, size = blobs[which].size; i <= 2 * size; i++)
		{
			Model model = {host->open_arena(host)};
			Reader reader = reader_of(&blobs[which], LESSER(i, size));
			uint8_t *byte = &blobs[which].bytes[i % size];
			uint8_t flip = i > size ? (uint8_t) (hash_word(i) | 1) : 0;

			*byte ^= flip;

			bool loads = which == 0
							 ? spatial_kind.load(&model, &reader)
							 : spatial_kind.privacy->fit(&model, &(Options){1, &epochs}, &reader);

			*byte ^= flip;
			assert_true(i > size || loads == (i == size));
			if (loads)
				assert_between(spatial_kind.privacy->count_within(&model, corners), 0, 1e300);
			if (i == size && which == 0)
				assert_near(spatial_kind.privacy->count_within(&model, corners),
							surface_count(uneven_surface(host), corners), 0);
			host->close_arena(model.host);
		}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(noise_is_discrete_laplace),
		host_test(one_row_moves_one_cell_by_one),
		host_test(the_survey_is_paid_for),
		host_test(cells_suit_the_signal_and_the_workload),
		host_test(cells_follow_the_rows_through_the_noise),
		host_test(wide_bounds_get_an_inset),
		host_test(a_workload_of_large_queries_needs_no_inset),
		host_test(views_turn_the_neighbours),
		host_test(rounding_is_found_only_through_the_noise),
		host_test(rulers_close_both_ends),
		host_test(gradient_is_right),
		host_test(a_cell_is_described_without_its_own_count),
		host_test(the_workload_draws_the_examples),
		host_test(the_network_removes_most_of_the_noise),
		host_test(answers_add_up),
		host_test(damage_is_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
