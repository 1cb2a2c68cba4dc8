-- Empty, one-row, all-NULL and constant tables are ordinary input, and so is emptying one.
\i sql/begin.psql
CREATE TABLE empty (a int, b text);
CREATE TABLE one_row AS SELECT 1 AS a, 'x' AS b;
CREATE TABLE all_null AS SELECT NULL::int AS a, NULL::text AS b FROM generate_series(1, 50);
CREATE TABLE constant AS SELECT 1 AS a, 'x' AS b FROM generate_series(1, 50);
CREATE VIEW cases AS
SELECT source, kind, source || '_' || kind AS name, options::jsonb || '{"max_delay": "1 day"}' AS options
FROM unnest('{empty, one_row, all_null, constant}'::regclass[]) source,
     (VALUES ('tree', '{}'), ('autoregressive', '{"epochs": 1, "hidden": 8}')) kinds (kind, options);
CREATE VIEW answers AS
SELECT name, state, row_count, approx_count(source, model => name) AS everything, approx_count(source, 'a = 1', name) AS ones,
       approx_count(source, 'b IS NULL', name) AS nulls, round(approx_sum(source, 'a', model => name)) AS sum
FROM unlearn.models WHERE name IN (SELECT name FROM cases) ORDER BY name;

SELECT count(unlearn.create_model(source, kind, options => options)) FROM cases;
CALL unlearn.wait();
TABLE answers;

INSERT INTO empty VALUES (2, 'y');
INSERT INTO one_row VALUES (2, 'y');
INSERT INTO all_null VALUES (2, 'y');
INSERT INTO constant VALUES (2, 'y');
CALL unlearn.wait();
TABLE answers;

DELETE FROM empty;
DELETE FROM one_row;
DELETE FROM all_null;
DELETE FROM constant;
SELECT DISTINCT everything, ones, nulls, sum FROM answers;
CALL unlearn.wait();
SELECT DISTINCT state, row_count, everything, ones, nulls, sum FROM answers;
\i sql/end.psql
