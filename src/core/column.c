#include "core/column.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "core/placed.h"
#include "core/random.h"

#define MAX_CODES ((Code) 1 << 30)

/* Past this many bins, a new one takes the whole gap that it lies in. */
#define MAX_FINE_BINS 16384

#define BINS_AFTER_OVERFLOW 1024

#define SIGNPOSTS_PER_BIN 2

/* So many bins past a signpost are compared without a branch. */
#define NEARBY_BINS 3

/* Signposts leave out one in so many bins at each end, where outliers lie far apart. */
#define OUTER_BINS 64

void
column_init(Column *column, Host *host, ColumnSpec spec)
{
	*column = (Column){.host = host, .spec = spec, .ordered = 1};
	column_append(column, &(Entry){.kind = ENTRY_NULL});
}

static void
drop_lookups(Column *column)
{
	if (column->slots != NULL)
	{
		column->host->release(column->host, column->slots);
		column->host->release(column->host, column->words);
	}
	if (column->bin_edges != NULL)
	{
		column->host->release(column->host, column->bin_edges);
		column->host->release(column->host, column->signposts);
	}
	column->slots = NULL;
	column->bin_edges = NULL;
}

void
column_copy(Column *copy, Host *host, const Column *column)
{
	*copy = *column;
	copy->host = host;
	copy->capacity = column->ncodes;
	copy->entries = host_copy(host, column->entries, column->ncodes, column->ncodes, sizeof(Entry));
	copy->counts = host_copy(host, column->counts, column->ncodes, column->ncodes, sizeof(int64_t));
	copy->slots = NULL;
	copy->bin_edges = NULL;
}

double
column_position(const Column *column, const Value *value)
{
	if (column->spec.scale != SCALE_NONE)
		return value->number;
	return (double) (hash_word((uint64_t) value->word) >> 11) * 0x1p-53;
}

bool
column_can_bin(const Column *column, const Value *value)
{
	return column->spec.scale == SCALE_NONE || fabs(value->number) < GRID_LIMIT;
}

static inline bool
stands_for(const Column *column, Code code, const Value *value)
{
	const Value *own = &column->entries[code].value;

	return column->words[code] == value->word &&
		   (value->bytes == NULL ||
			(own->size == value->size &&
			 (own->size == 0 || memcmp(own->bytes, value->bytes, own->size) == 0)));
}

static inline Code
first_slot(const Value *value)
{
	Code at = (Code) ((uint64_t) value->word * UINT64_C(0x9e3779b97f4a7c15) >> 32);

	return at ^ at >> 15;
}

/* The slot that holds the value's code, or the free one where it would go. */
static inline Code *
find_slot(const Column *column, const Value *value)
{
	for (Code at = first_slot(value);; at++)
	{
		Code *slot = &column->slots[at & column->slot_mask];

		if (*slot == NULL_CODE || stands_for(column, *slot, value))
			return slot;
	}
}

/* Never falls as the position rises. */
static inline Code
signpost_of(const Column *column, double position)
{
	double place = (position - column->first_signpost) * column->signposts_per_unit;

	place = GREATER(place, 0);
	return (Code) LESSER(place, (double) column->last_signpost);
}

static void
place_signposts(Column *column, const Placed *placed, Code count)
{
	Code outer = count / OUTER_BINS;
	double span = count > 0 ? placed[count - 1 - outer].position - placed[outer].position : 0;

	column->last_signpost = SIGNPOSTS_PER_BIN * count;
	column->first_signpost = count > 0 ? placed[outer].position : 0;
	column->signposts_per_unit = span > 0 ? column->last_signpost / span : 0;
	column->signposts = HOST_ARRAY(column->host, Code, column->last_signpost + 2);
	for (Code i = 0; i < count; i++)
		column->signposts[signpost_of(column, placed[i].position) + 1]++;
	for (Code i = 0; i <= column->last_signpost; i++)
		column->signposts[i + 1] += column->signposts[i];
}

static BinEdges
edges_of(const Column *column, Code code)
{
	return (BinEdges){column->entries[code].bin.low, column->entries[code].bin.high, code};
}

static void
index_bins(Column *column)
{
	Host *host = column->host;
	Placed *placed = HOST_ARRAY(host, Placed, column->nbins);
	Code count = 0;

	for (Code code = 0; code < column->ncodes; code++)
		if (column->entries[code].kind == ENTRY_BIN)
			placed[count++] = (Placed){column->entries[code].bin.low, code};
	placed_sort(placed, count);

	BinEdges *bin_edges = HOST_ARRAY(host, BinEdges, column->capacity + NEARBY_BINS);

	for (Code i = count; i < column->capacity + NEARBY_BINS; i++)
		bin_edges[i].low = INFINITY;
	for (Code i = 0; i < count; i++)
		bin_edges[i] = edges_of(column, placed[i].code);
	place_signposts(column, placed, count);
	column->bin_edges = bin_edges;
	host->release(host, placed);
}

static void
index_value(Column *column, Code code)
{
	column->words[code] = column->entries[code].value.word;
	*find_slot(column, &column->entries[code].value) = code;
}

/* Sized by capacity, so that the look-ups are rebuilt only when the column grows. */
static void
index_values(Column *column)
{
	size_t nslots = 64;

	while (nslots < (size_t) 3 * column->capacity)
		nslots *= 2;
	column->words = HOST_ARRAY(column->host, int64_t, column->capacity);
	column->slots = HOST_ARRAY(column->host, Code, nslots);
	column->slot_mask = (Code) (nslots - 1);
	for (Code code = 0; code < column->ncodes; code++)
		if (column->entries[code].kind == ENTRY_VALUE)
			index_value(column, code);
}

/* How many bins start at or below a finite position. */
static inline Code
bins_up_to(const Column *column, double position)
{
	const Code *signpost = &column->signposts[signpost_of(column, position)];
	const BinEdges *first = column->bin_edges + signpost[0];
	Code passed = 0;

	for (Code count = signpost[1] - signpost[0]; count > NEARBY_BINS; count -= count / 2)
		first += first[count / 2].low <= position ? count / 2 : 0;
	for (int i = 0; i < NEARBY_BINS; i++)
		passed += first[i].low <= position;
	return (Code) (first - column->bin_edges) + passed;
}

void
column_reserve(Column *column, Code capacity)
{
	Host *host = column->host;

	if (capacity <= column->capacity)
		return;
	if (capacity > MAX_CODES)
		host_fail(host, FAILURE_LIMIT, NULL, "a column has too many distinct values");
	drop_lookups(column);
	column->entries = host_grow(host, column->entries, column->ncodes, capacity, sizeof(Entry));
	column->counts = host_grow(host, column->counts, column->ncodes, capacity, sizeof(int64_t));
	column->capacity = capacity;
}

Code
column_append(Column *column, const Entry *entry)
{
	Code code = column->ncodes;

	if (code == column->capacity)
		column_reserve(column, code + code / 2 + 16);
	column->entries[code] = *entry;
	column->counts[code] = 0;
	column->ncodes++;
	if (entry->kind == ENTRY_VALUE)
	{
		column->nvalues++;
		column->value_bytes += entry->value.size;
		if (column->slots != NULL)
			index_value(column, code);
	}
	if (entry->kind == ENTRY_BIN)
	{
		if (column->bin_edges != NULL)
		{
			Code at = bins_up_to(column, entry->bin.low);
			size_t after = column->nbins - at;

			memmove(&column->bin_edges[at + 1], &column->bin_edges[at], after * sizeof(BinEdges));
			column->bin_edges[at] = edges_of(column, code);
			for (Code i = signpost_of(column, entry->bin.low); i <= column->last_signpost; i++)
				column->signposts[i + 1]++;
		}
		column->nbins++;
	}
	return code;
}

/* Edges for a position that no bin holds, between `left` and `right`, which may be NULL. */
static GridCell
fill_gap(const Column *column, double position, const Bin *left, const Bin *right)
{
	GridCell gap = {left ? left->high : -GRID_LIMIT, right ? right->low : GRID_LIMIT};
	double distance = LESSER(position - gap.low, gap.high - position);
	double width = column->bin_width;

	if (column->nbins >= MAX_FINE_BINS)
		return gap;
	if (left != NULL && right != NULL)
		width = LESSER(left->high - left->low, right->high - right->low);
	if (left != NULL || right != NULL)
		width = GREATER(width, distance * OUTLIER_WIDTH);

	/* A width found by subtracting edges may fall just short of its own step. */
	int level = grid_level(column->spec.scale, width * 1.001);
	GridCell cell = grid_cell(column->spec.scale, level, position);

	return (GridCell){GREATER(cell.low, gap.low), LESSER(cell.high, gap.high)};
}

static Code
add_bin(Column *column, double position)
{
	if (column->bin_edges == NULL)
		index_bins(column);

	Code at = bins_up_to(column, position);
	const Bin *left = at > 0 ? &column->entries[column->bin_edges[at - 1].code].bin : NULL;
	const Bin *right = at < column->nbins ? &column->entries[column->bin_edges[at].code].bin : NULL;
	const Bin *neighbour = left != NULL ? left : right;
	double slice = floor(position * HASH_BINS);
	GridCell cell = column->spec.scale == SCALE_NONE
						? (GridCell){slice / HASH_BINS, (slice + 1) / HASH_BINS}
						: fill_gap(column, position, left, right);
	Bin bin = {cell.low, cell.high, 0, neighbour != NULL ? neighbour->rows_per_value : 1};

	return column_append(column, &(Entry){.kind = ENTRY_BIN, .bin = bin});
}

static bool
dictionary_has_room(const Column *column, const Value *value)
{
	return column->spec.exact ||
		   (column->nvalues < 2 * DICTIONARY_VALUES && value->size <= DICTIONARY_VALUE_BYTES &&
			column->value_bytes < 2 * DICTIONARY_BYTES);
}

/* The dictionary is full: it keeps what it has, and its spread suggests a width for the bins. */
static void
start_binning(Column *column)
{
	double least = INFINITY;
	double most = -INFINITY;

	for (Code code = 0; code < column->ncodes; code++)
	{
		const Entry *entry = &column->entries[code];

		if (entry->kind == ENTRY_VALUE && column_can_bin(column, &entry->value))
		{
			least = LESSER(least, entry->value.number);
			most = GREATER(most, entry->value.number);
		}
	}
	column->binned = true;
	column->step = column->spec.scale == SCALE_INTEGER ? 1 : 0;
	column->bin_width = 1;
	if (most > least)
		column->bin_width =
			grid_step(column->spec.scale,
					  grid_level(column->spec.scale, (most - least) / BINS_AFTER_OVERFLOW));
}

/* NULL_CODE if the dictionary lacks it. */
static inline Code
find_value(Column *column, const Value *value)
{
	if (column->nvalues == 0)
		return NULL_CODE;
	if (column->slots == NULL)
		index_values(column);
	return *find_slot(column, value);
}

/* For a value that find_value has not found. */
static inline bool
goes_to_bin(const Column *column, const Value *value)
{
	if (column->spec.has_spellings && column->nvalues > 0)
		for (Code at = first_slot(value); column->slots[at & column->slot_mask] != NULL_CODE; at++)
			if (column->words[column->slots[at & column->slot_mask]] == value->word)
				return false;
	return column->binned && column_can_bin(column, value);
}

/* NULL_CODE if no bin holds it. */
static inline Code
find_bin(Column *column, double position)
{
	if (column->bin_edges == NULL)
		index_bins(column);

	Code at = bins_up_to(column, position);

	return at > 0 && position < column->bin_edges[at - 1].high ? column->bin_edges[at - 1].code
															   : NULL_CODE;
}

/* NULL_CODE for NULL, and for a value that has no code yet. */
static inline __attribute__((always_inline)) Code
find_code(Column *column, const Value *value)
{
	if (value->is_null)
		return NULL_CODE;

	Code code = find_value(column, value);

	if (code == NULL_CODE && goes_to_bin(column, value))
		return find_bin(column, column_position(column, value));
	return code;
}

bool
column_has_code(Column *column, const Value *value)
{
	return value->is_null || find_code(column, value) != NULL_CODE;
}

void
column_index(Column *column)
{
	if (column->nvalues > 0 && column->slots == NULL)
		index_values(column);
	if (column->binned && column->bin_edges == NULL)
		index_bins(column);
}

bool
column_look_up(Column *column, const Value *values, Code *codes, size_t count, size_t stride)
{
	bool found = true;

	for (size_t i = 0; i < count * stride; i += stride)
	{
		codes[i] = find_code(column, &values[i]);
		found &= codes[i] != NULL_CODE || values[i].is_null;
	}
	return found;
}

static __attribute__((noinline)) Code
add_code(Column *column, const Value *value)
{
	if (!column->binned && !dictionary_has_room(column, value))
		start_binning(column);
	if (goes_to_bin(column, value))
		return add_bin(column, column_position(column, value));
	if (column->value_bytes > column->host->memory)
		host_fail(column->host, FAILURE_LIMIT,
				  "Raise unlearn.training_memory, or list fewer exact_columns.",
				  "a column's dictionary does not fit in the training memory");

	Entry entry = {.kind = ENTRY_VALUE, .value = *value};

	if (value->bytes != NULL)
		entry.value.bytes = host_copy(column->host, value->bytes, value->size, value->size, 1);
	return column_append(column, &entry);
}

static inline __attribute__((always_inline)) Code
encode(Column *column, const Value *value)
{
	Code code = find_code(column, value);

	return code != NULL_CODE || value->is_null ? code : add_code(column, value);
}

Code
column_encode(Column *column, const Value *value)
{
	return encode(column, value);
}

void
columns_encode(Column *columns, int count, const Value *row, Code *codes)
{
	for (int i = 0; i < count; i++)
		codes[i] = encode(&columns[i], &row[i]);
}

void
column_extent(const Column *column, Code code, double *low, double *high)
{
	const Entry *entry = &column->entries[code];
	bool whole = column->spec.scale == SCALE_INTEGER || column->spec.scale == SCALE_TIME;

	*low = *high = entry->kind == ENTRY_VALUE ? entry->value.number : 0;
	if (entry->kind == ENTRY_BIN)
	{
		*low = entry->bin.low;
		*high = GREATER(entry->bin.low, entry->bin.high - whole);
	}
}

double
column_mean(const Column *column, Code code)
{
	const Entry *entry = &column->entries[code];
	double low;
	double high;

	column_extent(column, code, &low, &high);
	if (entry->kind != ENTRY_BIN)
		return low;
	if (column->counts[code] <= 0)
		return low / 2 + high / 2;
	return CLAMP(low + entry->bin.offsets / (double) column->counts[code], low, high);
}

double *
column_finite_means(Host *host, const Column *column)
{
	double *means = HOST_ARRAY(host, double, column->ncodes);

	for (Code code = 0; code < column->ncodes; code++)
	{
		double mean = column_mean(column, code);

		means[code] = isfinite(mean) ? mean : 0;
	}
	return means;
}

double
column_distinct(const Column *column, Code code)
{
	const Entry *entry = &column->entries[code];

	if (entry->kind != ENTRY_BIN)
		return entry->kind == ENTRY_VALUE;

	double distinct = (double) column->counts[code] / entry->bin.rows_per_value;

	if (column->step > 0)
		distinct = LESSER(distinct, (entry->bin.high - entry->bin.low) / column->step);
	return GREATER(distinct, 1);
}

void
column_renumber(Column *column, const Code *order, Code ncodes)
{
	Entry *entries = column->entries;
	int64_t *counts = column->counts;

	drop_lookups(column);
	column->entries = NULL;
	column->counts = NULL;
	column->ncodes = column->capacity = column->nvalues = column->nbins = 0;
	column->value_bytes = 0;
	column_reserve(column, ncodes);
	for (Code code = 0; code < ncodes; code++)
		column->counts[column_append(column, &entries[order[code]])] = counts[order[code]];
	column->ordered = ncodes;
	column->host->release(column->host, entries);
	column->host->release(column->host, counts);
}

void
column_erase_vanished(Column *column)
{
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
	{
		Entry *entry = &column->entries[code];

		if (column->counts[code] != 0 || entry->kind == ENTRY_ERASED)
			continue;
		column->nbins -= entry->kind == ENTRY_BIN;
		column->nvalues -= entry->kind == ENTRY_VALUE;
		column->value_bytes -= entry->kind == ENTRY_VALUE ? entry->value.size : 0;
		*entry = (Entry){.kind = ENTRY_ERASED};
		drop_lookups(column);
	}
}
