# An open transaction that has altered a model holds up no more than one that has read its table.

setup
{
    CREATE TABLE t (a int) PARTITION BY LIST (a);
    CREATE TABLE ones PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE twos AS SELECT 2 AS a FROM generate_series(1, 10);
    INSERT INTO t SELECT 1 FROM generate_series(1, 100);
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
}
teardown { DROP TABLE t; DROP TABLE IF EXISTS twos; }

session owner
step alter { BEGIN; SELECT unlearn.alter_model('t', jsonb_build_object('seed', 1)); }
step commit { COMMIT; }

session application
step write { INSERT INTO t VALUES (1); }
step overflow { BEGIN; SET LOCAL unlearn.queue_limit = 32; DELETE FROM t; COMMIT; }
step index { CREATE INDEX ON t (a); ANALYZE t; }
step attach { ALTER TABLE t ATTACH PARTITION twos FOR VALUES IN (2); }
step switch { ALTER TABLE t DISABLE TRIGGER ALL; ALTER TABLE t ENABLE TRIGGER ALL; }
step rename { ALTER TABLE t RENAME a TO b; }
step wait { CALL unlearn.wait('t'); }
step look { SELECT columns, options -> 'seed' AS seed, row_count FROM unlearn.models WHERE name = 't'; }

permutation alter write overflow index attach switch commit wait look

# This would wait for a SELECT too, and then keeps the new options.
permutation alter rename commit wait look
