#include "models/sketch/coding.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"

/* A frame's centre and scale are multiples of about this share of the scale. */
#define FRAME_GRAIN (1.0 / 64)

/* These bring logarithms to about the size of the other inputs and outputs. */
#define SHARE_LOG_UNIT 4
#define ROWS_LOG_UNIT 4

/* A count's error is in units of this much of the geometric mean of its guess and all rows. */
#define ROWS_UNIT 0.25

/* Where counts are not the answer they say whether there is one, and weigh pending rows. */
#define LOG_ROWS_WEIGHT 0.5

/* Added to counts under a logarithm.  It is small, to keep no rows well apart from one. */
#define LEAST_ROWS 0.1

/* A mean's error is measured against the values' spread, but no less than this share of all. */
#define LEAST_SPREAD 0.05

/* What the profiles alone say of a query. */
typedef struct Guess
{
	double rows;
	double least_rows; /* both certain */
	double most_rows;
	double rows_unit; /* of the error in `rows` */
	double value;
	double deviation;
	double spread;
} Guess;

bool
coding_value(const Sketch *sketch, const Encoding *encoding, Code code, double *value)
{
	int measure = sketch->specialty.measure;

	*value = 0;
	if (!sketch_has_values(sketch))
		return measure == NO_MEASURE || code != NULL_CODE;

	const Profile *profile = &sketch->profiles[measure];
	double mean = column_mean(&encoding->columns[measure], code);

	if (code == NULL_CODE || !(fabs(mean) <= MOST_MEASURE) ||
		profile_slot(profile, code) == NO_SLOT)
		return false;
	*value = sketch->specialty.aggregate == AGGREGATE_MEDIAN
				 ? profile_middle(profile, profile->slots[code])
				 : mean;
	return true;
}

Frame
coding_frame(const Sketch *sketch)
{
	Scatter all = profile_between(&sketch->profiles[0], 0, sketch->profiles[0].nslots);
	double deviation = scatter_deviation(all) > 0 ? scatter_deviation(all) : 1;
	double step = exp2(floor(log2(deviation))) * FRAME_GRAIN;

	return (Frame){GREATER(all.rows, 1), step * round(all.mean / step),
				   step * round(deviation / step)};
}

/* Counts and sums are judged by their absolute error, so that large ones matter most. */
static bool
adds_up(const Sketch *sketch)
{
	return sketch->specialty.aggregate <= AGGREGATE_SUM;
}

int
coding_place_inputs(const Sketch *sketch)
{
	return 2 * sketch->ncolumns + 1;
}

int
coding_inputs(const Sketch *sketch)
{
	return coding_place_inputs(sketch) +
		   (sketch->ncolumns + 2) * (sketch_has_values(sketch) ? 2 : 1);
}

int
coding_outputs(const Sketch *sketch)
{
	return sketch->specialty.aggregate == AGGREGATE_STDDEV ? OUTPUT_DEVIATION + 1
		   : sketch_has_values(sketch)                     ? OUTPUT_VALUE + 1
														   : OUTPUT_ROWS + 1;
}

/* How much each column's range cuts off below and above, and then the root of the box's volume. */
void
coding_place(const Sketch *sketch, const RangeQuery *query, float *inputs)
{
	float volume = 1;

	memset(inputs, 0, coding_inputs(sketch) * sizeof(float));
	for (const Span *span = query->spans; span < query->spans + query->nspans; span++)
	{
		float low = profile_position(&sketch->profiles[span->column], span->first);
		float high = profile_position(&sketch->profiles[span->column], span->end);
		float *cut_off = inputs + 2 * (size_t) span->column;

		cut_off[0] = PLACE_SIZE * low;
		cut_off[1] = PLACE_SIZE * (1 - high);
		volume *= high - low;
	}
	inputs[coding_place_inputs(sketch) - 1] = PLACE_SIZE * sqrtf(volume);
}

/* The range whose values vary least sets the mean, and the others move it as far as they can. */
static Guess
guess_at(Frame frame, const RangeQuery *query)
{
	Guess guess = {
		.rows = frame.rows, .least_rows = frame.rows, .most_rows = INFINITY, .deviation = INFINITY};
	double shifts = 0;

	for (const Span *span = query->spans; span < query->spans + query->nspans; span++)
	{
		double deviation = scatter_deviation(span->moments);

		guess.rows *= span->moments.rows / frame.rows;
		guess.least_rows -= frame.rows - span->moments.rows;
		guess.most_rows = LESSER(guess.most_rows, span->moments.rows);
		shifts += span->moments.mean - frame.centre;
		if (deviation < guess.deviation)
		{
			guess.deviation = deviation;
			guess.value = span->moments.mean;
		}
	}

	double freedom = LESSER(guess.deviation / frame.scale, 1);

	guess.value += (shifts - (guess.value - frame.centre)) * freedom * freedom;
	guess.rows_unit = ROWS_UNIT * sqrt(guess.rows * frame.rows);
	guess.spread = guess.deviation + LEAST_SPREAD * frame.scale;
	return guess;
}

static float
rarity(Frame frame, double rows)
{
	return logf((float) (frame.rows / (rows + LEAST_ROWS))) / SHARE_LOG_UNIT;
}

/* Keeps an outlier's range from swamping the other inputs. */
static float
shift(Frame frame, double value)
{
	double deviations = (value - frame.centre) / frame.scale;

	return (float) (deviations / sqrt(1 + fabs(deviations)));
}

void
coding_describe(const Sketch *sketch, Frame frame, const RangeQuery *query, float *inputs)
{
	Guess guess = guess_at(frame, query);
	float *of_rows = inputs + coding_place_inputs(sketch);
	float *of_values = of_rows + sketch->ncolumns + 2;

	for (const Span *span = query->spans; span < query->spans + query->nspans; span++)
		of_rows[span->column] = rarity(frame, span->moments.rows);
	of_rows[sketch->ncolumns] = rarity(frame, guess.rows) - 1;
	of_rows[sketch->ncolumns + 1] = (float) (query->nspans - 2) / 2;
	if (!sketch_has_values(sketch))
		return;
	for (const Span *span = query->spans; span < query->spans + query->nspans; span++)
		of_values[span->column] = shift(frame, span->moments.mean);
	of_values[sketch->ncolumns] = shift(frame, guess.value);
	of_values[sketch->ncolumns + 1] = (float) LESSER(guess.deviation / frame.scale, 2) - 1;
}

/* Weights follow what an output's error adds to the answer's, so the loss is the answer's own. */
void
coding_encode(const Sketch *sketch, Frame frame, const RangeQuery *query, Result result,
			  float *targets)
{
	Guess guess = guess_at(frame, query);
	double wanted[MAX_OUTPUTS] = {
		log((result.rows + LEAST_ROWS) / (guess.rows + LEAST_ROWS)) / ROWS_LOG_UNIT,
		result.rows > 0 ? (result.value - guess.value) / guess.spread : 0,
		result.rows > 1 ? (result.deviation - guess.deviation) / guess.spread : 0};
	double spread = guess.spread / frame.scale;
	double weights[MAX_OUTPUTS] = {LOG_ROWS_WEIGHT, result.rows > 0 ? spread : 0,
								   result.rows > 1 ? spread : 0};

	if (adds_up(sketch))
	{
		double size = hypot(frame.centre, frame.scale);

		wanted[OUTPUT_ROWS] = (result.rows - guess.rows) / guess.rows_unit;
		weights[OUTPUT_ROWS] = guess.rows_unit / frame.rows;
		weights[OUTPUT_VALUE] *=
			weights[OUTPUT_ROWS] * result.rows / guess.rows_unit * frame.scale / size;
	}
	if (sketch->specialty.aggregate == AGGREGATE_STDDEV)
		weights[OUTPUT_VALUE] /= 4;
	for (int output = 0; output < MAX_OUTPUTS && output < coding_outputs(sketch); output++)
	{
		*targets++ = (float) wanted[output];
		*targets++ = (float) weights[output];
	}
}

Result
coding_decode(const Sketch *sketch, Frame frame, const RangeQuery *query, const float *outputs)
{
	Guess guess = guess_at(frame, query);
	double rows = adds_up(sketch) ? guess.rows + outputs[OUTPUT_ROWS] * guess.rows_unit
								  : (guess.rows + LEAST_ROWS) *
											exp((double) outputs[OUTPUT_ROWS] * ROWS_LOG_UNIT) -
										LEAST_ROWS;

	return (Result){fmin(fmax(rows, fmax(guess.least_rows, 0)), guess.most_rows),
					guess.value + outputs[OUTPUT_VALUE] * guess.spread,
					fmax(guess.deviation + outputs[OUTPUT_DEVIATION] * guess.spread, 0)};
}
