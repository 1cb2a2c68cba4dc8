/*
 * A scan in batches, of which helpers encode one and count another while the next is being read.
 *
 * Codes and the order of rows are the same with any number of threads.
 */
#ifndef UNLEARN_CORE_RELAY_H
#define UNLEARN_CORE_RELAY_H

#include "core/encoding.h"
#include "core/source.h"

/* Each batch goes to both in turn. */
typedef struct Recipient
{
	/* While no helper is at work: it may call the Host and the crew. */
	void (*prepare)(void *context, const Rows *rows);

	/* A task (crew.h).  It may change the encoding's counts, but not its codes. */
	void (*take)(void *context, const Rows *rows, const Value *values);
	void *context;
} Recipient;

/* Appends codes for new values, and counts nothing. */
extern void relay_scan(Host *host, RowSource *source, Encoding *encoding, Recipient recipient);

#endif
