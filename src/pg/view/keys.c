#include "postgres.h"

#include "pg/view/keys.h"

static bool
have_same_groups(const JoinEdge *a, const JoinEdge *b)
{
	if (a->nkeys != b->nkeys)
		return false;
	for (int i = 0; i < a->nkeys; i++)
		if (a->keys[i].group != b->keys[i].group)
			return false;
	return true;
}

/* An edge leads from a table that earlier edges have reached to a new one. */
SharedKeys *
join_shared_keys(const ViewJoin *join)
{
	SharedKeys *keys = palloc0(sizeof(SharedKeys));

	for (const JoinEdge *edge = join->edges; edge < join->edges + join->ntables - 1; edge++)
	{
		const KeySide *near = keys->sides;

		while (near < keys->sides + keys->nsides &&
			   !(near->table == edge->tables[0] && have_same_groups(near->edge, edge)))
			near++;
		if (near == keys->sides + keys->nsides)
			keys->sides[keys->nsides++] = (KeySide){edge->tables[0], keys->nkeys++, edge, 0};
		keys->sides[keys->nsides++] = (KeySide){edge->tables[1], near->key, edge, 1};
	}
	return keys;
}
