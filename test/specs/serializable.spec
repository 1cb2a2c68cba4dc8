# Models cause no serialization failure, and hide none.

setup
{
    CREATE TABLE t AS SELECT n % 10 AS a, n AS id FROM generate_series(0, 999) n;
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
    CREATE VIEW status AS
    SELECT version, pending_deletes, (SELECT count(*) FROM t) AS exact, approx_count('t') AS answer
    FROM unlearn.models WHERE name = 't';
}
teardown { DROP TABLE IF EXISTS t CASCADE; }

session one
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step one_ask { SELECT approx_count('t'), pending_inserts FROM unlearn.models WHERE name = 't'; }
step one_count { SELECT count(*) FROM t; }
step one_write { INSERT INTO t SELECT 1 FROM generate_series(1, 2000); }
step one_commit { COMMIT; }

session two
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step two_ask { SELECT approx_count('t'), (SELECT count(*) > 0 AS receipts FROM unlearn.history); }
step two_count { SELECT count(*) FROM t; }
step two_write { INSERT INTO t SELECT 2 FROM generate_series(1, 2000); }
step two_commit { COMMIT; }

session other
setup { SET client_min_messages = warning; SET default_transaction_isolation = serializable; }
step wait { CALL unlearn.wait('t'); }
step predicate_locks { SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation::regclass::text ~ '^unlearn\.'; }
step look { TABLE status; }

permutation one_ask two_ask one_write two_write one_ask two_ask predicate_locks one_commit two_commit look
permutation one_ask two_ask one_write one_commit wait two_write two_ask two_commit look

# The same with exact counts is write skew.
permutation one_count two_count one_write two_write one_commit two_commit look
