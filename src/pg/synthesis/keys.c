#include "postgres.h"

#include "pg/synthesis/keys.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/synthesis/invent.h"
#include "pg/synthesis/layout.h"
#include "pg/synthesis/lookup.h"
#include "pg/synthesis/occupancy.h"
#include "pg/synthesis/partitions.h"
#include "pg/synthesis/references.h"

/* With this much room false alarms are so rare that every possible key can be used. */
#define BLOOM_ROOM 4

/* Rounds in which a key is drawn again, before one of its fields is invented. */
#define DRAWING_ROUNDS 8

struct UniqueKey
{
	const char *name;
	int nparts;
	KeyPart parts[INDEX_MAX_KEYS];
	Formula *formulas[INDEX_MAX_KEYS];
	Hasher hashers[INDEX_MAX_KEYS];
	Formula *predicate;
	bool nulls_are_equal;
	Bitmapset *inputs;
	List *fields;               /* those of them that are drawn */
	Field *counter;             /* a fresh field that is one of the parts */
	const Reference *reference; /* that has all its fields */
	bloom_filter *earlier;
	Occupancy *in_table;
	Occupancy *in_source; /* a made-up name must not be a real one by chance */

	/* Of the present row */
	bool applies;
	uint64 hashes[INDEX_MAX_KEYS + 1]; /* the last is the index's, since keys may share `earlier` */
};

const char *
key_name(const UniqueKey *key)
{
	return key->name;
}

const UniqueKey *
keys_with(const List *keys, const Field *field)
{
	ListCell *cell;

	foreach(cell, keys)
		if (bms_is_member(field->index, ((UniqueKey *) lfirst(cell))->inputs))
			return lfirst(cell);
	return NULL;
}

static void
add_part(const Draft *draft, UniqueKey *key, KeyPart part)
{
	int i = key->nparts++;

	key->parts[i] = part;
	key->formulas[i] = formula_create(draft, part.expression);
	key->hashers[i] = hasher_for(exprType((Node *) part.expression), part.collation);
	key->inputs = bms_add_members(key->inputs, key->formulas[i]->fields);
}

/*
 * An exclusion constraint is met by rows that differ in the columns that it compares for equality,
 * and by any with a range column, whose placeholders never overlap.  NULL if it needs nothing more.
 */
static UniqueKey *
read_key(const Draft *draft, Relation index, const Partition *partition)
{
	UniqueKey *key = palloc0(sizeof(UniqueKey));
	List *expressions = RelationGetIndexExpressions(index);
	List *predicate = RelationGetIndexPredicate(index);
	bool is_exclusion = index->rd_index->indisexclusion;
	Oid *operators = NULL;
	Oid *functions;
	uint16 *strategies;
	int nexpressions = 0;

	if (partition != NULL)
	{
		expressions = partition_translate(partition, expressions);
		predicate = lappend(partition_translate(partition, predicate), partition->bounds);
	}
	if (is_exclusion)
		RelationGetExclusionInfo(index, &operators, &functions, &strategies);
	key->name = psprintf("%s constraint \"%s\"", is_exclusion ? "exclusion" : "unique",
						 RelationGetRelationName(index));
	key->nulls_are_equal = index->rd_index->indnullsnotdistinct;
	key->predicate = predicate != NIL ? formula_create(draft, make_ands_explicit(predicate)) : NULL;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		AttrNumber own = index->rd_index->indkey.values[i];
		AttrNumber attnum =
			(AttrNumber) (partition != NULL && own > 0 ? partition->columns->attnums[own - 1]
													   : own);
		Oid type = index->rd_opcintype[i];
		KeyPart part = {attnum > 0 ? field_variable(&draft->fields[attnum - 1])
								   : list_nth(expressions, nexpressions++),
						is_exclusion ? operators[i]
									 : get_opfamily_member(index->rd_opfamily[i], type, type,
														   BTEqualStrategyNumber),
						index->rd_indcollation[i]};

		if (!is_exclusion || op_mergejoinable(part.equality, exprType((Node *) part.expression)))
			add_part(draft, key, part);
		else if (attnum > 0 && type_is_range(draft->fields[attnum - 1].type.oid) &&
				 draft->fields[attnum - 1].computed == NULL)
			return NULL;
	}
	key->hashes[key->nparts] = RelationGetRelid(index);
	return key->nparts > 0 ? key : NULL;
}

/* How well it would do to count through the field's values: 0 if not at all. */
static int
fitness(const Field *field)
{
	if (field->is_reference || field->type.oid == BOOLOID)
		return 0;
	if (field->is_fresh || OidIsValid(field->sequence))
		return 4;
	if (field->type.is_enum)
		return 1;
	return field->mask == NULL ? 3 : 2;
}

/* Ties go to the column with the most values. */
static Field *
fittest(const UniqueKey *key)
{
	Field *best = NULL;
	ListCell *cell;

	foreach(cell, key->fields)
	{
		Field *field = lfirst(cell);

		if (fitness(field) > (best != NULL ? fitness(best) : 0) ||
			(best != NULL && fitness(field) == fitness(best) && field->mask && best->mask &&
			 field->mask->column->ncodes > best->mask->column->ncodes))
			best = field;
	}
	return best;
}

static void
choose_counter(UniqueKey *key)
{
	Field *field = fittest(key);

	if (field == NULL || field->is_filtered || (field->mask != NULL && fitness(field) < 4) ||
		(field->type.is_enum && key->nparts > 1))
		return;
	field->is_fresh = true;
	for (int i = 0; i < key->nparts; i++)
		if (equal(key->parts[i].expression, field_variable(field)))
			key->counter = field;
}

static Occupancy *
watch_source(const Draft *draft, const UniqueKey *key)
{
	const Field *field = key->counter;

	if (field == NULL || key->nparts > 1 || field->type.scale != SCALE_NONE ||
		draft->source == draft->table)
		return NULL;

	Relation source = table_open(draft->source, AccessShareLock);
	Bitmapset *keyed = RelationGetIndexAttrBitmap(source, INDEX_ATTR_BITMAP_KEY);
	AttrNumber attnum = get_attnum(draft->source, field->name);
	KeyPart part = {field_variable(field), key->parts->equality, key->parts->collation};

	table_close(source, NoLock);
	if (attnum <= 0 || get_atttype(draft->source, attnum) != field->attribute->atttypid ||
		!bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, keyed))
		return NULL;
	((Var *) part.expression)->varattno = ((Var *) part.expression)->varattnosyn = attnum;
	return occupancy_create(draft->source, &part, 1, NULL, false);
}

static void
prepare_key(Draft *draft, UniqueKey *key, const List *references, bloom_filter **earlier)
{
	ListCell *cell;

	foreach(cell, draft->drawn)
		if (bms_is_member(((Field *) lfirst(cell))->index, key->inputs))
			key->fields = lappend(key->fields, lfirst(cell));
	choose_counter(key);
	foreach(cell, references)
	{
		Reference *reference = lfirst(cell);

		if (!bms_is_subset(key->inputs, reference->fields))
			continue;
		reference->is_unique = true;
		key->reference = reference;
	}
	if (key->counter == NULL && *earlier == NULL)
		*earlier =
			bloom_create(BLOOM_ROOM * Min(draft->rows, PG_INT32_MAX), maintenance_work_mem, 0);
	key->earlier = key->counter == NULL ? *earlier : NULL;
	key->in_table = occupancy_create(draft->table, key->parts, key->nparts,
									 key->predicate != NULL ? key->predicate->expression : NULL,
									 key->nulls_are_equal);
	key->in_source = watch_source(draft, key);
}

/* Partitions may be thousands and divide the rows, so their own keys share one Bloom filter. */
static List *
read_indexes(Draft *draft, Relation table, const Partition *partition, const List *references,
			 bloom_filter **shared)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool is_key = index->rd_index->indisexclusion ? !draft->skips_conflicts
													  : index->rd_index->indisunique;
		bool is_inherited = partition != NULL && index->rd_rel->relispartition;
		UniqueKey *key = is_key && !is_inherited ? read_key(draft, index, partition) : NULL;

		index_close(index, NoLock);
		if (key == NULL)
			continue;
		prepare_key(draft, key, references, shared != NULL ? shared : &(bloom_filter *){NULL});
		keys = lappend(keys, key);
	}
	return keys;
}

List *
keys_read(Draft *draft, Relation table, const List *partitions, const List *references)
{
	List *keys = read_indexes(draft, table, NULL, references, NULL);
	bloom_filter *shared = NULL;
	ListCell *cell;

	foreach(cell, partitions)
	{
		const Partition *partition = lfirst(cell);
		Relation member = table_open(partition->table, NoLock);

		keys = list_concat(keys, read_indexes(draft, member, partition, references, &shared));
		table_close(member, NoLock);
	}
	return keys;
}

/* A key that cannot be computed would fail the INSERT as surely as one that is taken. */
static bool
is_taken(const Draft *draft, UniqueKey *key)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS] = {0};

	key->applies = false;
	if (key->predicate != NULL && !formula_evaluate(draft, key->predicate, values, nulls))
		return true;
	if (key->predicate != NULL && (nulls[0] || !DatumGetBool(values[0])))
		return false;
	for (int i = 0; i < key->nparts; i++)
	{
		if (!formula_evaluate(draft, key->formulas[i], &values[i], &nulls[i]))
			return true;
		if (nulls[i] && !key->nulls_are_equal)
			return false;
		if (key->earlier != NULL)
			key->hashes[i] = nulls[i] ? 0 : hasher_hash(&key->hashers[i], values[i]);
	}
	key->applies = true;
	return (key->earlier != NULL &&
			!bloom_lacks_element(key->earlier, (unsigned char *) key->hashes,
								 (key->nparts + 1) * sizeof(uint64))) ||
		   (key->in_table != NULL && occupancy_has(key->in_table, values, nulls)) ||
		   (key->in_source != NULL && !nulls[0] && occupancy_has(key->in_source, values, nulls));
}

UniqueKey *
keys_conflict(Draft *draft, const List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		if (is_taken(draft, lfirst(cell)))
			return lfirst(cell);
	return NULL;
}

void
keys_record(const List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		UniqueKey *key = lfirst(cell);

		if (key->applies && key->earlier != NULL)
			bloom_add_element(key->earlier, (unsigned char *) key->hashes,
							  (key->nparts + 1) * sizeof(uint64));
	}
}

/* Counts on, or walks through the parents, until the key is free.  Neither ever goes back. */
static bool
search(Draft *draft, UniqueKey *key)
{
	for (int leap = 0;; leap = Min(leap + 1, PG_INT8_MAX))
	{
		CHECK_FOR_INTERRUPTS();
		if (key->counter != NULL ? !invent_next(draft, key->counter, leap)
								 : !reference_walk(draft, key->reference))
			return false;
		if (draft_compute(draft) != NULL || !is_taken(draft, key))
			return true;
	}
}

static bool
give_up_value(Draft *draft, const UniqueKey *key)
{
	ListCell *cell;

	foreach(cell, key->fields)
		if (!((Field *) lfirst(cell))->not_null && !key->nulls_are_equal)
		{
			field_set(draft, lfirst(cell), 0, true, ORIGIN_PARENT);
			return true;
		}
	return false;
}

bool
key_evade(Draft *draft, UniqueKey *key, int round)
{
	Field *spare = fittest(key);
	ListCell *cell;

	/* A partial index that is full still admits the rows that it leaves out. */
	if (key->counter != NULL || (key->reference != NULL && round >= DRAWING_ROUNDS))
		return search(draft, key) || give_up_value(draft, key) || key->predicate != NULL;
	if (spare != NULL && !spare->is_filtered && !spare->type.is_enum &&
		(spare->origin == ORIGIN_INVENTED || round >= DRAWING_ROUNDS))
		invent_next(draft, spare,
					spare->type.scale == SCALE_NONE ? round : Max(round - DRAWING_ROUNDS, 0));
	else if (spare != NULL && spare->mask != NULL && spare->origin == ORIGIN_BLURRED && round < 2)
		field_take(draft, spare, &draft->row);
	else if (spare != NULL && spare->mask != NULL)
	{
		if (!field_borrow(draft, spare) || draft->nulls[spare->index])
			field_take(draft, spare, &draft->row);
	}
	else if (spare != NULL)
		invent_next(draft, spare, 0);

	/* An invented reference is given a parent at random. */
	foreach(cell, key->fields)
	{
		Field *field = lfirst(cell);

		if (field->is_reference && !field->is_filtered && (spare == NULL || round % 2 == 1))
			field->origin = ORIGIN_INVENTED;
	}
	return true;
}
