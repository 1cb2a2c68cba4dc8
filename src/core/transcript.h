/*
 * The rows of a scan, packed in memory, so that training need not read and encode them again.
 *
 * It holds each value's code, and the number of each value that can be summed and lies in a binned
 * column.  It gives up, and frees its memory, as soon as the rows prove not to fit.
 */
#ifndef UNLEARN_CORE_TRANSCRIPT_H
#define UNLEARN_CORE_TRANSCRIPT_H

#include "core/encoding.h"

typedef struct Transcript
{
	Host *arena; /* NULL unless it holds every row that it was offered */
	int64_t rows;

	/* Private to transcript.c */
	int ncolumns;
	int nbinned;
	int *binned; /* the columns whose numbers it holds */
	size_t row_size;
	char **pages;
	int64_t npages;
	int64_t discarded_pages;
	int64_t most_pages;
	Code **renumbered; /* [ncolumns] by the code held */
	double **numbers;  /* [ncolumns] by final code, or NULL for a column that needs none */
} Transcript;

/* For a planned encoding.  It gives up at once if `expected` rows would exceed `memory` bytes. */
extern Transcript transcript_start(Host *host, const Encoding *encoding, int64_t expected,
								   size_t memory);

/* Appending `more` rows with the codes that the encoding has now then needs no Host. */
extern void transcript_reserve(Transcript *transcript, const Encoding *encoding, int64_t more);
extern void transcript_append(Transcript *transcript, const Rows *rows, const Value *values);

/* Call before reading, for each column: `renumbered` has the final code for each of `ncodes`. */
extern void transcript_renumber(Transcript *transcript, int index, const Column *column,
								const Code *renumbered, Code ncodes);

/* Writes a row's codes, and the `number` of each value that is finite and can be summed. */
extern void transcript_read(const Transcript *transcript, int64_t row, Code *codes, Value *values);

/* Frees what only the rows before `row` need.  They must not be read again. */
extern void transcript_discard(Transcript *transcript, int64_t row);

extern void transcript_close(Transcript *transcript);

#endif
