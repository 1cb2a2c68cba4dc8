/*
 * Sums and products along the tree, towards the place where most branches meet.
 *
 * A scan sends a junction its rows for each value of a bucket, and a junction sends a scan the
 * partners of each row of a cell.  A message depends only on the scans behind it, so a query's many
 * parts share a few.  Passing shares are scaled to a mean of 1, which keeps floats in range.
 */
#include "models/subjoin/query.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/tree/estimate.h"

#define MOST_MESSAGES 256
#define MAX_PLACES (2 * MAX_QUERY_SCANS)

/* Fewer passing rows say nothing of where they lie. */
#define LEAST_TELLING_ROWS 1e-3

typedef struct Message
{
	ScanSet behind;
	const float *amounts;
	struct Message *next;
} Message;

/* A scan over cells, or a junction over buckets. */
typedef struct Place
{
	ScanSet own; /* none for a junction */
	uint32_t count;
	const float *sizes; /* rows or values */
	float *shares;      /* that pass; NULL if all do */
	double rows;        /* of a scan's table */
	struct Route *routes;
} Place;

/* One direction of an attachment. */
typedef struct Route
{
	Place *from;
	Place *to;
	const Coupling *coupling;
	ScanSet behind; /* all scans on the side of `from` */
	Message *messages;
	struct Route *next; /* that has the same `to` */
} Route;

struct JoinQuery
{
	Host *host;
	const Subjoins *subjoins;
	int nscans;
	Place places[MAX_PLACES]; /* scans, and from MAX_QUERY_SCANS on junctions */
	int nroutes;
	Route routes[2 * MAX_PLACES];
	bool is_mapped;
	int nmessages;
	float *product; /* for one step at a time */
	float *by_group;
};

JoinQuery *
join_query_create(Host *host, const Subjoins *subjoins)
{
	JoinQuery *query = HOST_NEW(host, JoinQuery);
	uint32_t widest = 0;

	for (int i = 0; i < subjoins->ntables; i++)
		widest = GREATER(widest, subjoins->tables[i].ncells);
	for (int i = 0; i < subjoins->nkeys; i++)
		widest = GREATER(widest, subjoins->keys[i].count);
	query->host = host;
	query->subjoins = subjoins;
	query->product = HOST_ARRAY(host, float, widest);
	query->by_group = HOST_ARRAY(host, float, widest);
	return query;
}

static void
add_box(Host *scratch, Tree *tree, const Box *box, float *shares)
{
	Index *index = index_of(tree);
	Estimate estimate = estimate_box(scratch, index, box);

	for (const uint32_t *block = estimate.live.blocks; *block != NO_BLOCK; block++)
		for (uint32_t lane = *block; lane < *block + BLOCK_LANES && lane <= tree->nsplits; lane++)
			shares[index->cells[lane] - tree->cells] +=
				estimate.passes[lane] * (float) estimate.scale;
}

static VECTORIZED double
dot(const float *a, const float *b, uint32_t count)
{
	double sum = 0;

#pragma omp simd reduction(+ : sum)
	for (uint32_t i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

double
join_query_scan(JoinQuery *query, int table, const Filter *filter)
{
	const CellTable *cells = &query->subjoins->tables[table];
	double all = (double) cells->model.encoding->rows;
	Place *scan = &query->places[query->nscans];

	*scan = (Place){(ScanSet) 1 << query->nscans++, cells->ncells, cells->rows, .rows = all};
	if (filter == NULL)
		return cell_table_rows(cells);

	float *shares = HOST_ARRAY(query->host, float, cells->ncells);

	for (int i = 0; i < filter->nboxes; i++)
		add_box(query->host, cells->model.state, &filter->boxes[i], shares);

	double rows = dot(shares, cells->rows, cells->ncells);

	if (rows >= LEAST_TELLING_ROWS)
	{
		for (uint32_t i = 0; i < cells->ncells; i++)
			shares[i] *= (float) (all / rows);
		scan->shares = shares;
	}
	return rows * cells->scale;
}

static void
add_route(JoinQuery *query, Place *from, Place *to, const Coupling *coupling)
{
	Route *route = &query->routes[query->nroutes++];

	*route = (Route){from, to, coupling, .next = to->routes};
	to->routes = route;
}

void
join_query_attach(JoinQuery *query, int scan, int coupling, int junction)
{
	const Coupling *counts = &query->subjoins->couplings[coupling];
	Place *place = &query->places[MAX_QUERY_SCANS + junction];

	place->count = query->subjoins->keys[counts->key].count;
	place->sizes = query->subjoins->keys[counts->key].values;
	add_route(query, &query->places[scan], place, counts);
	add_route(query, place, &query->places[scan], counts);
}

/* The scans of a set that are linked to a place within the set, other than by way of `skipped`. */
static ScanSet
reach(const Place *place, const Place *skipped, ScanSet scans)
{
	ScanSet found = place->own & scans;

	if (found == place->own)
		for (const Route *route = place->routes; route != NULL; route = route->next)
			if (route->from != skipped)
				found |= reach(route->from, place, scans);
	return found;
}

static VECTORIZED void
multiply(float *restrict product, const float *restrict factors, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		product[i] *= factors[i];
}

static const float *message_along(JoinQuery *query, Route *route, ScanSet scans);

/* The place's shares times all that it gets except from `skipped`; NULL if work has run out. */
static float *
gather(JoinQuery *query, const Place *place, const Place *skipped, ScanSet scans)
{
	const float *factors[MAX_PLACES];
	int count = 0;

	if (place->shares != NULL)
		factors[count++] = place->shares;
	for (Route *route = place->routes; route != NULL; route = route->next)
		if (route->from != skipped && (route->behind & scans) != 0 &&
			(factors[count++] = message_along(query, route, scans)) == NULL)
			return NULL;
	for (uint32_t i = 0; i < place->count; i++)
		query->product[i] = 1;
	while (count > 0)
		multiply(query->product, factors[--count], place->count);
	return query->product;
}

/* Sizes are whole numbers, and where one is 0 so is its amount. */
static VECTORIZED void
divide(float *restrict amounts, const float *restrict sizes, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		amounts[i] /= sizes[i] + (float) (sizes[i] == 0);
}

static void
send_to_junction(const Route *route, const float *product, float *by_group, float *amounts)
{
	const Coupling *coupling = route->coupling;

	memset(by_group, 0, coupling->ngroups * sizeof(float));
	for (uint32_t cell = 0; cell < route->from->count; cell++)
		by_group[coupling->groups[cell]] += product[cell] * route->from->sizes[cell];
	divide(by_group, coupling->group_rows, coupling->ngroups);
	for (uint32_t group = 0; group < coupling->ngroups; group++)
	{
		float each = by_group[group];

		if (each != 0)
			for (uint32_t at = coupling->starts[group]; at < coupling->starts[group + 1]; at++)
				amounts[coupling->buckets[at]] += coupling->rows[at] * each;
	}
	divide(amounts, route->to->sizes, route->to->count);
}

static void
send_to_scan(const Route *route, const float *product, float *by_group, float *amounts)
{
	const Coupling *coupling = route->coupling;

	for (uint32_t group = 0; group < coupling->ngroups; group++)
	{
		float sum = 0;

		for (uint32_t at = coupling->starts[group]; at < coupling->starts[group + 1]; at++)
			sum += coupling->rows[at] * product[coupling->buckets[at]];
		by_group[group] = sum;
	}
	divide(by_group, coupling->group_rows, coupling->ngroups);
	for (uint32_t cell = 0; cell < route->to->count; cell++)
		amounts[cell] = by_group[coupling->groups[cell]];
}

static const float *
message_along(JoinQuery *query, Route *route, ScanSet scans)
{
	for (const Message *known = route->messages; known != NULL; known = known->next)
		if (known->behind == (route->behind & scans))
			return known->amounts;

	const float *product =
		query->nmessages < MOST_MESSAGES ? gather(query, route->from, route->to, scans) : NULL;

	if (product == NULL)
		return NULL;

	Message *message = HOST_NEW(query->host, Message);
	float *amounts = HOST_ARRAY(query->host, float, route->to->count);

	(route->from->own != 0 ? send_to_junction : send_to_scan)(route, product, query->by_group,
															  amounts);
	*message = (Message){route->behind & scans, amounts, route->messages};
	route->messages = message;
	query->nmessages++;
	return amounts;
}

/* Of the places that a connected set touches, the one with most branches in the whole query. */
static const Place *
find_hub(const JoinQuery *query, ScanSet scans)
{
	const Place *hub = NULL;
	int most = 0;

	for (const Place *place = query->places; place < query->places + MAX_PLACES; place++)
	{
		int branches = 0;
		int used = 0;

		for (const Route *route = place->routes; route != NULL; route = route->next)
		{
			branches++;
			used += (route->behind & scans) != 0;
		}
		if (branches > most && (used > 1 || (place->own & scans) != 0))
		{
			hub = place;
			most = branches;
		}
	}
	return hub;
}

static double
connected_selectivity(JoinQuery *query, ScanSet scans)
{
	const Place *hub = find_hub(query, scans);
	const float *product = gather(query, hub, NULL, scans);

	if (product == NULL)
		return -1;

	double share = dot(product, hub->sizes, hub->count);

	for (const Place *scan = query->places; scan < query->places + query->nscans; scan++)
		share /= (scan->own & scans) != 0 ? GREATER(scan->rows, 1) : 1;
	return isfinite(share) ? share : -1;
}

double
join_query_selectivity(JoinQuery *query, ScanSet scans)
{
	double selectivity = 1;

	for (int i = 0; i < query->nroutes && !query->is_mapped; i++)
		query->routes[i].behind = reach(query->routes[i].from, query->routes[i].to, ~(ScanSet) 0);
	query->is_mapped = true;
	while (scans != 0 && selectivity > 0)
	{
		ScanSet part = reach(&query->places[__builtin_ctz(scans)], NULL, scans);

		if ((part & (part - 1)) != 0)
			selectivity *= connected_selectivity(query, part);
		scans &= ~part;
	}
	return selectivity;
}
