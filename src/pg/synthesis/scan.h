/*
 * Runs unlearn.synthesize in a FROM clause as a plan node.  PostgreSQL's Function Scan would store
 * all n rows before it returned one, in temporary files if need be, even under a LIMIT.
 */
#ifndef UNLEARN_PG_SYNTHESIS_SCAN_H
#define UNLEARN_PG_SYNTHESIS_SCAN_H

extern void synthetic_scan_init(void);

#endif
