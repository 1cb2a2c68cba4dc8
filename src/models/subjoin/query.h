/*
 * One query's joins over a summary: its scans, and the junctions at which it equates their keys.
 *
 * Scans and junctions must form a tree.  A table may be scanned several times, and a junction needs
 * no more than two of the tables that share its key.
 */
#ifndef UNLEARN_MODELS_SUBJOIN_QUERY_H
#define UNLEARN_MODELS_SUBJOIN_QUERY_H

#include "models/subjoin/subjoin.h"

#define MAX_QUERY_SCANS 32

/* A bit for each scan */
typedef uint32_t ScanSet;

typedef struct JoinQuery JoinQuery;

/* Later calls take memory from `host` too. */
extern JoinQuery *join_query_create(Host *host, const Subjoins *subjoins);

/* Adds the next scan, and returns the rows that pass its filter, which may be NULL. */
extern double join_query_scan(JoinQuery *query, int table, const Filter *filter);

/* Junctions are numbered from 0, and are fewer than the scans. */
extern void join_query_attach(JoinQuery *query, int scan, int coupling, int junction);

/*
 * The share of all combinations of the scans' passing rows that meet at the junctions.  Negative if
 * the query has had its fill of work, as one with thousands of parts may.
 */
extern double join_query_selectivity(JoinQuery *query, ScanSet scans);

#endif
