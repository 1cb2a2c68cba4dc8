-- Which views can be modelled, however they are spelled.
\i sql/begin.psql
CREATE TABLE users (id int PRIMARY KEY, a int, boss int, code varchar(8));
CREATE TABLE posts (id bigint PRIMARY KEY, user_id bigint, b int, code text, body jsonb);
CREATE TABLE votes (post_id int, user_id int, c int) PARTITION BY RANGE (c);
CREATE TABLE low_votes PARTITION OF votes FOR VALUES FROM (0) TO (5);
CREATE TABLE high_votes (c int, user_id int, post_id int);
ALTER TABLE votes ATTACH PARTITION high_votes FOR VALUES FROM (5) TO (10);
INSERT INTO users SELECT n, n % 10, nullif(n / 7, 0), 'c' || n % 13 FROM generate_series(1, 200) n;
INSERT INTO posts SELECT n, nullif(n * n % 230, 9), n % 7, 'C' || n % 11, jsonb_build_object('k', n % 3)
FROM generate_series(1, 600) n;
INSERT INTO votes SELECT n * 7 % 650, n * n * 49 % 230, n % 10 FROM generate_series(1, 1500) n;

-- Counts by one column are exact, after training and after subtracting changes to every table.
CREATE FUNCTION follows(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    EXECUTE 'CREATE VIEW v AS ' || query;
    PERFORM model('v');
    outcome := format('%s rows %s', approx_count('v'), is_exact('v'));
    DELETE FROM users WHERE id IN (4, 25);
    DELETE FROM posts WHERE id % 150 = 2;
    INSERT INTO users VALUES (209, 3, 5, 'c1');
    UPDATE users SET a = 9 - a WHERE id IN (16, 209);
    UPDATE posts SET user_id = 16, b = 1 WHERE id IN (7, 14);
    UPDATE votes SET c = 9 - c WHERE post_id = 14;
    PERFORM unlearn.refresh('v');
    RAISE '%, % rows % by %', outcome, approx_count('v'), is_exact('v'), split_part(last_receipt('v'), ' ', 1);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END
$$;

SELECT follows(query) FROM (VALUES
    ('SELECT a, b FROM users u JOIN posts p ON p.user_id = u.id'),
    ('SELECT a, b FROM posts, users WHERE users.id = user_id AND b > 0 AND (a < 8 OR boss IS NULL) ORDER BY boss'),
    ('SELECT c AS a, b, user_id FROM votes JOIN posts USING (user_id)'),
    ('SELECT j.a, j.b FROM (users AS u (user_id) NATURAL JOIN votes JOIN posts p ON p.id = post_id) j'),
    ('SELECT c AS a, b FROM votes v JOIN posts p ON (p.id, p.user_id) = (v.post_id, v.user_id)'),
    ('SELECT u.a, chief.a AS b FROM users u JOIN users chief ON chief.id = u.boss'),
    ('SELECT a, b + 1 AS b, body->>''k'' AS k FROM users u JOIN posts p ON lower(p.code) = u.code'),
    ('SELECT a, 100 / a AS b, 1 AS one FROM users WHERE a > 0'),
    ('SELECT a FROM users u, posts p, votes v WHERE u.id = p.user_id AND p.user_id = v.user_id AND v.user_id = u.id'),
    ('SELECT a FROM users u, posts p, votes v WHERE u.id = p.user_id AND u.id = v.user_id AND p.id = v.post_id'),
    ('SELECT a FROM users u JOIN votes v ON v.c = u.a AND v.c = u.boss'),
    ('SELECT a, b FROM users u JOIN posts p ON p.user_id = u.id WHERE false')) queries (query);

-- Any other construct is named.
CREATE FUNCTION lucky(n int) RETURNS boolean IMMUTABLE LANGUAGE sql RETURN n = 7;
CREATE UNLOGGED TABLE fleeting (id int);
SELECT follows(query) FROM (VALUES
    ('SELECT a FROM users u LEFT JOIN posts p ON p.user_id = u.id'),
    ('SELECT a FROM users u FULL JOIN posts p ON p.user_id = u.id'),
    ('SELECT a FROM users, posts'),
    ('SELECT a FROM users u JOIN posts p ON p.user_id < u.id'),
    ('SELECT a FROM users u JOIN posts p ON p.user_id = u.id OR p.b = u.a'),
    ('SELECT a FROM users u JOIN posts p ON p.user_id IS NOT DISTINCT FROM u.id'),
    ('SELECT a FROM users u JOIN posts p ON p.user_id + u.a = u.id'),
    ('SELECT a FROM users u, posts p, votes v WHERE u.id = p.user_id AND p.id = v.post_id AND v.c = u.a'),
    ('SELECT a FROM users GROUP BY a'),
    ('SELECT max(a) FROM users'),
    ('SELECT DISTINCT a FROM users'),
    ('SELECT a, rank() OVER () FROM users'),
    ('SELECT a FROM users LIMIT 5'),
    ('SELECT a FROM users UNION ALL SELECT b FROM posts'),
    ('WITH u AS (SELECT a FROM users) SELECT a FROM u'),
    ('SELECT a FROM (SELECT a FROM users) u'),
    ('SELECT a FROM users WHERE id IN (SELECT user_id FROM posts)'),
    ('SELECT a FROM users JOIN generate_series(1, 3) n ON n = a'),
    ('SELECT a FROM digits'),
    ('SELECT a FROM users TABLESAMPLE bernoulli (50)'),
    ('SELECT c FROM ONLY votes'),
    ('SELECT a FROM users WHERE code = current_user'),
    ('SELECT a FROM users WHERE random() < 0.5'),
    ('SELECT a FROM users WHERE lucky(a)'),
    ('SELECT a FROM users JOIN fleeting USING (id)'),
    ('SELECT relname FROM pg_class'),
    ('SELECT 1 AS a')) queries (query);

-- A column must come from one table.  A key is left out only if it stays unique in the join.
CREATE VIEW wide AS
SELECT u.id AS author, p.id AS post, a, b, a + b AS total, (SELECT max(c) FROM votes) AS top, body
FROM users u JOIN posts p ON p.user_id = u.id;
BEGIN;
SET LOCAL client_min_messages = notice;
SET LOCAL session_preload_libraries = 'unlearn';
SELECT unlearn.create_model('wide');
ROLLBACK;
SELECT message FROM failure($$SELECT model('wide', '{a, total}')$$);
SELECT model('wide', $${a, "(body->>'k')"}$$);
SELECT approx_count('wide', $$body->>'k' = '1'$$) = count(*) FROM wide WHERE body->>'k' = '1';

-- A key that fails is named as one, both in the planner's summary and in the join itself.
CREATE VIEW divided AS SELECT a, b FROM users u JOIN posts p ON p.user_id / (b - b) = u.id;
SELECT kind, message
FROM (VALUES ('tree'), ('vae')) kinds (kind),
     failure(format($$SELECT unlearn.create_model('divided', %L, background => false)$$, kind));
\i sql/end.psql
