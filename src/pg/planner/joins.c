#include "postgres.h"

#include "pg/planner/joins.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/hsearch.h"

#include "pg/base/arena.h"
#include "pg/planner/clauses.h"
#include "pg/planner/match.h"
#include "pg/planner/report.h"

/* A sample, or a join of samples, with this many rows weighs as much as PostgreSQL's estimate. */
#define TELLING_SAMPLED_ROWS 3

typedef struct Asked
{
	const Match *match;
	JoinQuery *query;
} Asked;

/* What is known of a table or join beyond its rounded rows. */
typedef struct Sized
{
	Relids relids;
	double rows; /* NO_ESTIMATE if the rounded ones are all there is */
	double stock_rows;
	bool is_reported;
} Sized;

struct Joins
{
	PlannerInfo *root;
	ScanEstimate **scans;
	List *rels;  /* that a view may read */
	List *asked; /* the matches that have junctions */
	MemoryContext context;
	HTAB *sizes;
	const RelOptInfo *latest; /* the join that was last resized */
};

/* Joins may be built in a context that is soon reset. */
static Sized *
size_of(Joins *joins, const RelOptInfo *rel)
{
	bool found;
	Sized *sized = hash_search(joins->sizes, (const void *) &rel->relids, HASH_ENTER, &found);

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(joins->context);

		*sized = (Sized){bms_copy(rel->relids), NO_ESTIMATE, rel->rows};
		MemoryContextSwitchTo(caller);
	}
	return sized;
}

static double
rows_of(Joins *joins, const RelOptInfo *rel)
{
	double rows = size_of(joins, rel)->rows;

	return rows >= 0 ? rows : rel->rows;
}

/* The fewer sampled rows an estimate rests on, the nearer it is to the most plausible stock one. */
static double
temper(double rows, double stock, double grain)
{
	if (grain == 0)
		return rows;

	double doubt = TELLING_SAMPLED_ROWS * grain;
	double trust = rows / (rows + doubt);

	return pow(rows, trust) * pow(Min(stock, rows + doubt), 1 - trust);
}

/* Adds the scan to the query, and returns it as the view's model would size it. */
static ScanEstimate
ask_scan(PlannerInfo *root, const Asked *asked, const Role *role)
{
	const Published *published = asked->match->candidate->published;
	const TableModel *model = asked->match->candidate->model;
	const PublishedPart *table = &published->parts[role->table];
	ModelView part = table->view;

	part.definition = model->definition;
	part.shape = &model->shape->parts[role->table];

	ScanEstimate scan = {root, role->rel, .source = role->rel->relid};
	Clauses clauses = clauses_sort(&scan, role->clauses);
	Compiled compiled = filter_compile(arena_in(CurrentMemoryContext, NULL), &part,
									   clauses.conditions, (int) role->rel->relid);
	List *taken = clauses_taken(&clauses, &compiled);
	double passing =
		join_query_scan(asked->query, role->table, taken != NIL ? &compiled.filter : NULL);
	const CellTable *cells = &published->subjoins->tables[role->table];
	double all = cell_table_rows(cells);

	if (cells->scale > 1)
		passing = temper(passing, all * clauselist_selectivity(root, taken, 0, JOIN_INNER, NULL),
						 cells->scale);

	/* Pending deletes are taken to be like the other rows; inserts are PostgreSQL's to judge. */
	scan.rows = passing * (1 - (double) table->deleted_rows / all);
	if (table->inserted_rows > 0)
		scan.rows += (double) table->inserted_rows *
					 clauselist_selectivity(root, taken, 0, JOIN_INNER, NULL);
	scan.rows *= clauselist_selectivity(root, clauses.left, 0, JOIN_INNER, NULL);
	scan.reason = clauses.reason;
	if (list_length(clauses.left) < list_length(role->rel->baserestrictinfo))
		scan.model = model->definition->name;
	return scan;
}

/* A table's own model knows it better, and so does PostgreSQL if the scan names its rows. */
static void
size_scan(Joins *joins, const ScanEstimate *viewed)
{
	ScanEstimate *scan = joins->scans[viewed->rel->relid];
	bool is_settled = scan->model != NULL || scan_is_lookup(joins->root, scan->rel);

	if (joins->sizes != NULL)
		size_of(joins, scan->rel)->rows = is_settled ? scan->rows : viewed->rows;
	if (!is_settled && viewed->reason != NULL)
		scan->reason = viewed->reason;
	if (is_settled || viewed->model == NULL || joins->root->simple_rte_array[scan->rel->relid]->inh)
		return;
	scan->model = viewed->model;
	scan->rows = viewed->rows;
	scan->reason = viewed->reason;
}

static void
ask_match(Joins *joins, const Match *match)
{
	Asked *asked = palloc(sizeof(Asked));
	ListCell *cell;

	*asked = (Asked){match, join_query_create(arena_in(joins->context, NULL),
											  match->candidate->published->subjoins)};
	for (int i = 0; i < match->nscans; i++)
	{
		ScanEstimate viewed = ask_scan(joins->root, asked, match->roles[i]);

		size_scan(joins, &viewed);
	}
	foreach(cell, match->junctions)
	{
		const Junction *junction = lfirst(cell);

		for (int i = 0; i < match->nscans; i++)
			if (junction->scans >> i & 1)
				join_query_attach(asked->query, i, junction->sides[i], foreach_current_index(cell));
	}
	if (match->junctions != NIL)
		joins->asked = lappend(joins->asked, asked);
}

static void
ask_views(void *argument)
{
	Joins *joins = argument;
	List *matches = match_views(joins->root, joins->rels);
	HASHCTL table = {.keysize = sizeof(Relids),
					 .entrysize = sizeof(Sized),
					 .hash = bitmap_hash,
					 .match = bitmap_match,
					 .hcxt = joins->context};
	ListCell *cell;

	if (matches != NIL && ((Match *) linitial(matches))->junctions != NIL)
		joins->sizes = hash_create("unlearn joins", 32, &table,
								   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	foreach(cell, matches)
	{
		const Match *match = lfirst(cell);

		if (match->nscans > 1 || joins->scans[match->roles[0]->rel->relid]->model == NULL)
			ask_match(joins, match);
	}
}

/* A lone scan that is settled already, as most in a busy application are, is spared the guard. */
static bool
is_worth_asking(const Joins *joins)
{
	if (list_length(joins->rels) != 1)
		return joins->rels != NIL;

	RelOptInfo *rel = linitial(joins->rels);

	return rel->baserestrictinfo != NIL && joins->scans[rel->relid]->model == NULL &&
		   !scan_is_lookup(joins->root, rel);
}

Joins *
joins_prepare(PlannerInfo *root, ScanEstimate **scans)
{
	Joins joins = {root, scans, .context = CurrentMemoryContext};

	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (scans[i] != NULL && scans[i]->may_be_in_view)
			joins.rels = lappend(joins.rels, scans[i]->rel);
	if (!is_worth_asking(&joins))
		return NULL;

	const char *failure = scan_guarded(ask_views, &joins);

	if (failure != NULL)
		report_add((Finding){InvalidOid, NULL, NO_ESTIMATE, NO_ESTIMATE, failure});
	if (joins.asked == NIL)
		return NULL;

	Joins *kept = memcpy(palloc(sizeof(Joins)), &joins, sizeof(Joins));

	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (scans[i] != NULL && scans[i]->may_be_in_view)
			scans[i]->joins = kept;
		if (scans[i] != NULL && report_is_wanted())
			size_of(kept, scans[i]->rel)->stock_rows = scans[i]->stock_rows;
	}
	return kept;
}

static ScanSet
scans_within(const Match *match, Relids relids)
{
	ScanSet scans = 0;

	for (int i = 0; i < match->nscans; i++)
		scans |= (ScanSet) bms_is_member((int) match->roles[i]->rel->relid, relids) << i;
	return scans;
}

/* The joining of two inputs. */
typedef struct Step
{
	double selectivity; /* of the junctions that span them */
	List *classes;      /* of those junctions, once for each */
	const Match *match; /* the first that has one */
	double grain;       /* the rows that one row of a join of samples stands for; 0 if it is none */
} Step;

/* A lone sample keeps all its partners, but few rows of two samples meet. */
static double
grain_of(const Match *match, ScanSet scans)
{
	double grain = 1;
	int sampled = 0;

	for (int i = 0; i < match->nscans; i++)
	{
		double scale = match->candidate->published->subjoins->tables[match->roles[i]->table].scale;

		if ((scans >> i & 1) && scale > 1)
		{
			grain *= scale;
			sampled++;
		}
	}
	return sampled > 1 ? grain : 0;
}

/* False if a model has no answer. */
static bool
ask_step(const Asked *asked, Relids outer, Relids inner, Step *step)
{
	ScanSet left = scans_within(asked->match, outer);
	ScanSet right = scans_within(asked->match, inner);
	bool spans = false;
	ListCell *cell;

	foreach(cell, asked->match->junctions)
	{
		const Junction *junction = lfirst(cell);

		if ((junction->scans & left) == 0 || (junction->scans & right) == 0)
			continue;
		step->classes = list_concat(step->classes, junction->classes);
		spans = true;
	}
	if (!spans)
		return true;

	double both = join_query_selectivity(asked->query, left | right);
	double first = join_query_selectivity(asked->query, left);
	double second = join_query_selectivity(asked->query, right);

	step->selectivity *= first * second > 0 ? both / (first * second) : 0;
	step->grain = fmax(step->grain, grain_of(asked->match, left | right));
	step->match = step->match != NULL ? step->match : asked->match;
	return both >= 0 && first >= 0 && second >= 0;
}

/* Its match is NULL unless the models know it. */
static Step
find_step(const Joins *joins, Relids outer, Relids inner)
{
	Step step = {1};
	ListCell *cell;

	foreach(cell, joins->asked)
		if (!ask_step(lfirst(cell), outer, inner, &step))
			return (Step){1};
	return step;
}

double
joins_correction(const ScanEstimate *scan, Relids outer, const List *clauses)
{
	if (scan->joins == NULL || bms_is_empty(outer))
		return 1;

	Step step = find_step(scan->joins, outer, scan->rel->relids);
	List *spanned = NIL;
	ListCell *cell;

	foreach(cell, clauses)
		if (list_member_ptr(step.classes, lfirst_node(RestrictInfo, cell)->parent_ec))
			spanned = lappend(spanned, lfirst(cell));
	if (spanned == NIL || step.grain > 0 || list_length(spanned) != list_length(step.classes))
		return 1;

	double stock =
		clauselist_selectivity(scan->root, spanned, (int) scan->rel->relid, JOIN_INNER, NULL);

	return stock > 0 ? step.selectivity / stock : 1;
}

/*
 * PostgreSQL's selectivity for what the junctions leave.  A class that two of them span, as part of
 * composite keys, has already been applied within an input, and that is taken back.
 */
static double
remaining_selectivity(PlannerInfo *root, const Step *step, const JoinPathExtraData *extra)
{
	List *left = NIL;
	double taken_back = 1;
	ListCell *cell;

	foreach(cell, extra->restrictlist)
	{
		RestrictInfo *clause = lfirst(cell);
		int spans = 0;

		for (int i = 0; i < list_length(step->classes); i++)
			spans += list_nth(step->classes, i) == clause->parent_ec;
		if (spans == 0)
			left = lappend(left, clause);
		else if (spans > 1)
			taken_back *= pow(
				clause_selectivity(root, (Node *) clause, 0, JOIN_INNER, extra->sjinfo), spans - 1);
	}
	return clauselist_selectivity(root, left, 0, JOIN_INNER, extra->sjinfo) /
		   (taken_back > 0 ? taken_back : 1);
}

static double
stock_rows(Joins *joins, RelOptInfo join, RelOptInfo outer, RelOptInfo inner,
		   const JoinPathExtraData *extra)
{
	outer.rows = size_of(joins, &outer)->stock_rows;
	inner.rows = size_of(joins, &inner)->stock_rows;
	set_joinrel_size_estimates(joins->root, &join, &outer, &inner, extra->sjinfo,
							   extra->restrictlist);
	return join.rows;
}

static void
report_join(const PlannerInfo *root, const Match *match, Sized *sized)
{
	const Definition *definition = match->candidate->model->definition;
	const char *separator = "join of ";
	StringInfoData names;

	initStringInfo(&names);
	for (int i = -1; (i = bms_next_member(sized->relids, i)) >= 0;)
		if (root->simple_rel_array[i] != NULL)
		{
			appendStringInfo(&names, "%s%s", separator, root->simple_rte_array[i]->eref->aliasname);
			separator = ", ";
		}
	report_add((Finding){definition->source, definition->name, clamp_row_est(sized->rows),
						 sized->stock_rows, names.data});
	sized->is_reported = true;
}

bool
joins_resize(Joins *joins, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
			 const JoinPathExtraData *extra)
{
	/* PostgreSQL sizes a join once, from its first two inputs, and lists it just before. */
	if (join->reloptkind != RELOPT_JOINREL || join == joins->latest ||
		join != llast(joins->root->join_rel_list))
		return false;
	joins->latest = join;

	Step step = extra->sjinfo->jointype == JOIN_INNER
					? find_step(joins, outer->relids, inner->relids)
					: (Step){1};
	Sized *sized = size_of(joins, join);
	double before = join->rows;

	sized->rows = NO_ESTIMATE;
	if (report_is_wanted())
		sized->stock_rows = stock_rows(joins, *join, *outer, *inner, extra);
	if (step.match == NULL)
		return false;
	sized->rows = rows_of(joins, outer) * rows_of(joins, inner) * step.selectivity *
				  remaining_selectivity(joins->root, &step, extra);
	sized->rows = temper(sized->rows, before, step.grain);
	join->rows = clamp_row_est(sized->rows);
	if (report_is_wanted() && !sized->is_reported)
		report_join(joins->root, step.match, sized);
	return join->rows != before;
}
