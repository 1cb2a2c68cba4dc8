#include "postgres.h"

#include "pg/base/text_list.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/builtins.h"

#define MAX_ITEMS 1000000

List *
text_list_from_array(Datum array)
{
	ArrayType *whole = DatumGetArrayTypeP(array);
	List *texts = NIL;
	Datum *items;
	bool *nulls;
	int count;

	if (ArrayGetNItems(ARR_NDIM(whole), ARR_DIMS(whole)) > MAX_ITEMS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an array that is an argument may have at most %d items", MAX_ITEMS));
	deconstruct_array(whole, TEXTOID, -1, false, TYPALIGN_INT, &items, &nulls, &count);
	for (int i = 0; i < count; i++)
		texts = lappend(texts, nulls[i] ? NULL : TextDatumGetCString(items[i]));
	return texts;
}

Datum
text_list_to_array(const List *texts)
{
	int count = list_length(texts);
	Datum *items = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		items[i] = CStringGetTextDatum(list_nth(texts, i));
	return PointerGetDatum(construct_array(items, count, TEXTOID, -1, false, TYPALIGN_INT));
}

int
text_list_find(const List *texts, const char *text)
{
	for (int i = 0; i < list_length(texts); i++)
		if (strcmp(list_nth(texts, i), text) == 0)
			return i;
	return -1;
}

char *
text_list_join(const List *texts)
{
	StringInfoData joined;

	initStringInfo(&joined);
	for (int i = 0; i < list_length(texts); i++)
		appendStringInfo(&joined, "%s%s", i > 0 ? ", " : "", (char *) list_nth(texts, i));
	return joined.data;
}
