#include "core/value_set.h"

#include "core/numeric.h"

const ValueSet value_set_everything = {2, (const Cut[]){{NULL_POSITION, false}, {INFINITY, true}}};
const ValueSet value_set_null = {2, (const Cut[]){{NULL_POSITION, false}, {NULL_POSITION, true}}};
const ValueSet value_set_not_null = {2, (const Cut[]){{NULL_POSITION, true}, {INFINITY, true}}};

static inline int
compare_cuts(Cut a, Cut b)
{
	return 2 * COMPARE(a.at, b.at) + (a.after - b.after);
}

ValueSet
value_set_between(Host *host, Cut from, Cut to)
{
	Cut cuts[] = {from, to};

	if (compare_cuts(from, to) >= 0)
		return (ValueSet){0};
	return (ValueSet){2, host_copy(host, cuts, 2, 2, sizeof(Cut)), false};
}

ValueSet
value_set_combine(Host *host, ValueSet a, Combination operation, ValueSet b)
{
	Cut *cuts = HOST_ARRAY(host, Cut, (size_t) a.ncuts + b.ncuts);
	int ncuts = 0;

	/* Having passed an odd number of a set's cuts means being inside it. */
	for (int i = 0, j = 0; i < a.ncuts || j < b.ncuts;)
	{
		int order = i == a.ncuts ? 1 : j == b.ncuts ? -1 : compare_cuts(a.cuts[i], b.cuts[j]);

		cuts[ncuts] = *(order <= 0 ? a.cuts + i : b.cuts + j);
		i += order <= 0;
		j += order >= 0;

		int inside = operation == SET_UNION          ? i | j
					 : operation == SET_INTERSECTION ? i & j
													 : i & ~j;

		ncuts += (inside ^ ncuts) & 1;
	}
	return (ValueSet){ncuts, cuts, a.blurred || b.blurred};
}

ValueSet
value_set_fold(Host *host, Combination operation, const ValueSet *sets, int count)
{
	int half = count / 2;

	if (count == 1)
		return sets[0];

	ValueSet left = value_set_fold(host, operation, sets, half);
	ValueSet right = value_set_fold(host, operation, sets + half, count - half);
	ValueSet both = value_set_combine(host, left, operation, right);

	/* Fresh memory for each level would cost a long list more than combining it does. */
	if (half > 1)
		host->release(host, (void *) left.cuts);
	if (count - half > 1)
		host->release(host, (void *) right.cuts);
	return both;
}

int
value_set_cuts_up_to(const ValueSet *set, double position)
{
	int low = 0;
	int high = set->ncuts;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (compare_cuts(set->cuts[middle], (Cut){position, false}) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
value_set_contains(const ValueSet *set, double position)
{
	return value_set_cuts_up_to(set, position) & 1;
}
