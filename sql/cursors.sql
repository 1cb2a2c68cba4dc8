-- A cursor's answers are those of its own snapshot, or an error.
\i sql/begin.psql
CREATE TABLE t AS SELECT * FROM digits;
CREATE TABLE other AS SELECT * FROM digits;
SELECT model('t'), model('other');

-- Earlier changes count, even if they reach the queue later; other tables' changes do not matter.
BEGIN;
DELETE FROM t WHERE a = 1;
DECLARE counts CURSOR FOR SELECT approx_count('t', 'a < ' || n) FROM generate_series(2, 9) n;
DELETE FROM other WHERE a = 1;
SELECT unlearn.refresh('other');
FETCH counts;
SELECT approx_count('t');
DELETE FROM t WHERE a = 2;
SELECT approx_count('t');
FETCH counts;
ROLLBACK;

SELECT code FROM failure($$DO 'DECLARE c CURSOR FOR SELECT approx_count(''t''); n bigint;
                              BEGIN OPEN c; DELETE FROM t WHERE a = 2; FETCH c INTO n; END'$$);

-- A trigger may ask while the rows change.
CREATE FUNCTION ask() RETURNS trigger STABLE LANGUAGE plpgsql AS $$ BEGIN PERFORM approx_count('t'); RETURN NULL; END $$;
CREATE TRIGGER ask AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION ask();
DELETE FROM t WHERE id <= 3;
SELECT is_exact('t');
\i sql/end.psql
