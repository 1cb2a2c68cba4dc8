\i sql/begin.psql
-- Joins take their rows from a view's model.  Early users write most posts, and earn most badges.
CREATE TABLE users (id int PRIMARY KEY, rank int, city text) WITH (autovacuum_enabled = off);
CREATE TABLE posts (id int PRIMARY KEY, owner bigint, editor int, score int, extra int) WITH (autovacuum_enabled = off);
CREATE TABLE badges (holder int, class int) PARTITION BY RANGE (class);
CREATE TABLE low_badges PARTITION OF badges FOR VALUES FROM (0) TO (2);
CREATE TABLE high_badges PARTITION OF badges DEFAULT;
CREATE TABLE links (post int, related int) WITH (autovacuum_enabled = off);
CREATE TABLE pairs AS SELECT generate_series(1, 2) n;
INSERT INTO users SELECT i, i / 50, 'city ' || i / 50 FROM generate_series(1, 500) i;
INSERT INTO posts SELECT i, 1 + 520 * (i / 3000.0) ^ 4, i % 500 + 1, i / 300, i % 4 FROM generate_series(1, 3000) i;
INSERT INTO badges SELECT 1 + 520 * (i / 1000.0) ^ 2, i / 250 FROM generate_series(1, 1000) i;
INSERT INTO links SELECT i / 3 + 1, 3000 - i / 3 FROM generate_series(0, 899) i;
ANALYZE users, posts, badges, links, pairs;
CREATE VIEW forum AS SELECT rank, city, score, class
    FROM users u JOIN posts p ON owner = u.id JOIN badges ON holder = u.id JOIN links ON post = p.id;
SELECT model('forum');

CREATE FUNCTION planned(query text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE plan json; BEGIN EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan; RETURN plan->0->'Plan'->>'Plan Rows'; END $$;
-- Whether the estimate is within a tenth of the truth, PostgreSQL's own, or neither.
CREATE FUNCTION verdict(source text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    estimate float8 := planned('SELECT FROM ' || source);
    stock float8;
    truth float8;
BEGIN
    SET LOCAL unlearn.planner = off;
    stock := planned('SELECT FROM ' || source);
    EXECUTE 'SELECT greatest(count(*), 1) FROM ' || source INTO truth;
    SET LOCAL unlearn.planner = on;
    RETURN CASE WHEN estimate = stock THEN 'stock' WHEN abs(estimate / truth - 1) < 0.1 THEN 'right' ELSE 'other' END;
END $$;
CREATE FUNCTION why(source text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT reason FROM unlearn.explain('SELECT FROM ' || source)
    WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind <> 'v') ORDER BY 1
$$;

-- Any part, in any spelling, among other tables and conditions
SELECT verdict(source), source FROM unnest(ARRAY[
    'forum WHERE score = 0',
    $$users WHERE rank = 0 AND city = 'city 0'$$,
    'users u, posts WHERE owner = u.id AND rank = 0',
    'posts JOIN users u ON u.id = owner WHERE rank = 0 OR rank > 8',
    'posts JOIN badges ON holder = owner WHERE score = 9',
    'users u, posts, badges WHERE holder = owner AND u.id = holder AND rank > 0 AND class < 3',
    $$(SELECT id k FROM users WHERE city LIKE '%0') u JOIN (SELECT owner k, id FROM posts) p USING (k) JOIN links ON post = p.id$$,
    'posts a JOIN posts b USING (owner) WHERE a.score = 9 AND b.score = 9',
    'users u, posts WHERE owner = u.id AND rank = 0 AND extra = 1',
    'users u, pairs, posts WHERE owner = u.id AND rank = 0',
    'users u LEFT JOIN users v ON v.id = u.rank + 1 JOIN posts ON owner = u.id WHERE u.rank = 0',
    'users u, posts WHERE owner = u.id AND rank = 0 AND score = 9']) source;
SELECT relation, model, reason, estimate = planned(query), stock_estimate < estimate
FROM (VALUES ('SELECT FROM users u, posts p, badges b WHERE owner = u.id AND holder = u.id AND rank = 0')) v(query), unlearn.explain(query);
SET unlearn.planner = off;
SELECT planned('SELECT FROM forum WHERE rank = 0') AS stock \gset
RESET unlearn.planner;
SELECT stock_estimate = :stock FROM unlearn.explain('SELECT FROM forum WHERE rank = 0') WHERE reason = 'join of u, p, badges, links';

-- Other keys, and joins that are not inner, are PostgreSQL's.
SELECT verdict(source), source FROM unnest(ARRAY[
    'users u, posts WHERE editor = u.id',
    'users u, posts WHERE owner = u.id AND u.id = 1',
    'users u LEFT JOIN posts ON owner = u.id',
    'users u WHERE EXISTS (SELECT FROM posts WHERE owner = u.id)',
    'posts JOIN low_badges ON holder = owner',
    'posts TABLESAMPLE SYSTEM (100) JOIN badges ON holder = owner']) source;

-- An index scan expects the partners of the rows that it is run for.
BEGIN;
CREATE INDEX ON posts (owner);
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
CREATE FUNCTION rows_per_loop(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE plan jsonb; BEGIN EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
RETURN jsonb_path_query_first(plan, 'strict $.** ? (@."Relation Name" == "posts")."Plan Rows"'); END $$;
SELECT rows_per_loop('SELECT FROM users u, posts WHERE owner = u.id AND rank = 0')::int / (count(*) / 49.0) BETWEEN 0.9 AND 1.1
FROM users u, posts WHERE owner = u.id AND rank = 0;
ROLLBACK;

-- The genetic optimizer builds each join many times.
SET geqo_threshold = 2;
SELECT verdict('forum WHERE score = 0');
RESET geqo_threshold;

-- Two views, each for its own key
CREATE VIEW related AS SELECT score FROM posts JOIN links ON related = id;
SELECT model('related');
SELECT verdict('links, posts WHERE related = id AND score = 9'), verdict('links, posts WHERE post = id AND score = 0');
SELECT DISTINCT model FROM unlearn.explain('SELECT FROM links, posts a, posts b WHERE post = a.id AND related = b.id') ORDER BY 1;
DROP VIEW related;

-- A view's filter must follow from the query's.
CREATE VIEW edits AS SELECT rank, score FROM users u JOIN posts ON editor = u.id WHERE extra = 1;
SELECT model('edits');
SELECT verdict('edits WHERE rank = 9 AND score = 0'), verdict('users u, posts WHERE editor = u.id');
SELECT why('users u, posts WHERE editor = u.id');
DROP VIEW edits;

-- Composite keys with a column in common, which also joins the two outer tables
CREATE TABLE orders AS SELECT i % 10 tenant, i / 10 id, i / 100 week FROM generate_series(0, 999) i;
CREATE TABLE products AS SELECT i % 10 tenant, i / 10 id, i / 100 kind FROM generate_series(0, 999) i;
CREATE TABLE items AS SELECT i % 10 tenant, i / 300 order_id, i / 300 product_id FROM generate_series(0, 2999) i;
ANALYZE orders, products, items;
CREATE VIEW sales AS SELECT week, kind FROM orders o JOIN products p USING (tenant)
    JOIN items i ON (i.tenant, order_id, product_id) = (o.tenant, o.id, p.id);
SELECT model('sales');
SELECT verdict('sales WHERE week = 0 AND kind = 0');
SET join_collapse_limit = 1;
SELECT verdict('sales WHERE week = 0 AND kind = 0');
RESET join_collapse_limit;

-- Each table's own privileges count, and not the view's.
CREATE ROLE regress_joiner;
GRANT SELECT ON users, badges TO regress_joiner;
GRANT SELECT (id, score) ON posts TO regress_joiner;
SET ROLE regress_joiner;
SELECT verdict('users u, badges WHERE holder = u.id AND rank = 0');
SELECT code FROM failure($$SELECT why('users u, posts WHERE owner = u.id')$$);
RESET ROLE;
ALTER TABLE badges ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON badges USING (class = 3);
CREATE VIEW hidden WITH (security_barrier) AS SELECT rank FROM users u, posts WHERE owner = u.id;
GRANT SELECT ON hidden TO regress_joiner;
SET ROLE regress_joiner;
SELECT why('users u, badges WHERE holder = u.id AND rank = 0');
SELECT why('hidden');
RESET ROLE;
DROP OWNED BY regress_joiner;
DROP ROLE regress_joiner;

-- An error on one of the model's values is not the query's.
SELECT why('users u, posts WHERE owner = u.id AND rank > 0 AND 10 / score > 1');

-- A change to a row that joins nothing is followed too, in prepared statements, and leaves no value.
INSERT INTO users VALUES (9999, 9, 'Ultima Thule');
SELECT unlearn.refresh('forum');
CREATE VIEW traces AS SELECT count(*) > 0 FROM unlearn.part p WHERE p::text LIKE '%' || encode('Thule', 'hex') || '%';
TABLE traces;
PREPARE early AS SELECT FROM users u, posts WHERE owner = u.id AND rank = 0;
SELECT planned('EXECUTE early') > 1000;
DELETE FROM users WHERE id IN (1, 2, 3, 4, 5, 6, 7, 8, 9999);
SELECT unlearn.refresh('forum');
TABLE traces;
SELECT planned('EXECUTE early') < 1000, verdict('users u, posts WHERE owner = u.id AND rank = 0');

-- Pending changes count table by table.
DELETE FROM posts WHERE id % 6 = 0;
SELECT verdict('users u, posts WHERE owner = u.id AND rank = 0');
DELETE FROM users WHERE id % 4 = 0;
SELECT why('users u, posts, badges WHERE owner = u.id AND holder = u.id');

-- Keys that pack two numbers into a bigint stay apart.
CREATE TABLE packed AS SELECT (high::bigint << 32) + low AS key, high FROM generate_series(1, 30) high, generate_series(1, 30) low;
CREATE TABLE uses AS SELECT key, high AS tenant FROM packed, pairs;
ANALYZE packed, uses;
CREATE VIEW tenants AS SELECT high, tenant FROM packed JOIN uses USING (key);
SELECT model('tenants');
SELECT verdict('tenants WHERE high < 10 AND tenant < 10');

-- A table that does not fit in the training memory is sampled, and not joined to itself.
SET unlearn.training_memory = '16MB';
CREATE TABLE visits AS SELECT 1 + (500 * (i / 90000.0) ^ 3)::int AS visitor FROM generate_series(1, 90000) i;
ANALYZE visits;
CREATE VIEW traffic AS SELECT rank FROM users JOIN visits ON visitor = id;
SELECT model('traffic');
SELECT verdict('traffic WHERE rank = 0'), count(why) FROM why('visits a JOIN visits b USING (visitor)');

-- Few rows of two samples meet, which must not make a join look empty.  Each of these has 40 rows.
CREATE TABLE sent AS SELECT i AS id, i % 500 AS batch, i % 7 AS weekday FROM generate_series(1, 140000) i;
CREATE TABLE opened AS SELECT id, id % 11 AS hour FROM sent;
ANALYZE sent, opened;
CREATE VIEW mail AS SELECT batch, weekday, hour FROM sent JOIN opened USING (id);
SELECT model('mail');
SELECT bool_and(planned('SELECT FROM mail WHERE weekday = 1 AND batch = ' || n) BETWEEN 10 AND 160) FROM generate_series(0, 49) n;
RESET unlearn.training_memory;

-- Networks have the same summary, and a small max_size leaves it out.
SELECT unlearn.drop_model('forum');
SELECT unlearn.create_model('sales', 'autoregressive', NULL, '{"epochs": 1, "hidden": 8}', 'net', background => false);
SELECT unlearn.drop_model('sales');
SELECT verdict('sales WHERE week = 0 AND kind = 0');
CREATE TABLE tokens AS SELECT i % 1000 id, md5((i % 1000)::text) token FROM generate_series(1, 5000) i;
CREATE VIEW named AS SELECT token FROM tokens t JOIN pairs ON n = t.id;
SELECT unlearn.create_model('named', 'tree', '{token}', '{"max_size": "20kB"}', background => false);
SELECT why('named');
\i sql/end.psql
