#include "nn/wide_product.h"

#include "core/numeric.h"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(UNLEARN_PORTABLE)
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f")))

/* A tile of sums takes 24 of the 32 registers. */
#define LANES 16
#define VECTORS 4
#define ROWS 6
#define COLUMNS (VECTORS * LANES)
#define DEPTH 128

/* Part of the right factor, without gaps so that it stays in the first cache. */
typedef struct Panel
{
	_Alignas(64) float items[DEPTH][COLUMNS];
	int depth;
	__mmask16 masks[VECTORS]; /* the columns that exist; the others hold zeros */
} Panel;

/* `from` is the panel's first item, in a factor with those steps between rows and columns. */
WIDE static void
fill_panel(Panel *panel, const float *from, size_t row_step, size_t column_step, int columns)
{
	__m512i places =
		_mm512_mullo_epi32(_mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0),
						   _mm512_set1_epi32((int) column_step));

	for (int vector = 0; vector < VECTORS; vector++)
	{
		int count = CLAMP(columns - vector * LANES, 0, LANES);
		__mmask16 mask = panel->masks[vector] = (__mmask16) ((1U << count) - 1);
		const float *items = count > 0 ? from + column_step * vector * LANES : from;

		for (int i = 0; i < panel->depth; i++)
			_mm512_store_ps(&panel->items[i][(size_t) vector * LANES],
							column_step == 1
								? _mm512_maskz_loadu_ps(mask, items + i * row_step)
								: _mm512_mask_i32gather_ps(_mm512_setzero_ps(), mask, places,
														   items + i * row_step, sizeof(float)));
	}
}

/* Sanitizers would keep the tile in memory, and make every test of a network slow. */
WIDE __attribute__((no_sanitize("address", "undefined"))) static void
add_tile(float *sum, size_t stride, const float *left, size_t row_step, size_t inner_step, int rows,
		 const Panel *panel)
{
	__m512 tile[ROWS][VECTORS];
	size_t starts[ROWS];

	/* Past the last row it repeats that one, and stores nothing. */
#pragma GCC unroll 8
	for (int row = 0; row < ROWS; row++)
	{
		starts[row] = LESSER(row, rows - 1) * row_step;
#pragma GCC unroll 8
		for (int vector = 0; vector < VECTORS; vector++)
			tile[row][vector] = _mm512_setzero_ps();
	}
	for (int i = 0; i < panel->depth; i++, left += inner_step)
	{
		const __m512 *right = (const __m512 *) panel->items[i];

#pragma GCC unroll 8
		for (int row = 0; row < ROWS; row++)
		{
			__m512 factor = _mm512_set1_ps(left[starts[row]]);

#pragma GCC unroll 8
			for (int vector = 0; vector < VECTORS; vector++)
				tile[row][vector] = _mm512_fmadd_ps(factor, right[vector], tile[row][vector]);
		}
	}
#pragma GCC unroll 8
	for (int row = 0; row < ROWS; row++)
#pragma GCC unroll 8
		for (size_t vector = 0; vector < VECTORS; vector++)
			if (row < rows)
			{
				float *at = sum + row * stride + vector * LANES;
				__mmask16 mask = panel->masks[vector];

				_mm512_mask_storeu_ps(
					at, mask, _mm512_add_ps(_mm512_maskz_loadu_ps(mask, at), tile[row][vector]));
			}
}

bool
wide_multiply(float *sum, Factor left, Factor right, int rows, int inner, int columns)
{
	size_t row_step = left.transposed ? 1 : inner;
	size_t left_step = left.transposed ? rows : 1;
	size_t right_step = right.transposed ? 1 : columns;
	size_t column_step = right.transposed ? inner : 1;
	Panel panel;

	/* Much of a tile would be wasted, or the panel hardly used. */
	if (columns < 3 * LANES || rows < 2 * ROWS || !__builtin_cpu_supports("avx512f"))
		return false;
	for (int column = 0; column < columns; column += COLUMNS)
		for (int first = 0; first < inner; first += DEPTH)
		{
			panel.depth = LESSER(inner - first, DEPTH);
			fill_panel(&panel, right.items + first * right_step + column * column_step, right_step,
					   column_step, columns - column);
			for (int row = 0; row < rows; row += ROWS)
				add_tile(sum + (size_t) row * columns + column, columns,
						 left.items + row * row_step + first * left_step, row_step, left_step,
						 rows - row, &panel);
		}
	return true;
}
#else
bool
wide_multiply(float *sum, Factor left, Factor right, int rows, int inner, int columns)
{
	return false;
}
#endif
