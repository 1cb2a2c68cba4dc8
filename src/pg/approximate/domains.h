/*
 * Follows calls of the functions that domains' constraints name.
 *
 * A domain is checked by casts, literals, parameters and variables, often outside any statement
 * that a hook sees, so the function manager is the one place where all of them show.
 */
#ifndef UNLEARN_PG_DOMAINS_H
#define UNLEARN_PG_DOMAINS_H

extern void domains_init(void);

/* Whether such a function is under way.  Known only while unlearn.approximate is on. */
extern bool domain_check_may_be_running(void);

#endif
