#include "models/mdn/answers.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/mdn/density.h"

#define RAKING_ROUNDS 6
#define REMEMBERED_COMBINATIONS 1024
#define SHARES_PER_CHECK (1 << 20)

/* The combinations that pass a box's filters on the categories, and the share of each that does. */
typedef struct Selection
{
	uint32_t count;
	uint32_t *numbers;
	float *weights;
} Selection;

/* The part of a slot's rows that a question takes, for one label of a key on the measure. */
typedef struct Share
{
	int slot;
	size_t offset; /* that the label adds to the group's index */
	double rows;
	double sum;
	double sum_squares;
} Share;

/* Scales one combination's masses by slot, and then to add up to `rows`. */
VECTORIZED static void
rake_combination(float *restrict masses, const float *restrict scales, int nslots, float rows,
				 double *restrict totals)
{
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (int slot = 0; slot < nslots; slot++)
	{
		masses[slot] *= scales[slot];
		sum += masses[slot];
	}

	float scale = sum > 0 ? rows / sum : 0;

	for (int slot = 0; slot < nslots; slot++)
	{
		masses[slot] *= scale;
		totals[slot] += masses[slot];
	}
}

/*
 * Both margins of the masses are known exactly, so they are fitted to them in turn.  That empties
 * the slots of deleted values, and takes back what a sharp peak spills on its neighbours.
 */
static void
rake(const Mdn *mdn, const Column *measure)
{
	const Frequencies *frequencies = &mdn->frequencies;
	int nslots = mdn->density.slots.count;
	double wanted[MAX_SLOTS];
	float scales[MAX_SLOTS];

	slots_count_rows(&mdn->density.slots, measure, wanted);
	for (int slot = 0; slot < nslots; slot++)
		scales[slot] = wanted[slot] > 0 ? 1 : 0;
	for (int round = 0; round < RAKING_ROUNDS; round++)
	{
		double totals[MAX_SLOTS] = {0};

		for (int64_t i = 0; i < frequencies->combinations.count; i++)
			rake_combination(mdn->masses + i * nslots, scales, nslots,
							 (float) frequencies->counts[i], totals);
		for (int slot = 0; slot < nslots; slot++)
			scales[slot] = totals[slot] > 0 ? (float) (wanted[slot] / totals[slot]) : 0;
		host_check(frequencies->host);
	}
}

void
mdn_integrate(Model *model)
{
	Mdn *mdn = model->state;
	const Rows *combinations = &mdn->frequencies.combinations;
	int measure = mdn->density.measure;
	size_t nslots = (size_t) mdn->density.slots.count;

	mdn->masses = host_grow(model->host, mdn->masses, 0, (size_t) combinations->count,
							nslots * sizeof(float));
	density_predict(model->host, &mdn->density, combinations, mdn->masses);
	for (int64_t i = 0; i < combinations->count; i++)
		if (rows_at(combinations, i)[measure] == NULL_CODE)
		{
			memset(mdn->masses + i * nslots, 0, nslots * sizeof(float));
			mdn->masses[i * nslots + NULL_SLOT] = 1;
		}
	rake(mdn, &model->encoding->columns[measure]);
}

static float *
code_weights(Host *scratch, const Model *model, const Box *box, int column)
{
	return filter_new_weights(scratch, box_filter(box, column),
							  model->encoding->columns[column].ncodes);
}

static Selection
select_combinations(Host *scratch, const Model *model, const Box *box)
{
	const Mdn *mdn = model->state;
	const Rows *combinations = &mdn->frequencies.combinations;
	Selection selection = {(uint32_t) combinations->count,
						   HOST_ARRAY(scratch, uint32_t, combinations->count),
						   HOST_ARRAY(scratch, float, combinations->count)};

	for (uint32_t i = 0; i < selection.count; i++)
	{
		selection.numbers[i] = i;
		selection.weights[i] = 1;
	}
	for (int f = 0; f < box->nfilters; f++)
	{
		int column = box->filters[f].column;
		uint32_t kept = 0;

		if (column == mdn->density.measure)
			continue;

		/* During an update the frequency table may be ahead of the encoding that is asked about. */
		Code ncodes = (Code) mdn->density.inputs[column].tokens;
		const float *weights = code_weights(scratch, model, box, column);

		for (uint32_t i = 0; i < selection.count; i++)
		{
			Code code = rows_at(combinations, selection.numbers[i])[column];
			float weight = code < ncodes ? weights[code] : 0;

			selection.numbers[kept] = selection.numbers[i];
			selection.weights[kept] = selection.weights[i] * weight;
			kept += weight > 0;
		}
		selection.count = kept;
	}
	return selection;
}

/*
 * What the keys on the measure, or else the keys on the categories, add to a group's index.  False
 * if one drops the row.
 */
static bool
find_offset(const Question *question, int measure, bool of_measure, const Code *row, size_t *offset)
{
	*offset = 0;
	for (const Key *key = question->keys; key < question->keys + question->nkeys; key++)
	{
		uint32_t label = 0;

		if ((key->column == measure) == of_measure)
			label = key->labels[row[of_measure ? 0 : key->column]];
		if (label == NO_LABEL)
			return false;
		*offset = *offset * key->nlabels + label;
	}
	return true;
}

/* Returns how many shares it wrote: at most one a code. */
static Code
list_shares(Host *scratch, const Model *model, const Question *question, Share *shares)
{
	const Density *density = &((const Mdn *) model->state)->density;
	const Column *column = &model->encoding->columns[density->measure];
	const float *weights = code_weights(scratch, model, question->box, density->measure);
	double slot_rows[MAX_SLOTS];
	Share *last = NULL;
	size_t offset;

	slots_count_rows(&density->slots, column, slot_rows);
	for (Code code = 0; code < column->ncodes; code++)
	{
		int slot = density->slots.of_code[code];
		double rows = weights[code] * (double) column->counts[code];

		if (rows <= 0 || !find_offset(question, density->measure, true, &code, &offset))
			continue;
		if (last == NULL || last->slot != slot || last->offset != offset)
		{
			last = last == NULL ? shares : last + 1;
			*last = (Share){slot, offset};
		}

		double mean = question->measure == density->measure ? question->means[code] : 0;

		rows /= slot_rows[slot];
		last->rows += rows;
		last->sum += rows * mean;
		last->sum_squares += rows * mean * mean;
	}
	return last == NULL ? 0 : (Code) (last - shares) + 1;
}

VECTORIZED static void
add_masses(double *restrict totals, const float *restrict masses, int nslots, double weight)
{
	for (int slot = 0; slot < nslots; slot++)
		totals[slot] += weight * masses[slot];
}

/* Combinations that go to the same groups in the same way, added up by slot. */
typedef struct Run
{
	size_t offset;
	double number; /* of the category that the question measures, or 0 */
	double totals[MAX_SLOTS];
} Run;

static void
share_out(const Run *run, const Share *shares, Code nshares, Partial *groups)
{
	for (const Share *share = shares; share < shares + nshares; share++)
	{
		Partial *group = &groups[run->offset + share->offset];
		double total = run->totals[share->slot];
		double rows = total * share->rows;

		group->rows += rows;
		group->sum += total * share->sum + rows * run->number;
		group->sum_squares += total * share->sum_squares + rows * run->number * run->number;
	}
}

void
mdn_tabulate(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	const Mdn *mdn = model->state;
	int measure = mdn->density.measure;
	int nslots = mdn->density.slots.count;
	bool measures_category = question->measure != NO_MEASURE && question->measure != measure;
	Selection selection = select_combinations(scratch, model, question->box);
	Share *shares = HOST_ARRAY(scratch, Share, mdn->density.slots.ncodes);
	Code nshares = list_shares(scratch, model, question, shares);
	uint32_t per_check = SHARES_PER_CHECK / (nshares + MAX_SLOTS) + 1;
	Run run = {0};

	for (uint32_t i = 0; i < selection.count; i++)
	{
		size_t number = selection.numbers[i];
		const Code *row = rows_at(&mdn->frequencies.combinations, (int64_t) number);
		double mean = measures_category ? question->means[row[question->measure]] : 0;
		size_t offset;

		if (i % per_check == per_check - 1)
			host_check(scratch);
		if (!find_offset(question, measure, false, row, &offset))
			continue;
		if (offset != run.offset || mean != run.number)
		{
			share_out(&run, shares, nshares, groups);
			run = (Run){offset, mean};
		}
		add_masses(run.totals, mdn->masses + number * nslots, nslots, selection.weights[i]);
	}
	share_out(&run, shares, nshares, groups);
}

/* The network cannot tell the codes of a slot apart, so they share its probability evenly. */
static void
count_slot_codes(const Slots *slots, double *ncodes)
{
	for (Code code = 0; code < slots->ncodes; code++)
		ncodes[slots->of_code[code]]++;
}

double
mdn_belief(Host *scratch, const Model *model, const Box *box)
{
	const Mdn *mdn = model->state;
	const Density *density = &mdn->density;
	const Slots *slots = &density->slots;
	const float *weights = code_weights(scratch, model, box, density->measure);
	Selection selection = select_combinations(scratch, model, box);
	double ncodes[MAX_SLOTS] = {0};
	double totals[MAX_SLOTS] = {0};
	float masses[MAX_SLOTS];
	double passing = 0;
	double all = 0;

	for (uint32_t i = 0; i < selection.count; i++)
	{
		Code *row = rows_at(&mdn->frequencies.combinations, selection.numbers[i]);
		double rows = selection.weights[i] * (double) mdn->frequencies.counts[selection.numbers[i]];

		if (row[density->measure] == NULL_CODE)
			totals[NULL_SLOT] += rows;
		else
		{
			density_predict(scratch, density, &(Rows){row, 1, density->ncolumns}, masses);
			add_masses(totals, masses, slots->count, rows);
		}
	}
	count_slot_codes(slots, ncodes);
	for (Code code = 0; code < slots->ncodes; code++)
		passing += weights[code] * totals[slots->of_code[code]] / ncodes[slots->of_code[code]];
	for (int64_t i = 0; i < mdn->frequencies.combinations.count; i++)
		all += (double) mdn->frequencies.counts[i];
	return fmin(passing / fmax(all, 1), 1);
}

typedef struct MdnScorer
{
	Scorer scorer;
	double ncodes[MAX_SLOTS];
	bool has_erased[MAX_SLOTS]; /* so a value without a code may be one that it learnt */
	Frequencies met;
	uint32_t npredicted; /* of those combinations */
	float *masses;       /* [REMEMBERED_COMBINATIONS][slots] */
} MdnScorer;

/* Tables repeat their combinations, so the network runs once for each. */
static const float *
masses_given(MdnScorer *own, Host *scratch, const Density *density, const Code *row)
{
	const Rows *met = &own->met.combinations;
	size_t nslots = (size_t) density->slots.count;

	if (met->count == REMEMBERED_COMBINATIONS)
	{
		frequencies_clear(&own->met);
		own->npredicted = 0;
	}

	uint32_t number = frequencies_add(&own->met, row, 0);

	for (; own->npredicted <= number; own->npredicted++)
		density_predict(scratch, density, &(Rows){rows_at(met, own->npredicted), 1, met->ncolumns},
						own->masses + own->npredicted * nslots);
	return own->masses + number * nslots;
}

static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	MdnScorer *own = (MdnScorer *) scorer;
	const Model *model = scorer->model;
	const Density *density = &((const Mdn *) model->state)->density;
	const Column *column = &model->encoding->columns[density->measure];
	Slots slots = slots_extend(scratch, &density->slots, &known->columns[density->measure]);
	double unseen = UNSEEN_ROWS / ((double) model->encoding->rows + 1);
	double null = fmax((double) column->counts[NULL_CODE] / UNSEEN_ROWS, 1) * unseen;

	for (int64_t i = 0; i < rows->count; i++)
	{
		const Code *row = rows_at(rows, i);
		Code code = row[density->measure];
		int slot = slots.of_code[code];

		if (code == NULL_CODE)
			logs[i] = log(null);
		else if (code >= column->ncodes && !own->has_erased[slot])
			logs[i] = log(unseen);
		else
			logs[i] = log(masses_given(own, scratch, density, row)[slot] / own->ncodes[slot]);
	}
}

Scorer *
mdn_scorer(Host *host, const Model *model)
{
	const Density *density = &((const Mdn *) model->state)->density;
	const Column *column = &model->encoding->columns[density->measure];
	const Slots *slots = &density->slots;
	MdnScorer *own = HOST_NEW(host, MdnScorer);

	own->scorer = (Scorer){score, model};
	own->met = frequencies_start(host, model->encoding->ncolumns, density->measure);
	frequencies_reserve(&own->met, REMEMBERED_COMBINATIONS);
	own->masses = host_array(host, REMEMBERED_COMBINATIONS, slots->count * sizeof(float));
	count_slot_codes(slots, own->ncodes);
	for (Code code = 0; code < column->ncodes; code++)
		own->has_erased[slots->of_code[code]] |= column->entries[code].kind == ENTRY_ERASED;
	return &own->scorer;
}
