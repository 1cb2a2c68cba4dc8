#include "postgres.h"

#include "pg/planner/clauses.h"
#include "pg/planner/match.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "pg/planner/report.h"

/* A candidate, and the parts that the query's tables could play in it. */
typedef struct Casting
{
	Candidate candidate;
	List *roles;
} Casting;

typedef struct Matcher
{
	PlannerInfo *root;
	const List *rels;
	List *castings;
	Index *linked; /* by range table index: the same for tables that chosen matches connect */
	Relids matched;
} Matcher;

static void
report_unused(const TableModel *model, const char *reason)
{
	report_add((Finding){model->definition->source, NULL, NO_ESTIMATE, NO_ESTIMATE, reason});
}

/* A copy of an expression of the view's table, as the planner would have it for the scan. */
static Node *
for_scan(const void *expression, const RelOptInfo *rel)
{
	Node *copy = eval_const_expressions(NULL, (Node *) expression);

	ChangeVarNodes(copy, 1, (int) rel->relid, 0);
	return copy;
}

/* A class with a constant joins nothing: the planner compares each table with the constant. */
static EquivalenceClass *
find_class(const PlannerInfo *root, const RelOptInfo *rel, const JoinKey *key, Node *expression)
{
	for (int i = -1; (i = bms_next_member(rel->eclass_indexes, i)) >= 0;)
	{
		EquivalenceClass *equals = list_nth(root->eq_classes, i);

		if (!equals->ec_has_const && !equals->ec_broken && equals->ec_collation == key->collation &&
			bms_membership(equals->ec_relids) == BMS_MULTIPLE &&
			find_ec_member_matching_expr(equals, (Expr *) expression, NULL) != NULL &&
			op_in_opfamily(key->equality, linitial_oid(equals->ec_opfamilies)))
			return equals;
	}
	return NULL;
}

static List *
find_classes(PlannerInfo *root, RelOptInfo *rel, const TableModel *model, const KeySide *side)
{
	List *classes = NIL;

	for (const JoinKey *key = side->edge->keys; key < side->edge->keys + side->edge->nkeys; key++)
	{
		Node *expression = for_scan(key->sides[side->side], rel);
		EquivalenceClass *equals = find_class(root, rel, key, expression);
		const char *objection = equals != NULL ? clauses_secrecy(root, rel, expression) : NULL;

		if (objection != NULL)
			report_unused(model, objection);
		if (equals == NULL || objection != NULL)
			return NIL;
		classes = lappend(classes, equals);
	}
	return classes;
}

/* The model knows only the rows that pass the view's filter.  False if the scan may want others. */
static bool
take_view_filter(PlannerInfo *root, const TableModel *model, Role *role)
{
	const JoinTable *table = &model->shape->join->tables[role->table];
	ListCell *cell;

	role->clauses = role->rel->baserestrictinfo;
	if (table->filters == NIL)
		return true;

	List *filters = (List *) for_scan(table->filters, role->rel);
	const char *objection = clauses_secrecy(root, role->rel, (Node *) filters);

	if (objection == NULL && !predicate_implied_by(filters, role->clauses, false))
		objection = psprintf("the query does not imply the view's filter on \"%s\"", table->alias);
	if (objection != NULL)
	{
		report_unused(model, objection);
		return false;
	}
	role->clauses = NIL;
	foreach(cell, role->rel->baserestrictinfo)
		if (!predicate_implied_by(list_make1(lfirst_node(RestrictInfo, cell)->clause), filters,
								  false))
			role->clauses = lappend(role->clauses, lfirst(cell));
	return true;
}

static int
count_covered(const Role *role, const Shape *part)
{
	Bitmapset *read = NULL;
	int covered = 0;
	ListCell *cell;

	foreach(cell, role->clauses)
		pull_varattnos((Node *) lfirst_node(RestrictInfo, cell)->clause, role->rel->relid, &read);
	for (int i = 0; i < part->ncolumns; i++)
		covered += bms_is_member(bms_next_member(part->columns[i].attnums, -1) -
									 FirstLowInvalidHeapAttributeNumber,
								 read);
	return covered;
}

/* NULL if the scan has neither a key nor a filter that the model knows. */
static Role *
try_role(PlannerInfo *root, const Candidate *candidate, RelOptInfo *rel, int table)
{
	const SharedKeys *keys = candidate->keys;
	Role *role = palloc(sizeof(Role));
	bool joins = false;

	*role = (Role){rel, table, .classes = (List **) palloc0(keys->nsides * sizeof(List *))};
	if (!take_view_filter(root, candidate->model, role))
		return NULL;
	role->covered = count_covered(role, &candidate->model->shape->parts[table]);
	for (int i = 0; i < keys->nsides; i++)
		if (keys->sides[i].table == table)
		{
			role->classes[i] = find_classes(root, rel, candidate->model, &keys->sides[i]);
			joins |= role->classes[i] != NIL;
		}
	return joins || role->covered > 0 ? role : NULL;
}

/* An older snapshot may see a version from before the view was replaced. */
static bool
has_subjoins_for_view(const Candidate *candidate)
{
	const Subjoins *subjoins = candidate->published->subjoins;
	const Shape *shape = candidate->model->shape;
	const SharedKeys *keys = candidate->keys;
	bool fits = subjoins != NULL && subjoins->ntables == shape->join->ntables &&
				subjoins->ncouplings == keys->nsides;

	for (int i = 0; fits && i < subjoins->ntables; i++)
		fits = subjoins->tables[i].model.encoding->ncolumns == Max(shape->parts[i].ncolumns, 1);
	for (int i = 0; fits && i < keys->nsides; i++)
		fits = subjoins->couplings[i].table == keys->sides[i].table &&
			   subjoins->couplings[i].key == keys->sides[i].key;
	return fits;
}

static void
cast_model(Matcher *matcher, const TableModel *model)
{
	const ViewJoin *join = model->shape->join;
	Casting *casting = palloc(sizeof(Casting));
	Refusal refusal = {.message =
						   "the model has no summary of the view's tables: max_size is too small"};
	ListCell *cell;

	*casting = (Casting){{model, NULL, join_shared_keys(join)}};
	foreach(cell, matcher->rels)
		for (int table = 0; table < join->ntables; table++)
		{
			RelOptInfo *rel = lfirst(cell);
			Role *role =
				join->tables[table].table == matcher->root->simple_rte_array[rel->relid]->relid
					? try_role(matcher->root, &casting->candidate, rel, table)
					: NULL;

			if (role != NULL)
				casting->roles = lappend(casting->roles, role);
		}
	if (casting->roles == NIL)
		return;
	casting->candidate.published = cache_published(model, &refusal);
	if (casting->candidate.published == NULL || !has_subjoins_for_view(&casting->candidate))
	{
		report_unused(model, refusal.message);
		return;
	}
	foreach(cell, casting->roles)
	{
		int table = ((Role *) lfirst(cell))->table;
		const char *objection = casting->candidate.published->parts[table].objection;

		if (objection == NULL)
			continue;
		report_unused(model, psprintf("for \"%s\", model \"%s\" %s", join->tables[table].alias,
									  model->definition->name, objection));
		casting->roles = foreach_delete_current(casting->roles, cell);
	}
	matcher->castings = lappend(matcher->castings, casting);
}

static void
cast_view(Matcher *matcher, Oid view)
{
	const TableModels *models = cache_view_models(view);
	ListCell *cell;

	if (models == NULL)
	{
		report_add((Finding){view, NULL, NO_ESTIMATE, NO_ESTIMATE,
							 "the view or one of its tables is locked"});
		return;
	}
	foreach(cell, models->models)
	{
		const TableModel *model = lfirst(cell);

		if (model->shape != NULL && model->shape->join != NULL &&
			model_kind_plans_joins(model->definition->kind))
			cast_model(matcher, model);
	}
}

/* An equality across the edge of a semi-join or an outer join does not multiply rows. */
static bool
are_joined_plainly(const PlannerInfo *root, const RelOptInfo *a, const RelOptInfo *b)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		const Bitmapset *inner = lfirst_node(SpecialJoinInfo, cell)->syn_righthand;

		if (bms_is_member((int) a->relid, inner) != bms_is_member((int) b->relid, inner))
			return false;
	}
	return true;
}

static bool
is_connected(const Matcher *matcher, const Match *match, const RelOptInfo *rel)
{
	for (int i = 0; i < match->nscans; i++)
		if (matcher->linked[match->roles[i]->rel->relid] == matcher->linked[rel->relid])
			return true;
	return false;
}

static bool
are_same_classes(const List *a, const List *b)
{
	for (int i = 0; i < list_length(a) && list_length(a) == list_length(b); i++)
		if (list_nth(a, i) != list_nth(b, i))
			return false;
	return list_length(a) == list_length(b);
}

/* A sample of a table joined to itself finds each row's own key far too often. */
static bool
may_take_side(const Match *match, const Junction *junction, int side)
{
	const Candidate *candidate = match->candidate;

	if (candidate->published->subjoins->tables[candidate->keys->sides[side].table].scale == 1)
		return true;
	for (int i = 0; i < match->nscans; i++)
		if ((junction->scans >> i & 1) && junction->sides[i] == side)
			return false;
	return true;
}

static void
fill_side(const Matcher *matcher, const List *roles, Match *match, Junction *junction, int side)
{
	const RelOptInfo *first = match->roles[__builtin_ctz(junction->scans)]->rel;
	ListCell *cell;

	foreach(cell, roles)
	{
		const Role *role = lfirst(cell);

		if (match->nscans == MAX_QUERY_SCANS ||
			!are_same_classes(role->classes[side], junction->classes) ||
			is_connected(matcher, match, role->rel) || !may_take_side(match, junction, side) ||
			!are_joined_plainly(matcher->root, role->rel, first))
			continue;
		junction->scans |= (ScanSet) 1 << match->nscans;
		junction->sides[match->nscans] = side;
		match->roles[match->nscans++] = role;
	}
}

/* Adds the tables that the query joins to a scan on one side's key; those of that side last. */
static void
add_junction(const Matcher *matcher, const Casting *casting, Match *match, int scan, int own_side)
{
	const SharedKeys *keys = casting->candidate.keys;
	Junction junction = {match->roles[scan]->classes[own_side], (ScanSet) 1 << scan};

	junction.sides[scan] = own_side;
	for (int step = 1; step <= keys->nsides; step++)
	{
		int side = (own_side + step) % keys->nsides;

		if (keys->sides[side].key == keys->sides[own_side].key)
			fill_side(matcher, casting->roles, match, &junction, side);
	}
	if (junction.scans != (ScanSet) 1 << scan)
		match->junctions = lappend(match->junctions,
								   memcpy(palloc(sizeof(Junction)), &junction, sizeof(Junction)));
}

static Match
grow_match(const Matcher *matcher, const Casting *casting, const Role *seed)
{
	Match match = {&casting->candidate, 1, {seed}};

	for (int scan = 0; scan < match.nscans; scan++)
		for (int side = 0; side < casting->candidate.keys->nsides; side++)
			if (match.roles[scan]->classes[side] != NIL)
				add_junction(matcher, casting, &match, scan, side);
	return match;
}

/* More tables count before more columns.  0 if the match adds nothing to those chosen. */
static int
merit_of(const Matcher *matcher, const Match *match)
{
	int merit = (match->nscans - 1) * (MAX_COLUMNS * MAX_QUERY_SCANS + 1);

	if (match->nscans == 1 && bms_is_member((int) match->roles[0]->rel->relid, matcher->matched))
		return 0;
	for (int i = 0; i < match->nscans; i++)
		merit += match->roles[i]->covered;
	return merit;
}

static Match *
best_match(const Matcher *matcher)
{
	Match *best = palloc(sizeof(Match));
	int most = 0;
	ListCell *casting;
	ListCell *role;

	foreach(casting, matcher->castings)
		foreach(role, ((Casting *) lfirst(casting))->roles)
		{
			Match match = grow_match(matcher, lfirst(casting), lfirst(role));

			CHECK_FOR_INTERRUPTS();
			if (merit_of(matcher, &match) > most)
			{
				most = merit_of(matcher, &match);
				*best = match;
			}
		}
	return most > 0 ? best : NULL;
}

static void
link_tables(Matcher *matcher, const Match *match)
{
	Index kept = matcher->linked[match->roles[0]->rel->relid];

	for (int scan = 0; scan < match->nscans; scan++)
	{
		Index relid = match->roles[scan]->rel->relid;
		Index merged = matcher->linked[relid];

		matcher->matched = bms_add_member(matcher->matched, (int) relid);
		for (int i = 1; i < matcher->root->simple_rel_array_size; i++)
			matcher->linked[i] = matcher->linked[i] == merged ? kept : matcher->linked[i];
	}
}

List *
match_views(PlannerInfo *root, const List *rels)
{
	Matcher matcher = {root, rels, NIL, palloc(root->simple_rel_array_size * sizeof(Index))};
	List *views = NIL;
	List *matches = NIL;
	ListCell *cell;

	foreach(cell, rels)
		views = list_concat_unique_oid(views, scan_views(root, lfirst(cell)));
	list_sort(views, list_oid_cmp);
	foreach(cell, views)
		cast_view(&matcher, lfirst_oid(cell));
	for (int i = 1; i < root->simple_rel_array_size; i++)
		matcher.linked[i] = (Index) i;
	for (Match *match; (match = best_match(&matcher)) != NULL; link_tables(&matcher, match))
		matches = lappend(matches, match);
	return matches;
}
