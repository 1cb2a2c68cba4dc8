-- What a view's model answers while changes are pending, and after them.
\i sql/begin.psql
CREATE TABLE users AS SELECT n AS id, n % 10 AS a, 'user ' || n AS name FROM generate_series(1, 100) n;
ALTER TABLE users ADD PRIMARY KEY (id);
CREATE TABLE posts AS SELECT 1 + n % 100 AS user_id, n % 7 AS b, n / 4.0 AS score, n AS id FROM generate_series(1, 12000) n;
ALTER TABLE posts ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE;
CREATE VIEW v AS SELECT a, name, b, score FROM users u JOIN posts p ON p.user_id = u.id;
SELECT model('v');
SELECT binned_columns FROM unlearn.models;
SELECT abs(approx_count('v', 'a < 3 AND b < 3') / count(*)::float8 - 1) < 0.03,
       abs(approx_sum('v', 'score', 'a < 3 AND b < 3') / sum(score) - 1) < 0.03
FROM v WHERE a < 3 AND b < 3;

-- Values and bins that leave their table count 0 at once.  All else waits for the next version.
BEGIN;
DELETE FROM users WHERE a = 3 OR id = 50;
DELETE FROM posts WHERE score > 2000;
SELECT pending('v');
SELECT approx_count('v', f) FROM unnest(ARRAY['a = 3', 'a = 3 AND b = 1', $$name = 'user 50'$$, 'score > 2100', 'a = 4']) f;
SELECT string_agg(key->>'a', '') FROM unlearn.estimate('v', group_by => '{a}');
SELECT count(DISTINCT a), count(*) FILTER (WHERE a = 3 OR score > 2100) FROM unlearn.synthesize(NULL::v, 1000, seed => 1);
SELECT message FROM failure($$SELECT unlearn.estimate('v', confidence => 1)$$);
SAVEPOINT back;
UPDATE users SET a = 3 WHERE id = 1;
SELECT approx_count('v', 'a = 3') > 0;
ROLLBACK TO back;
SELECT approx_count('v', 'a = 3');
ROLLBACK;
SELECT is_exact('v'), pending('v');

-- A column that the model does not read queues nothing.
UPDATE posts SET id = -id WHERE id < 10;
SELECT pending('v');
DELETE FROM users WHERE a = 3;
SELECT shifted FROM unlearn.drift('v');
CALL unlearn.wait(source => 'users');
SELECT is_exact('v'), last_receipt('v');
SELECT low <= count AND count <= high
FROM unlearn.estimate('v', filter => 'a < 5 AND b = 1', confidence => 1), (SELECT count(*) FROM v WHERE a < 5 AND b = 1) exact;
SELECT message FROM failure($$SELECT unlearn.compare_methods('v', 'a = 1')$$);

-- Ordinary queries
SET unlearn.approximate = on;
EXPLAIN (COSTS OFF) SELECT b, count(*), avg(score) FROM v WHERE a < 5 GROUP BY b;
SELECT a, count(*) FROM (SELECT * FROM v WHERE a > 6) s GROUP BY a ORDER BY a;
SELECT count(*) FROM v WHERE a + b = 15; -- runs exactly
SELECT reason FROM unlearn.explain('SELECT count(*) FROM v JOIN users USING (a)') WHERE reason LIKE '%several%';
RESET unlearn.approximate;

-- Networks take in the join's changes by their own methods.
CREATE VIEW few AS SELECT a, b FROM users u JOIN posts p ON p.user_id = u.id WHERE score < 200;
SELECT unlearn.create_model('few', 'autoregressive', options => '{"epochs": 2, "hidden": 8}', name => 'few', background => false);
DELETE FROM users WHERE a = 4;
SELECT unlearn.refresh('few', 'finetune');
SELECT is_exact('few'), last_receipt('few');
DROP VIEW few;

-- A view of one table is corrected as a table is.
CREATE VIEW early AS SELECT b AS a FROM posts WHERE score < 100;
SELECT model('early');
INSERT INTO posts VALUES (1, 8, 1, 0), (1, 9, 1000, 0);
DELETE FROM posts WHERE id % 5 = 1;
SELECT is_exact('early');

BEGIN;
TRUNCATE posts;
SELECT approx_count('v'), approx_count('early');
INSERT INTO posts VALUES (1, 1, 1, 1);
SELECT is_exact('early'), message FROM failure($$SELECT approx_count('v')$$);
COMMIT;
CALL unlearn.wait();
SELECT is_exact('v');

-- A join too large to read is sampled, and its counts by one column stay exact.
CREATE TABLE t AS SELECT n % 10 AS a, n % 4 AS k FROM generate_series(1, 2000) n WHERE n % 10 <> 7 OR n < 20;
CREATE VIEW huge AS SELECT x.a, y.a AS b FROM t x JOIN t y USING (k) JOIN t z USING (k) JOIN t w USING (k);
CREATE VIEW truth AS
SELECT x.a, y.a AS b, x.rows * y.rows * z.rows * z.rows AS rows
FROM (SELECT k, a, count(*) AS rows FROM t GROUP BY 1, 2) x JOIN (SELECT k, a, count(*) AS rows FROM t GROUP BY 1, 2) y USING (k)
     JOIN (SELECT k, count(*) AS rows FROM t GROUP BY 1) z USING (k);
SELECT model('huge');
SELECT approx_count('huge'), bool_and(approx_count('huge', 'b = ' || b) = rows) FROM (SELECT b, sum(rows) AS rows FROM truth GROUP BY b) t;
SELECT abs(estimate / rows - 1) < 0.01, low < rows AND rows < high, high / low < 1.1
FROM unlearn.estimate('huge', filter => 'a < 3 AND b > 5', confidence => 0.999), (SELECT sum(rows) AS rows FROM truth WHERE a < 3 AND b > 5) t;
SELECT message FROM failure($$SELECT unlearn.estimate('huge', confidence => 1)$$);
SELECT count(DISTINCT b), bool_and(a % 2 = 1 AND b % 2 = 1) FROM unlearn.synthesize(NULL::huge, 1000, 'a = 1', seed => 1) WHERE b <> 7;
SELECT unlearn.create_model('huge', 'sketch', options => '{"aggregate": "sum", "measure": "b", "queries": 2000, "epochs": 4, "hidden": [16], "leaves": 1}', background => false);
SELECT abs(estimate / total - 1) < 0.01, low < total AND total < high, high / low < 1.1
FROM unlearn.estimate('huge', 'sum', 'b', 'a < 3', 'huge_sketch'), (SELECT sum(rows * b) AS total FROM truth WHERE a < 3) t;
SELECT abs(approx_sum('huge', 'b', 'a < 6 AND b > 3', 'huge_sketch') / sum(rows * b) - 1) < 0.2 FROM truth WHERE a < 6 AND b > 3;
DELETE FROM t WHERE a = 2;
SELECT approx_count('huge', 'b = 2'), approx_sum('huge', 'b', 'a = 2', 'huge_sketch') IS NULL;
SELECT unlearn.drop_model('huge_sketch');
SELECT unlearn.refresh('huge');
SELECT approx_count('huge') = sum(rows), last_receipt('huge') FROM truth;
CREATE VIEW beyond AS SELECT t.a FROM t JOIN t t2 USING (k) JOIN t t3 USING (k) JOIN t t4 USING (k) JOIN t t5 USING (k) JOIN t t6 USING (k) JOIN t t7 USING (k);
SELECT message FROM failure($$SELECT model('beyond')$$);

-- Tables that exceed the training memory are held in slices.
CREATE TABLE long AS SELECT n AS id, n % 7 AS a, repeat(md5((n % 3)::text), 30) AS label FROM generate_series(1, 12000) n;
CREATE VIEW heavy AS SELECT x.a, y.a AS b, z.label FROM long x JOIN long y ON y.id = x.id / 2 JOIN long z ON z.id = y.id + 1;
CREATE VIEW heavier AS SELECT y.a, octet_length(y.label) FROM long x JOIN long y USING (a);
BEGIN;
SET LOCAL unlearn.training_memory = '16MB';
SELECT model('heavy');
SELECT is_exact('heavy');
DELETE FROM long WHERE id % 97 = 0;
INSERT INTO long SELECT id, 9, label FROM long WHERE id % 101 = 0;
SELECT unlearn.refresh('heavy');
SELECT is_exact('heavy'), last_receipt('heavy');
SELECT model('heavier');
SELECT bool_and(approx_count('heavier', 'a = ' || a) = rows * rows) FROM (SELECT a, count(*) AS rows FROM long GROUP BY a) t;
CREATE VIEW heaviest AS SELECT t.a, u.label AS u, v.label AS v, w.label AS w, x.label AS x, y.label AS y, z.label AS z
FROM long t JOIN long u USING (id) JOIN long v USING (id) JOIN long w USING (id) JOIN long x USING (id) JOIN long y USING (id) JOIN long z USING (id);
SELECT code, message LIKE '%more than 256 passes%', hint FROM failure($$SELECT model('heaviest')$$);
ROLLBACK;

-- Materialized views
DROP VIEW huge;
CREATE MATERIALIZED VIEW m AS SELECT a, k, count(*) AS b FROM t GROUP BY a, k;
CREATE UNIQUE INDEX ON m (a, k);
CREATE VIEW over_m AS SELECT a, name FROM m JOIN users USING (a);
SELECT model('m'), model('over_m');
DELETE FROM t WHERE a = 5 OR (a, k) = (6, 0);
INSERT INTO t VALUES (0, 0);
BEGIN;
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
COMMIT;
SELECT pending('m'), is_exact('m'), approx_count('over_m', 'a = 5');
CALL unlearn.wait(source => 'm');
SELECT is_exact('m'), is_exact('over_m'), last_receipt('m');
DELETE FROM t WHERE a = 8;
BEGIN;
REFRESH MATERIALIZED VIEW m;
SELECT is_exact('m');
COMMIT;
CALL unlearn.wait(source => 'm');
SELECT is_exact('m'), is_exact('over_m');
REFRESH MATERIALIZED VIEW m WITH NO DATA;
SELECT approx_count('m');
\i sql/end.psql
