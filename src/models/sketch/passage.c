#include "models/sketch/passage.h"

#include "core/numeric.h"
#include "core/value_set.h"

/* Values that no row holds any more make no gap, whether or not the filter lists them. */
static bool
is_one_range(const Profile *profile, const Column *now, const Passage *passage, uint32_t held)
{
	if (passage->filter.positions != NULL)
		return passage->filter.positions->ncuts <= 2;
	for (uint32_t slot = passage->span.first; slot < passage->span.end; slot++)
		held -= now->counts[profile->codes[slot]] > 0;
	return held == 0;
}

/* Returns how many slots pass that rows still hold. */
static uint32_t
find_span(Passage *passage, const Profile *profile, const Column *now, const ColumnFilter *filter)
{
	Span *span = &passage->span;
	uint32_t held = 0;

	*span = passage->core = (Span){filter->column, profile->nslots, 0};
	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
		for (Code code = range->first; code < range->end; code++)
		{
			uint32_t slot = profile_slot(profile, code);

			passage->most_rows += (double) now->counts[code];
			if (slot == NO_SLOT || now->counts[code] <= 0)
				continue;
			held++;
			span_include(span, slot);
			if (!range->partial)
				span_include(&passage->core, slot);
		}
	span->first = LESSER(span->first, span->end);
	if (passage->core.end == 0)
		passage->core = *span;
	return held;
}

static bool
is_trimmed(const Span *span, uint32_t slot)
{
	return slot != NO_SLOT && (slot < span->first || slot >= span->end);
}

static void
add_run(Passage *passage, const Profile *profile, const CodeRange *range, uint32_t first,
		uint32_t end)
{
	Scatter run = profile_between(profile, first, end);
	double shares[CUTS_CHOICES] = {range->partial ? 0 : 1, range->weight, 1};

	for (int cuts = 0; cuts < CUTS_CHOICES; cuts++)
		passage->moments[cuts] =
			scatter_merge(passage->moments[cuts], scatter_scale(run, shares[cuts]));
}

/* Adds up the slots that pass, in runs, and returns how many they are. */
static uint32_t
add_slots(Passage *passage, const Profile *profile, const CodeRange *range)
{
	uint32_t first = 0;
	uint32_t end = 0;
	uint32_t count = 0;

	for (Code code = range->first; code < range->end; code++)
	{
		uint32_t slot = profile_slot(profile, code);

		if (slot == NO_SLOT || is_trimmed(&passage->span, slot))
			continue;
		if (slot != end)
		{
			add_run(passage, profile, range, first, end);
			first = slot;
		}
		end = slot + 1;
		count++;
	}
	add_run(passage, profile, range, first, end);
	return count;
}

static ColumnFilter
trim(Host *scratch, const Profile *profile, const Span *span, ColumnFilter filter)
{
	CodeRange *kept = HOST_ARRAY(scratch, CodeRange, filter.nranges + profile->nslots);
	int count = 0;

	for (const CodeRange *range = filter.ranges; range < filter.ranges + filter.nranges; range++)
		for (Code code = range->first, first = code; code <= range->end; code++)
			if (code == range->end || is_trimmed(span, profile_slot(profile, code)))
			{
				if (first < code)
					kept[count++] = (CodeRange){first, code, range->weight, range->partial};
				first = code + 1;
			}
	filter.ranges = kept;
	filter.nranges = count;
	return filter;
}

Passage
passage_of(Host *scratch, const Pending *pending, const ColumnFilter *filter)
{
	const Profile *profile = &((const Sketch *) pending->model->state)->profiles[filter->column];
	const Column *column = &pending->encoding->columns[filter->column];
	Passage passage = {.filter = *filter};
	uint32_t slots = 0;
	bool cuts_bins = false;
	uint32_t held = find_span(&passage, profile, column, filter);

	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
	{
		slots += add_slots(&passage, profile, range);
		cuts_bins |= range->partial;
	}
	if (pending->count > 0)
		passage.filter = trim(scratch, profile, &passage.span, *filter);
	passage.is_everything = slots == profile->nslots && !cuts_bins;
	passage.is_unknown = column->spec.scale == SCALE_NONE && cuts_bins;
	if (passage.is_unknown)
		passage.objection = "the rare values of a column that it keeps in bins";
	else if (column->spec.scale == SCALE_NONE && held > 1)
		passage.objection = "several values of a column that is not a number or a time";
	else if (held > 1 && !is_one_range(profile, column, &passage, held))
		passage.objection = "a condition that is not a single range";
	return passage;
}
