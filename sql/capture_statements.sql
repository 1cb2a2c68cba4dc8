-- Every way of changing a table is queued once.
\i sql/begin.psql
CREATE TABLE owners (id int PRIMARY KEY);
INSERT INTO owners SELECT generate_series(0, 9);
CREATE TABLE t (a int REFERENCES owners ON DELETE CASCADE ON UPDATE SET NULL, b int, id int PRIMARY KEY, note text);
INSERT INTO t SELECT * FROM digits;
SELECT model('t', '{a, b}');
CREATE VIEW status AS SELECT pending('t'), is_exact('t');

DELETE FROM t WHERE id <= 3;
TABLE status;
INSERT INTO t VALUES (1, 1, 1001), (NULL, NULL, 1002);
TABLE status;
UPDATE t SET a = 9 WHERE id = 4;
TABLE status;
COPY t (a, b, id) FROM stdin;
2	2	1003
3	\N	1004
\.
TABLE status;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;

-- No modelled column changes, or nothing commits.
UPDATE t SET note = 'x';
UPDATE t SET a = a;
INSERT INTO t VALUES (1, 1, 5) ON CONFLICT DO NOTHING;
BEGIN;
DELETE FROM t;
TABLE status;
ROLLBACK;
SELECT code FROM failure('INSERT INTO t SELECT 1, 1, n FROM generate_series(2000, 1, -1) n');
TABLE status;

INSERT INTO t VALUES (1, 1, 5), (1, 1, 1005) ON CONFLICT (id) DO UPDATE SET a = 0;
TABLE status;
MERGE INTO t USING (VALUES (6), (7), (1006)) s (id) ON t.id = s.id
WHEN MATCHED AND t.id = 6 THEN DELETE WHEN MATCHED THEN UPDATE SET a = 0 WHEN NOT MATCHED THEN INSERT VALUES (0, 0, s.id);
TABLE status;
WITH moved AS (DELETE FROM t WHERE id = 8 RETURNING *) INSERT INTO t SELECT 0, b, 1007 FROM moved;
TABLE status;
SELECT unlearn.refresh('t');

-- Cascades, other triggers, and replication's role
DELETE FROM owners WHERE id = 3;
TABLE status;
UPDATE owners SET id = 14 WHERE id = 4;
TABLE status;
CALL unlearn.wait('t');
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.a := 0;
    IF TG_WHEN = 'AFTER' THEN DELETE FROM t WHERE id = NEW.id; END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER early BEFORE UPDATE OF note ON t FOR EACH ROW EXECUTE FUNCTION meddle();
UPDATE t SET note = 'y' WHERE id = 9;
TABLE status;
CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION meddle();
INSERT INTO t VALUES (1, 1, 1008);
TABLE status;
DROP TRIGGER late ON t;
SET session_replication_role = replica;
DELETE FROM t WHERE id = 10;
RESET session_replication_role;
TABLE status;

-- A second trigger on the capture function doubles nothing.
CREATE TRIGGER again AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION unlearn.capture();
DELETE FROM t WHERE id = 11;
TABLE status;

-- TRUNCATE empties the model at once, and is undone like any change.
BEGIN;
TRUNCATE t;
SELECT approx_count('t');
ROLLBACK;
TABLE status;
CALL unlearn.wait('t');
SELECT count(*) FROM t;
BEGIN;
TRUNCATE owners CASCADE;
INSERT INTO owners VALUES (1);
INSERT INTO t VALUES (1, 1, 1);
TRUNCATE t;
INSERT INTO t VALUES (1, 1, 1), (1, 2, 2);
TABLE status;
COMMIT;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;
\i sql/end.psql
