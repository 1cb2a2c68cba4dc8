-- Small models of every kind and form that there is, for both fuzzers to start from.
SET client_min_messages = warning;
CREATE EXTENSION unlearn;
CREATE ROLE visitor LOGIN;
GRANT CREATE ON SCHEMA public TO visitor;
SET ROLE visitor;
CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad');

-- So many values that x, at and token are binned.
CREATE TABLE large AS
SELECT n AS id, n % 12 AS shop, 'label ' || n % 5 AS label, nullif(n % 5 * 7 + n % 11, 3) AS score,
       sqrt(n) AS x, (n % 37 - 9) / 4.0 AS y, date '2020-01-01' + n % 40 AS day,
       timestamptz '2020-01-01 UTC' + n * interval '61 min' AS at, 't' || n AS token,
       nullif(n % 3, 2) = 0 AS flag, (enum_range(NULL::mood))[1 + n % 4] AS mood,
       CASE n % 50 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' WHEN 2 THEN 'Infinity' ELSE (n % 700)::real END AS odd
FROM generate_series(1, 10500) n;
CREATE TABLE shops AS SELECT n AS shop, n % 3 AS region FROM generate_series(0, 11) n;
ALTER TABLE shops ADD PRIMARY KEY (shop);
CREATE TABLE small AS SELECT * FROM large WHERE id <= 400;
ALTER TABLE small ADD FOREIGN KEY (shop) REFERENCES shops;
ALTER TABLE large ADD FOREIGN KEY (shop) REFERENCES shops;
CREATE TABLE copies (LIKE small);
CREATE VIEW joined AS SELECT small.*, region FROM small JOIN shops USING (shop);
ANALYZE large, small, shops;

-- What the hint of a refused call lists as valid.
CREATE FUNCTION listed(kind text, options jsonb) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM unlearn.create_model('small', kind, '{x, y}', options, 'refused');
    RAISE 'a model of kind % took the options %', kind, options;
EXCEPTION WHEN invalid_parameter_value THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN string_to_array(substring(hint FROM ' are: (.*)\.$'), ', ');
END $$;

-- A kind that requires another option needs it listed here.
CREATE TABLE kinds AS
SELECT kind, names, listed(kind, '{"method": "?"}') AS methods,
       CASE WHEN 'epsilon' = ANY (names) THEN '{x, y}'
            WHEN 'measure' = ANY (names) THEN '{x, label, shop, flag}'
            ELSE '{x, label, shop, flag, score, y, day, at, token, mood, odd}' END::text[] AS columns,
       (SELECT jsonb_object_agg(key, value) FROM jsonb_each('{
            "max_delay": "1 day", "epochs": 0.2, "hidden": [4, 4], "components": 2, "latent": 2,
            "shards": 2, "slices": 2, "target": "label", "measure": "x", "aggregate": "sum",
            "total_rows": 20000, "epsilon": 1, "budget": 1000, "bounds": [0, -3, 110, 8],
            "cell_width": 5, "max_size": "250kB", "complete": {"shops": "region = 1"},
            "queries": 200, "leaves": 2}') WHERE key = ANY (names)) AS options
FROM unnest(listed('?', '{}')) kind, listed(kind, '{"?": 0}') names;

DO $$
DECLARE
    form record;
BEGIN
    FOR form IN
        SELECT * FROM kinds, (VALUES ('small', NULL), ('large', NULL), ('joined', NULL), ('small', 'sisa')) forms (source, method)
        WHERE method IS NULL OR method = ANY (methods)
    LOOP
        BEGIN
            PERFORM unlearn.create_model(
                form.source, form.kind, form.columns || CASE form.source WHEN 'joined' THEN '{region}'::text[] END,
                form.options || jsonb_build_object('method', form.method),
                concat_ws('_', form.source, form.kind, form.method));
        EXCEPTION WHEN OTHERS THEN -- some kinds take no views
            IF form.source <> 'joined' THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END $$;
CALL unlearn.wait();

-- A second version has erased and appended codes, and the last changes stay pending.
DELETE FROM small WHERE score = 7;
UPDATE small SET label = 'new', day = day + 100 WHERE id % 40 = 0;
SELECT FROM unlearn.models, unlearn.refresh(name) WHERE source = 'small'::regclass AND NOT options ? 'epsilon';
DELETE FROM large WHERE id % 90 = 0;
INSERT INTO large SELECT * FROM small WHERE id % 20 = 0;
