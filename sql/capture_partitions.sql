-- Partitioned tables, with models at more than one level.
\i sql/begin.psql
CREATE TABLE t (a int, b int, id int) PARTITION BY RANGE (a);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3);
CREATE TABLE middle (gone int, id int, b int, a int) PARTITION BY RANGE (b);
ALTER TABLE middle DROP gone;
CREATE TABLE middle_all PARTITION OF middle DEFAULT;
ALTER TABLE t ATTACH PARTITION middle FOR VALUES FROM (3) TO (6);
INSERT INTO t SELECT * FROM digits WHERE a < 6;
SELECT model('t', '{a, b}'), model('middle', '{a, b}');
CREATE VIEW status AS SELECT pending('t') AS whole, pending('middle') AS part, is_exact('t') AND is_exact('t', 'b') AND is_exact('middle');

-- Through the parent, past it, and from one partition to another
DELETE FROM t WHERE id IN (1, 3);
TABLE status;
INSERT INTO middle_all (a, b) VALUES (4, 1);
TABLE status;
UPDATE t SET a = 5 WHERE id = 2;
TABLE status;

-- A new partition is empty, so nothing is rebuilt.
CREATE TABLE high PARTITION OF t FOR VALUES FROM (6) TO (8);
INSERT INTO high VALUES (7, 1);
TABLE status;
CALL unlearn.wait(source => 'middle_all');
SELECT *, last_receipt('t') FROM status;

-- Rows that come and go without firing a trigger cause a rebuild.
CREATE TABLE highest AS SELECT * FROM digits WHERE a >= 8;
BEGIN;
ALTER TABLE t ATTACH PARTITION highest FOR VALUES FROM (8) TO (10);
SELECT * FROM failure($$SELECT approx_count('t')$$);
COMMIT;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;
TRUNCATE highest;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;
DROP TABLE high;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;
ALTER TABLE t DETACH PARTITION low CONCURRENTLY;
CALL unlearn.wait('t');
DELETE FROM low;
SELECT *, last_receipt('t'), trigger_count('low') FROM status;

-- A foreign partition changes unseen, so there are no answers while there is one.
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote PARTITION OF t FOR VALUES FROM (10) TO (20) SERVER nowhere;
SELECT message FROM failure($$SELECT approx_count('t')$$);
DROP FOREIGN DATA WRAPPER nowhere CASCADE;
CALL unlearn.wait('t');
SELECT *, last_receipt('t') FROM status;

-- Changes of the parent's columns reach the partitions' models.
ALTER TABLE t RENAME id TO key;
ALTER TABLE t RENAME b TO c;
SELECT name, columns, version > 1 FROM unlearn.models WHERE name IN ('t', 'middle') ORDER BY name;
ALTER TABLE t RENAME c TO b;
BEGIN;
TRUNCATE t;
INSERT INTO t VALUES (4, 4);
SELECT is_exact('t'), is_exact('middle');
COMMIT;
CALL unlearn.wait();
TABLE status;

-- Each model outlives the other.
BEGIN;
SELECT unlearn.drop_model('middle');
INSERT INTO middle_all (a, b) VALUES (3, 3);
SELECT pending('t'), is_exact('t');
ROLLBACK;
SELECT unlearn.drop_model('t');
INSERT INTO t VALUES (3, 3);
SELECT pending('middle'), is_exact('middle'), trigger_count('t'), trigger_count('highest'), trigger_count('middle_all');
DROP TABLE t CASCADE;
SELECT count(*) FROM unlearn.definition WHERE name = 'middle';
\i sql/end.psql
