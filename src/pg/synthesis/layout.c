#include "postgres.h"

#include "pg/synthesis/layout.h"

#include <float.h>

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* A modelled column such as (payload->>'plan'), or a cast of one. */
typedef struct Member
{
	int column;
	const char *document; /* the JSON column's name */
	Expr *key;
} Member;

Expr *
field_variable(const Field *field)
{
	Form_pg_attribute attribute = field->attribute;

	return (Expr *) makeVar(1, attribute->attnum, attribute->atttypid, attribute->atttypmod,
							attribute->attcollation, 0);
}

static Expr *
cast_to(Expr *expression, Oid type, int32 typmod, CoercionContext context)
{
	return (Expr *) coerce_to_target_type(NULL, (Node *) expression, exprType((Node *) expression),
										  type, typmod, context, COERCE_IMPLICIT_CAST, -1);
}

Expr *
field_assignment(const Field *field, Expr *expression)
{
	return cast_to(expression, field->type.oid, field->type.typmod, COERCION_ASSIGNMENT);
}

static Field *
field_named(const Draft *draft, const char *name)
{
	for (Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
		if (!field->attribute->attisdropped && strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

static const char *
name_in_source(const Shape *shape, const Var *var)
{
	return NameStr(TupleDescAttr(shape->table, var->varattno - 1)->attname);
}

static double
number_near(const ColumnType *type, double position)
{
	Value value;

	type_to_value(type->oid, type_at_position(type, position), &value);
	return value.number;
}

static void
find_limits(Field *field)
{
	const ColumnType *type = &field->type;

	field->step = type_step(type);
	if (type->oid == NUMERICOID && type->typmod >= 0)
	{
		double bound = pow(10, (type->typmod - VARHDRSZ) >> 16) * field->step;

		field->most = Min(bound - Max(field->step, bound * FLT_EPSILON * FLT_EPSILON), GRID_LIMIT);
		field->least = -field->most;
	}
	else if (type->oid == TIMETZOID)
	{
		field->least = -GRID_DAY / 2;
		field->most = GRID_DAY * 3 / 2;
	}
	else
	{
		field->least = number_near(type, -GRID_LIMIT);
		field->most = number_near(type, GRID_LIMIT);
	}
}

static void
describe_field(Field *field, TupleDesc attributes, int index)
{
	Form_pg_attribute attribute = TupleDescAttr(attributes, index);

	*field = (Field){index, NameStr(attribute->attname), attribute};
	if (attribute->attisdropped)
		return;
	field->is_ordinary = type_describe(attribute->atttypid, attribute->atttypmod,
									   attribute->attcollation, &field->type);
	field->type.is_enum &= field->is_ordinary;
	if (field->type.scale != SCALE_NONE)
		find_limits(field);
}

/* A copy in another schema may have a twin of an enum, which only its labels lead to. */
static Expr *
convert_between(Expr *value, const char *name, Oid type, int32 typmod, CoercionContext context)
{
	Oid from = exprType((Node *) value);
	Expr *cast = cast_to(value, type, typmod, context);

	if (cast == NULL && type_is_enum(type))
		cast = cast_to(cast_to(value, TEXTOID, -1, COERCION_EXPLICIT), type, -1, COERCION_EXPLICIT);
	if (cast == NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" cannot be converted from type %s to %s", name,
					   format_type_be(from), format_type_be(type)),
				errhint("Give the target's column the type that it has in the source."));
	return cast;
}

static void
attach_column(Draft *draft, Field *field, const Shape *shape, int column, const Mask *mask)
{
	const ColumnType *type = &shape->columns[column].type;

	field->mask = mask;
	field->column = column;
	field->model_type = *type;
	field->shown =
		palloc_extended(mask->column->ncodes * sizeof(Datum), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	if (type->oid == field->type.oid)
		field->step = Max(field->step, mask->step);
	if (type->oid == field->type.oid && type->typmod == field->type.typmod)
		return;

	CaseTestExpr *value = makeNode(CaseTestExpr);

	value->typeId = type->oid;
	value->typeMod = type->typmod;
	value->collation = type->collation;
	field->cast =
		formula_create(draft, convert_between((Expr *) value, field->name, field->type.oid,
											  field->type.typmod, COERCION_ASSIGNMENT));
	field->cast->is_builtin = field->is_ordinary;
}

static List *
find_members(const Shape *shape)
{
	List *members = NIL;

	for (int i = 0; i < shape->ncolumns; i++)
	{
		Expr *expression = shape->columns[i].expression;

		if (IsA(expression, CoerceViaIO))
			expression = ((CoerceViaIO *) expression)->arg;
		if (!IsA(expression, OpExpr))
			continue;

		const List *arguments = ((OpExpr *) expression)->args;
		Oid function = get_opcode(((OpExpr *) expression)->opno);

		if ((function != F_JSONB_OBJECT_FIELD_TEXT && function != F_JSON_OBJECT_FIELD_TEXT) ||
			!IsA(linitial(arguments), Var) || !IsA(lsecond(arguments), Const) ||
			((Const *) lsecond(arguments))->constisnull)
			continue;

		Member *member = palloc(sizeof(Member));

		*member = (Member){i, name_in_source(shape, linitial(arguments)), lsecond(arguments)};
		members = lappend(members, member);
	}
	return members;
}

static Expr *
jsonb_call(Oid function, List *arguments)
{
	return (Expr *) makeFuncExpr(function, JSONBOID, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* The members' fields are the last. */
static Expr *
build_document(const Draft *draft, const Field *field, const List *members)
{
	const Field *first = draft->fields + draft->nfields - list_length(members);
	List *arguments = NIL;

	for (int i = 0; i < list_length(members); i++)
	{
		const Member *member = list_nth(members, i);

		if (strcmp(member->document, field->name) == 0 && list_length(arguments) < FUNC_MAX_ARGS)
			arguments = lappend(lappend(arguments, member->key), field_variable(first + i));
	}
	if (arguments == NIL)
		return NULL;
	return field_assignment(
		field, jsonb_call(F_JSONB_STRIP_NULLS,
						  list_make1(jsonb_call(F_JSONB_BUILD_OBJECT_ANY, arguments))));
}

/* Of an identity column, or the one that the default calls nextval on. */
static Oid
sequence_in(Node *node)
{
	node = strip_implicit_coercions(node);
	if (IsA(node, NextValueExpr))
		return ((NextValueExpr *) node)->seqid;
	if (!IsA(node, FuncExpr) || ((FuncExpr *) node)->funcid != F_NEXTVAL)
		return InvalidOid;
	node = linitial(((FuncExpr *) node)->args);
	return IsA(node, Const) ? DatumGetObjectId(((Const *) node)->constvalue) : InvalidOid;
}

/* A domain's checks are tested with the table's. */
static void
read_default(Draft *draft, Field *field, Relation table)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), field->index);

	if (!attribute->atthasdef && !(attribute->attidentity && !table->rd_rel->relispartition))
		return;

	Node *expression = build_column_default(table, attribute->attnum);

	if (expression == NULL)
		return;
	while (IsA(expression, CoerceToDomain))
		expression = (Node *) ((CoerceToDomain *) expression)->arg;
	if (attribute->attgenerated)
	{
		field->computed = formula_create(draft, (Expr *) expression);
		draft->computed = lappend(draft->computed, field);
	}
	else if (field->type.is_number)
		field->sequence = sequence_in(expression);
}

static TupleDesc
row_attributes(Relation table, const Shape *shape, const List *members)
{
	int natts = RelationGetNumberOfAttributes(table);
	TupleDesc attributes = CreateTemplateTupleDesc(natts + list_length(members));

	for (int i = 0; i < natts; i++)
		TupleDescCopyEntry(attributes, (AttrNumber) (i + 1), RelationGetDescr(table),
						   (AttrNumber) (i + 1));
	for (int i = 0; i < list_length(members); i++)
	{
		const ModelColumn *column = &shape->columns[((Member *) list_nth(members, i))->column];

		TupleDescInitEntry(attributes, (AttrNumber) (natts + i + 1), column->name, column->type.oid,
						   column->type.typmod, 0);
	}
	return attributes;
}

void
layout_fields(Draft *draft, Relation table, const Shape *shape, const Mask *masks)
{
	List *members = find_members(shape);
	TupleDesc attributes = row_attributes(table, shape, members);
	TupleTableSlot *slot = ExecStoreAllNullTuple(MakeTupleTableSlot(attributes, &TTSOpsVirtual));
	int natts = RelationGetNumberOfAttributes(table);

	draft->values = slot->tts_values;
	draft->nulls = slot->tts_isnull;
	draft->evaluation = CreateStandaloneExprContext();
	draft->evaluation->ecxt_scantuple = slot;
	draft->fields = palloc(attributes->natts * sizeof(Field));
	for (; draft->nfields < attributes->natts; draft->nfields++)
		describe_field(&draft->fields[draft->nfields], attributes, draft->nfields);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		Field *field =
			shape->columns[i].input >= 0 ? field_named(draft, shape->columns[i].name) : NULL;

		if (field != NULL)
			attach_column(draft, field, shape, i, &masks[i]);
	}
	for (int i = 0; i < list_length(members); i++)
	{
		int column = ((Member *) list_nth(members, i))->column;

		attach_column(draft, &draft->fields[natts + i], shape, column, &masks[column]);
	}
	for (Field *field = draft->fields; field < draft->fields + natts; field++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), field->index);
		Expr *document = attribute->attgenerated ? NULL : build_document(draft, field, members);

		field->not_null = attribute->attnotnull;
		field->is_identity = attribute->attidentity != '\0';
		if (document == NULL)
			continue;
		field->computed = formula_create(draft, document);
		draft->computed = lappend(draft->computed, field);
	}
	for (Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
	{
		if (field->attribute->attisdropped)
			continue;
		if (field->index < natts)
			read_default(draft, field, table);
		if (field->computed == NULL)
			draft->drawn = lappend(draft->drawn, field);
	}
}

typedef struct Translation
{
	Draft *draft;
	const Shape *shape;
} Translation;

static Node *
translate_node(Node *node, void *context)
{
	const Translation *translation = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, translate_node, context);

	const Var *var = (Var *) node;
	const char *name = name_in_source(translation->shape, var);
	Field *field = field_named(translation->draft, name);

	if (field == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table \"%s\" has no column \"%s\", which the filter reads",
					   get_rel_name(translation->draft->table), name));
	field->is_filtered = true;
	return (Node *) convert_between(field_variable(field), name, var->vartype, -1,
									COERCION_EXPLICIT);
}

Expr *
layout_translate(Draft *draft, const Shape *shape, Node *expression)
{
	return (Expr *) translate_node(expression, &(Translation){draft, shape});
}
