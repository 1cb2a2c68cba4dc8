/*
 * Linking with OpenBLAS would start its threads in every process that loads the extension, the
 * postmaster included.  It reads its settings from the environment once, as it is loaded.
 */
#include "nn/blas.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "nn/wide_product.h"

#ifdef __APPLE__
#define LIBRARY "libopenblas.0.dylib"
#else
#define LIBRARY "libopenblas.so.0"
#endif

#define THREADS_VARIABLE "OPENBLAS_NUM_THREADS"

/* From cblas.h, so that building needs no OpenBLAS. */
#define ROW_MAJOR 101
#define AS_STORED 111
#define TRANSPOSED 112

typedef void (*Sgemm)(int order, int left_form, int right_form, int rows, int columns, int inner,
					  float scale, const float *left, int left_stride, const float *right,
					  int right_stride, float keep, float *sum, int sum_stride);
typedef void (*Somatcopy)(int order, int form, int rows, int columns, float scale,
						  const float *from, int from_stride, float *to, int to_stride);

static Sgemm sgemm;
static Somatcopy somatcopy;
static bool is_narrow;
static bool is_thread_safe;

/* Whether the library has chosen kernels without AVX-512. */
static bool
has_narrow_kernels(void *library)
{
	const char *(*core_name)(void) =
		(const char *(*) (void) ) dlsym(library, "openblas_get_corename");

	return core_name != NULL && strstr("SkylakeX Cooperlake SapphireRapids", core_name()) == NULL;
}

/* A build without threads may hand out its work buffers without a lock. */
static bool
was_built_for_threads(void *library)
{
	int (*threading)(void) = (int (*)(void)) dlsym(library, "openblas_get_parallel");

	return threading != NULL && threading() != 0;
}

static void *
load_without_threads(Host *host)
{
	const char *setting = getenv(THREADS_VARIABLE);
	void *library;

	if (setting != NULL)
		setting = host_copy(host, setting, strlen(setting), strlen(setting) + 1, 1);
	if (setenv(THREADS_VARIABLE, "1", 1) != 0)
		return NULL;
	library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	if (setting != NULL)
		setenv(THREADS_VARIABLE, setting, 1);
	else
		unsetenv(THREADS_VARIABLE);
	return library;
}

void
blas_open(Host *host)
{
	if (sgemm != NULL && somatcopy != NULL)
		return;

	void *library = load_without_threads(host);

	if (library != NULL)
	{
		sgemm = (Sgemm) dlsym(library, "cblas_sgemm");
		somatcopy = (Somatcopy) dlsym(library, "cblas_somatcopy");
		is_narrow = has_narrow_kernels(library);
		is_thread_safe = was_built_for_threads(library);
	}
	if (sgemm == NULL || somatcopy == NULL)
	{
		const char *cause = dlerror();

		host_fail(host, FAILURE_SYSTEM,
				  "Install OpenBLAS on the server (libopenblas0 on Debian and Ubuntu).",
				  "could not load OpenBLAS: %s", cause != NULL ? cause : "out of memory");
	}
}

bool
blas_is_thread_safe(void)
{
	return is_thread_safe;
}

void
blas_multiply(float *sum, Factor left, Factor right, int rows, int inner, int columns)
{
	if (is_narrow && wide_multiply(sum, left, right, rows, inner, columns))
		return;
	if (rows > 0 && inner > 0 && columns > 0)
		sgemm(ROW_MAJOR, left.transposed ? TRANSPOSED : AS_STORED,
			  right.transposed ? TRANSPOSED : AS_STORED, rows, columns, inner, 1, left.items,
			  left.transposed ? rows : inner, right.items, right.transposed ? inner : columns, 1,
			  sum, columns);
}

void
blas_transpose(float *to, const float *from, int rows, int columns)
{
	if (rows > 0 && columns > 0)
		somatcopy(ROW_MAJOR, TRANSPOSED, rows, columns, 1, from, columns, to, rows);
}
