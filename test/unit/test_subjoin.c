/* Users with posts and badges, and posts with links: skewed, and with the tables' days related. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "core/survey.h"
#include "models/subjoin/partition.h"
#include "models/subjoin/query.h"
#include "models/tree/gain.h"
#include "models/tree/tree.h"
#include "table.h"

#define DAYS 50
#define NUSERS 1500
#define NPOSTS 6000

/* Posts and badges also name so many users that there are no rows for. */
#define STRAYS 100

enum
{
	USERS,
	POSTS,
	BADGES,
	LINKS,
	NTABLES
};

enum
{
	USER_ID,
	POST_OWNER,
	BADGE_OWNER,
	POST_ID,
	LINK_POST,
	NSIDES
};

static const int64_t sizes[NTABLES] = {NUSERS, NPOSTS, 4000, 2000};
static const int side_tables[NSIDES] = {USERS, POSTS, BADGES, POSTS, LINKS};

typedef struct Forum
{
	EncodedTable tables[NTABLES];
	KeyColumn columns[NSIDES];
	int *days[NTABLES];
	Subjoins *subjoins;
} Forum;

/* Returns the row's day.  Early users do the most, and do it early. */
static int
draw_row(Forum *forum, Random *random, int table, int64_t row)
{
	uint64_t user = table == USERS
						? (uint64_t) row + 1
						: (uint64_t) (pow(random_unit(random), 4) * (NUSERS + STRAYS)) + 1;
	uint64_t post = (uint64_t) (pow(random_unit(random), 2) * NPOSTS) + 1;

	if (table == LINKS)
	{
		forum->columns[LINK_POST].hashes[row] = post;
		return forum->days[POSTS][post - 1];
	}
	if (table == POSTS)
		forum->columns[POST_ID].hashes[row] = (uint64_t) row + 1;
	forum->columns[table].hashes[row] = table == POSTS && row % 10 == 0 ? NULL_KEY : user;
	return (int) (user * (DAYS - 10) / (NUSERS + STRAYS) + (uint64_t) random_below(random, 10));
}

static Forum *
build_forum(Host *host, size_t size)
{
	static const ColumnSpec spec = {SCALE_INTEGER};
	Forum *forum = HOST_NEW(host, Forum);
	Random random = {1};

	for (int i = 0; i < NSIDES; i++)
		forum->columns[i] = (KeyColumn){side_tables[i], i >= POST_ID,
										HOST_ARRAY(host, uint64_t, sizes[side_tables[i]])};
	for (int i = 0; i < NTABLES; i++)
	{
		Table *table = table_create(host, &spec, 1);

		forum->days[i] = HOST_ARRAY(host, int, sizes[i]);
		for (int64_t row = 0; row < sizes[i]; row++)
		{
			Value day = integer_value(forum->days[i][row] = draw_row(forum, &random, i, row));

			table_insert(table, &day);
		}
		forum->tables[i].encoding =
			survey_table(host, &table->source, sizes[i], 0, &forum->tables[i].rows);
		forum->tables[i].scale = 1;
	}
	forum->subjoins =
		subjoins_build(host, &(JoinRows){NTABLES, 2, NSIDES, forum->tables, forum->columns}, size);
	return forum;
}

static Writer
save(Host *host, const Subjoins *subjoins)
{
	Writer writer = writer_start(host);

	subjoins_save(subjoins, &writer);
	return writer;
}

static Subjoins *
load(Host *host, const uint8_t *bytes, size_t size)
{
	return subjoins_load(host, &(Reader){bytes, bytes + size});
}

/* Of the rows whose code is at least their table's in `from`. */
static double
true_count(Host *host, const Forum *forum, const Code *from, ScanSet scans)
{
	double *links = HOST_ARRAY(host, double, NPOSTS + 1);
	double *by_user = HOST_ARRAY(host, double, (size_t) NTABLES *(NUSERS + STRAYS + 1));
	double count = 0;

	for (int table = LINKS; table >= 0; table--)
		for (int64_t row = 0; row < sizes[table]; row++)
		{
			double weight = *rows_at(&forum->tables[table].rows, row) >= from[table];

			if (table == POSTS && (scans >> LINKS & 1))
				weight *= links[row + 1];
			if (table == LINKS)
				links[forum->columns[LINK_POST].hashes[row]] += weight;
			else
				by_user[forum->columns[table].hashes[row] * NTABLES + table] += weight;
		}
	for (int user = (scans & (1 << USERS | 1 << BADGES)) != 0; user <= NUSERS + STRAYS; user++)
	{
		double product = 1;

		for (int table = 0; table < LINKS; table++)
			product *= scans >> table & 1 ? by_user[user * NTABLES + table] : 1;
		count += product;
	}
	return count;
}

static JoinQuery *
ask(Host *host, const Subjoins *subjoins, const Code *from, double *rows)
{
	JoinQuery *query = join_query_create(host, subjoins);

	for (int i = 0; i < NTABLES; i++)
	{
		CodeRange range = {from[i], subjoins->tables[i].model.encoding->columns->ncodes, 1};

		rows[i] = join_query_scan(query, i, &(Filter){1, &(Box){1, &(ColumnFilter){0, 1, &range}}});
	}
	for (int i = 0; i < NSIDES; i++)
		join_query_attach(query, side_tables[i], i, i >= POST_ID);
	return query;
}

/* The highest q-error over every connected part, some of them without the users. */
static double
worst_error(Host *host, const Forum *forum, const Subjoins *subjoins, const Code *from)
{
	static const ScanSet parts[] = {03, 05, 06, 07, 012, 013, 016, 017};
	double rows[NTABLES];
	JoinQuery *query = ask(host, subjoins, from, rows);
	double worst = 1;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
	{
		double ratio =
			join_query_selectivity(query, parts[i]) / true_count(host, forum, from, parts[i]);

		for (int table = 0; table < NTABLES; table++)
			ratio *= parts[i] >> table & 1 ? rows[table] : 1;
		assert_true(isfinite(ratio));
		worst = fmax(worst, fmax(ratio, 1 / ratio));
	}
	return worst;
}

static void
estimates_every_part_after_loading(void **state)
{
	Forum *forum = build_forum(*state, 1000000);
	Writer saved = save(*state, forum->subjoins);
	Subjoins *loaded = load(*state, saved.bytes, saved.size);
	Random random = {2};

	assert_between(worst_error(*state, forum, loaded, (Code[NTABLES]){0}), 1, 1.01);
	for (int round = 0; round < 20; round++)
	{
		Code from[NTABLES];

		for (int i = 0; i < NTABLES; i++)
			from[i] = (Code) random_below(&random, DAYS / 2);
		assert_between(worst_error(*state, forum, loaded, from), 1, 1.15);
	}
}

static void
keeps_to_its_size_and_stored_rows(void **state)
{
	for (size_t size = 8000; size < 2000000; size *= 12)
	{
		Forum *forum = build_forum(*state, size);
		double stored = 0;
		double rows = 0;

		for (const CellTable *table = forum->subjoins->tables;
			 table < forum->subjoins->tables + NTABLES; table++)
			for (uint32_t i = 0; i < table->ncells; rows += table->rows[i++])
				stored += table->rows[i] < LEAST_CELL_ROWS ? table->rows[i] : 0;
		assert_between(stored, 0, SUBJOIN_STORED_SHARE * MOST_STORED_SHARE * rows);
		assert_in_range(save(*state, forum->subjoins).size, 0, size);
		assert_between(worst_error(*state, forum, forum->subjoins, (Code[NTABLES]){0}), 1, 1.5);
	}
}

static void
multiplies_parts_that_do_not_meet(void **state)
{
	Forum *forum = build_forum(*state, 100000);
	double rows[NTABLES];
	JoinQuery *query = ask(*state, forum->subjoins, (Code[NTABLES]){5, 5, 5, 5}, rows);

	assert_near(join_query_selectivity(query, 1 << USERS | 1 << LINKS), 1, 0);
	assert_near(join_query_selectivity(query, 1 << USERS | 1 << BADGES | 1 << LINKS),
				join_query_selectivity(query, 1 << USERS | 1 << BADGES), 0);
}

static void
gives_up_on_a_query_with_too_many_parts(void **state)
{
	JoinQuery *query = join_query_create(*state, build_forum(*state, 100000)->subjoins);
	int answered = 0;

	/* Two posts of one user, each with eight scans of its links */
	for (int scan = 0; scan < 18; scan++)
	{
		(void) join_query_scan(query, scan < 2 ? POSTS : LINKS, NULL);
		join_query_attach(query, scan, scan < 2 ? POST_ID : LINK_POST, scan % 2);
		if (scan < 2)
			join_query_attach(query, scan, POST_OWNER, 2);
	}
	for (ScanSet links = 0; links < 1 << 16; links += 61)
		answered += join_query_selectivity(query, links << 2 | 3) >= 0;
	assert_in_range(answered, 100, 1000);
}

static bool
has_same_outline(const Subjoins *a, const Subjoins *b)
{
	bool same = a->ntables == b->ntables && a->ncouplings == b->ncouplings;

	for (int i = 0; same && i < a->ncouplings; i++)
		same = a->couplings[i].table == b->couplings[i].table &&
			   a->couplings[i].key == b->couplings[i].key;
	return same;
}

static void
survives_damage(void **state)
{
	Host *host = *state;
	Subjoins *whole = build_forum(host, 8000)->subjoins;
	Writer saved = save(host, whole);
	Random random = {3};

	for (int round = 0; round < 1500; round++)
	{
		Host *arena = host->open_arena(host);
		uint8_t *bytes = host_copy(arena, saved.bytes, saved.size, saved.size, 1);
		size_t at = (size_t) random_below(&random, (int64_t) saved.size);
		double rows[NTABLES];

		assert_null(load(arena, bytes, at));
		bytes[at] = (uint8_t) random_next(&random);

		Subjoins *loaded = load(arena, bytes, saved.size);

		if (loaded != NULL && has_same_outline(loaded, whole))
			assert_true(isfinite(
				join_query_selectivity(ask(arena, loaded, (Code[NTABLES]){0}, rows), 017)));
		arena->close_arena(arena);
	}
}

/* The first feature varies most, but tells nothing of the others, which are equal. */
static void
splits_where_features_go_together(void **state)
{
	Host *host = *state;
	Points points = {
		200, 3, HOST_ARRAY(host, uint16_t, 600), HOST_ARRAY(host, float, 200), {0, 1, 2}};

	for (size_t i = 0; i < points.count; i++)
	{
		points.features[3 * i] = i % 2 * 2000;
		points.features[3 * i + 1] = points.features[3 * i + 2] = i / 100 * 1000;
		points.weights[i] = 1;
	}

	Partition halves = partition_points(host, &points, 2, &(int64_t){0});

	for (size_t i = 0; i < points.count; i++)
		assert_int_equal(halves.cells[i], i / 100);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(estimates_every_part_after_loading),
		host_test(keeps_to_its_size_and_stored_rows),
		host_test(multiplies_parts_that_do_not_meet),
		host_test(gives_up_on_a_query_with_too_many_parts),
		host_test(survives_damage),
		host_test(splits_where_features_go_together),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
