/*
 * Row counts for every connected part of a join, from a summary of each of its tables.
 *
 * A table's rows are sorted into cells, and the values of a join key into buckets, so that those
 * which lie together have like columns, like partners and about as many of them.  A coupling counts
 * one table's rows by cell and bucket.  No key is kept, so a summary cannot be updated: each
 * version of a model makes its own from the tables.
 */
#ifndef UNLEARN_MODELS_SUBJOIN_H
#define UNLEARN_MODELS_SUBJOIN_H

#include "models/model.h"

#define MAX_SUBJOIN_TABLES 32
#define MAX_COUPLINGS (2 * (MAX_SUBJOIN_TABLES - 1))

#define MOST_SUBJOIN_CELLS 2048

#define NULL_KEY 0

typedef struct CellTable
{
	Model model;  /* a tree, which answers questions but cannot route rows */
	double scale; /* rows of the table for each row of the model: 1 unless it was sampled */
	uint32_t ncells;
	float *rows; /* [ncells] */
} CellTable;

static inline double
cell_table_rows(const CellTable *table)
{
	return (double) table->model.encoding->rows * table->scale;
}

/* A key that two or more tables share. */
typedef struct KeyBuckets
{
	uint32_t count;
	float *values; /* [count] how many different ones each holds */
} KeyBuckets;

/* A sparse matrix.  To keep it small, its lines are groups of cells that were split last. */
typedef struct Coupling
{
	int table;
	int key;
	uint32_t ngroups;
	uint16_t *groups;  /* [the table's ncells] */
	float *group_rows; /* [ngroups], with those whose key is NULL */
	uint32_t *starts;  /* [ngroups + 1] */
	uint16_t *buckets; /* ascending within a group */
	float *rows;
} Coupling;

typedef struct Subjoins
{
	int ntables;
	int nkeys;
	int ncouplings;
	CellTable *tables;
	KeyBuckets *keys;
	Coupling *couplings;
} Subjoins;

typedef struct EncodedTable
{
	Encoding *encoding; /* counts these rows, and lasts as long as the result */
	Rows rows;
	double scale;
} EncodedTable;

/* One table's side of a key. */
typedef struct KeyColumn
{
	int table;
	int key;          /* from 0 */
	uint64_t *hashes; /* by row: the same for equal keys, and NULL_KEY for none */
} KeyColumn;

/* Tables and keys, linked by the columns, form a tree. */
typedef struct JoinRows
{
	int ntables;
	int nkeys;
	int ncolumns;
	EncodedTable *tables;
	KeyColumn *columns;
} JoinRows;

/* Memory that building takes for each row of a table, its codes and hashes included. */
extern size_t subjoins_row_bytes(int ncolumns, int nkeys);

/* `size` is the bytes to aim for.  The couplings are in the order of the key columns. */
extern Subjoins *subjoins_build(Host *host, const JoinRows *input, size_t size);

extern void subjoins_save(const Subjoins *subjoins, Writer *writer);

/* NULL if damaged.  The reader's bytes must last as long as the result. */
extern Subjoins *subjoins_load(Host *host, Reader *reader);

/* For building and loading: fills in what follows from the table's tree, and from ngroups. */
extern void cell_table_measure(Host *host, CellTable *table);
extern void coupling_group(Host *host, Coupling *coupling, const CellTable *table);

#endif
