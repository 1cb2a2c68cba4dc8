#include "postgres.h"

#include "pg/base/compat.h"
#include "pg/synthesis/synthesize.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

bool
synthesize_order(FunctionCallInfo fcinfo, Oid type, Order *order)
{
	Oid table = get_typ_typrelid(type);

	if (!OidIsValid(table) || get_rel_relkind(table) == RELKIND_COMPOSITE_TYPE)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the template is of type %s, and not a table's row", format_type_be(type)),
				errhint("Pass NULL::table_name."));
	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return false;
	*order = order_from_arguments(fcinfo, 2);
	order->table = order->ask.source = table;
	return true;
}

SQL_FUNCTION(unlearn_synthesize)
{
	FuncCallContext *call;

	if (SRF_IS_FIRSTCALL())
	{
		call = SRF_FIRSTCALL_INIT();

		MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
		Order order;

		if (synthesize_order(fcinfo, type, &order))
		{
			call->user_fctx = generator_open(&order);
			call->max_calls = order.rows;
			call->tuple_desc = lookup_rowtype_tupdesc_copy(type, -1);
		}
		MemoryContextSwitchTo(caller);
	}
	call = SRF_PERCALL_SETUP();
	if (call->call_cntr == call->max_calls)
		SRF_RETURN_DONE(call);

	Generator *generator = call->user_fctx;

	generator_next(generator);

	HeapTuple row =
		heap_form_tuple(call->tuple_desc, generator->draft.values, generator->draft.nulls);

	SRF_RETURN_NEXT(call, HeapTupleGetDatum(row));
}

/* Tells the planner how many rows a call gives.  Being asked also loads the library in time. */
SQL_FUNCTION(unlearn_synthesize_support)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestRows) || request->node == NULL || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);

	const Const *rows = (Const *) estimate_expression_value(
		request->root, lsecond(((FuncExpr *) request->node)->args));

	if (!IsA(rows, Const) || rows->constisnull)
		PG_RETURN_POINTER(NULL);
	request->rows = (double) DatumGetInt64(rows->constvalue);
	PG_RETURN_POINTER(request);
}
