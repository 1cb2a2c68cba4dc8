-- DDL on a view and on its tables, and privileges.
\i sql/begin.psql
CREATE TABLE users AS SELECT n AS id, n % 10 AS a, 0 AS b FROM generate_series(1, 100) n;
CREATE TABLE posts (user_id int, b int) PARTITION BY RANGE (b);
CREATE TABLE low PARTITION OF posts FOR VALUES FROM (0) TO (7);
INSERT INTO posts SELECT n % 100, n % 7 FROM generate_series(1, 1000) n;
CREATE TABLE teams AS SELECT n AS a FROM generate_series(0, 4) n;
CREATE VIEW v AS SELECT a, p.b FROM users u JOIN posts p ON p.user_id = u.id;
SELECT model('v');

-- What the model does not read, and what things are called, is nothing to it.
ALTER TABLE users DROP b, ADD c text;
ALTER TABLE users RENAME id TO number;
ALTER TABLE posts RENAME TO articles;
ALTER VIEW v RENAME b TO kind;
CREATE TABLE high PARTITION OF articles DEFAULT;
INSERT INTO high VALUES (1, 9);
DELETE FROM users WHERE number = 2;
SELECT unlearn.refresh('v');
SELECT columns, is_exact('v', 'kind'), last_receipt('v') FROM unlearn.models;

BEGIN;
ALTER TABLE articles DETACH PARTITION high;
SELECT trigger_count('high'), message FROM failure($$SELECT approx_count('v')$$);
ROLLBACK;
BEGIN;
TRUNCATE high;
SELECT message FROM failure($$SELECT approx_count('v')$$);
ROLLBACK;
ALTER TABLE users DISABLE TRIGGER ALL;
DELETE FROM users WHERE a = 9;
SELECT message FROM failure($$SELECT approx_count('v')$$);
ALTER TABLE users ENABLE TRIGGER ALL;
CALL unlearn.wait();
SELECT is_exact('v');

-- A replaced view is trained anew, and the triggers move.
BEGIN;
CREATE OR REPLACE VIEW v AS SELECT a, number AS kind FROM users JOIN teams USING (a);
SELECT message FROM failure($$SELECT approx_count('v')$$);
COMMIT;
SELECT trigger_count(t) FROM unnest('{users, articles, low, teams}'::regclass[]) t;
CALL unlearn.wait();
DELETE FROM teams WHERE a = 1;
CALL unlearn.wait(source => 'teams');
SELECT is_exact('v'), last_receipt('v');
BEGIN;
SET LOCAL client_min_messages = notice;
CREATE OR REPLACE VIEW v AS SELECT a, number + teams.a AS kind FROM users JOIN teams USING (a);
CREATE OR REPLACE VIEW v AS SELECT a, number AS kind FROM users LEFT JOIN teams USING (a);
SELECT count(*), trigger_count('users') FROM unlearn.models;
ROLLBACK;

-- A table's own model and a view's share its triggers.
SELECT model('users', '{a}');
SELECT unlearn.drop_model('users');
SELECT trigger_count('users');
BEGIN;
SELECT model('users', '{a}');
DELETE FROM teams;
DROP TABLE teams CASCADE;
SELECT name, trigger_count('users'), (SELECT count(*) FROM unlearn.queue) FROM unlearn.models;
ROLLBACK;
DROP VIEW v;
SELECT count(*), trigger_count('users'), trigger_count('teams') FROM unlearn.models;

-- Privileges
CREATE ROLE regress_keeper;
CREATE ROLE regress_author;
CREATE ROLE regress_reader;
ALTER TABLE users OWNER TO regress_keeper;
GRANT SELECT ON users, teams TO regress_author;
SET ROLE regress_author;
CREATE VIEW v AS SELECT a, number FROM users JOIN teams USING (a) WHERE number > 10;
GRANT SELECT (a) ON v TO regress_reader;
SELECT * FROM failure($$SELECT model('v')$$);
RESET ROLE;
GRANT TRIGGER ON users, teams TO regress_author;

-- Nor may a role train on rows that it cannot read.
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
SET ROLE regress_author;
SELECT message FROM failure($$SELECT model('v')$$);
RESET ROLE;
ALTER TABLE users DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON teams FROM regress_author;
SET ROLE regress_author;
SELECT message FROM failure($$SELECT model('v')$$);
RESET ROLE;
GRANT SELECT ON teams TO regress_author;
SET ROLE regress_author;
SELECT model('v');

-- A role gets an answer only if it can run the query, and no policy would filter that.
CREATE FUNCTION reader_gets(filter text DEFAULT 'a = 2') RETURNS text SET role = regress_reader LANGUAGE sql AS $$
    SELECT format('%s / %s', (failure(format('SELECT approx_count(''v'', %L)', filter))).message,
                  (failure('SELECT count(*) FROM v WHERE ' || filter)).message)
$$;
RESET ROLE;
SELECT reader_gets(), reader_gets('number = 12');
REVOKE SELECT ON teams FROM regress_author;
SELECT reader_gets();
GRANT SELECT (a) ON teams TO regress_author;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
SELECT reader_gets();
ALTER ROLE regress_author BYPASSRLS;
SELECT reader_gets();
ALTER VIEW v SET (security_invoker);
SELECT reader_gets();
GRANT SELECT ON users, teams TO regress_reader;
SELECT reader_gets();
ALTER TABLE users DISABLE ROW LEVEL SECURITY;
SELECT reader_gets();

-- Counts of changes include rows that the view hides.  A table's owner may wait for them.
ALTER VIEW v RESET (security_invoker);
REVOKE SELECT ON users FROM regress_reader;
GRANT SELECT ON v TO regress_reader;
DELETE FROM users WHERE number < 5;
SET ROLE regress_reader;
SELECT row_count, pending_deletes FROM unlearn.models;
CALL unlearn.wait(source => 'users');
SET ROLE regress_keeper;
CALL unlearn.wait(source => 'users');
SET ROLE regress_reader;
SELECT version, deleted_rows FROM unlearn.history WHERE source = 'v'::regclass ORDER BY version;
SET ROLE regress_author;
SELECT version, deleted_rows FROM unlearn.history WHERE source = 'v'::regclass ORDER BY version;
RESET ROLE;
DROP OWNED BY regress_keeper, regress_author, regress_reader CASCADE;
DROP ROLE regress_keeper, regress_author, regress_reader;
\i sql/end.psql
