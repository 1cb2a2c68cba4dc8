#include "update/feed.h"

#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "core/relay.h"
#include "metrics/calibration.h"
#include "metrics/matcher.h"

#define MOST_BATCH_BYTES ((size_t) 16 << 20)
#define BATCHES_IN_MEMORY 16

/* While training, a kind that counts exactly has freed its sample, and wide rows use that room. */
#define WIDE_BATCH_ROWS 160000
#define WIDE_BATCHES_IN_MEMORY 4

/* By each lane, between checks. */
#define REPLAYED_VALUES 262144

typedef struct Feed
{
	Model *model;
	Host *scratch;
	Matcher *matcher; /* NULL if the model has no calibration */
	Rows rows;
	int64_t capacity;
	int64_t most_capacity;
	int sign;
	bool (*take)(Model *model, const Rows *rows, int sign); /* the kind's way, if it has one */
	bool consistent;
	Reservoir *reservoir; /* samples them, unless NULL */
} Feed;

/* Batches are large, since a kind may rewrite much of itself for each. */
static int64_t
most_batch_rows(const Model *model, bool is_training)
{
	size_t memory = model->host->memory;
	size_t row_size = model->encoding->ncolumns * sizeof(Code);
	size_t usual = LESSER(memory / BATCHES_IN_MEMORY, MOST_BATCH_BYTES) / row_size;
	size_t wide = LESSER(memory / WIDE_BATCHES_IN_MEMORY / row_size, WIDE_BATCH_ROWS);

	return (int64_t) GREATER(usual, is_training && model->kind->apply != NULL ? wide : 1);
}

static Feed
feed_start(Model *model, bool is_training)
{
	Host *scratch = model->host->open_arena(model->host);
	Feed feed = {.model = model,
				 .scratch = scratch,
				 .rows = rows_allocate(scratch, 1, model->encoding->ncolumns),
				 .capacity = 1,
				 .most_capacity = most_batch_rows(model, is_training),
				 .sign = 1,
				 .take = model->kind->apply != NULL ? model->kind->apply : model->kind->observe,
				 .consistent = true};

	if (model->calibration != NULL)
		feed.matcher = matcher_create(scratch, &model->calibration->workload, model->encoding);
	return feed;
}

static void
feed_flush(Feed *feed)
{
	if (feed->rows.count > 0 && feed->consistent)
		feed->consistent = feed->take(feed->model, &feed->rows, feed->sign);
	feed->rows.count = 0;
}

/* For an empty batch.  Growing would hold the old one beside the new. */
static void
feed_reserve(Feed *feed, int64_t rows)
{
	feed->capacity = rows;
	feed->rows.codes =
		host_unset_array(feed->scratch, (size_t) rows, feed->rows.ncolumns * sizeof(Code));
}

static void
feed_make_room(Feed *feed)
{
	size_t row_size = feed->rows.ncolumns * sizeof(Code);
	size_t capacity = (size_t) LESSER(4 * feed->capacity, feed->most_capacity);

	if (capacity <= (size_t) feed->capacity)
	{
		feed_flush(feed);
		return;
	}
	feed->rows.codes =
		host_grow(feed->scratch, feed->rows.codes, (size_t) feed->rows.count, capacity, row_size);
	feed->capacity = (int64_t) capacity;
}

static void
feed_change(void *context, const Value *row)
{
	Feed *feed = context;
	Code *codes = rows_at(&feed->rows, feed->rows.count);

	encoding_count_row(feed->model->encoding, row, feed->sign, codes);
	if (feed->matcher != NULL)
		matcher_count_row(feed->matcher, codes, row, feed->sign);
	if (feed->reservoir != NULL)
		reservoir_offer(feed->reservoir, codes);
	if (feed->take != NULL && ++feed->rows.count == feed->capacity)
		feed_make_room(feed);
}

static void
feed_scanned(void *context, const Rows *rows)
{
	Feed *feed = context;

	for (int64_t done = 0; done < rows->count && feed->take != NULL;)
	{
		int64_t count = LESSER(rows->count - done, feed->capacity - feed->rows.count);

		memcpy(rows_at(&feed->rows, feed->rows.count), rows_at(rows, done),
			   (size_t) count * rows->ncolumns * sizeof(Code));
		done += count;
		if ((feed->rows.count += count) == feed->capacity)
			feed_make_room(feed);
	}
}

static void
match_scanned(void *context, const Rows *rows, const Value *values)
{
	Matcher *matcher = ((const Feed *) context)->matcher;

	for (int64_t row = 0; row < rows->count && matcher != NULL; row++)
		matcher_count_row(matcher, rows_at(rows, row), values + row * rows->ncolumns, 1);
}

/* Lanes take equal parts of each round, so that no sum depends on which thread ran which. */
typedef struct Replay
{
	const Transcript *transcript;
	int nlanes;
	Matcher *matchers[MOST_THREADS]; /* or NULLs */
	int64_t first;                   /* of the round, in the transcript */
	Rows round;                      /* within the batch */
} Replay;

static void
replay_lane(void *context, int lane, int thread)
{
	const Replay *replay = context;
	int64_t end = replay->round.count * (lane + 1) / replay->nlanes;
	Value values[MAX_COLUMNS] = {0};

	for (int64_t row = replay->round.count * lane / replay->nlanes; row < end; row++)
	{
		Code *codes = rows_at(&replay->round, row);

		transcript_read(replay->transcript, replay->first + row, codes, values);
		if (replay->matchers[lane] != NULL)
			matcher_count_row(replay->matchers[lane], codes, values, 1);
	}
}

static void
feed_transcript(Feed *feed, Transcript *transcript)
{
	Host *scratch = feed->scratch;
	int ncolumns = feed->rows.ncolumns;
	Replay replay = {transcript, scratch->threads, {feed->matcher}};
	int64_t round_rows = (int64_t) replay.nlanes * REPLAYED_VALUES / ncolumns;

	feed_reserve(feed,
				 LESSER(transcript->rows, feed->take != NULL ? feed->most_capacity : round_rows));
	for (int i = 1; i < replay.nlanes && feed->matcher != NULL; i++)
		replay.matchers[i] = matcher_twin(scratch, feed->matcher);
	for (; replay.first < transcript->rows; replay.first += replay.round.count)
	{
		int64_t left = LESSER(transcript->rows - replay.first, feed->capacity - feed->rows.count);

		replay.round =
			(Rows){rows_at(&feed->rows, feed->rows.count), LESSER(left, round_rows), ncolumns};
		crew_run(scratch->threads, replay.nlanes, replay_lane, &replay);

		/* The kind grows as it takes rows in, and needs the room. */
		transcript_discard(transcript, replay.first + replay.round.count);
		if (feed->take != NULL && (feed->rows.count += replay.round.count) == feed->capacity)
			feed_flush(feed);
		host_check(scratch);
	}
}

/* False if the kind was asked to remove a row that it never had. */
static bool
feed_finish(Feed *feed)
{
	feed_flush(feed);
	if (feed->matcher != NULL)
		matcher_finish(feed->matcher);
	feed->scratch->close_arena(feed->scratch);
	return feed->consistent;
}

void
feed_table(Model *model, RowSource *source, Transcript *transcript)
{
	Feed feed = feed_start(model, true);

	if (transcript->arena != NULL)
		feed_transcript(&feed, transcript);
	else
	{
		if (feed.take != NULL)
			feed_reserve(&feed, LESSER(model->encoding->rows + 1, feed.most_capacity));
		relay_scan(feed.scratch, source, model->encoding,
				   (Recipient){feed_scanned, match_scanned, &feed});
	}
	feed_finish(&feed);
}

bool
feed_changes(Model *model, RowSource *source, Reservoir *samples, bool tells_kind)
{
	Feed feed = feed_start(model, false);

	if (!tells_kind)
		feed.take = NULL;
	for (int i = 0; i < 2; i++)
	{
		feed.sign = i == 0 ? 1 : -1;
		feed.reservoir = samples != NULL ? &samples[i] : NULL;
		source->changes(source, feed.sign, feed_change, &feed);
		feed_flush(&feed);
	}
	return feed_finish(&feed) && encoding_is_consistent(model->encoding);
}
