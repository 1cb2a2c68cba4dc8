#include "core/relay.h"

#include <stdatomic.h>
#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"

/* Small enough for the batches to stay in cache. */
#define BATCH_VALUES 4096
#define BATCH_BYTES ((size_t) 128 << 10)

#define LOOK_UP_TASKS 4

/* Bytes by which the reader reclaims a load's memory before it writes there. */
#define RECLAIMED_AHEAD 2048

typedef struct Load
{
	Rows rows;
	Value *values;  /* laid out as the codes are */
	uint8_t *bytes; /* that they point to */
	size_t nbytes;
	atomic_bool has_gaps; /* some values have no code yet */
} Load;

typedef struct Relay
{
	Host *host;
	RowSource *source;
	Encoding *encoding;
	Recipient recipient;
	int64_t capacity; /* rows of a load */
	Load *reading;
	Load *encoded;
	Load *taken;
} Relay;

static Load *
load_create(Host *scratch, int64_t capacity, int ncolumns)
{
	Load *load = host_aligned_array(scratch, 1, sizeof(Load));

	load->rows = rows_allocate(scratch, capacity, ncolumns);
	load->values = host_aligned_array(scratch, (size_t) capacity, ncolumns * sizeof(Value));
	load->bytes = HOST_ARRAY(scratch, uint8_t, BATCH_BYTES);
	return load;
}

/* The last task is the longest and cannot be shared, so it is where a helper starts. */
static void
work_on_loads(void *context, int task, int thread)
{
	const Relay *relay = context;
	Load *load = relay->encoded;
	int ncolumns = load->rows.ncolumns;
	int64_t first = load->rows.count * task / LOOK_UP_TASKS;
	int64_t count = load->rows.count * (task + 1) / LOOK_UP_TASKS - first;

	if (task == LOOK_UP_TASKS)
		relay->recipient.take(relay->recipient.context, &relay->taken->rows, relay->taken->values);
	else
		for (int i = 0; i < ncolumns; i++)
			if (!column_look_up(&relay->encoding->columns[i], load->values + first * ncolumns + i,
								rows_at(&load->rows, first) + i, (size_t) count, ncolumns))
				load->has_gaps = true;
}

static void
index_columns(Encoding *encoding)
{
	for (int i = 0; i < encoding->ncolumns; i++)
		column_index(&encoding->columns[i]);
}

static void
fill_gaps(Encoding *encoding, Load *load)
{
	Code *codes = load->rows.codes;

	for (int64_t at = 0; at < load->rows.count * encoding->ncolumns; at++)
		if (codes[at] == NULL_CODE)
			codes[at] =
				column_encode(&encoding->columns[at % encoding->ncolumns], &load->values[at]);
	load->has_gaps = false;
	index_columns(encoding);
}

/* Moves each load on by a stage. */
static void
advance(Relay *relay)
{
	Load *spent = relay->taken;

	crew_finish();
	if (relay->encoded->has_gaps)
		fill_gaps(relay->encoding, relay->encoded);
	relay->recipient.prepare(relay->recipient.context, &relay->encoded->rows);
	relay->taken = relay->encoded;
	relay->encoded = relay->reading;
	relay->reading = spent;
	spent->rows.count = 0;
	spent->nbytes = 0;
	crew_start(relay->host->threads, LOOK_UP_TASKS + 1, work_on_loads, relay);
}

static void
drain(Relay *relay)
{
	advance(relay);
	advance(relay);
	crew_finish();
}

static void
read_row(void *context, const Value *row)
{
	Relay *relay = context;
	Load *load = relay->reading;
	int ncolumns = load->rows.ncolumns;
	Value *values = load->values + load->rows.count++ * ncolumns;
	size_t first_byte = load->nbytes;
	bool borrows = false;

	for (int i = 0; i < ncolumns; i++)
	{
		values[i] = row[i];
		if (row[i].bytes == NULL || row[i].is_null)
			continue;
		if (row[i].size > BATCH_BYTES - load->nbytes)
			borrows = true;
		else
		{
			values[i].bytes = memcpy(load->bytes + load->nbytes, row[i].bytes, row[i].size);
			load->nbytes += row[i].size;
		}
	}

	crew_reclaim((uintptr_t) values + RECLAIMED_AHEAD, ncolumns * sizeof(Value));
	crew_reclaim((uintptr_t) load->bytes + first_byte + RECLAIMED_AHEAD, load->nbytes - first_byte);

	/* Bytes that found no room last only for this call. */
	if (borrows)
		drain(relay);
	else if (load->rows.count == relay->capacity || load->nbytes > BATCH_BYTES / 2)
		advance(relay);
}

static void
read_rows(void *context)
{
	Relay *relay = context;

	index_columns(relay->encoding);
	relay->source->scan(relay->source, read_row, relay);
	drain(relay);
}

void
relay_scan(Host *host, RowSource *source, Encoding *encoding, Recipient recipient)
{
	Host *scratch = host->open_arena(host);
	int64_t capacity = BATCH_VALUES / encoding->ncolumns;
	Relay *relay = HOST_NEW(scratch, Relay);

	*relay = (Relay){scratch,
					 source,
					 encoding,
					 recipient,
					 capacity,
					 load_create(scratch, capacity, encoding->ncolumns),
					 load_create(scratch, capacity, encoding->ncolumns),
					 load_create(scratch, capacity, encoding->ncolumns)};
	scratch->protect(scratch, read_rows, relay, crew_finish);
	scratch->close_arena(scratch);
}
