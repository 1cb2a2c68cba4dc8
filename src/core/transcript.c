#include "core/transcript.h"

#define PAGE_ROWS 4096

typedef uint16_t ShortCode;

Transcript
transcript_start(Host *host, const Encoding *encoding, int64_t expected, size_t memory)
{
	Host *arena = host->open_arena(host);
	int ncolumns = encoding->ncolumns;
	Transcript transcript = {.arena = arena,
							 .ncolumns = ncolumns,
							 .binned = HOST_ARRAY(arena, int, ncolumns),
							 .renumbered = HOST_ARRAY(arena, Code *, ncolumns),
							 .numbers = HOST_ARRAY(arena, double *, ncolumns)};

	for (int i = 0; i < ncolumns; i++)
		if (encoding->columns[i].binned && column_can_be_summed(&encoding->columns[i]))
			transcript.binned[transcript.nbinned++] = i;
	transcript.row_size = transcript.nbinned * sizeof(double) + ncolumns * sizeof(ShortCode);
	transcript.most_pages = (int64_t) (memory / (PAGE_ROWS * transcript.row_size));
	if (expected > transcript.most_pages * PAGE_ROWS)
		transcript_close(&transcript);
	else
		transcript.pages = HOST_ARRAY(arena, char *, transcript.most_pages);
	return transcript;
}

/* A dictionary that overflows starts to bin, and the numbers of such a column were not planned. */
static bool
still_suits(const Transcript *transcript, const Encoding *encoding)
{
	int nbinned = 0;

	for (int i = 0; i < encoding->ncolumns; i++)
		nbinned += encoding->columns[i].binned && column_can_be_summed(&encoding->columns[i]);
	return nbinned == transcript->nbinned && encoding_most_codes(encoding) <= UINT16_MAX;
}

void
transcript_reserve(Transcript *transcript, const Encoding *encoding, int64_t more)
{
	int64_t npages = (transcript->rows + more + PAGE_ROWS - 1) / PAGE_ROWS;

	if (npages > transcript->most_pages || !still_suits(transcript, encoding))
		transcript_close(transcript);
	while (transcript->arena != NULL && transcript->npages < npages)
		transcript->pages[transcript->npages++] =
			host_unset_array(transcript->arena, PAGE_ROWS, transcript->row_size);
}

/* A page has all its rows' numbers first, which keeps them aligned. */
static inline double *
numbers_at(const Transcript *transcript, uint64_t row)
{
	return (double *) transcript->pages[row / PAGE_ROWS] + row % PAGE_ROWS * transcript->nbinned;
}

static inline ShortCode *
codes_at(const Transcript *transcript, uint64_t row)
{
	double *numbers = (double *) transcript->pages[row / PAGE_ROWS];

	return (ShortCode *) (numbers + (size_t) PAGE_ROWS * transcript->nbinned) +
		   row % PAGE_ROWS * transcript->ncolumns;
}

void
transcript_append(Transcript *transcript, const Rows *rows, const Value *values)
{
	for (int64_t row = 0; row < rows->count && transcript->arena != NULL; row++)
	{
		double *numbers = numbers_at(transcript, transcript->rows);
		ShortCode *codes = codes_at(transcript, transcript->rows++);

		for (int i = 0; i < transcript->nbinned; i++)
			numbers[i] = values[row * rows->ncolumns + transcript->binned[i]].number;
		for (int i = 0; i < rows->ncolumns; i++)
			codes[i] = (ShortCode) rows_at(rows, row)[i];
	}
}

void
transcript_renumber(Transcript *transcript, int index, const Column *column, const Code *renumbered,
					Code ncodes)
{
	Host *arena = transcript->arena;

	if (arena == NULL)
		return;
	transcript->renumbered[index] = host_copy(arena, renumbered, ncodes, ncodes, sizeof(Code));
	if (!column->binned && column_can_be_summed(column))
		transcript->numbers[index] = column_finite_means(arena, column);
}

void
transcript_read(const Transcript *transcript, int64_t row, Code *codes, Value *values)
{
	const double *numbers = numbers_at(transcript, row);
	const ShortCode *held = codes_at(transcript, row);

	for (int i = 0, ncolumns = transcript->ncolumns; i < ncolumns; i++)
	{
		codes[i] = transcript->renumbered[i][held[i]];
		if (transcript->numbers[i] != NULL)
			values[i].number = transcript->numbers[i][codes[i]];
	}
	for (int i = 0; i < transcript->nbinned; i++)
		values[transcript->binned[i]].number = numbers[i];
}

void
transcript_discard(Transcript *transcript, int64_t row)
{
	Host *arena = transcript->arena;

	while (transcript->discarded_pages < row / PAGE_ROWS)
		arena->release(arena, transcript->pages[transcript->discarded_pages++]);
}

void
transcript_close(Transcript *transcript)
{
	if (transcript->arena != NULL)
		transcript->arena->close_arena(transcript->arena);
	transcript->arena = NULL;
}
