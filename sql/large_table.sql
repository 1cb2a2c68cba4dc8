-- Bins are planned from some pages of a large table, yet every row is counted.
\i sql/begin.psql
CREATE TABLE t (a int, id int, padding char(150)) PARTITION BY RANGE (id);
CREATE TABLE bulk PARTITION OF t FOR VALUES FROM (0) TO (MAXVALUE) WITH (fillfactor = 10);
CREATE TABLE speck PARTITION OF t FOR VALUES FROM (MINVALUE) TO (0);
INSERT INTO t SELECT n % 9, n, '' FROM generate_series(1, 40000) n;
INSERT INTO t VALUES (9, -1000000, '');
SELECT pg_relation_size('bulk') / current_setting('block_size')::int >= 10000 AS is_skimmed;
SET unlearn.training_memory = '16MB';
SELECT model('t', '{a, id}');
SELECT is_exact('t'), approx_count('t', 'id < 0'), abs(approx_count('t', 'id BETWEEN 1234 AND 17777') - 16544) < 10;
\i sql/end.psql
