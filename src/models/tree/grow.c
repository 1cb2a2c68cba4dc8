#include "models/tree/grow.h"

#include "models/tree/gain.h"

typedef struct Leaf
{
	uint32_t *members; /* rows of the sample */
	uint32_t count;
	Cut cut;
} Leaf;

/* Moves the rows at or past the leaf's threshold to `right`. */
static void
divide_leaf(const Rows *sample, Leaf *leaf, Leaf *right)
{
	uint32_t *members = leaf->members;
	uint32_t left = 0;

	for (uint32_t i = 0; i < leaf->count; i++)
	{
		uint32_t row = members[i];

		members[i] = members[left];
		members[left] = row;
		left += rows_at(sample, row)[leaf->cut.column] < leaf->cut.threshold;
	}
	*right = (Leaf){.members = members + left, .count = leaf->count - left};
	leaf->count = left;
}

uint32_t
grow_splits(Host *host, const Encoding *encoding, const Rows *sample, uint32_t most, Split *splits)
{
	Host *scratch = host->open_arena(host);
	Scorer *scorer = scorer_create(scratch, encoding, sample);
	Leaf *leaves = HOST_ARRAY(scratch, Leaf, most + 1);
	uint32_t count = 0;

	leaves->count = (uint32_t) sample->count;
	leaves->members = HOST_ARRAY(scratch, uint32_t, leaves->count);
	for (uint32_t i = 0; i < leaves->count; i++)
		leaves->members[i] = i;
	leaves->cut = scorer_best_cut(scorer, leaves->members, leaves->count);
	for (; count < most; count++)
	{
		Leaf *best = leaves;
		Leaf *right = &leaves[count + 1];
		float gain = 0;

		for (Leaf *leaf = leaves; leaf < right; leaf++)
			if (leaf->cut.gain > gain)
				gain = (best = leaf)->cut.gain;
		if (gain == 0)
			break;
		splits[count] = (Split){(uint32_t) (best - leaves), best->cut.column, best->cut.threshold};
		divide_leaf(sample, best, right);
		best->cut = scorer_best_cut(scorer, best->members, best->count);
		right->cut = scorer_best_cut(scorer, right->members, right->count);
		host_check(host);
	}
	scratch->close_arena(scratch);
	return count;
}
