CREATE EXTENSION unlearn;

CREATE FUNCTION mean_seconds(statements text[]) RETURNS float8
LANGUAGE plpgsql AS $$
DECLARE
    statement text;
    started timestamptz := clock_timestamp();
BEGIN
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
    RETURN extract(epoch FROM clock_timestamp() - started) / cardinality(statements);
END $$;

CREATE FUNCTION explain_each(queries text[]) RETURNS TABLE (plan_rows float8, seconds float8)
LANGUAGE plpgsql AS $$
DECLARE
    query text;
    plan json;
BEGIN
    FOREACH query IN ARRAY queries LOOP
        EXECUTE 'EXPLAIN (FORMAT JSON, SUMMARY) ' || query INTO plan;
        plan_rows := plan -> 0 -> 'Plan' ->> 'Plan Rows';
        seconds := (plan -> 0 ->> 'Planning Time')::float8 / 1000;
        RETURN NEXT;
    END LOOP;
END $$;

CREATE FUNCTION tenant_id(rank int) RETURNS uuid
LANGUAGE sql IMMUTABLE AS $$ SELECT md5(rank::text)::uuid $$;
