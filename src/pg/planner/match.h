/*
 * Finds the parts of modelled views among a query's tables.
 *
 * It goes by the planner's classes of equal expressions, so spelling and order do not matter, and
 * two tables that share a key meet without the one that the view joins them to.
 */
#ifndef UNLEARN_PG_MATCH_H
#define UNLEARN_PG_MATCH_H

#include "models/subjoin/query.h"
#include "pg/answers/cache.h"
#include "pg/planner/scan.h"
#include "pg/view/keys.h"

/* A view's model that plans may rest on. */
typedef struct Candidate
{
	const TableModel *model;
	const Published *published;
	const SharedKeys *keys;
} Candidate;

/* A table of the query in the role of one of a view's. */
typedef struct Role
{
	RelOptInfo *rel;
	int table;
	List *clauses;  /* its restrictions, without those that follow from the view's filter */
	int covered;    /* columns that they read and the model has */
	List **classes; /* by side of a key: an EquivalenceClass for each expression, or NIL */
} Role;

/* Scans that the query joins on one of the view's keys. */
typedef struct Junction
{
	List *classes;
	ScanSet scans;
	int sides[MAX_QUERY_SCANS]; /* of those scans */
} Junction;

typedef struct Match
{
	const Candidate *candidate;
	int nscans;
	const Role *roles[MAX_QUERY_SCANS];
	List *junctions;
} Match;

/*
 * The largest Matches first.  No junctions form a cycle, even across matches, and a match of one
 * scan is that scan's only one.  `rels` may have models.  May raise errors.
 */
extern List *match_views(PlannerInfo *root, const List *rels);

#endif
