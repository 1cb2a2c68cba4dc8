/*
 * What every unit test includes: cmocka, and a Host on malloc.
 *
 *	static void
 *	refuses_huge_arrays(void **state)
 *	{
 *		Host *host = *state;
 *
 *		assert_fails(host, FAILURE_LIMIT, host_array(host, SIZE_MAX, 8));
 *	}
 *
 * and in main's list, host_test(refuses_huge_arrays).  Any other failure fails the test.
 */
#ifndef UNLEARN_TEST_SUPPORT_H
#define UNLEARN_TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "models/model.h"

/* Shared by a host and every arena opened from it. */
typedef struct HostRecord
{
	size_t bytes; /* held now */
	size_t peak_bytes;
	int64_t checks;
	jmp_buf *catcher;     /* set inside assert_fails */
	void (*rescue)(void); /* set inside protect */
	int64_t cancel_at;    /* the check that fails with FAILURE_SYSTEM, or 0 */
	Failure failure;      /* the last one */
	char message[512];
	char hint[512];
} HostRecord;

/* Has 256 MB of training memory and one thread.  close_arena frees it. */
extern Host *test_host_open(void);

extern HostRecord *test_host_record(Host *host);

extern int test_host_setup(void **state);
extern int test_host_teardown(void **state);

/* A cmocka test whose *state is a new Host. */
#define host_test(test) cmocka_unit_test_setup_teardown(test, test_host_setup, test_host_teardown)

#define assert_fails(host, expected, call)                                                         \
	do                                                                                             \
	{                                                                                              \
		jmp_buf catcher;                                                                           \
                                                                                                   \
		test_host_record(host)->catcher = &catcher;                                                \
		if (setjmp(catcher) == 0)                                                                  \
		{                                                                                          \
			(void) (call);                                                                         \
			fail_msg("%s did not fail", #call);                                                    \
		}                                                                                          \
		assert_int_equal(test_host_record(host)->failure, expected);                               \
	} while (0)

/* A copy, saved and loaded again. */
extern Model *reload(const Model *model);

extern void check_between(double value, double low, double high, const char *text, const char *file,
						  int line);

/* Both fail on NaN. */
#define assert_between(value, low, high) check_between(value, low, high, #value, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance)                                                    \
	assert_between(value, (double) (expected) - (tolerance), (double) (expected) + (tolerance))

#endif
