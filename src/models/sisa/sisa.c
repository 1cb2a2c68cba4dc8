#include "models/sisa/sisa.h"

#include <math.h>
#include <string.h>

#include "core/log_sum.h"
#include "core/numeric.h"
#include "models/sisa/shard.h"

#define DEFAULT_SHARDS 5
#define DEFAULT_SLICES 5

const OptionSpec sisa_options[] = {
	{"shards", OPTION_INTEGER, true, 1, MAX_SHARDS},
	{"slices", OPTION_INTEGER, true, 1, MAX_SLICES},
	{0},
};

static void
start_state(Model *model, int nshards, int nslices)
{
	Sisa *sisa = model->state = HOST_NEW(model->host, Sisa);

	*sisa = (Sisa){nshards, nslices, HOST_ARRAY(model->host, Shard, nshards),
				   encoding_copy(model->host, model->encoding)};
	for (Shard *shard = sisa->shards; shard < sisa->shards + nshards; shard++)
	{
		shard->observed = shard_encoding(model->host, sisa->codes, NULL);
		shard->model = (Model){model->host, model->kind->inner, shard->observed};
	}
}

static void
begin(Model *model, const Options *options)
{
	start_state(model, (int) option_number(options, "shards", DEFAULT_SHARDS),
				(int) option_number(options, "slices", DEFAULT_SLICES));

	const Sisa *sisa = model->state;

	for (Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
	{
		shard->changed = true;
		if (shard->model.kind->begin != NULL)
			shard->model.kind->begin(&shard->model, options);
	}
}

static bool
has_all_codes(const Encoding *part, const Encoding *whole)
{
	for (int i = 0; i < whole->ncolumns; i++)
		if (part->columns[i].ncodes < whole->columns[i].ncodes)
			return false;
	return true;
}

static bool
observe_row(Shard *shard, Code *row, int sign)
{
	Model observer = shard->model;
	Encoding *encoding = observer.encoding = shard->observed;
	bool consistent = true;

	encoding->rows += sign;
	for (int i = 0; i < encoding->ncolumns; i++)
	{
		encoding->columns[i].counts[row[i]] += sign;
		consistent &= encoding->columns[i].counts[row[i]] >= 0;
	}
	return consistent &&
		   (observer.kind->observe == NULL ||
			observer.kind->observe(&observer, &(Rows){row, 1, encoding->ncolumns}, sign));
}

/* A checkpoint goes as soon as any row of its slices changes, sampled or not. */
static bool
observe(Model *model, const Rows *rows, int sign)
{
	Sisa *sisa = model->state;
	bool has_grown = !has_all_codes(sisa->codes, model->encoding);

	if (has_grown)
		sisa->codes = encoding_copy(model->host, model->encoding);

	/* The shards go on describing the table as it was, until they are trained. */
	for (Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
		if (has_grown || shard->observed == shard->model.encoding)
			shard->observed = shard_encoding(model->host, sisa->codes, shard->observed);
	for (int64_t i = 0; i < rows->count; i++)
	{
		uint64_t hash = row_hash(rows_at(rows, i), rows->ncolumns);
		Shard *shard = &sisa->shards[shard_of(sisa, hash)];

		shard->changed = true;
		shard->ncheckpoints = LESSER(shard->ncheckpoints, slice_of(sisa, hash));
		if (!observe_row(shard, rows_at(rows, i), sign))
			return false;
	}
	return true;
}

bool
sisa_update(Model *model, const Options *options, const Rows *current)
{
	const Sisa *sisa = model->state;

	for (int i = 0; i < sisa->nshards; i++)
		if (!shard_train(model, i, options, current))
			return false;
	return true;
}

static void
train(Model *model, const Options *options, const Rows *sample)
{
	if (!sisa_update(model, options, sample))
		host_fail(model->host, FAILURE_LIMIT, "Raise unlearn.training_memory.",
				  "a shard's network does not fit in the memory for training");
}

static bool
settle(Model *model, const Options *options)
{
	const Sisa *sisa = model->state;

	for (Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
		if (shard->model.kind->settle != NULL && !shard->model.kind->settle(&shard->model, options))
			return false;
	return true;
}

static void
save(const Model *model, Writer *writer)
{
	const Sisa *sisa = model->state;

	write_varint(writer, sisa->nshards - 1);
	write_varint(writer, sisa->nslices - 1);
	for (const Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
	{
		const Encoding *encoding = shard->model.encoding;

		writer_section(writer);
		for (int i = 0; i < encoding->ncolumns; i++)
			for (Code code = 0; code < encoding->columns[i].ncodes; code++)
				write_varint(writer, (uint64_t) encoding->columns[i].counts[code]);
		writer_section(writer);
		shard->model.kind->save(&shard->model, writer);
		writer_section(writer);
		write_varint(writer, shard->nparameters);
		write_varint(writer, shard->ncheckpoints);
		for (int i = 0; i < shard->ncheckpoints; i++)
		{
			writer_cut(writer);
			write_array(writer, shard->checkpoints[i], shard->nparameters * sizeof(float), 1);
		}
	}
}

/* Takes the shard's counts out of `rest`.  False unless all its columns have as many rows. */
static bool
load_counts(Encoding *encoding, Encoding *rest, Reader *reader)
{
	for (int i = 0; i < encoding->ncolumns; i++)
	{
		int64_t *counts = encoding->columns[i].counts;
		int64_t rows = 0;

		for (Code code = 0; code < encoding->columns[i].ncodes; code++)
		{
			counts[code] = (int64_t) read_varint(reader, (uint64_t) rest->columns[i].counts[code]);
			rest->columns[i].counts[code] -= counts[code];
			rows += counts[code];
		}
		if (i > 0 && rows != encoding->rows)
			return false;
		encoding->rows = rows;
	}
	rest->rows -= encoding->rows;
	return !reader->damaged;
}

static bool
load(Model *model, Reader *reader)
{
	int nshards = 1 + (int) read_varint(reader, MAX_SHARDS - 1);

	start_state(model, nshards, 1 + (int) read_varint(reader, MAX_SLICES - 1));

	const Sisa *sisa = model->state;
	Encoding *rest = shard_encoding(model->host, sisa->codes, model->encoding);

	for (Shard *shard = sisa->shards; shard < sisa->shards + nshards; shard++)
	{
		if (!load_counts(shard->model.encoding, rest, reader))
			return false;
		shard_share_means(model->host, shard->model.encoding, model->encoding);
		if (!shard->model.kind->load(&shard->model, reader))
			return false;
		shard->nparameters = read_varint(reader, UINT32_MAX);
		shard->ncheckpoints = (int) read_varint(reader, sisa->nslices - 1);
		for (int i = 0; i < shard->ncheckpoints; i++)
			shard->checkpoints[i] = read_bytes(reader, shard->nparameters * sizeof(float));
	}
	return rest->rows == 0 && !reader->damaged;
}

static void
tabulate(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	const Sisa *sisa = model->state;

	for (const Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
		if (shard->model.encoding->rows > 0)
			shard->model.kind->tabulate(scratch, &shard->model, question, groups);
}

/* The shard's share of the rows: above zero, so that even an empty table has a distribution. */
static double
shard_weight(const Sisa *sisa, const Shard *shard)
{
	double all = 0;

	for (int i = 0; i < sisa->nshards; i++)
		all += (double) sisa->shards[i].model.encoding->rows + UNSEEN_ROWS;
	return ((double) shard->model.encoding->rows + UNSEEN_ROWS) / all;
}

static double
belief(Host *scratch, const Model *model, const Box *box)
{
	const Sisa *sisa = model->state;
	double share = 0;

	for (const Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
		share += shard_weight(sisa, shard) * shard->model.kind->belief(scratch, &shard->model, box);
	return fmin(share, 1);
}

typedef struct SisaScorer
{
	Scorer scorer;
	Scorer *shards[MAX_SHARDS];
} SisaScorer;

static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	const Sisa *sisa = scorer->model->state;
	double *own = HOST_ARRAY(scratch, double, rows->count);

	for (int shard = 0; shard < sisa->nshards; shard++)
	{
		Scorer *inner = ((SisaScorer *) scorer)->shards[shard];
		double log_weight = log(shard_weight(sisa, &sisa->shards[shard]));

		inner->score(inner, scratch, known, rows, own);
		for (int64_t i = 0; i < rows->count; i++)
			logs[i] = log_sum(shard > 0 ? logs[i] : -INFINITY, own[i] + log_weight);
	}
}

static Scorer *
start_scorer(Host *host, const Model *model)
{
	const Sisa *sisa = model->state;
	SisaScorer *whole = HOST_NEW(host, SisaScorer);

	whole->scorer = (Scorer){score, model};
	for (int i = 0; i < sisa->nshards; i++)
		whole->shards[i] = model->kind->inner->scorer(host, &sisa->shards[i].model);
	return &whole->scorer;
}

static int
target(const Model *model)
{
	const Model *first = &((const Sisa *) model->state)->shards[0].model;

	return first->kind->target(first);
}

/* The mean of the shards' probabilities, and not the paper's vote, which would give none. */
static void
predict(const Model *model, const Value *row, float *probabilities)
{
	const Sisa *sisa = model->state;
	Code ncodes = model->encoding->columns[target(model)].ncodes;
	float own[MAX_CLASSES + 1];

	memset(probabilities, 0, ncodes * sizeof(float));
	for (const Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
	{
		float weight = (float) shard_weight(sisa, shard);

		shard->model.kind->predict(&shard->model, row, own);
		for (Code code = 0; code < ncodes; code++)
			probabilities[code] += weight * own[code];
	}
}

const ModelKind *
sisa_wrap(Host *host, const ModelKind *inner)
{
	ModelKind *kind = HOST_NEW(host, ModelKind);

	*kind = (ModelKind){
		.name = inner->name,
		.inner = inner,
		.most_numbers = inner->most_numbers,
		.most_columns = inner->most_columns,
		.has_measure = inner->has_measure,
		.only_when_named = inner->only_when_named,
		.sample_rows = inner->sample_rows,
		.begin = begin,
		.observe = observe,
		.train = train,
		.settle = settle,
		.save = save,
		.load = load,
		.tabulate = inner->tabulate != NULL ? tabulate : NULL,
		.belief = inner->belief != NULL ? belief : NULL,
		.scorer = inner->scorer != NULL ? start_scorer : NULL,
		.target = inner->target != NULL ? target : NULL,
		.predict = inner->predict != NULL ? predict : NULL,
		.sample = inner->sample != NULL ? sisa_sample : NULL,
	};
	return kind;
}
