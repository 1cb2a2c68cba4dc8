\echo Use "CREATE EXTENSION unlearn" to load this file. \quit

CREATE SCHEMA unlearn;
GRANT USAGE ON SCHEMA unlearn TO PUBLIC;
COMMENT ON SCHEMA unlearn IS 'learned models of tables';

-- Storage.  src/pg/catalog/ reads these by column position and by the names of their primary keys.
-- They hold values from users' tables, so nothing is granted on them and none is dumped as it is.
-- They are materialized views because those are logged like tables, but no publication includes them.

CREATE SEQUENCE unlearn.next_model AS integer;
CREATE SEQUENCE unlearn.next_id;

-- Backends cache models under these numbers, so a new installation must not repeat an earlier one's.
SELECT setval('unlearn.next_id', (extract(epoch FROM clock_timestamp()) * 1e6)::bigint);

CREATE MATERIALIZED VIEW unlearn.definition USING heap AS SELECT
    NULL::integer AS id,
    NULL::text COLLATE "C" AS name,
    NULL::regclass AS source,
    NULL::text AS kind,
    NULL::text[] AS columns,
    NULL::text[] AS inputs,
    NULL::jsonb AS options,
    NULL::oid[] AS base_tables,
    NULL::integer[] AS base_columns,
    NULL::oid AS readers
WHERE false;
CREATE UNIQUE INDEX definition_pkey ON unlearn.definition (id);
CREATE UNIQUE INDEX ON unlearn.definition (name);

CREATE MATERIALIZED VIEW unlearn.state USING heap AS SELECT
    NULL::integer AS model,
    NULL::bigint AS version,
    NULL::bigint AS stamp,
    NULL::"char" AS content,
    NULL::bigint AS row_count,
    NULL::bigint AS size,
    NULL::bigint AS checksum,
    NULL::bigint AS layout,
    NULL::timestamptz AS published_at,
    NULL::float8 AS seconds,
    NULL::integer AS attempts,
    NULL::timestamptz AS attempted_at,
    NULL::integer AS error_code,
    NULL::text AS error,
    NULL::text AS error_hint,
    NULL::integer[] AS binned,
    NULL::bigint AS seal
WHERE false;
CREATE UNIQUE INDEX state_pkey ON unlearn.state (model);

CREATE MATERIALIZED VIEW unlearn.part USING heap WITH (toast_tuple_target = 8160) AS SELECT
    NULL::integer AS model,
    NULL::bigint AS key,
    NULL::bytea AS content
WHERE false;
CREATE UNIQUE INDEX part_pkey ON unlearn.part (model, key);
ALTER MATERIALIZED VIEW unlearn.part ALTER content SET STORAGE EXTERNAL;

CREATE MATERIALIZED VIEW unlearn.queue USING heap WITH (toast_tuple_target = 8160) AS SELECT
    NULL::integer AS model,
    NULL::xid8 AS transaction,
    NULL::bigint AS sequence,
    NULL::timestamptz AS queued_at,
    NULL::bigint AS layout,
    NULL::oid AS base,
    NULL::integer AS deleted_rows,
    NULL::integer AS inserted_rows,
    NULL::"char" AS kind,
    NULL::bytea AS data
WHERE false;
CREATE UNIQUE INDEX queue_pkey ON unlearn.queue (model, transaction, sequence);
ALTER MATERIALIZED VIEW unlearn.queue ALTER data SET STORAGE EXTERNAL;

-- ANALYZE would copy rows into pg_statistic, where they would outlive their deletion.
ALTER MATERIALIZED VIEW unlearn.part ALTER content SET STATISTICS 0;
ALTER MATERIALIZED VIEW unlearn.queue ALTER data SET STATISTICS 0;

CREATE MATERIALIZED VIEW unlearn.receipt USING heap AS SELECT
    NULL::timestamptz AS finished_at,
    NULL::bigint AS id,
    NULL::text AS model,
    NULL::regclass AS source,
    NULL::text AS source_name,
    NULL::regrole AS owner,
    NULL::bigint AS version,
    NULL::text AS method,
    NULL::text AS reason,
    NULL::bigint AS deleted_rows,
    NULL::bigint AS inserted_rows,
    NULL::pg_snapshot AS snapshot,
    NULL::timestamptz AS started_at,
    NULL::text AS restored_by
WHERE false;
CREATE UNIQUE INDEX receipt_pkey ON unlearn.receipt (finished_at, id);

-- A row for each table or partition that a private model's collection read.
CREATE MATERIALIZED VIEW unlearn.spend USING heap AS SELECT
    NULL::bigint AS collection,
    NULL::regclass AS source,
    NULL::text AS model,
    NULL::float8 AS epsilon,
    NULL::timestamptz AS spent_at
WHERE false;
CREATE UNIQUE INDEX spend_pkey ON unlearn.spend (collection, source);

CREATE MATERIALIZED VIEW unlearn.collection USING heap AS SELECT
    NULL::integer AS model,
    NULL::pg_snapshot AS snapshot,
    NULL::bytea AS content
WHERE false;
CREATE UNIQUE INDEX collection_pkey ON unlearn.collection (model);
ALTER MATERIALIZED VIEW unlearn.collection ALTER content SET STORAGE EXTERNAL;

-- Managing models

CREATE FUNCTION unlearn.create_model(
    source regclass, kind text DEFAULT 'tree', columns text[] DEFAULT NULL,
    options jsonb DEFAULT '{}', name text DEFAULT NULL, background boolean DEFAULT true)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_create_model';
COMMENT ON FUNCTION unlearn.create_model IS 'creates a model of a table or view, and returns its name';

CREATE FUNCTION unlearn.alter_model(name text, options jsonb)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_alter_model';
COMMENT ON FUNCTION unlearn.alter_model IS 'merges options into a model''s, and retrains if needed';

CREATE FUNCTION unlearn.drop_model(name text, if_exists boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_drop_model';
COMMENT ON FUNCTION unlearn.drop_model IS 'removes a model and its queued rows';

CREATE FUNCTION unlearn.refresh(name text, method text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_refresh';
COMMENT ON FUNCTION unlearn.refresh IS 'applies pending changes in this transaction, and returns the version';

CREATE PROCEDURE unlearn.wait(
    name text DEFAULT NULL, timeout interval DEFAULT NULL, source regclass DEFAULT NULL,
    method text DEFAULT NULL)
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_wait';
COMMENT ON PROCEDURE unlearn.wait IS 'returns when the models have taken in all that is committed';

CREATE FUNCTION unlearn.visible_models()
RETURNS TABLE (
    name text, source regclass, kind text, columns text[], options jsonb, state text,
    version bigint, row_count bigint, size_bytes bigint, pending_deletes bigint,
    pending_inserts bigint, binned_columns text[], progress float8, last_error text)
STABLE PARALLEL RESTRICTED ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_visible_models';
COMMENT ON FUNCTION unlearn.visible_models IS 'the rows of unlearn.models';

CREATE VIEW unlearn.models AS SELECT * FROM unlearn.visible_models();
COMMENT ON VIEW unlearn.models IS 'the models of the tables that you own or can read';

CREATE FUNCTION unlearn.visible_receipts()
RETURNS TABLE (
    finished_at timestamptz, id bigint, model text, source regclass, source_name text,
    owner regrole, version bigint, method text, reason text, deleted_rows bigint,
    inserted_rows bigint, snapshot pg_snapshot, started_at timestamptz, restored_by text)
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_visible_receipts';
COMMENT ON FUNCTION unlearn.visible_receipts IS 'the rows of unlearn.history';

CREATE VIEW unlearn.history AS
SELECT model, source, version, method, reason, deleted_rows, inserted_rows, snapshot, started_at,
       finished_at, source_name, restored_by
FROM unlearn.visible_receipts();
COMMENT ON VIEW unlearn.history IS 'a receipt for each version of each model';

GRANT SELECT ON unlearn.models, unlearn.history TO PUBLIC;

-- Answers

CREATE FUNCTION approx_count(
    source regclass, filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS bigint STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION approx_count IS 'estimates how many rows pass a filter';

CREATE FUNCTION approx_sum(
    source regclass, measure text,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS float8 STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION approx_sum IS 'estimates the sum of a column over the rows that pass a filter';

CREATE FUNCTION approx_avg(
    source regclass, measure text,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS float8 STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION approx_avg IS 'estimates the mean of a column over the rows that pass a filter';

CREATE FUNCTION approx_count_distinct(
    source regclass, measure text,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS bigint STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION approx_count_distinct IS 'estimates how many values a column has in the rows that pass a filter';

CREATE FUNCTION approx_percentile(
    source regclass, measure text, fraction float8,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS float8 STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION approx_percentile IS 'estimates percentile_cont of a column over the rows that pass a filter';

CREATE FUNCTION unlearn.estimate(
    source regclass, aggregate text DEFAULT 'count', measure text DEFAULT NULL,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL,
    group_by text[] DEFAULT NULL, confidence float8 DEFAULT 0.95)
RETURNS TABLE (key jsonb, estimate float8, low float8, high float8, answered_by text, version bigint)
STABLE PARALLEL RESTRICTED ROWS 100 LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_estimate';
COMMENT ON FUNCTION unlearn.estimate IS 'estimates an aggregate for each group, with a confidence interval';

-- Other servers call this, so its arguments and result stay as they are.  A NULL aggregate is skipped.
CREATE FUNCTION unlearn.answer_as_shard(
    source regclass, aggregates text[], measure text, filter text, model text, group_by text[],
    confidence float8, time_zone text, date_style text)
RETURNS TABLE (aggregate integer, key text[], estimate float8, low float8, high float8, answered_by text)
STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3
SET standard_conforming_strings = on SET transform_null_equals = off SET array_nulls = on
LANGUAGE plpgsql AS $$
DECLARE
    own_zone text := current_setting('timezone');
    own_style text := current_setting('datestyle');

    -- A local partition's never differ, and it may be asked in parallel mode, where nothing can be set.
    differs boolean := own_zone <> time_zone OR own_style <> date_style;
BEGIN
    IF differs THEN
        PERFORM set_config('timezone', time_zone, true), set_config('datestyle', date_style, true);
    END IF;
    RETURN QUERY
    SELECT a.place::integer,
           ARRAY(SELECT e.key ->> item FROM unnest(group_by) WITH ORDINALITY k(item, place) ORDER BY k.place),
           e.estimate, e.low, e.high, e.answered_by
    FROM (SELECT * FROM unnest(aggregates) WITH ORDINALITY a(name, place) WHERE name IS NOT NULL OFFSET 0) a,
         unlearn.estimate(source, a.name, measure, filter, model, NULL, group_by, confidence) e;
    IF differs THEN
        PERFORM set_config('timezone', own_zone, true), set_config('datestyle', own_style, true);
    END IF;
END
$$;
COMMENT ON FUNCTION unlearn.answer_as_shard IS 'answers for a server on which this table is a foreign partition';

CREATE FUNCTION unlearn.belief(model text, filter text)
RETURNS float8 STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_belief';
COMMENT ON FUNCTION unlearn.belief IS 'the share of rows that a network itself gives a filter, unmasked';

-- Differential privacy

CREATE FUNCTION unlearn.private_count(
    model text, x_min float8, y_min float8, x_max float8, y_max float8)
RETURNS float8 STABLE STRICT PARALLEL RESTRICTED
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_private_count';
COMMENT ON FUNCTION unlearn.private_count IS 'a differentially private count of the rows in a rectangle';

CREATE FUNCTION unlearn.visible_spends()
RETURNS TABLE (collection bigint, source regclass, model text, epsilon float8, spent_at timestamptz)
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_visible_spends';
COMMENT ON FUNCTION unlearn.visible_spends IS 'the rows of unlearn.ledger';

CREATE VIEW unlearn.ledger AS SELECT * FROM unlearn.visible_spends();
COMMENT ON VIEW unlearn.ledger IS 'the privacy budget spent on the tables that you own or can read';
GRANT SELECT ON unlearn.ledger TO PUBLIC;

CREATE FUNCTION unlearn.visible_collections()
RETURNS TABLE (name text, collected_under pg_snapshot, collection bytea)
STABLE PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_visible_collections';
COMMENT ON FUNCTION unlearn.visible_collections IS 'private models'' noisy counts, for dumps';

-- Synthetic rows

CREATE FUNCTION unlearn.synthesize_support(internal)
RETURNS internal STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_synthesize_support';
COMMENT ON FUNCTION unlearn.synthesize_support IS 'tells the planner how many rows synthesize gives';

CREATE FUNCTION unlearn.synthesize(
    template anyelement, n bigint,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL,
    seed bigint DEFAULT NULL)
RETURNS SETOF anyelement SUPPORT unlearn.synthesize_support
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_synthesize';
COMMENT ON FUNCTION unlearn.synthesize IS 'draws n synthetic rows of a table from its model';

CREATE FUNCTION unlearn.populate(
    target regclass, n bigint, source regclass,
    filter text DEFAULT 'true', model text DEFAULT NULL, params text[] DEFAULT NULL,
    seed bigint DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_populate';
COMMENT ON FUNCTION unlearn.populate IS 'inserts n synthetic rows of the source into a table like it';

-- The planner

CREATE FUNCTION unlearn.explain(query text)
RETURNS TABLE (relation regclass, model text, estimate float8, stock_estimate float8, reason text)
STRICT ROWS 5 LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_explain';
COMMENT ON FUNCTION unlearn.explain IS 'what the planner takes from models for a query, and why not';

-- Classifiers

CREATE FUNCTION unlearn.predict(model text, input anyelement)
RETURNS text STABLE STRICT PARALLEL RESTRICTED COST 100
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_predict';
COMMENT ON FUNCTION unlearn.predict IS 'the class that a classifier finds most probable for a row';

CREATE FUNCTION unlearn.predict_proba(model text, input anyelement)
RETURNS jsonb STABLE STRICT PARALLEL RESTRICTED COST 100
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_predict_proba';
COMMENT ON FUNCTION unlearn.predict_proba IS 'the probability that a classifier gives each class for a row';

-- Evidence of forgetting

CREATE FUNCTION unlearn.log_likelihood(model text, input anyelement)
RETURNS float8 STABLE STRICT PARALLEL RESTRICTED COST 1000
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_log_likelihood';
COMMENT ON FUNCTION unlearn.log_likelihood IS 'the log of the probability that a model itself gives a row';

CREATE FUNCTION unlearn.drift(name text, OUT statistic float8, OUT shifted boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_drift';
COMMENT ON FUNCTION unlearn.drift IS 'tests whether the pending changes shift the distribution';

CREATE FUNCTION unlearn.compare_methods(model text, delete_filter text, methods text[] DEFAULT NULL)
RETURNS TABLE (method text, metric text, value float8)
ROWS 49 LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_compare_methods';
COMMENT ON FUNCTION unlearn.compare_methods IS 'scores each method on a delete, and changes nothing';

-- Dump and restore.  This table stays empty.  pg_dump appends its condition to the SELECT, and so
-- saves what the views show the dumping role; on restore, a trigger puts that back in place.
-- The condition calls the views' functions, since pg_dump refuses to read a view.  The table is
-- logged, and so can be published, since pg_dump on a standby passes over unlogged ones.

CREATE TABLE unlearn.dumped (entry text, fields text[], CHECK (false)) USING heap;
COMMENT ON TABLE unlearn.dumped IS 'carries definitions, receipts and the ledger through pg_dump';
GRANT SELECT, INSERT ON unlearn.dumped TO PUBLIC;

SELECT pg_catalog.pg_extension_config_dump('unlearn.dumped', $$
    WHERE false
    UNION ALL
    SELECT 'spend', ARRAY[collection::text, source::text, model, epsilon::text, spent_at::text]
    FROM unlearn.visible_spends()
    UNION ALL
    SELECT 'receipt', ARRAY[finished_at::text, NULL, model, source::text, source_name, owner::text,
                            version::text, method, reason, deleted_rows::text, inserted_rows::text,
                            snapshot::text, started_at::text, restored_by]
    FROM unlearn.visible_receipts()
    UNION ALL
    SELECT 'model', ARRAY[source::text, kind, columns::text, options::text, name, version::text,
                          collected_under::text, collection::text]
    FROM unlearn.visible_models() LEFT JOIN unlearn.visible_collections() USING (name)$$);

CREATE FUNCTION unlearn.restore_row() RETURNS trigger
SET search_path = pg_catalog, pg_temp LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_restore_row';
COMMENT ON FUNCTION unlearn.restore_row IS 'puts back what a dump holds of the tables that you own';

CREATE TRIGGER restore BEFORE INSERT ON unlearn.dumped
FOR EACH ROW EXECUTE FUNCTION unlearn.restore_row();
ALTER TABLE unlearn.dumped ENABLE ALWAYS TRIGGER restore;

-- Following changes.  The trigger function stays public, or owners could not add partitions.

CREATE FUNCTION unlearn.capture() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_capture';
COMMENT ON FUNCTION unlearn.capture IS 'queues a modelled table''s changes';

CREATE FUNCTION unlearn.follow_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'unlearn_follow_ddl';
COMMENT ON FUNCTION unlearn.follow_ddl IS 'keeps models in step with DDL on their tables';

CREATE EVENT TRIGGER unlearn_ddl_start ON ddl_command_start EXECUTE FUNCTION unlearn.follow_ddl();
ALTER EVENT TRIGGER unlearn_ddl_start ENABLE ALWAYS;
CREATE EVENT TRIGGER unlearn_ddl_end ON ddl_command_end EXECUTE FUNCTION unlearn.follow_ddl();
ALTER EVENT TRIGGER unlearn_ddl_end ENABLE ALWAYS;
