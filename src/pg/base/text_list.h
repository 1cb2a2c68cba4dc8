/* Lists of C strings: as SQL's text[], and in messages. */
#ifndef UNLEARN_PG_TEXT_LIST_H
#define UNLEARN_PG_TEXT_LIST_H

#include "nodes/pg_list.h"

/* A NULL element becomes a NULL pointer. */
extern List *text_list_from_array(Datum array);
extern Datum text_list_to_array(const List *texts);

/* The index of a text, or -1. */
extern int text_list_find(const List *texts, const char *text);

/* Separated by commas. */
extern char *text_list_join(const List *texts);

/* NULL if the argument is. */
#define TEXT_ARGUMENT(n) (PG_ARGISNULL(n) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(n)))

#endif
