#include "models/sisa/shard.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/training.h"

/* Another shard's network may be larger by up to about this. */
#define SHAPE_MARGIN 1.1
#define MEGABYTE (1 << 20)

/* One shard's training. */
typedef struct Course
{
	Host *scratch;
	const Sisa *sisa;
	int index;
	const Options *options;
	Rows rows;       /* the shard's, of the sample */
	uint32_t *order; /* whatever order the table has them in */
	Encoding *seen;  /* counts the first of that order: those that the stage may see */
} Course;

Encoding *
shard_encoding(Host *host, const Encoding *whole, const Encoding *part)
{
	Encoding *encoding = host_copy(host, whole, 1, 1, sizeof(Encoding));

	encoding->columns =
		host_copy(host, whole->columns, whole->ncolumns, whole->ncolumns, sizeof(Column));
	encoding->rows = part != NULL ? part->rows : 0;
	for (int i = 0; i < encoding->ncolumns; i++)
	{
		Column *column = &encoding->columns[i];

		column->counts = HOST_ARRAY(host, int64_t, column->ncodes);
		if (part != NULL)
			memcpy(column->counts, part->columns[i].counts,
				   part->columns[i].ncodes * sizeof(int64_t));
	}
	return encoding;
}

void
shard_share_means(Host *host, Encoding *part, const Encoding *whole)
{
	for (int i = 0; i < part->ncolumns; i++)
	{
		Column *column = &part->columns[i];

		if (!column->binned)
			continue;
		column->entries =
			host_copy(host, column->entries, column->ncodes, column->ncodes, sizeof(Entry));
		for (Code code = 0; code < column->ncodes; code++)
			if (column->entries[code].kind == ENTRY_BIN)
				column->entries[code].bin.offsets =
					(column_mean(&whole->columns[i], code) - column->entries[code].bin.low) *
					(double) column->counts[code];
	}
}

static Rows
rows_of_shard(Host *scratch, const Sisa *sisa, int index, const Rows *sample)
{
	Reservoir all = reservoir_start(scratch, sample->ncolumns, sample->count, 0, 0);

	for (int64_t row = 0; row < sample->count; row++)
		if (shard_of(sisa, row_hash(rows_at(sample, row), sample->ncolumns)) == index)
			reservoir_offer(&all, rows_at(sample, row));
	return all.rows;
}

static void
see_slices(Course *course, int last)
{
	Encoding *seen = course->seen;

	for (; seen->rows < course->rows.count; seen->rows++)
	{
		const Code *row = rows_at(&course->rows, course->order[seen->rows]);

		if (slice_of(course->sisa, row_hash(row, seen->ncolumns)) > last)
			break;
		for (int i = 0; i < seen->ncolumns; i++)
			seen->columns[i].counts[row[i]]++;
	}
}

static void
add_to_counts(Encoding *encoding, int rows)
{
	for (int i = 0; i < encoding->ncolumns; i++)
		for (Code code = 0; code < encoding->columns[i].ncodes; code++)
			encoding->columns[i].counts[code] += rows;
	encoding->rows += rows;
}

/* Checkpoints are held as loaded, as made and as saved; and so is what a shard derives from them.
 */
static size_t
bytes_per_parameter(const Sisa *sisa)
{
	return 3 * sizeof(float) * sisa->nshards * (sisa->nslices + 1);
}

/* The shape goes by the first slice alone, and one row more at each code leaves room for all. */
static void
start_network(Course *course, Model *model)
{
	model->most_parameters = GREATER(model->host->memory / bytes_per_parameter(course->sisa), 1);
	see_slices(course, 0);
	add_to_counts(course->seen, 1);
	model->kind->train(model, course->options, &(Rows){.ncolumns = course->rows.ncolumns});
	add_to_counts(course->seen, -1);
}

static void
check_checkpoints_fit(const Sisa *sisa, const Network *network)
{
	double bytes = (double) network->nparameters * (double) bytes_per_parameter(sisa);

	if (bytes > (double) network->host->memory)
		host_fail(
			network->host, FAILURE_LIMIT,
			"Raise unlearn.training_memory to that, or lower \"shards\", \"slices\" or \"hidden\".",
			"%d networks of %zu parameters need %.0fMB of memory for training",
			sisa->nshards * sisa->nslices, network->nparameters,
			ceil(SHAPE_MARGIN * bytes / MEGABYTE));
}

/* With the paper's share of the epochs, a shard's stages add up to one ordinary training. */
static void
run_stage(const Course *course, Network *network, int slice)
{
	Rows seen = {course->rows.codes, course->seen->rows, course->rows.ncolumns};
	Deck deck = deck_of_rows(network->host, &seen);
	Schedule schedule = training_schedule(network, course->options, seen.count);
	uint64_t stage = hash_word((uint64_t) course->index * MAX_SLICES + (uint64_t) slice + 1);

	memcpy(deck.order, course->order, deck.count * sizeof(uint32_t));
	schedule.examples *= 2.0 / (course->sisa->nslices + 1);
	train_on_schedule(network, schedule, training_random(course->options, stage), &deck);
}

static void
keep_checkpoint(Shard *shard, const Network *network)
{
	size_t size = network->nparameters * sizeof(float);
	Writer writer = writer_start(network->host);

	write_array(&writer, network->parameters, network->nparameters, sizeof(float));
	shard->checkpoints[shard->ncheckpoints++] =
		host_copy(shard->model.host, writer.bytes, size, size, 1);
}

static void
restore_checkpoint(const Shard *shard, Network *network)
{
	const uint8_t *bytes = shard->checkpoints[shard->ncheckpoints - 1];
	Reader reader = {bytes, bytes + network->nparameters * sizeof(float)};

	read_array(&reader, network->parameters, network->nparameters, sizeof(float));
}

static bool
run_stages(Course *course, Shard *shard)
{
	Model *model = &shard->model;
	int first = shard->ncheckpoints;

	model->encoding = course->seen;
	if (first == 0)
		start_network(course, model);
	for (int slice = first; slice < course->sisa->nslices; slice++)
	{
		Host *arena = course->scratch->open_arena(course->scratch);

		see_slices(course, slice);

		Network *network = model->kind->network(arena, model);

		if (network == NULL)
			return false;
		check_checkpoints_fit(course->sisa, network);
		shard->nparameters = network->nparameters;
		if (slice == first && first > 0)
			restore_checkpoint(shard, network);
		run_stage(course, network, slice);
		if (slice < course->sisa->nslices - 1)
			keep_checkpoint(shard, network);
		arena->close_arena(arena);
	}
	return true;
}

/* Checkpoints do not fit a network that has grown, so its next change starts it from nothing. */
static bool
make_room_for_codes(Host *scratch, Shard *shard)
{
	const Network *network = shard->model.kind->network(scratch, &shard->model);

	if (network == NULL)
		return false;
	if (network->nparameters != shard->nparameters)
		shard->ncheckpoints = 0;
	shard->nparameters = network->nparameters;
	return true;
}

bool
shard_train(Model *model, int index, const Options *options, const Rows *sample)
{
	const Sisa *sisa = model->state;
	Shard *shard = &sisa->shards[index];
	Host *scratch = model->host->open_arena(model->host);
	Encoding *counted = shard_encoding(model->host, sisa->codes, shard->observed);

	shard_share_means(model->host, counted, model->encoding);
	shard->model.encoding = shard->observed = counted;

	bool fits = (shard->changed && shard->ncheckpoints == 0) || make_room_for_codes(scratch, shard);

	if (fits && shard->changed)
	{
		Course course = {scratch, sisa, index, options,
						 rows_of_shard(scratch, sisa, index, sample)};

		course.order = rows_order(scratch, &course.rows);
		course.seen = shard_encoding(scratch, sisa->codes, NULL);
		fits = run_stages(&course, shard);
		shard->model.encoding = counted;
		shard->changed = false;
	}
	scratch->close_arena(scratch);
	return fits;
}
