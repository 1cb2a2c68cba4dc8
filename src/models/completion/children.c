/*
 * A row's features are the means over its family of children.  Orphans, whose key no row has, show
 * the features of the missing rows directly.
 */
#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/completion/gather.h"
#include "models/completion/keys.h"

/* A family of orphans counts only if its key's hash is low enough to leave about this many keys. */
#define WATCHED_KEYS(stored_rows) (GREATER(stored_rows, 10000))

/* Orphans with a NULL key cannot be grouped, so large families weigh too much among them. */
#define UNGROUPED_DOUBT 0.0025

typedef struct Families
{
	KeyTable table;
	float *sums; /* [capacity][1 + attributes]: the children, and their features */
} Families;

typedef struct Children
{
	const Joining *joining;
	Code *codes;
	double watched_share;
	KeyTable present; /* the table's watched keys */
	Families stored;
	Families orphaned;
	Moments *ungrouped;
} Children;

static Families
families_create(const Joining *joining, int32_t capacity)
{
	size_t width = 1 + joining->attributes->nfeatures;

	return (Families){key_table_create(joining->scratch, capacity),
					  host_array(joining->scratch, capacity, width * sizeof(float))};
}

static void
family_add(Families *families, int32_t number, const uint8_t *features, int nfeatures)
{
	if (number == NO_NUMBER)
		return;

	float *sums = families->sums + (size_t) number * (1 + nfeatures);

	sums[0]++;
	for (int i = 0; i < nfeatures; i++)
		sums[1 + i] += (float) features[i];
}

/* NO_NUMBER stands for a family with no children. */
static void
family_features(const Children *children, const Families *families, int32_t number,
				uint8_t *features)
{
	const Attributes *attributes = children->joining->attributes;
	int count = attributes->nfeatures;
	const float *sums = number != NO_NUMBER ? families->sums + (size_t) number * (1 + count) : NULL;

	memcpy(features, attributes->means, count);
	memset(features + count, 0, FAN_OUT_FEATURES);
	if (sums == NULL || sums[0] == 0)
		return;
	for (int i = 0; i < count; i++)
		features[i] = (uint8_t) fmin(sums[1 + i] / sums[0] + 0.5, FEATURE_UNIT);

	/* The fan-out of the missing rows is unknown if some of their children are ungrouped. */
	if (moments_weight(children->ungrouped) > 0)
		return;
	features[count] = UINT8_MAX;
	features[count + 1] = (uint8_t) lround(FEATURE_UNIT / sums[0]);
}

static bool
is_watched(const Children *children, uint64_t key)
{
	return (double) key <= children->watched_share * 0x1p64;
}

static void
meet_row(void *context, const Value *row)
{
	Children *children = context;
	const Neighbour *neighbour = children->joining->neighbour;
	uint64_t key = key_of_row(neighbour, row, neighbour->own_keys);

	if (is_watched(children, key))
		key_table_add(&children->present, key);
}

static void
meet_child(void *context, const Value *row)
{
	Children *children = context;
	const Neighbour *neighbour = children->joining->neighbour;
	const Attributes *attributes = children->joining->attributes;
	uint64_t key = key_of_row(neighbour, row, neighbour->keys);
	uint8_t features[MAX_FEATURES] = {0};

	attributes_encode(attributes, row, children->codes, features);
	family_add(&children->stored, key_table_find(&children->stored.table, key), features,
			   attributes->nfeatures);
	if (key == NULL_KEY && !neighbour_says_complete(neighbour, row))
		moments_add(children->ungrouped, features, 1);
	else if (is_watched(children, key) && key_table_find(&children->present, key) == NO_NUMBER)
		family_add(&children->orphaned, key_table_add(&children->orphaned.table, key), features,
				   attributes->nfeatures);
}

static void
testify(const Children *children, double missing)
{
	Testimony *testimony = children->joining->testimony;
	double ungrouped = moments_weight(children->ungrouped);
	int32_t families = children->orphaned.table.count;
	uint8_t features[MAX_FEATURES];

	/* With no orphans at all, the missing rows' children are more likely missing too. */
	if (ungrouped + families == 0)
		return;
	moments_merge(testimony->missing, children->ungrouped, 1);
	for (int32_t i = 0; i < families; i++)
	{
		family_features(children, &children->orphaned, i, features);
		moments_add(testimony->missing, features, 1 / children->watched_share);
	}
	family_features(children, &children->orphaned, NO_NUMBER, features);
	moments_add(testimony->missing, features,
				fmax(missing - moments_weight(testimony->missing), 0));
	testimony->doubt = 1 / (ungrouped + families) + (ungrouped > 0 ? UNGROUPED_DOUBT : 0);
}

void
join_child(const Joining *joining)
{
	Host *scratch = joining->scratch;
	const Completion *completion = joining->model->state;
	const Attributes *attributes = joining->attributes;
	double missing = completion->gathered->missing;
	int32_t rows = (int32_t) completion->rows.count;
	int32_t watched = WATCHED_KEYS(rows);
	Children children = {joining,
						 HOST_ARRAY(scratch, Code, attributes->encoding->ncolumns),
						 fmin(watched / ((double) joining->model->encoding->rows + missing), 1),
						 key_table_create(scratch, 2 * watched),
						 families_create(joining, rows),
						 families_create(joining, 2 * watched),
						 moments_create(scratch, attributes->nfeatures + FAN_OUT_FEATURES)};

	for (int32_t row = 0; row < rows; row++)
		key_table_add(&children.stored.table, joining->keys[row]);
	joining->table->scan(joining->table, meet_row, &children);
	joining->neighbour->rows->scan(joining->neighbour->rows, meet_child, &children);
	for (int32_t row = 0; row < rows; row++)
		family_features(&children, &children.stored,
						key_table_find(&children.stored.table, joining->keys[row]),
						completion_features(completion, row) + joining->first_feature);
	testify(&children, missing);
}
