-- A model's bytes are the same on every machine.
\i sql/begin.psql
CREATE FUNCTION blob(name text) RETURNS bytea LANGUAGE sql AS $$
    SELECT string_agg(content, '' ORDER BY key) FROM unlearn.part JOIN unlearn.definition d ON id = model WHERE d.name = $1
$$;
CREATE TABLE t AS
SELECT 300 AS i, 1.5::float8 AS f, 12345.678 AS n, interval '2 months 3 days 1 second' AS span, timetz '00:00:01-01' AS clock,
       uuid '00010203-0405-0607-0809-0a0b0c0d0e0f' AS u, 'abc' AS s;
SELECT model('t');

-- A value is 01, its length + 1 and its bytes, or 00 and a zigzag varint; then its number as a double.
SELECT what, position(decode(bytes, 'hex') IN blob('t')) > 0 FROM (VALUES
    ('integer', '01 00 d804 0000000000c07240'),
    ('float', '01 00 80808080808080f87f 000000000000f83f'),
    ('numeric', '01 09 8181 0100 2909 7c1a'),
    ('interval', '01 11 40420f0000000000 03000000 02000000'),
    ('timetz', '01 0d 40420f0000000000 100e0000'),
    ('uuid', '01 11 000102030405060708090a0b0c0d0e0f'),
    ('text', '01 04 616263')) expected (what, bytes);

-- They read back as they were.
SELECT unlearn.alter_model('t', '{"min_category_rows": 1}') \gset
SELECT drawn IS NOT DISTINCT FROM t FROM t, unlearn.synthesize(NULL::t, 1) drawn;
\i sql/end.psql
