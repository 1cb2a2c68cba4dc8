-- Rolling back to a savepoint takes back exactly its rows, buffered, written or taken in.
\i sql/begin.psql
CREATE TABLE t AS TABLE digits;
SELECT model('t', '{a, b}');
CREATE VIEW status AS SELECT pending('t'), is_exact('t'), version FROM unlearn.models WHERE name = 't';

BEGIN;
DELETE FROM t WHERE id = 1;
SAVEPOINT outer_one;
DELETE FROM t WHERE id = 2;
SAVEPOINT inner_one;
INSERT INTO t SELECT a, b FROM digits, generate_series(1, 3);
TABLE status;
RELEASE inner_one;
TABLE status;
ROLLBACK TO outer_one;
TABLE status;
DELETE FROM t WHERE id = 3;
COMMIT;
TABLE status;

-- A refresh that is rolled back gives the outer transaction's rows back to the queue.
BEGIN;
DELETE FROM t WHERE id = 4;
SAVEPOINT s;
DELETE FROM t WHERE id = 5;
SELECT unlearn.refresh('t');
TABLE status;
DELETE FROM t WHERE id = 6;
ROLLBACK TO s;
TABLE status;
COMMIT;
TABLE status;

-- One that is released does not, and later rows are queued again.
BEGIN;
DELETE FROM t WHERE id = 7;
SAVEPOINT s;
SAVEPOINT deeper;
SELECT unlearn.refresh('t');
RELEASE deeper;
DELETE FROM t WHERE id = 8;
RELEASE s;
DELETE FROM t WHERE id = 9;
COMMIT;
TABLE status;

BEGIN;
DELETE FROM t WHERE id = 10;
SAVEPOINT s;
TRUNCATE t;
ROLLBACK TO s;
SELECT unlearn.drop_model('t');
ROLLBACK TO s;
DELETE FROM t WHERE id = 11;
COMMIT;
TABLE status;

-- Seeded walks through nested subtransactions, of which a third fail.
CREATE FUNCTION wander(depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    digit int;
BEGIN
    FOR step IN 1..4 LOOP
        digit := floor(random() * 10);
        CASE floor(random() * 7)
            WHEN 0 THEN DELETE FROM t WHERE a = digit AND b = step;
            WHEN 1 THEN INSERT INTO t SELECT digit, n % 7 FROM generate_series(1, (random() ^ 4 * 900)::int) n;
            WHEN 2 THEN UPDATE t SET a = digit WHERE a = step AND b = depth;
            WHEN 3 THEN PERFORM unlearn.refresh('t');
            ELSE IF depth < 3 THEN PERFORM wander(depth + 1); END IF;
        END CASE;
        ASSERT is_exact('t');
    END LOOP;
    IF random() < 0.33 THEN RAISE SQLSTATE 'U0001'; END IF;
EXCEPTION WHEN SQLSTATE 'U0001' THEN
    ASSERT is_exact('t');
END
$$;
DO $$
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1..6 LOOP
        PERFORM wander(0);
        COMMIT;
    END LOOP;
END
$$;
CALL unlearn.wait('t');
SELECT pending('t'), is_exact('t'), is_exact('t', 'b');
SELECT count(*) FROM unlearn.history WHERE model = 't' AND reason = 'some changes were not captured';
\i sql/end.psql
