#include "postgres.h"

#include "pg/sources/wrapper.h"

static int64_t
pass_sample(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	RowSource *inner = ((Wrapper *) source)->inner;

	return inner->sample(inner, rows, seed, visit, context);
}

static void
pass_scan(RowSource *source, RowVisitor visit, void *context)
{
	RowSource *inner = ((Wrapper *) source)->inner;

	inner->scan(inner, visit, context);
}

static int
pass_compare(RowSource *source, int column, const Value *a, const Value *b)
{
	RowSource *inner = ((Wrapper *) source)->inner;

	return inner->compare(inner, column, a, b);
}

static void
pass_compile(RowSource *source, Encoding *encoding, const Option *filters, FilterVisitor visit,
			 void *context)
{
	RowSource *inner = ((Wrapper *) source)->inner;

	inner->compile(inner, encoding, filters, visit, context);
}

static void
pass_finish(RowSource *source)
{
	RowSource *inner = ((Wrapper *) source)->inner;

	inner->finish(inner);
}

Wrapper
wrapper_around(RowSource *inner)
{
	return (Wrapper){{.ncolumns = inner->ncolumns,
					  .specs = inner->specs,
					  .sample = pass_sample,
					  .scan = pass_scan,
					  .compare = pass_compare,
					  .compile = pass_compile,
					  .finish = pass_finish},
					 inner};
}
