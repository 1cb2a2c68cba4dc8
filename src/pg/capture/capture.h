/* The trigger function on modelled tables.  It never fails a write for a model's sake. */
#ifndef UNLEARN_PG_CAPTURE_H
#define UNLEARN_PG_CAPTURE_H

extern void capture_init(void);

/* Has every writer of the table and its partitions look up their models again. */
extern void capture_announce(Oid table);

#endif
