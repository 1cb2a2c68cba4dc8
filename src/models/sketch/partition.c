#include "models/sketch/partition.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"

#define ROOT 1

/* A split must leave each side this share of its queries, and this many. */
#define LEAST_SIDE_SHARE 0.2
#define LEAST_SIDE_QUERIES 200

#define AQC_PAIRS 2000

typedef struct Builder
{
	Sketch *sketch;
	Host *host;
	const Examples *examples;
	Random *random;
	uint32_t *order; /* a node's examples lie together */
	double change[MAX_NODES];
	bool is_leaf[MAX_NODES];
	int nleaves;
} Builder;

static int
steps_of(float input)
{
	return (int) ceilf(CLAMP(input / PLACE_SIZE, 0, 1) * THRESHOLD_STEPS);
}

static bool
goes_second(const Split *split, const float *inputs)
{
	return steps_of(inputs[split->input]) > split->threshold;
}

/* AQC: how fast the last output changes from query to query, on average. */
static double
average_change(const Builder *builder, const uint32_t *order, uint32_t count)
{
	size_t target = builder->examples->width - 2;
	double sum = 0;

	for (int pair = 0; pair < AQC_PAIRS; pair++)
	{
		const float *a =
			examples_at(builder->examples, order[random_below(builder->random, count)]);
		const float *b =
			examples_at(builder->examples, order[random_below(builder->random, count)]);
		double squares = 0;

		for (int i = 0; i < coding_place_inputs(builder->sketch); i++)
			squares += (a[i] - b[i]) * (a[i] - b[i]);
		if (squares > 0)
			sum += fabsf(a[target] * a[target + 1] - b[target] * b[target + 1]) / sqrt(squares);
	}
	return sum / AQC_PAIRS;
}

/* Sets the threshold nearest the median, and returns the examples on its smaller side. */
static uint32_t
place_threshold(const Builder *builder, Split *split, const uint32_t *order, uint32_t count)
{
	uint32_t counts[THRESHOLD_STEPS + 1] = {0};
	uint32_t before = 0;
	uint32_t best = 0;

	host_check(builder->host);
	for (uint32_t i = 0; i < count; i++)
		counts[steps_of(examples_at(builder->examples, order[i])[split->input])]++;
	for (int step = 0; step < THRESHOLD_STEPS; step++)
	{
		before += counts[step];
		if (LESSER(before, count - before) > best)
		{
			best = LESSER(before, count - before);
			split->threshold = step;
		}
	}
	return best;
}

/* The inputs take turns, from `input` on.  Nodes from `end` on are not split. */
static void
grow(Builder *builder, int node, int end, int input, uint32_t *order, uint32_t count)
{
	int ninputs = coding_place_inputs(builder->sketch);
	Split *split = &builder->sketch->nodes[node];
	uint32_t nfirst = 0;

	builder->change[node] = average_change(builder, order, count);
	for (int i = 0; i < ninputs && node < end && !split->is_split; i++)
	{
		split->input = (input + i) % ninputs;
		split->is_split = place_threshold(builder, split, order, count) >=
						  GREATER(LEAST_SIDE_SHARE * count, LEAST_SIDE_QUERIES);
	}
	if (!split->is_split)
	{
		builder->is_leaf[node] = true;
		builder->nleaves++;
		return;
	}
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t example = order[i];

		if (goes_second(split, examples_at(builder->examples, example)))
			continue;
		order[i] = order[nfirst];
		order[nfirst++] = example;
	}
	grow(builder, 2 * node, end, split->input + 1, order, nfirst);
	grow(builder, 2 * node + 1, end, split->input + 1, order + nfirst, count - nfirst);
}

/* Marks leaves from the least AQC up.  Two marked siblings become one leaf, unmarked. */
static void
merge(Builder *builder, int leaves)
{
	bool marked[MAX_NODES] = {0};

	while (builder->nleaves > leaves)
	{
		int easiest = 0;

		for (int node = ROOT; node < MAX_NODES; node++)
			if (builder->is_leaf[node] && !marked[node] &&
				(easiest == 0 || builder->change[node] < builder->change[easiest]))
				easiest = node;
		marked[easiest] = true;
		if (!marked[easiest ^ 1])
			continue;
		builder->is_leaf[easiest] = builder->is_leaf[easiest ^ 1] = false;
		builder->is_leaf[easiest / 2] = true;
		builder->sketch->nodes[easiest / 2].is_split = false;
		builder->nleaves--;
	}
}

static void
number_leaves(Sketch *sketch, int node)
{
	if (sketch->nodes[node].is_split)
		for (int side = 0; side < 2; side++)
			number_leaves(sketch, 2 * node + side);
	else
		sketch->nodes[node].leaf = sketch->nleaves++;
}

void
partition_build(Sketch *sketch, Host *scratch, const Examples *examples, int leaves, Random *random)
{
	Builder builder = {sketch, scratch, examples, random,
					   HOST_ARRAY(scratch, uint32_t, examples->count)};
	int end = 2;

	while (end < 2 * leaves)
		end *= 2;
	for (uint32_t i = 0; i < examples->count; i++)
		builder.order[i] = i;
	memset(sketch->nodes, 0, sizeof(sketch->nodes));
	grow(&builder, ROOT, end, 0, builder.order, examples->count);
	merge(&builder, leaves);
	sketch->nleaves = 0;
	number_leaves(sketch, ROOT);
}

int
partition_find(const Sketch *sketch, const float *inputs)
{
	int node = ROOT;

	while (sketch->nodes[node].is_split)
		node = 2 * node + goes_second(&sketch->nodes[node], inputs);
	return sketch->nodes[node].leaf;
}

static void
save_node(const Sketch *sketch, int node, Writer *writer)
{
	const Split *split = &sketch->nodes[node];

	write_varint(writer, split->is_split);
	if (!split->is_split)
		return;
	write_varint(writer, split->input);
	write_varint(writer, split->threshold);
	for (int side = 0; side < 2; side++)
		save_node(sketch, 2 * node + side, writer);
}

void
partition_save(const Sketch *sketch, Writer *writer)
{
	write_varint(writer, sketch->nleaves > 0);
	if (sketch->nleaves > 0)
		save_node(sketch, ROOT, writer);
}

static void
load_node(Sketch *sketch, int node, Reader *reader)
{
	Split *split = &sketch->nodes[node];

	split->is_split = read_varint(reader, 2 * node < MAX_NODES) > 0;
	if (!split->is_split)
		return;
	split->input = (int) read_varint(reader, coding_place_inputs(sketch) - 1);
	split->threshold = (int) read_varint(reader, THRESHOLD_STEPS);
	for (int side = 0; side < 2; side++)
		load_node(sketch, 2 * node + side, reader);
}

void
partition_load(Sketch *sketch, Reader *reader)
{
	if (read_varint(reader, 1) == 0)
		return;
	load_node(sketch, ROOT, reader);
	number_leaves(sketch, ROOT);
}
