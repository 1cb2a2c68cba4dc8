/* Saves and loads the summary of a join's tables. */
#include "models/subjoin/subjoin.h"

#include "models/tree/tree.h"

#define MOST_BUCKETS (2 * MOST_SUBJOIN_CELLS)
#define LARGEST_SCALE 1e12

/* An entry is the gap from the last bucket, with a bit for whether a count other than 1 follows. */
static void
save_coupling(const Coupling *coupling, Writer *writer)
{
	writer_section(writer);
	write_varint(writer, (uint64_t) coupling->table);
	write_varint(writer, (uint64_t) coupling->key);
	write_varint(writer, coupling->ngroups - 1);
	for (uint32_t group = 0; group < coupling->ngroups; group++)
		write_varint(writer, coupling->starts[group + 1] - coupling->starts[group]);
	for (uint32_t group = 0; group < coupling->ngroups; group++)
		for (uint32_t at = coupling->starts[group], next = 0; at < coupling->starts[group + 1];
			 at++)
		{
			write_varint(writer, 2 * (coupling->buckets[at] - next) + (coupling->rows[at] != 1));
			if (coupling->rows[at] != 1)
				write_varint(writer, (uint64_t) coupling->rows[at]);
			next = coupling->buckets[at] + 1;
		}
}

void
subjoins_save(const Subjoins *subjoins, Writer *writer)
{
	write_varint(writer, (uint64_t) subjoins->ntables - 1);
	write_varint(writer, (uint64_t) subjoins->nkeys);
	write_varint(writer, (uint64_t) subjoins->ncouplings);
	for (const KeyBuckets *key = subjoins->keys; key < subjoins->keys + subjoins->nkeys; key++)
	{
		write_varint(writer, key->count - 1);
		for (uint32_t i = 0; i < key->count; i++)
			write_varint(writer, (uint64_t) key->values[i]);
	}
	for (int i = 0; i < subjoins->ntables; i++)
	{
		const CellTable *table = &subjoins->tables[i];

		writer_section(writer);
		write_double(writer, table->scale);
		encoding_save(table->model.encoding, writer);
		writer_section(writer);
		tree_kind.save(&table->model, writer);
	}
	for (int i = 0; i < subjoins->ncouplings; i++)
		save_coupling(&subjoins->couplings[i], writer);
}

static bool
load_table(Host *host, CellTable *table, Reader *reader)
{
	table->scale = read_double(reader);
	table->model = (Model){.host = host, .kind = &tree_kind};
	if (!(table->scale >= 1 && table->scale <= LARGEST_SCALE) ||
		(table->model.encoding = encoding_load(host, reader)) == NULL ||
		!tree_kind.load(&table->model, reader))
		return false;
	cell_table_measure(host, table);
	return true;
}

static bool
load_coupling(Host *host, const Subjoins *subjoins, Coupling *coupling, Reader *reader)
{
	coupling->table = (int) read_varint(reader, (uint64_t) subjoins->ntables - 1);
	coupling->key = (int) read_varint(reader, (uint64_t) subjoins->nkeys - 1);

	const CellTable *table = &subjoins->tables[coupling->table];
	uint32_t nbuckets = subjoins->keys[coupling->key].count;
	uint32_t ngroups = coupling->ngroups = (uint32_t) read_varint(reader, table->ncells - 1) + 1;
	uint32_t *starts = coupling->starts = HOST_ARRAY(host, uint32_t, ngroups + 1);

	for (uint32_t group = 0; group < ngroups; group++)
		starts[group + 1] = starts[group] + (uint32_t) read_varint(reader, nbuckets);
	if (starts[ngroups] > reader_left(reader))
		return false;
	coupling_group(host, coupling, table);
	coupling->buckets = HOST_ARRAY(host, uint16_t, starts[ngroups]);
	coupling->rows = HOST_ARRAY(host, float, starts[ngroups]);
	for (uint32_t group = 0; group < ngroups; group++)
		for (uint32_t at = starts[group], next = 0; at < starts[group + 1]; at++)
		{
			uint32_t entry = (uint32_t) read_varint(reader, (uint64_t) 2 * nbuckets);

			if ((next += entry / 2) >= nbuckets)
				return false;
			coupling->buckets[at] = (uint16_t) next++;
			coupling->rows[at] = entry % 2 ? (float) read_varint(reader, UINT32_MAX) : 1;
		}
	coupling->buckets = host_share(host, coupling->buckets, starts[ngroups] * sizeof(uint16_t));
	coupling->rows = host_share(host, coupling->rows, starts[ngroups] * sizeof(float));
	return !reader->damaged;
}

Subjoins *
subjoins_load(Host *host, Reader *reader)
{
	Subjoins *subjoins = HOST_NEW(host, Subjoins);

	subjoins->ntables = (int) read_varint(reader, MAX_SUBJOIN_TABLES - 1) + 1;
	subjoins->nkeys = (int) read_varint(reader, (uint64_t) subjoins->ntables - 1);
	subjoins->ncouplings = (int) read_varint(reader, subjoins->nkeys > 0 ? MAX_COUPLINGS : 0);
	subjoins->tables = HOST_ARRAY(host, CellTable, subjoins->ntables);
	subjoins->keys = HOST_ARRAY(host, KeyBuckets, subjoins->nkeys);
	subjoins->couplings = HOST_ARRAY(host, Coupling, subjoins->ncouplings);
	for (KeyBuckets *key = subjoins->keys; key < subjoins->keys + subjoins->nkeys; key++)
	{
		key->count = (uint32_t) read_varint(reader, MOST_BUCKETS - 1) + 1;
		key->values = HOST_ARRAY(host, float, key->count);
		for (uint32_t i = 0; i < key->count; i++)
			key->values[i] = (float) read_varint(reader, UINT32_MAX);
	}
	for (int i = 0; i < subjoins->ntables; i++)
		if (!load_table(host, &subjoins->tables[i], reader))
			return NULL;
	for (int i = 0; i < subjoins->ncouplings; i++)
		if (!load_coupling(host, subjoins, &subjoins->couplings[i], reader))
			return NULL;
	return reader->damaged ? NULL : subjoins;
}
