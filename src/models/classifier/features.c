#include "models/classifier/features.h"

#include <math.h>
#include <string.h>

#include "core/axis.h"
#include "core/numeric.h"

#define PLACES_PER_TOKEN 256

#define NULL_TOKEN 0
#define FIRST_KNOT 1
#define OTHER_TOKEN 1 /* of the categories that have none of their own */

/* A wide table shares these out, within the bounds for one column. */
#define KNOTS_PER_TABLE 2048
#define LEAST_KNOTS 8
#define MOST_KNOTS 64
#define CATEGORIES_PER_TABLE 16384
#define MOST_CATEGORIES 2048

/* In a column with more values than this, the rare ones would only be learnt by heart. */
#define FEW_CATEGORIES 256
#define LEAST_CATEGORY_ROWS 3

/* Of a column's rows, the most that may have new values which its feature cannot tell apart. */
#define MOST_STRAY_SHARE 0.25

#define SPACING_ROUNDS 30

#define START_DEVIATION 0.5
#define STEP_GAIN 4.0F

static inline bool
is_line(const Feature *feature)
{
	return feature->median > 0;
}

static inline Place
place_of_token(int token)
{
	return (Place) token * PLACES_PER_TOKEN;
}

/* A bin's mean would change with every row. */
static double
code_position(const Column *column, Code code)
{
	double low;
	double high;

	column_extent(column, code, &low, &high);
	return axis_position(low / 2 + high / 2);
}

static void
find_landmarks(Feature *line, Host *host, const Column *column)
{
	line->landmarks = HOST_ARRAY(host, Placed, line->ncodes);
	line->nlandmarks = 0;
	for (Code code = NULL_CODE + 1; code < line->ncodes; code++)
		if (column->entries[code].kind != ENTRY_ERASED)
			line->landmarks[line->nlandmarks++] = (Placed){code_position(column, code), code};
	placed_sort(line->landmarks, line->nlandmarks);
}

/* Between the two nearest codes, or with the outermost. */
static Place
place_on_line(const Feature *line, double position)
{
	const Placed *left = line->landmarks;

	if (line->nlandmarks == 0)
		return place_of_token(line->median);
	for (Code count = line->nlandmarks; count > 1; count -= count / 2)
		left += left[count / 2].position <= position ? count / 2 : 0;
	if (position <= left->position || left + 1 == line->landmarks + line->nlandmarks)
		return line->places[left->code];

	double from = line->places[left->code];
	double share = (position - left->position) / (left[1].position - left->position);

	return (Place) lround(from + fmin(share, 1) * (line->places[left[1].code] - from));
}

/* Even knots by rows would lump a long tail together, and by codes the values that most hold. */
static double
gap_before(const Column *column, const Placed *mark)
{
	return sqrt((double) GREATER(column->counts[mark[-1].code] + column->counts[mark->code], 1));
}

/* In knots, where a gap of `unit` or more takes a whole one. */
static double
line_length(const Feature *line, const Column *column, double unit)
{
	double length = 0;

	for (Code i = 1; i < line->nlandmarks; i++)
		length += fmin(gap_before(column, &line->landmarks[i]) / unit, 1);
	return length;
}

static void
plan_line(Feature *line, Host *host, const Column *column, int64_t rows, int most_knots)
{
	double unit = sqrt((double) rows + 1) * column->ncodes;
	double knot = FIRST_KNOT;
	int64_t to_median = (rows - column->counts[NULL_CODE]) / 2;

	find_landmarks(line, host, column);
	for (int round = 0; round < SPACING_ROUNDS && line->nlandmarks > 1; round++)
		unit *= line_length(line, column, unit) / (most_knots - 1);
	line->median = FIRST_KNOT;
	line->vectors.tokens = FIRST_KNOT + 1;
	for (Code i = 0; i < line->nlandmarks; i++)
	{
		Code code = line->landmarks[i].code;

		knot += i > 0 ? fmin(gap_before(column, &line->landmarks[i]) / unit, 1) : 0;
		line->places[code] = (Place) lround(knot * PLACES_PER_TOKEN);
		line->vectors.tokens = (int) ((line->places[code] - 1) / PLACES_PER_TOKEN) + 2;
		if (to_median >= 0)
			line->median = (int) (line->places[code] / PLACES_PER_TOKEN);
		to_median -= column->counts[code];
	}
}

static bool
deserves_token(const Column *column, Code code)
{
	return column->entries[code].kind == ENTRY_VALUE &&
		   (column->ncodes <= FEW_CATEGORIES || column->counts[code] >= LEAST_CATEGORY_ROWS);
}

/* Places the codes from `first` on.  While there are tokens, the most frequent get them. */
static void
add_categories(Feature *feature, Host *host, const Column *column, Code first, int ncolumns)
{
	int most = CLAMP(CATEGORIES_PER_TABLE / ncolumns, FEW_CATEGORIES + 1, MOST_CATEGORIES);
	Placed *ranked = HOST_ARRAY(host, Placed, column->ncodes - first);
	Code count = 0;

	for (Code code = first; code < column->ncodes; code++)
	{
		feature->places[code] = place_of_token(OTHER_TOKEN);
		if (deserves_token(column, code))
			ranked[count++] = (Placed){(double) -column->counts[code], code};
	}
	placed_sort(ranked, count);
	for (Code i = 0; i < count && feature->vectors.tokens < most; i++)
		feature->places[ranked[i].code] = place_of_token(feature->vectors.tokens++);
	host->release(host, ranked);
}

static void
place_vectors(Features *features, bool of_lines)
{
	for (Feature *item = features->items; item < features->items + features->ncolumns; item++)
		if (is_line(item) == of_lines)
			item->vectors =
				embedding_place(item->vectors.tokens, features->width, &features->nparameters);
}

static void
lay_out(Features *features)
{
	features->nparameters = (size_t) features->width;
	place_vectors(features, true);
	features->lines_end = features->nparameters;
	place_vectors(features, false);
}

Features
features_plan(Host *host, const Encoding *encoding, int width, int left_out)
{
	int ncolumns = encoding->ncolumns;
	Features features = {ncolumns, width, HOST_ARRAY(host, Feature, ncolumns)};

	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];
		Feature *feature = &features.items[i];

		if (i == left_out)
			continue;
		*feature = (Feature){.vectors.tokens = OTHER_TOKEN + 1,
							 .ncodes = column->ncodes,
							 .places = HOST_ARRAY(host, Place, column->ncodes)};
		if (column->spec.scale == SCALE_NONE)
			add_categories(feature, host, column, NULL_CODE + 1, ncolumns);
		else
			plan_line(feature, host, column, encoding->rows,
					  CLAMP(KNOTS_PER_TABLE / ncolumns, LEAST_KNOTS, MOST_KNOTS));
		host_check(host);
	}
	lay_out(&features);
	return features;
}

static Place
place_of_code(const Feature *feature, const Column *column, Code code)
{
	if (code < feature->ncodes)
		return feature->places[code];
	return is_line(feature) ? place_on_line(feature, code_position(column, code))
							: place_of_token(OTHER_TOKEN);
}

/* Those whose values came after training, and lie at the end of a line or deserve a token. */
static int64_t
stray_rows(const Feature *feature, const Column *column)
{
	Place least = UINT32_MAX;
	Place most = 0;
	int64_t rows = 0;

	for (Code code = NULL_CODE + 1; code < column->ordered; code++)
		if (feature->places[code] != place_of_token(NULL_TOKEN))
		{
			least = LESSER(least, feature->places[code]);
			most = GREATER(most, feature->places[code]);
		}
	for (Code code = column->ordered; code < column->ncodes; code++)
	{
		Place place = feature->places[code];

		if (is_line(feature) ? place <= least || place >= most
							 : place == place_of_token(OTHER_TOKEN) && deserves_token(column, code))
			rows += column->counts[code];
	}
	return rows;
}

static Feature
extend_feature(Host *host, const Feature *feature, const Column *column, int ncolumns)
{
	Feature grown = *feature;

	grown.ncodes = column->ncodes;
	grown.places = host_copy(host, feature->places, feature->ncodes, grown.ncodes, sizeof(Place));
	if (!is_line(feature))
	{
		add_categories(&grown, host, column, feature->ncodes, ncolumns);
		return grown;
	}
	for (Code code = feature->ncodes; code < grown.ncodes; code++)
		grown.places[code] = place_of_code(feature, column, code);
	find_landmarks(&grown, host, column);
	return grown;
}

bool
features_extend(Features *grown, Host *host, const Features *features, const Encoding *encoding)
{
	int ncolumns = features->ncolumns;

	*grown = *features;
	grown->items = host_copy(host, features->items, ncolumns, ncolumns, sizeof(Feature));
	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];
		Feature *feature = &grown->items[i];

		if (feature->vectors.tokens == 0 || feature->ncodes == column->ncodes)
			continue;
		*feature = extend_feature(host, feature, column, ncolumns);
		if ((double) stray_rows(feature, column) > MOST_STRAY_SHARE * (double) encoding->rows)
			return false;
	}
	lay_out(grown);
	return true;
}

void
features_carry(const Features *grown, float *to, const Features *features, const float *from)
{
	memcpy(to, from, features->width * sizeof(float));
	for (int i = 0; i < features->ncolumns; i++)
	{
		const Embedding *vectors = &features->items[i].vectors;

		memcpy(to + grown->items[i].vectors.offset, from + vectors->offset,
			   sizeof(float) * vectors->tokens * vectors->width);
	}
}

/* NULL and unknown values start at zero, and so mean nothing until rows have taught them. */
void
features_randomize(const Features *features, float *parameters, Random *random)
{
	double deviation = START_DEVIATION / sqrt(features->ncolumns);

	for (int i = 0; i < features->ncolumns; i++)
	{
		const Feature *feature = &features->items[i];

		for (int token = is_line(feature) ? FIRST_KNOT : OTHER_TOKEN + 1;
			 token < feature->vectors.tokens; token++)
			randomize(parameters + embedding_row(&feature->vectors, token), features->width,
					  deviation, random);
	}
}

void
features_prune(const Features *features, float *parameters, const Encoding *encoding)
{
	for (int i = 0; i < features->ncolumns; i++)
	{
		const Feature *feature = &features->items[i];

		for (Code code = 0; code < feature->ncodes; code++)
		{
			int token = (int) (feature->places[code] / PLACES_PER_TOKEN);
			bool is_own = code == NULL_CODE || (!is_line(feature) && token != OTHER_TOKEN);

			if (is_own && encoding->columns[i].counts[code] == 0)
				memset(parameters + embedding_row(&feature->vectors, token), 0,
					   features->width * sizeof(float));
		}
	}
}

void
features_place_codes(const Features *features, const Encoding *known, const Code *row,
					 Place *places)
{
	for (int i = 0; i < features->ncolumns; i++)
		places[i] = place_of_code(&features->items[i], &known->columns[i], row[i]);
}

void
features_place_values(const Features *features, Encoding *encoding, const Value *row, Place *places)
{
	for (int i = 0; i < features->ncolumns; i++)
	{
		const Feature *feature = &features->items[i];
		Column *column = &encoding->columns[i];

		if (feature->vectors.tokens > 0 && column_has_code(column, &row[i]))
			places[i] = place_of_code(feature, column, column_encode(column, &row[i]));
		else
			places[i] = is_line(feature) ? place_on_line(feature, axis_position(row[i].number))
										 : place_of_token(OTHER_TOKEN);
	}
}

/* Adam moves every step about as far, so many steps must each count for less. */
static inline float
step_gain(const Feature *line)
{
	return STEP_GAIN / sqrtf((float) line->vectors.tokens);
}

static inline void
add_scaled(float *restrict sum, const float *restrict items, float scale, int count)
{
	for (int i = 0; i < count; i++)
		sum[i] += scale * items[i];
}

VECTORIZED void
features_sum_steps(const Features *features, const float *parameters, float *knots)
{
	int width = features->width;

	for (const Feature *line = features->items; line < features->items + features->ncolumns; line++)
	{
		if (!is_line(line))
			continue;

		float gain = step_gain(line);

		for (int way = -1; way <= 1; way += 2)
			for (int knot = line->median + way; knot >= FIRST_KNOT && knot < line->vectors.tokens;
				 knot += way)
			{
				size_t at = embedding_row(&line->vectors, knot);
				const float *inner = knots + embedding_row(&line->vectors, knot - way);

#pragma omp simd
				for (int i = 0; i < width; i++)
					knots[at + i] = inner[i] + gain * parameters[at + i];
			}
	}
}

VECTORIZED void
features_spread_gradient(const Features *features, float *gradient, float *knot_gradient)
{
	int width = features->width;

	for (const Feature *line = features->items; line < features->items + features->ncolumns; line++)
	{
		if (!is_line(line))
			continue;

		float gain = step_gain(line);

		for (int way = -1; way <= 1; way += 2)
			for (int knot = way > 0 ? FIRST_KNOT : line->vectors.tokens - 1; knot != line->median;
				 knot += way)
			{
				size_t at = embedding_row(&line->vectors, knot);

				add_scaled(gradient + at, knot_gradient + at, gain, width);
				add_scaled(knot_gradient + embedding_row(&line->vectors, knot + way),
						   knot_gradient + at, 1, width);
			}
	}
	memset(knot_gradient, 0, features->lines_end * sizeof(float));
}

static inline bool
is_at_knots(const Feature *feature, Place place)
{
	return is_line(feature) && place != place_of_token(NULL_TOKEN);
}

static inline size_t
vector_at(const Feature *feature, Place place)
{
	return embedding_row(&feature->vectors, (int) (place / PLACES_PER_TOKEN));
}

static inline float
share_of_next(Place place)
{
	return (float) (place % PLACES_PER_TOKEN) / PLACES_PER_TOKEN;
}

VECTORIZED void
features_forward(const Features *features, const float *parameters, const float *knots,
				 const Place *places, float *units)
{
	int width = features->width;

	memcpy(units, parameters, width * sizeof(float));
	for (int i = 0; i < features->ncolumns; i++)
	{
		const Feature *feature = &features->items[i];
		float share = share_of_next(places[i]);

		if (feature->vectors.tokens == 0)
			continue;

		const float *vector =
			(is_at_knots(feature, places[i]) ? knots : parameters) + vector_at(feature, places[i]);

		add_scaled(units, vector, 1 - share, width);
		if (share > 0)
			add_scaled(units, vector + width, share, width);
	}
}

VECTORIZED void
features_backward(const Features *features, float *gradient, float *knot_gradient,
				  const Place *places, const float *delta)
{
	int width = features->width;

	add_scaled(gradient, delta, 1, width);
	for (int i = 0; i < features->ncolumns; i++)
	{
		const Feature *feature = &features->items[i];
		float share = share_of_next(places[i]);

		if (feature->vectors.tokens == 0)
			continue;

		float *vector = (is_at_knots(feature, places[i]) ? knot_gradient : gradient) +
						vector_at(feature, places[i]);

		add_scaled(vector, delta, 1 - share, width);
		if (share > 0)
			add_scaled(vector + width, delta, share, width);
	}
}

void
features_save(const Features *features, Writer *writer)
{
	for (const Feature *item = features->items; item < features->items + features->ncolumns; item++)
	{
		writer_cut(writer);
		write_varint(writer, (uint64_t) item->vectors.tokens);
		write_varint(writer, (uint64_t) item->median);
		for (Code code = NULL_CODE + 1; code < item->ncodes; code++)
			write_varint(writer, item->places[code]);
	}
}

static bool
load_feature(Feature *feature, Host *host, const Column *column, Reader *reader)
{
	int tokens = feature->vectors.tokens = (int) read_varint(reader, MOST_CATEGORIES);

	feature->median = (int) read_varint(reader, GREATER(tokens - 1, 0));
	if (tokens == 0)
		return true;
	feature->ncodes = column->ncodes;
	feature->places = HOST_ARRAY(host, Place, column->ncodes);
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
		feature->places[code] = (Place) read_varint(reader, place_of_token(tokens - 1));
	if (is_line(feature))
		find_landmarks(feature, host, column);
	return tokens > OTHER_TOKEN && is_line(feature) == (column->spec.scale != SCALE_NONE);
}

bool
features_load(Features *features, Host *host, const Encoding *encoding, int width, Reader *reader)
{
	*features =
		(Features){encoding->ncolumns, width, HOST_ARRAY(host, Feature, encoding->ncolumns)};
	for (int i = 0; i < encoding->ncolumns; i++)
		if (!load_feature(&features->items[i], host, &encoding->columns[i], reader))
			return false;
	lay_out(features);
	return !reader->damaged;
}
