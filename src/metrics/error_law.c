#include "metrics/error_law.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "models/model.h"

#define FIT_ROUNDS 12

/* In the fit no squared error counts as more than this many mean ones. */
#define HEAVIEST_SQUARE 16

/* Pulls the power toward 0, as this many trials would at e times the middle size. */
#define POWER_PRIOR 200

/* Pulls each measure's factor toward 1, as this many trials would. */
#define FACTOR_PRIOR 20

/* A factor is below 5, given HEAVIEST_SQUARE and FACTOR_PRIOR, so it fits a byte. */
#define FACTOR_UNIT 50.0

/* Standard errors by which a quantile's rank is raised, since it rests on few trials. */
#define CAUTION 1.3

/* The mean squared error is level * exp(slope * (log(size) - centre)). */
typedef struct Trend
{
	double level;
	double slope;
	double centre;
} Trend;

/* A trial's squared error, in units of the mean one at its size. */
static double
relative_square(Trend trend, const Trial *trial)
{
	double mean = trend.level * exp(trend.slope * (log(trial->size) - trend.centre));

	return fmin(trial->error * trial->error / mean, HEAVIEST_SQUARE);
}

/* A gamma regression by Fisher scoring.  Centred sizes let its two numbers be moved apart. */
static Trend
fit_trend(const Trial *trials, uint32_t count)
{
	const Trial *end = trials + count;
	Trend trend = {.level = 1};

	/* It starts from a geometric mean, which one wild error hardly moves. */
	for (const Trial *trial = trials; trial < end; trial++)
	{
		trend.level *= pow(1 + trial->error * trial->error, 1.0 / count);
		trend.centre += log(trial->size) / count;
	}
	for (int round = 0; round < FIT_ROUNDS; round++)
	{
		double squares = 0;
		double moment = 0;
		double offsets = 0;

		for (const Trial *trial = trials; trial < end; trial++)
		{
			double square = relative_square(trend, trial);
			double offset = log(trial->size) - trend.centre;

			squares += square;
			moment += square * offset;
			offsets += offset * offset;
		}
		if (squares <= 0)
			break;
		trend.level *= squares / count;
		trend.slope +=
			(moment * count / squares - POWER_PRIOR * trend.slope) / (offsets + POWER_PRIOR);
	}
	return trend;
}

/* Sets each measure's factor, raised by so many of its own standard errors. */
static void
fit_factors(ErrorLaw *law, Trend trend, const Trial *trials, double caution)
{
	for (int measure = 0; measure < law->nmeasures; measure++)
	{
		double squares = FACTOR_PRIOR;
		double weight = FACTOR_PRIOR;

		for (const Trial *trial = trials; trial < trials + law->count; trial++)
			if (trial->measure == measure)
			{
				squares += relative_square(trend, trial);
				weight++;
			}
		law->factors[measure] =
			(uint8_t) lrint(FACTOR_UNIT * sqrt(squares / weight) * (1 + caution / sqrt(weight)));
	}
}

static double
scale_at(const ErrorLaw *law, double size, int measure)
{
	bool has_factor = measure != NO_MEASURE && measure < law->nmeasures;

	return pow(size, law->power) * (has_factor ? law->factors[measure] / FACTOR_UNIT : 1);
}

static int
compare_errors(const void *a, const void *b)
{
	return COMPARE(*(const float *) a, *(const float *) b);
}

ErrorLaw
error_law_fit(Host *host, const Trial *trials, uint32_t count, int nmeasures)
{
	Trend trend = fit_trend(trials, count);
	ErrorLaw law = {trend.slope / 2, nmeasures, HOST_ARRAY(host, uint8_t, nmeasures), count,
					HOST_ARRAY(host, float, count)};

	fit_factors(&law, trend, trials, 0);
	for (uint32_t i = 0; i < count; i++)
		law.errors[i] = (float) fmin(
			trials[i].error / scale_at(&law, trials[i].size, trials[i].measure), FLT_MAX);
	qsort(law.errors, count, sizeof(float), compare_errors);

	/* The same trials gave both factors and errors, and so agree better than new ones will. */
	fit_factors(&law, trend, trials, 1);
	return law;
}

double
error_law_quantile(const ErrorLaw *law, double size, int measure, double confidence)
{
	double count = law->count;
	double scale = scale_at(law, size, measure);
	double rank =
		ceil((count + 1) * confidence + CAUTION * sqrt(count * confidence * (1 - confidence)));

	if (rank <= count)
		return scale * law->errors[(uint32_t) rank - 1];

	/* Past the largest error nothing is known, and it widens as Chebyshev's inequality does. */
	return fmax(count > 0 ? scale * law->errors[law->count - 1] : 0, 1) *
		   sqrt(fmax(1 / ((1 - confidence) * (count + 1)), 1));
}

void
error_law_save(const ErrorLaw *law, Writer *writer)
{
	write_double(writer, law->power);
	write_varint(writer, (uint64_t) law->nmeasures);
	write_array(writer, law->factors, (size_t) law->nmeasures, 1);
	write_varint(writer, law->count);
	write_array(writer, law->errors, law->count, sizeof(float));
}

ErrorLaw
error_law_load(Host *host, int most_measures, Reader *reader)
{
	ErrorLaw law = {.power = read_double(reader)};

	law.nmeasures = (int) read_varint(reader, (uint64_t) most_measures);
	law.factors = HOST_ARRAY(host, uint8_t, law.nmeasures);
	read_array(reader, law.factors, (size_t) law.nmeasures, 1);
	law.count = (uint32_t) read_varint(reader, MOST_QUERIES);
	law.errors = HOST_ARRAY(host, float, law.count);
	read_array(reader, law.errors, law.count, sizeof(float));

	/* Written so that NaN fails each test. */
	reader->damaged |= !isfinite(law.power);
	for (uint32_t i = 0; i < law.count; i++)
		reader->damaged |= !(law.errors[i] >= (i > 0 ? law.errors[i - 1] : 0));
	return law;
}
