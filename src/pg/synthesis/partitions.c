#include "postgres.h"

#include "pg/synthesis/partitions.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

static AttrMap *
match_columns(Relation table, Relation partition)
{
	TupleDesc own = RelationGetDescr(partition);
	AttrMap *columns = make_attrmap(own->natts);

	for (int i = 0; i < own->natts; i++)
		columns->attnums[i] =
			get_attnum(RelationGetRelid(table), NameStr(TupleDescAttr(own, i)->attname));
	return columns;
}

List *
partitions_read(Relation table)
{
	List *partitions = NIL;
	ListCell *cell;

	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return NIL;

	List *family = find_all_inheritors(RelationGetRelid(table), AccessShareLock, NULL);

	for_each_from(cell, family, 1)
	{
		Relation member = table_open(lfirst_oid(cell), NoLock);
		Partition *partition = palloc(sizeof(Partition));

		*partition = (Partition){lfirst_oid(cell), .columns = match_columns(table, member),
								 .row_type = table->rd_rel->reltype};
		partition->bounds =
			make_ands_explicit(partition_translate(partition, RelationGetPartitionQual(member)));
		table_close(member, NoLock);
		partitions = lappend(partitions, partition);
	}
	return partitions;
}

void *
partition_translate(const Partition *partition, void *expression)
{
	bool has_whole_row;

	return map_variable_attnos(expression, 1, 0, partition->columns, partition->row_type,
							   &has_whole_row);
}
