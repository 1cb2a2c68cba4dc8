#include "models/tree/nulls.h"

#include <math.h>

#include "core/numeric.h"

/* Of the rarer side, NULL or not: enough to find what it goes with. */
#define WITNESS_ROWS 512

#define LEAST_CORRELATION 0.2
#define LEAST_LEADER_SHARE 0.001
#define LEAST_STRENGTH (FULL_STRENGTH / 8)

#define NO_LEADER (-1)

typedef struct Search
{
	const Encoding *encoding;
	const Rows *sample;
	NullRule *rules;    /* by column */
	uint32_t *together; /* by code; all 0 between uses */
} Search;

static bool
follows(const Search *search, int column, int leader)
{
	while (column != leader && column != NO_LEADER)
		column = search->rules[column].leader;
	return column == leader;
}

/* Makes `column` the leader if one of its codes beats `best`, and returns the new best. */
static double
try_leader(const Search *search, NullRule *rule, int column, const uint32_t *witnesses, int count,
		   double best)
{
	const Column *leader = &search->encoding->columns[column];
	double rows = (double) search->encoding->rows;
	double nulls = (double) search->encoding->columns[rule->column].counts[NULL_CODE] / rows;
	double rarer = LESSER(nulls, 1 - nulls);
	int64_t least = GREATER(LEAST_CELL_ROWS, (int64_t) (LEAST_LEADER_SHARE * rows));

	for (int i = 0; i < count; i++)
		search->together[rows_at(search->sample, witnesses[i])[column]]++;
	for (Code code = 0; code < leader->ncodes; code++)
	{
		if (leader->counts[code] < least || leader->counts[code] == search->encoding->rows)
			continue;

		double share = (double) leader->counts[code] / rows;
		double correlation = fabs((double) search->together[code] / count - share) *
							 sqrt(rarer / (1 - rarer) / share / (1 - share));

		if (correlation > best)
		{
			best = correlation;
			rule->leader = column;
			rule->code = code;
		}
	}
	for (int i = 0; i < count; i++)
		search->together[rows_at(search->sample, witnesses[i])[column]] = 0;
	return best;
}

static void
choose_leader(const Search *search, NullRule *rule)
{
	const Encoding *encoding = search->encoding;
	int64_t nulls = encoding->columns[rule->column].counts[NULL_CODE];
	bool nulls_are_rarer = 2 * nulls < encoding->rows;
	uint32_t witnesses[WITNESS_ROWS];
	int64_t seen = 0;
	Random random = {0};
	double best = LEAST_CORRELATION;

	if (LESSER(nulls, encoding->rows - nulls) < LEAST_CELL_ROWS)
		return;
	for (int64_t row = 0; row < search->sample->count; row++)
	{
		if ((rows_at(search->sample, row)[rule->column] == NULL_CODE) != nulls_are_rarer)
			continue;

		int64_t slot = random_reservoir_slot(&random, seen++, WITNESS_ROWS);

		if (slot >= 0)
			witnesses[slot] = (uint32_t) row;
	}

	int count = (int) LESSER(seen, WITNESS_ROWS);

	for (int column = 0; column < encoding->ncolumns && count >= LEAST_CELL_ROWS; column++)
		if (!follows(search, column, rule->column))
			best = try_leader(search, rule, column, witnesses, count, best);
}

/* Only what the cells leave unexplained counts. */
static int
measure_strength(const Rows *sample, const NullRule *rule, const Members *cells, uint32_t ncells)
{
	double excess = 0;
	double room_above = 0;
	double room_below = 0;

	for (const Members *cell = cells; cell < cells + ncells; cell++)
	{
		int64_t nulls = 0;
		int64_t leading = 0;
		int64_t both = 0;

		for (uint32_t i = 0; i < cell->count; i++)
		{
			const Code *row = rows_at(sample, cell->rows[i]);

			nulls += row[rule->column] == NULL_CODE;
			leading += row[rule->leader] == rule->code;
			both += (row[rule->column] == NULL_CODE) & (row[rule->leader] == rule->code);
		}

		double by_chance = (double) (nulls * leading) / GREATER(cell->count, 1);

		excess += (double) both - by_chance;
		room_above += (double) LESSER(nulls, leading) - by_chance;
		room_below += by_chance - (double) GREATER(nulls + leading - cell->count, 0);
	}
	return (int) lrint(FULL_STRENGTH * excess / GREATER(excess > 0 ? room_above : room_below, 1));
}

/* Appends a column's rule after its leader's, and marks both as done. */
static void
list_rule(NullRules *rules, NullRule *by_column, int column)
{
	NullRule rule = by_column[column];

	if (rule.leader == NO_LEADER)
		return;
	by_column[column].leader = NO_LEADER;
	list_rule(rules, by_column, rule.leader);
	rules->items[rules->count++] = rule;
}

NullRules
nulls_learn(Host *host, const Encoding *encoding, const Rows *sample, const Members *cells,
			uint32_t ncells)
{
	Host *scratch = host->open_arena(host);
	int ncolumns = encoding->ncolumns;
	NullRules rules = {0, HOST_ARRAY(host, NullRule, ncolumns)};
	Search search = {encoding, sample, .rules = HOST_ARRAY(scratch, NullRule, ncolumns)};
	Code most_codes = encoding_most_codes(encoding);

	for (int i = 0; i < ncolumns; i++)
		search.rules[i] = (NullRule){i, NO_LEADER};
	search.together = HOST_ARRAY(scratch, uint32_t, most_codes);
	for (NullRule *rule = search.rules; rule < search.rules + ncolumns; rule++)
	{
		choose_leader(&search, rule);
		if (rule->leader == NO_LEADER)
			continue;
		rule->strength = measure_strength(sample, rule, cells, ncells);
		if (rule->strength > -LEAST_STRENGTH && rule->strength < LEAST_STRENGTH)
			rule->leader = NO_LEADER;
		host_check(host);
	}
	for (int i = 0; i < ncolumns; i++)
		list_rule(&rules, search.rules, i);
	scratch->close_arena(scratch);
	return rules;
}

void
nulls_save(const NullRules *rules, Writer *writer)
{
	write_varint(writer, (uint64_t) rules->count);
	for (const NullRule *rule = rules->items; rule < rules->items + rules->count; rule++)
	{
		write_varint(writer, (uint64_t) rule->column);
		write_varint(writer, (uint64_t) rule->leader);
		write_varint(writer, rule->code);
		write_varint(writer, (uint64_t) rule->strength + FULL_STRENGTH);
	}
}

NullRules
nulls_load(Host *host, const Encoding *encoding, Reader *reader)
{
	uint64_t last_column = (uint64_t) encoding->ncolumns - 1;
	NullRules rules = {(int) read_varint(reader, last_column)};

	rules.items = HOST_ARRAY(host, NullRule, rules.count);
	for (NullRule *rule = rules.items; rule < rules.items + rules.count; rule++)
	{
		rule->column = (int) read_varint(reader, last_column);
		rule->leader = (int) read_varint(reader, last_column);
		rule->code = (Code) read_varint(reader, encoding->columns[rule->leader].ncodes - 1);
		rule->strength = (int) read_varint(reader, (uint64_t) 2 * FULL_STRENGTH) - FULL_STRENGTH;
	}
	return rules;
}
