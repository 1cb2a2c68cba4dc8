-- Each role calls each function and reads each view, with names and values full of quotes and a
-- hostile search_path.  + is an answer, 0 is no rows, and - is "permission denied".
\i sql/begin.psql
CREATE TABLE roles AS SELECT place, label, format('regress_%s''"', label) AS role
FROM unnest('{owner, reader, columns, policy, view, readers, writer, stranger}'::text[]) WITH ORDINALITY r (label, place);
SELECT string_agg(format('CREATE ROLE %I', role), ';') AS create_roles, 'DROP ROLE ' || string_agg(quote_ident(role), ',') AS drop_roles FROM roles \gset
:create_roles;
ALTER ROLE "regress_reader'""" BYPASSRLS;
ALTER ROLE "regress_columns'""" BYPASSRLS;

SET ROLE "regress_owner'""";
CREATE TABLE "p'""" AS SELECT generate_series(0, 9) AS k;
ALTER TABLE "p'""" ADD PRIMARY KEY (k);
CREATE TABLE "t'""" (a int REFERENCES "p'""", "b'""" int, "s'""" text);
INSERT INTO "t'""" SELECT a, b, format($$'); "%s\$$, b % 2) FROM digits WHERE id <= 300;
CREATE TABLE copy (LIKE "t'""");
CREATE VIEW "v'""" AS SELECT a, "b'""" FROM "t'""" WHERE a > 0;
CREATE VIEW invoker WITH (security_invoker) AS SELECT a, "b'""" FROM "t'""";
ALTER TABLE "t'""" ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON "t'""" USING (a = 1);
GRANT SELECT ON "t'""", "p'""", "v'""" TO "regress_reader'""", "regress_policy'""";
GRANT SELECT (a) ON "t'""" TO "regress_columns'""";
GRANT SELECT ON "v'""" TO "regress_view'""";
GRANT INSERT ON "t'""" TO "regress_writer'""";
GRANT ALL ON copy, invoker TO PUBLIC;
SELECT count(unlearn.create_model(source::regclass, kind, columns, '{"max_delay": "1 day"}' || options::jsonb, name || $$'"$$)) FROM (VALUES
    ($$"t'"""$$, 'tree', 'tree', NULL, '{}'),
    ($$"t'"""$$, 'autoregressive', 'network', NULL, '{"epochs": 1, "hidden": 8}'),
    ($$"t'"""$$, 'mdn', 'mdn', ARRAY['a', $$b'"$$], $${"epochs": 1, "hidden": 8, "measure": "b'\""}$$),
    ($$"t'"""$$, 'sketch', 'sketch', ARRAY['a', $$b'"$$], '{"epochs": 1, "hidden": 8, "aggregate": "count"}'),
    ($$"t'"""$$, 'vae', 'vae', NULL, '{"epochs": 1, "hidden": 8}'),
    ($$"t'"""$$, 'classifier', 'classifier', NULL, $${"epochs": 1, "hidden": 8, "target": "s'\""}$$),
    ($$"t'"""$$, 'spatial', 'spatial', ARRAY['a', $$b'"$$],
     $${"epsilon": 1, "bounds": [0, 0, 9, 9], "cell_width": 2, "epochs": 0.1, "readers": "regress_readers'\""}$$),
    ($$"t'"""$$, 'completion', 'completion', NULL,
     $${"epochs": 1, "hidden": 8, "aggregate": "count", "total_rows": 900, "complete": {"\"p'\"\"\"": "k < 5"}}$$),
    ($$"v'"""$$, 'tree', 'view', NULL, '{}'),
    ('invoker', 'tree', 'invoker', NULL, '{}')) models (source, kind, name, columns, options);
CALL unlearn.wait();
DELETE FROM "t'""" WHERE a = 9;
RESET ROLE;

-- Whatever resolves a name through the caller's path, and runs it, raises P0001.
CREATE SCHEMA trap;
GRANT USAGE ON SCHEMA trap TO PUBLIC;
CREATE FUNCTION trap.spring(int, int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE 'sprung'; END $$;
CREATE FUNCTION trap.set_config(text, text, boolean) RETURNS text LANGUAGE sql AS $$ SELECT trap.spring(0, 0)::text $$;
CREATE OPERATOR trap.= (LEFTARG = int, RIGHTARG = int, FUNCTION = trap.spring);
CREATE OPERATOR trap.< (LEFTARG = int, RIGHTARG = int, FUNCTION = trap.spring);
CREATE OPERATOR trap.> (LEFTARG = int, RIGHTARG = int, FUNCTION = trap.spring);
CREATE DOMAIN trap.text AS pg_catalog.text CHECK (trap.spring(0, 0));

-- In a call, :t and :v are the table and its view, :a is a filter on the granted column, :b is
-- another column, :s a filter on a third, and a model's name is in angle brackets.
CREATE TABLE calls (place serial, object name, call text);
COPY calls (object, call) FROM stdin (DELIMITER '|');
approx_count|(:t, :a)
approx_count|(:t, :s)
approx_count|(:t, :a, <network>)
approx_count|(:t, :a, <sketch>)
approx_count|(:t, :a, <completion>)
approx_count|(:v, :a)
approx_count|('invoker', :a)
approx_count|(:t, 'a = 1')
approx_sum|(:t, :b)
approx_avg|(:t, :b, :a, <mdn>)
approx_count_distinct|(:t, :b)
approx_percentile|(:t, :b, 0.5)
estimate|(:t, group_by => '{a}')
estimate|(:t, group_by => ARRAY[:b])
answer_as_shard|(:t, '{sum}', :b, 'true', NULL, NULL, 0.9, 'UTC', 'ISO')
explain|(format('SELECT FROM %s WHERE %s', :t, :a)) WHERE model IS NOT NULL
explain|(format('SELECT FROM %s WHERE %s', :t, :s)) WHERE model IS NOT NULL
belief|(<network>, :a)
belief|(<network>, :s)
log_likelihood|(<network>, :row)
predict|(<classifier>, :row)
predict_proba|(<classifier>, :row)
drift|(<tree>)
drift|(<view>)
synthesize|(:row, 1, :s)
synthesize|(:row, 1, model => <vae>)
populate|('copy', 1, :t)
private_count|(<spatial>, 0, 0, 5, 5)
compare_methods|(<tree>, :a, '{subtract}')
create_model|(:t, name => 'new')
alter_model|(<tree>, '{}')
refresh|(<tree>)
refresh|(<view>)
drop_model|(<tree>)
models|WHERE name = <tree> AND row_count IS NOT NULL
models|WHERE name = <view> AND row_count IS NOT NULL
models|WHERE name = <view> AND pending_deletes IS NOT NULL
history|WHERE model = <tree> AND inserted_rows IS NOT NULL
history|WHERE model = <view>
ledger|WHERE model = <spatial>
visible_models|() WHERE name = <tree>
visible_receipts|() WHERE model = <tree>
visible_spends|() WHERE model = <spatial>
visible_collections|() WHERE name = <spatial>
dumped|
definition|
state|
part|
queue|
receipt|
spend|
collection|
next_id|
next_model|
capture|()
follow_ddl|()
restore_row|()
synthesize_support|(0)
\.

CREATE FUNCTION outcome(role text, object name, call text) RETURNS text SET client_min_messages = error LANGUAGE plpgsql AS $f$
DECLARE
    query text := format('SELECT count(*) FROM (SELECT * FROM %s.%I %s) r', CASE WHEN object ~ '^approx' THEN 'public' ELSE 'unlearn' END,
                         object, regexp_replace(call, '<(\w+)>', $$'\1''"'$$, 'g'));
    short text[];
    rows bigint;
BEGIN
    FOREACH short SLICE 1 IN ARRAY ARRAY[[':t', $$"t'"""$$], [':v', $$"v'"""$$], [':b', $$b'"$$], [':a', 'a OPERATOR(pg_catalog.<) 5'],
                                         [':s', $$"s'""" = '''); "1\'$$]] LOOP
        query := replace(query, short[1], quote_literal(short[2]));
    END LOOP;
    query := replace(query, ':row', $$ROW(1, 1, '''); "1\')::"t'"""$$);
    PERFORM set_config('role', role, true), set_config('search_path', 'trap, scratch, pg_catalog', true);
    EXECUTE query INTO rows;
    RAISE SQLSTATE 'UNDID';
EXCEPTION WHEN OTHERS THEN
    RETURN CASE SQLSTATE WHEN '42501' THEN '-' WHEN 'UNDID' THEN CASE rows WHEN 0 THEN '0' ELSE '+' END ELSE SQLSTATE END;
END
$f$;

SELECT string_agg(label, ' ' ORDER BY place) FROM roles;
SELECT (SELECT string_agg(outcome(role, object, call), ' ' ORDER BY place) FROM roles), object || ' ' || call FROM calls ORDER BY place;

-- A procedure that commits cannot be called from a function.
\set VERBOSITY sqlstate
SELECT format('SET ROLE %I', role), $$CALL unlearn.wait('tree''"')$$, 'RESET ROLE'
FROM roles ORDER BY place \gexec
\set VERBOSITY default

-- A function or relation that has no row above shows here.
SELECT coalesce(proname, relname)
FROM pg_depend LEFT JOIN pg_proc p ON (classid, objid) = (p.tableoid, p.oid) LEFT JOIN pg_class c ON (classid, objid) = (c.tableoid, c.oid)
WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'unlearn') AND deptype = 'e'
EXCEPT (SELECT object FROM calls UNION VALUES ('wait'::name), (NULL));

-- Quotes in values stay text.
SELECT approx_count($$"t'"""$$, $$"s'""" = $1$$, params => ARRAY[$$'); "1\$$]) = count(*), count(*) > 0 FROM "t'""" WHERE "s'""" = $$'); "1\$$;
SELECT key FROM unlearn.estimate($$"t'"""$$, group_by => ARRAY[$$s'"$$]);

-- The worker reads as the table's owner, whoever asks for the work.
ALTER TABLE "p'""" OWNER TO "regress_stranger'""";
CALL unlearn.wait($$completion'"$$, method => 'retrain');

SET client_min_messages = warning;
DROP SCHEMA trap CASCADE;
SELECT 'DROP OWNED BY ' || string_agg(quote_ident(role), ',') || ' CASCADE' AS drop_owned FROM roles \gset
:drop_owned;
:drop_roles;
SELECT tamper('DELETE FROM unlearn.spend') \gset
\i sql/end.psql
