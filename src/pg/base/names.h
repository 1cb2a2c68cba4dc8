/* Names that SQL knows things by. */
#ifndef UNLEARN_PG_NAMES_H
#define UNLEARN_PG_NAMES_H

#define EXTENSION_NAME "unlearn"

/* With its schema, and quoted as needed. */
extern char *table_qualified_name(Oid table);

#endif
