-- Local time steps back where clocks change, and a binned column's answers must follow it.
\i sql/begin.psql
SET timezone = 'America/New_York';
CREATE TABLE ticks AS
SELECT at, at AT TIME ZONE 'UTC' AS plain
FROM unnest('{2024-03-10 02:00Z, 2024-11-02 04:00Z, 2024-11-03 04:00Z}'::timestamptz[]) start,
     generate_series(start, start + interval '3 hours', interval '2 seconds') at;
SELECT model('ticks');
SELECT binned_columns FROM unlearn.models WHERE name = 'ticks';

CREATE FUNCTION exactly(filter text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    exact bigint;
BEGIN
    EXECUTE 'SELECT count(*) FROM ticks WHERE ' || filter INTO exact;
    RETURN exact;
END
$$;

SELECT expression, bool_and(exact BETWEEN low AND high), max(abs(estimate - exact)) < 5
FROM (VALUES ('at::timestamp', '2024-11-03 01:20'),
             ('at::timestamp', '2024-11-03 01:00'),
             ($$date_trunc('minute', at AT TIME ZONE 'America/New_York')$$, '2024-11-03 01:45'),
             ($$at + interval '1 day'$$, '2024-11-04 01:20'),
             ($$at - interval '1 day'$$, '2024-11-02 01:20'),
             ('plain::timestamptz', '2024-03-10 03:20'),
             ($$plain AT TIME ZONE 'America/Chicago'$$, '2024-03-10 04:20'),
             ('at::date', '2024-11-03')) c (expression, constant),
     unnest('{<, <=, =, <>, >=, >}'::text[]) operator,
     format('%s %s %L', expression, operator, constant) filter,
     exactly(filter) exact, unlearn.estimate('ticks', filter => filter, confidence => 1)
GROUP BY 1 ORDER BY expression COLLATE "C";

-- Sparse rows share wide bins, inside which groups repeat.
INSERT INTO ticks SELECT generate_series(timestamptz '2025-11-02 04:00Z', '2025-11-02 08:00Z', '20 min');
SELECT unlearn.refresh('ticks', 'retrain');
SELECT count(*) FILTER (WHERE (exact BETWEEN low AND high) IS NOT TRUE)
FROM (SELECT date_bin('20 min', at::timestamp, '2000-01-01') AS slot, count(*) AS exact FROM ticks GROUP BY 1) t
LEFT JOIN unlearn.estimate('ticks', group_by => ARRAY[$$date_bin('20 min', at::timestamp, '2000-01-01')$$], confidence => 1) e
       ON slot = (jsonb_path_query_first(key, '$.*') #>> '{}')::timestamp;
\i sql/end.psql
