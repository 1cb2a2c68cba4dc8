#include "models/sketch/profile.h"

#include <math.h>

#include "core/axis.h"
#include "core/numeric.h"
#include "core/placed.h"

#define POSITION_STEPS (1 << 18)

/* Far past any measure that a sketch takes, and far from overflow. */
#define MOST_STORED_MEAN 1e40

/* Chan, Golub and LeVeque 1979. */
Scatter
scatter_merge(Scatter a, Scatter b)
{
	double rows = a.rows + b.rows;

	if (a.rows == 0 || b.rows == 0 || rows == 0)
		return a.rows == 0 ? b : b.rows == 0 ? a : (Scatter){0};

	double gap = b.mean - a.mean;
	double share = b.rows / rows;

	return (Scatter){rows, a.mean + gap * share,
					 a.squares + b.squares + gap * gap * a.rows * share};
}

double
scatter_deviation(Scatter moments)
{
	return moments.rows > 0 && moments.squares > 0 ? sqrt(moments.squares / moments.rows) : 0;
}

uint32_t
codes_in_order(Host *host, const Column *column, Code **codes)
{
	Placed *placed = HOST_ARRAY(host, Placed, column->ncodes);
	uint32_t count = 1;
	bool sorted = true;

	placed[0] = (Placed){NULL_POSITION, NULL_CODE};
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
	{
		const Entry *entry = &column->entries[code];

		if (entry->kind == ENTRY_ERASED)
			continue;
		placed[count].code = code;
		if (column->spec.scale != SCALE_NONE)
			placed[count].position =
				axis_position(entry->kind == ENTRY_BIN ? entry->bin.low : entry->value.number);
		sorted &= placed[count - 1].position <= placed[count].position;
		count++;
	}
	if (!sorted)
		placed_sort(placed, count);
	*codes = HOST_ARRAY(host, Code, count);
	for (uint32_t i = 0; i < count; i++)
		(*codes)[i] = placed[i].code;
	host->release(host, placed);
	return count;
}

static Profile
lay_out(Host *host, const Column *column)
{
	Profile profile = {.ncodes = column->ncodes,
					   .slots = HOST_ARRAY(host, uint32_t, column->ncodes)};
	uint32_t count = codes_in_order(host, column, &profile.codes);

	for (Code code = 0; code < column->ncodes; code++)
		profile.slots[code] = NO_SLOT;
	for (uint32_t i = 0; i < count; i++)
		if (column->counts[profile.codes[i]] > 0)
		{
			profile.slots[profile.codes[i]] = profile.nslots;
			profile.codes[profile.nslots++] = profile.codes[i];
		}
	profile.edges = HOST_ARRAY(host, uint32_t, profile.nslots + 1);
	profile.edges[profile.nslots] = POSITION_STEPS;
	profile.tree = HOST_ARRAY(host, Scatter, 2 * (size_t) profile.nslots);
	return profile;
}

Profile
profile_start(Host *host, const Column *column, double row_weight)
{
	Profile profile = lay_out(host, column);
	double rows = 0;
	double before = 0;

	for (uint32_t slot = 0; slot < profile.nslots; slot++)
		rows += (double) column->counts[profile.codes[slot]];
	for (uint32_t slot = 0; slot < profile.nslots; slot++)
	{
		double position = row_weight * before / rows + (1 - row_weight) * slot / profile.nslots;

		profile.edges[slot] = (uint32_t) (position * POSITION_STEPS);
		before += (double) column->counts[profile.codes[slot]];
	}
	return profile;
}

Profile
profile_follow(Host *host, const Column *column, const Profile *old)
{
	Profile profile = lay_out(host, column);

	for (uint32_t slot = profile.nslots; slot-- > 0;)
	{
		uint32_t was = profile_slot(old, profile.codes[slot]);

		profile.edges[slot] =
			LESSER(was != NO_SLOT ? old->edges[was] : POSITION_STEPS, profile.edges[slot + 1]);
	}
	return profile;
}

float
profile_position(const Profile *profile, uint32_t slot)
{
	return (float) profile->edges[slot] / POSITION_STEPS;
}

double
profile_middle(const Profile *profile, uint32_t slot)
{
	return (profile->edges[slot] + profile->edges[slot + 1]) / (2.0 * POSITION_STEPS);
}

void
profile_finish(Profile *profile)
{
	for (size_t node = profile->nslots; node-- > 1;)
		profile->tree[node] = scatter_merge(profile->tree[2 * node], profile->tree[2 * node + 1]);
}

Scatter
profile_between(const Profile *profile, uint32_t first, uint32_t end)
{
	Scatter left = {0};
	Scatter right = {0};

	for (first += profile->nslots, end += profile->nslots; first < end; first /= 2, end /= 2)
	{
		if (first % 2 == 1)
			left = scatter_merge(left, profile->tree[first++]);
		if (end % 2 == 1)
			right = scatter_merge(right, profile->tree[--end]);
	}
	return scatter_merge(left, right);
}

void
profile_save(const Profile *profile, const Column *column, bool has_values, Writer *writer)
{
	for (uint32_t slot = 0; slot < profile->nslots; slot++)
	{
		const Scatter *moments = profile_at(profile, slot);
		float deviation = (float) scatter_deviation(*moments);

		write_varint(writer, profile->edges[slot] - (slot > 0 ? profile->edges[slot - 1] : 0));
		write_varint(writer, column->counts[profile->codes[slot]] - (int64_t) moments->rows);
		if (has_values && moments->rows > 0)
			write_double(writer, moments->mean);
		if (has_values && moments->rows > 1)
			write_array(writer, &deviation, 1, sizeof(float));
	}
}

bool
profile_load(Profile *profile, Host *host, const Column *column, bool has_values, Reader *reader)
{
	uint32_t edge = 0;

	*profile = lay_out(host, column);
	for (uint32_t slot = 0; slot < profile->nslots; slot++)
	{
		Scatter *moments = profile_at(profile, slot);
		uint64_t rows = column->counts[profile->codes[slot]];
		float deviation = 0;

		profile->edges[slot] = edge += (uint32_t) read_varint(reader, POSITION_STEPS - edge);
		moments->rows = (double) (rows - read_varint(reader, rows));
		if (has_values && moments->rows > 0)
			moments->mean = read_double(reader);
		if (has_values && moments->rows > 1)
			read_array(reader, &deviation, 1, sizeof(float));
		if (!(fabs(moments->mean) <= MOST_STORED_MEAN) || !isfinite(deviation))
			return false;
		moments->squares = moments->rows * deviation * deviation;
	}
	profile_finish(profile);
	return !reader->damaged;
}
