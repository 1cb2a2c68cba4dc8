#include "models/mdn/polish.h"

#include <math.h>

#include "core/numeric.h"
#include "models/mdn/claims.h"

#define MOST_ROUNDS 24

/* In examples of a batch: what a round costs for each cell with rows, and for each combination. */
#define CELL_COST 0.6
#define COMBINATION_COST 2.0

/* Plain steps creep.  Longer ones overshoot a little, so the last rounds are plain. */
#define STRIDE 1.7F
#define PLAIN_ROUNDS 2

/* The share of the rounds in which components may move, and the nats that a move must promise. */
#define MOVING_SHARE 0.85
#define LEAST_DEVIANCE 0.01F

/* Of the training memory.  The sample may hold the rest. */
#define MEMORY_SHARE 0.5

#define ROWS_PER_CHECK 65536

/* The cell in which a mixture falls shortest of the rows. */
typedef struct Shortfall
{
	float deviance;
	float rows;
	int slot;
	int64_t combination;
} Shortfall;

typedef struct Polish
{
	Host *scratch;
	const Density *density;
	Frequencies frequencies;
	int64_t ncells; /* that have rows */
	float *counts;  /* [combinations][slots] */
	float *outputs; /* [combinations][outputs], before the shortcuts */
	size_t noutputs;
} Polish;

static bool
has_room_for(const Polish *polish, size_t combinations)
{
	const Density *density = polish->density;
	size_t tokens = 0;

	for (int column = 0; column < density->ncolumns; column++)
		tokens = GREATER(tokens, (size_t) density->inputs[column].tokens);

	size_t bytes = combinations * (density->slots.count + polish->noutputs) * sizeof(float) +
				   tokens * (sizeof(Claims) + sizeof(Shortfall));

	return (double) bytes <= MEMORY_SHARE * (double) polish->scratch->memory;
}

/* False if the combinations are too many for the memory. */
static bool
count_cells(Polish *polish, const Rows *rows)
{
	const Density *density = polish->density;
	size_t nslots = (size_t) density->slots.count;
	size_t capacity = 0;

	for (int64_t row = 0; row < rows->count; row++)
	{
		const Code *codes = rows_at(rows, row);

		if (row % ROWS_PER_CHECK == 0)
			host_check(polish->scratch);
		if (codes[density->measure] == NULL_CODE)
			continue;

		size_t combination = frequencies_add(&polish->frequencies, codes, 1);

		if (combination >= capacity)
		{
			if (!has_room_for(polish, polish->frequencies.capacity))
				return false;
			polish->counts = host_grow(polish->scratch, polish->counts, capacity,
									   polish->frequencies.capacity, nslots * sizeof(float));
			capacity = polish->frequencies.capacity;
		}

		float *count =
			polish->counts + combination * nslots + density->slots.of_code[codes[density->measure]];

		polish->ncells += (*count)++ == 0;
	}
	return true;
}

static void
decode(const Polish *polish, int64_t combination, Mixture *mixture)
{
	density_mixture(polish->density, rows_at(&polish->frequencies.combinations, combination),
					polish->outputs + combination * polish->noutputs, mixture);
}

static void
weigh_combination(const Polish *polish, int64_t combination, Claims *claims, Shortfall *worst)
{
	int nslots = polish->density->slots.count;
	const float *counts = polish->counts + combination * nslots;
	float masses[MAX_SLOTS];
	Mixture mixture;

	decode(polish, combination, &mixture);
	claims_add(claims, &mixture, counts, nslots, masses);
	for (int slot = NULL_SLOT + 1; slot < nslots; slot++)
	{
		if (counts[slot] == 0)
			continue;

		float expected = masses[slot] * (float) polish->frequencies.counts[combination];
		float missing = counts[slot] - expected;
		float deviance = missing > 0 ? counts[slot] * logf(counts[slot] / expected) - missing : 0;

		if (deviance > worst->deviance)
			*worst = (Shortfall){deviance, missing, slot, combination};
	}
}

/* Steps never carry a component far, so one that can be spared is sent where rows lack one. */
static void
move_spare(const Polish *polish, const Claims *claims, const Shortfall *worst, float *shortcut)
{
	Mixture mixture;

	if (worst->deviance < LEAST_DEVIANCE)
		return;
	decode(polish, worst->combination, &mixture);

	int spare = claims_find_spare(claims, &mixture, worst->rows / 2);

	if (spare >= 0)
		component_move(&mixture, spare, worst->slot,
					   worst->rows / (float) polish->frequencies.counts[worst->combination],
					   shortcut);
}

/* The columns' shortcuts add up, so each column takes its step while the others stand still. */
static void
step_column(const Polish *polish, int column, float stride, bool moves)
{
	Host *scratch = polish->scratch;
	const Density *density = polish->density;
	const Embedding *input = &density->inputs[column];
	const Rows *combinations = &polish->frequencies.combinations;
	Claims *claims = HOST_ARRAY(scratch, Claims, input->tokens);
	Shortfall *worst = HOST_ARRAY(scratch, Shortfall, input->tokens);

	for (int64_t i = 0; i < combinations->count; i++)
	{
		Code code = rows_at(combinations, i)[column];

		weigh_combination(polish, i, &claims[code], &worst[code]);
		host_check(scratch);
	}
	for (int code = 0; code < input->tokens; code++)
	{
		float *shortcut = density->parameters + embedding_row(input, code) + density->widths[0];

		claims_step(&claims[code], density->ncomponents, stride, shortcut);
		if (moves)
			move_spare(polish, &claims[code], &worst[code], shortcut);
	}
	scratch->release(scratch, claims);
	scratch->release(scratch, worst);
}

void
density_polish(Host *scratch, const Density *density, const Rows *rows, double shown)
{
	Polish polish = {scratch, density,
					 frequencies_start(scratch, density->ncolumns, density->measure),
					 .noutputs = (size_t) density->layers[density->nhidden].outputs};
	const Rows *combinations = &polish.frequencies.combinations;

	if (!count_cells(&polish, rows))
		return;

	double cost = (density->ncolumns - 1) * (CELL_COST * (double) polish.ncells +
											 COMBINATION_COST * (double) combinations->count);
	int rounds = cost > 0 ? (int) fmin(shown / cost, MOST_ROUNDS) : 0;

	/* Where combinations share a shortcut, a move that suits one of them wrecks the others. */
	bool can_move = density->ncolumns == 2;

	if (rounds == 0)
		return;
	polish.outputs = host_array(scratch, combinations->count, polish.noutputs * sizeof(float));
	density_outputs(scratch, density, combinations, polish.outputs);
	for (int round = 1; round <= rounds; round++)
		for (int column = 0; column < density->ncolumns; column++)
			if (column != density->measure)
				step_column(&polish, column, round + PLAIN_ROUNDS > rounds ? 1 : STRIDE,
							can_move && round <= MOVING_SHARE * rounds);
}
