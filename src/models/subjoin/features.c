#include "models/subjoin/features.h"

#include <math.h>

#include "core/numeric.h"

/* The span of a row's own rank, of its partners' mean rank, and of e times as many partners. */
#define OWN_SPAN 4096.0F
#define PARTNER_SPAN (OWN_SPAN / 2)
#define FAN_OUT_SPAN (OWN_SPAN / 6)

/* Sums of weights stay finite. */
#define HEAVIEST 1e24F

static uint32_t
table_rows(const JoinGraph *graph, int table)
{
	return (uint32_t) graph->input->tables[table].rows.count;
}

static void
number_values(JoinGraph *graph, int key)
{
	const JoinRows *input = graph->input;
	size_t rows = 0;
	size_t nslots = 2;

	for (int i = 0; i < input->ncolumns; i++)
		rows += input->columns[i].key == key ? table_rows(graph, input->columns[i].table) : 0;
	while (nslots <= rows + rows / 4)
		nslots *= 2;

	uint32_t *slots = HOST_ARRAY(graph->host, uint32_t, nslots);
	uint64_t *hashes = HOST_ARRAY(graph->host, uint64_t, rows + 1); /* by value */

	graph->nvalues[key] = 1;
	for (int i = 0; i < input->ncolumns; i++)
	{
		const KeyColumn *column = &input->columns[i];

		for (uint32_t row = 0; column->key == key && row < table_rows(graph, column->table); row++)
		{
			uint64_t hash = column->hashes[row];
			size_t slot = hash_word(hash) & (nslots - 1);

			if (hash == NULL_KEY)
				continue;
			while (slots[slot] != 0 && hashes[slots[slot]] != hash)
				slot = (slot + 1) & (nslots - 1);
			if (slots[slot] == 0)
				hashes[slots[slot] = graph->nvalues[key]++] = hash;
			graph->sides[i].values[row] = slots[slot];
		}
		host_check(graph->host);
	}
	graph->host->release(graph->host, slots);
	graph->host->release(graph->host, hashes);
}

/* Sums by value.  With NULL `amounts` it counts the rows. */
static float *
sum_by_value(const JoinGraph *graph, const Side *side, const float *amounts)
{
	float *sums = HOST_ARRAY(graph->host, float, graph->nvalues[side->key]);

	for (uint32_t row = 0; row < table_rows(graph, side->table); row++)
		sums[side->values[row]] += amounts != NULL ? amounts[row] : 1;
	sums[0] = 0;
	return sums;
}

static float *
ones(Host *host, uint32_t count)
{
	float *items = HOST_ARRAY(host, float, count);

	for (uint32_t i = 0; i < count; i++)
		items[i] = 1;
	return items;
}

/* The joins with a partner then weigh as much in all as those without it, whatever their sizes. */
static void
weigh_by_partner(const Side *partner, const uint32_t *values, uint32_t count, float *weights)
{
	double total = 0;

	for (uint32_t i = 0; i < count; i++)
		total += partner->weights[values[i]];
	for (uint32_t i = 0; i < count && total > 0; i++)
	{
		double factor = 1 + partner->weights[values[i]] * (count / total);

		weights[i] = (float) LESSER(weights[i] * factor, HEAVIEST);
	}
}

/* Each row's part in the joins that leave its table by any side but `skipped`. */
static float *
weigh_rows(const JoinGraph *graph, int table, const Side *skipped)
{
	Side *end = graph->sides + graph->input->ncolumns;
	float *weights = ones(graph->host, table_rows(graph, table));

	for (const Side *own = graph->sides; own < end; own++)
		for (Side *partner = graph->sides; partner < end; partner++)
		{
			if (own->table != table || own == skipped || partner == own || partner->key != own->key)
				continue;
			if (partner->weights == NULL)
			{
				float *beyond = weigh_rows(graph, partner->table, partner);

				partner->weights = sum_by_value(graph, partner, beyond);
				graph->host->release(graph->host, beyond);
			}
			weigh_by_partner(partner, own->values, table_rows(graph, table), weights);
			host_check(graph->host);
		}
	return weights;
}

/* Full weights would spend all cells on heavy rows, which a filter may well leave out. */
static float *
temper(float *weights, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		weights[i] = sqrtf(weights[i]);
	return weights;
}

static float *
rank_codes(const JoinGraph *graph, int table, int column)
{
	const EncodedTable *encoded = &graph->input->tables[table];
	Code ncodes = encoded->encoding->columns[column].ncodes;
	double *weights = HOST_ARRAY(graph->host, double, ncodes);
	float *ranks = HOST_ARRAY(graph->host, float, ncodes);
	double total = 0;
	double below = 0;

	for (int64_t row = 0; row < encoded->rows.count; row++)
	{
		weights[rows_at(&encoded->rows, row)[column]] += graph->weights[table][row];
		total += graph->weights[table][row];
	}
	for (Code code = 0; code < ncodes && total > 0; below += weights[code++])
		ranks[code] = (float) ((below + weights[code] / 2) / total);
	graph->host->release(graph->host, weights);
	host_check(graph->host);
	return ranks;
}

JoinGraph *
graph_create(Host *host, const JoinRows *input)
{
	JoinGraph *graph = HOST_NEW(host, JoinGraph);

	*graph = (JoinGraph){host,
						 input,
						 HOST_ARRAY(host, uint32_t, input->nkeys),
						 HOST_ARRAY(host, Side, input->ncolumns),
						 HOST_ARRAY(host, float *, input->ntables),
						 HOST_ARRAY(host, float **, input->ntables)};
	for (int i = 0; i < input->ncolumns; i++)
	{
		const KeyColumn *column = &input->columns[i];

		graph->sides[i] = (Side){column->table, column->key,
								 HOST_ARRAY(host, uint32_t, table_rows(graph, column->table))};
	}
	for (int key = 0; key < input->nkeys; key++)
		number_values(graph, key);
	for (Side *side = graph->sides; side < graph->sides + input->ncolumns; side++)
		side->rows = sum_by_value(graph, side, NULL);
	for (int table = 0; table < input->ntables; table++)
	{
		int ncolumns = input->tables[table].rows.ncolumns;

		graph->weights[table] = temper(weigh_rows(graph, table, NULL), table_rows(graph, table));
		graph->ranks[table] = HOST_ARRAY(host, float *, ncolumns);
		for (int i = 0; i < ncolumns; i++)
			graph->ranks[table][i] = rank_codes(graph, table, i);
	}
	return graph;
}

typedef enum Trait
{
	TRAIT_PARTNERS,
	TRAIT_WEIGHT, /* of the joins beyond them */
	TRAIT_OWN_RANK,
	TRAIT_PARTNER_RANK
} Trait;

typedef struct Feature
{
	Trait trait;
	int table; /* that it describes */
	int column;
	const Side *partner;
	const uint32_t *values; /* by point: of the partner's key */
} Feature;

typedef struct FeatureList
{
	int count;
	Feature items[MOST_FEATURES];
} FeatureList;

static void
list_feature(FeatureList *list, Feature feature)
{
	if (list->count < MOST_FEATURES)
		list->items[list->count++] = feature;
}

static bool
leads_further(const JoinGraph *graph, const Side *side)
{
	for (const Side *other = graph->sides; other < graph->sides + graph->input->ncolumns; other++)
		if (other != side && other->table == side->table)
			return true;
	return false;
}

/* Lists one trait of all the key's sides but `own`. */
static void
list_partners(FeatureList *list, const JoinGraph *graph, Trait trait, const Side *own)
{
	for (const Side *side = graph->sides; side < graph->sides + graph->input->ncolumns; side++)
	{
		int count = trait == TRAIT_PARTNER_RANK ? graph->input->tables[side->table].rows.ncolumns
					: trait == TRAIT_WEIGHT     ? leads_further(graph, side)
												: 1;

		for (int i = 0; i < count && side->key == own->key && side != own; i++)
			list_feature(list, (Feature){trait, side->table, i, side, own->values});
	}
}

/* By row. */
static float *
rank_rows(const JoinGraph *graph, const Feature *feature)
{
	const Rows *rows = &graph->input->tables[feature->table].rows;
	const float *of_code = graph->ranks[feature->table][feature->column];
	float *ranks = HOST_ARRAY(graph->host, float, rows->count);

	for (int64_t row = 0; row < rows->count; row++)
		ranks[row] = of_code[rows_at(rows, row)[feature->column]];
	return ranks;
}

/* By value of the partner's key, or by row if there is no partner. */
static float *
measure_feature(const JoinGraph *graph, const Feature *feature)
{
	const Side *partner = feature->partner;
	float *ranks = feature->trait >= TRAIT_OWN_RANK ? rank_rows(graph, feature) : NULL;

	if (partner == NULL)
		return ranks;

	float *amounts = sum_by_value(graph, partner, ranks);

	for (uint32_t i = 0; i < graph->nvalues[partner->key]; i++)
		if (feature->trait == TRAIT_PARTNER_RANK)
			amounts[i] = amounts[i] > 0 ? amounts[i] / partner->rows[i] : 0.5F;
		else if (amounts[i] > 0)
			amounts[i] = log1pf(feature->trait == TRAIT_WEIGHT ? partner->weights[i] / amounts[i]
															   : amounts[i]);
	if (ranks != NULL)
		graph->host->release(graph->host, ranks);
	return amounts;
}

static Points
make_points(Host *host, const JoinGraph *graph, const FeatureList *list, uint32_t count,
			float *weights)
{
	static const float spans[] = {[TRAIT_PARTNERS] = FAN_OUT_SPAN,
								  [TRAIT_WEIGHT] = FAN_OUT_SPAN / 2,
								  [TRAIT_OWN_RANK] = OWN_SPAN,
								  [TRAIT_PARTNER_RANK] = PARTNER_SPAN};
	size_t stride = (size_t) list->count;
	Points points = {count, list->count, HOST_ARRAY(host, uint16_t, count * stride), weights};

	for (size_t i = 0; i < stride; i++)
	{
		const Feature *feature = &list->items[i];
		float *amounts = measure_feature(graph, feature);

		points.origins[i] = feature->partner != NULL ? feature->partner->key : -1 - feature->column;
		for (uint32_t at = 0; at < count; at++)
		{
			float amount = amounts[feature->partner != NULL ? feature->values[at] : at];

			points.features[at * stride + i] =
				(uint16_t) LESSER(amount * spans[feature->trait], UINT16_MAX);
		}
		graph->host->release(graph->host, amounts);
		host_check(host);
	}
	return points;
}

/* Traits are listed in order of use, since a wide join has more than fit. */
Points
graph_row_points(Host *host, const JoinGraph *graph, int table)
{
	const JoinRows *input = graph->input;
	FeatureList list = {0};

	for (Trait trait = TRAIT_PARTNERS; trait <= TRAIT_PARTNER_RANK; trait++)
		if (trait == TRAIT_OWN_RANK)
			for (int i = 0; i < input->tables[table].rows.ncolumns; i++)
				list_feature(&list, (Feature){trait, table, i});
		else
			for (const Side *own = graph->sides; own < graph->sides + input->ncolumns; own++)
				if (own->table == table)
					list_partners(&list, graph, trait, own);
	return make_points(host, graph, &list, table_rows(graph, table), graph->weights[table]);
}

Points
graph_value_points(Host *host, const JoinGraph *graph, int key, const uint32_t *values,
				   uint32_t count)
{
	Side own = {.key = key, .values = (uint32_t *) values};
	FeatureList list = {0};
	float *weights = ones(host, count);

	list_partners(&list, graph, TRAIT_PARTNERS, &own);
	list_partners(&list, graph, TRAIT_WEIGHT, &own);
	list_partners(&list, graph, TRAIT_PARTNER_RANK, &own);
	for (const Side *side = graph->sides; side < graph->sides + graph->input->ncolumns; side++)
		if (side->key == key)
			weigh_by_partner(side, values, count, weights);
	return make_points(host, graph, &list, count, temper(weights, count));
}
