/* Keeps models in step with DDL on their tables, which must never fail for a model's sake. */
#ifndef UNLEARN_PG_DDL_H
#define UNLEARN_PG_DDL_H

extern void ddl_init(void);

#endif
