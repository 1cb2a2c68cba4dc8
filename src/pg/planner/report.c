#include "postgres.h"

#include "pg/planner/report.h"

typedef struct Report
{
	MemoryContext context;
	List *findings;
	int depth; /* runs of the planner that are under way */
} Report;

static Report *report;

bool
report_is_wanted(void)
{
	return report != NULL && report->depth <= 1;
}

void
report_nest(int change)
{
	if (report != NULL)
		report->depth += change;
}

static const char *
copy_text(const char *text)
{
	return text != NULL ? pstrdup(text) : NULL;
}

void
report_add(Finding finding)
{
	if (!report_is_wanted())
		return;

	MemoryContext caller = MemoryContextSwitchTo(report->context);
	Finding *copy = palloc(sizeof(Finding));

	*copy = finding;
	copy->model = copy_text(finding.model);
	copy->reason = copy_text(finding.reason);
	report->findings = lappend(report->findings, copy);
	MemoryContextSwitchTo(caller);
}

void
report_approximation(Oid table, const char *model, const char *why_not)
{
	if (report_is_wanted())
		report_add(
			(Finding){table, model, NO_ESTIMATE, NO_ESTIMATE,
					  model != NULL ? "approximated" : psprintf("not approximated: %s", why_not)});
}

List *
report_collect(void (*plan)(void *argument), void *argument)
{
	Report *outer = report;
	Report own = {CurrentMemoryContext};

	report = &own;
	PG_TRY();
	{
		plan(argument);
	}
	PG_FINALLY();
	{
		report = outer;
	}
	PG_END_TRY();
	return own.findings;
}
