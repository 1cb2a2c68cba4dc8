/* Synthetic rows of a SISA model: each comes from a shard chosen by its share of the table. */
#include "core/lottery.h"
#include "models/sisa/shard.h"

typedef struct SisaSampler
{
	Sampler sampler;
	uint32_t count; /* of shards that have rows */
	Sampler *shards[MAX_SHARDS];
	double rows_below[MAX_SHARDS + 1];
} SisaSampler;

static void
draw(Sampler *base, Random *random, Draws *draws)
{
	const SisaSampler *sampler = (SisaSampler *) base;
	int ncolumns = draws->rows.ncolumns;
	int64_t shares[MAX_SHARDS] = {0};
	int64_t first = 0;

	for (int64_t row = 0; row < draws->rows.count; row++)
		shares[lottery_pick(sampler->rows_below, 0, sampler->count, random_unit(random))]++;
	for (uint32_t i = 0; i < sampler->count; first += shares[i++])
	{
		Draws part = {{rows_at(&draws->rows, first), shares[i], ncolumns},
					  draws->weights + first,
					  draws->numbers + first * ncolumns};

		if (shares[i] > 0)
			sampler->shards[i]->draw(sampler->shards[i], random, &part);
	}
}

Sampler *
sisa_sample(Host *scratch, const Model *model, const Box *box)
{
	const Sisa *sisa = model->state;
	SisaSampler *sampler = HOST_NEW(scratch, SisaSampler);

	sampler->sampler.draw = draw;
	for (const Shard *shard = sisa->shards; shard < sisa->shards + sisa->nshards; shard++)
	{
		uint32_t at = sampler->count;

		if (shard->model.encoding->rows == 0)
			continue;
		sampler->shards[at] = shard->model.kind->sample(scratch, &shard->model, box);
		sampler->rows_below[at + 1] =
			sampler->rows_below[at] + (double) shard->model.encoding->rows;
		sampler->count++;
	}
	return &sampler->sampler;
}
