#include "support.h"

static void
refuses_arrays_whose_size_overflows(void **state)
{
	Host *host = *state;

	assert_fails(host, FAILURE_LIMIT, host_array(host, SIZE_MAX / 2, 16));
}

static void
aligns_to_a_cache_line(void **state)
{
	for (size_t count = 1; count < 100; count++)
	{
		char *array = host_aligned_array(*state, count, 1);

		assert_int_equal((uintptr_t) array % 64, 0);
		assert_int_equal(array[count - 1], 0);
	}
}

static void
growing_keeps_the_items_and_releases_the_old_array(void **state)
{
	Host *host = *state;
	int *items = HOST_ARRAY(host, int, 2);

	items[1] = 7;
	items = host_grow(host, items, 2, 5, sizeof(int));
	assert_int_equal(items[1], 7);
	assert_int_equal(items[4], 0);
	assert_int_equal(test_host_record(host)->bytes, 5 * sizeof(int));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(refuses_arrays_whose_size_overflows),
		host_test(aligns_to_a_cache_line),
		host_test(growing_keeps_the_items_and_releases_the_old_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
