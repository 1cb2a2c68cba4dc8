/* Matrix products beside plain loops, whichever kernels the processor gets. */
#include "nn/blas.h"
#include "nn/layers.h"
#include "support.h"

static float *
random_matrix(Host *host, int rows, int columns, Random *random)
{
	float *items = HOST_ARRAY(host, float, (size_t) rows *columns);

	randomize(items, (size_t) rows * columns, 1, random);
	return items;
}

static double
item(Factor factor, int row, int column, int rows, int columns)
{
	return factor.items[factor.transposed ? column * rows + row : row * columns + column];
}

static void
products_match_plain_loops(void **state)
{
	Random random = {1};

	blas_open(*state);
	for (int trial = 0; trial < 40; trial++)
	{
		int rows = 1 + (int) random_below(&random, 40);
		int inner = 1 + (int) random_below(&random, 300);
		int columns = 1 + (int) random_below(&random, 200);
		Factor left = {random_matrix(*state, rows, inner, &random), trial & 1};
		Factor right = {random_matrix(*state, inner, columns, &random), trial & 2};

		/* The last row is past the product, and must stay as it is. */
		size_t size = (size_t) (rows + 1) * columns;
		float *before = random_matrix(*state, rows + 1, columns, &random);
		float *sum = host_copy(*state, before, size, size, sizeof(float));

		blas_multiply(sum, left, right, rows, inner, columns);
		for (int at = 0; at < (int) size; at++)
		{
			double expected = before[at];

			for (int i = 0; i < inner && at < rows * columns; i++)
				expected += item(left, at / columns, i, rows, inner) *
							item(right, i, at % columns, inner, columns);
			assert_near(sum[at], expected, 1e-3);
		}
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {host_test(products_match_plain_loops)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
