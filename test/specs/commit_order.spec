# A version takes in exactly the transactions that it saw, in whatever order they commit.

setup
{
    CREATE TABLE t AS SELECT n % 10 AS a, n AS id FROM generate_series(0, 999) n;
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
    CREATE VIEW status AS
    SELECT version, pending_deletes, (SELECT count(*) FROM t) AS exact, approx_count('t') AS answer
    FROM unlearn.models WHERE name = 't';
}
teardown { DROP TABLE IF EXISTS t CASCADE; }

# Its rows fill more than a buffer, so some are in the queue, uncommitted, before it ends.
session early
step early_write
{
    BEGIN;
    INSERT INTO t SELECT 0, -1 FROM generate_series(1, 2000);
    DELETE FROM t WHERE id < 10;
}
step early_commit { COMMIT; }
step early_rollback { ROLLBACK; }

session late
step late_write { DELETE FROM t WHERE id >= 995; }

session publisher
setup { SET client_min_messages = warning; }
step wait { CALL unlearn.wait('t'); }
step refresh { BEGIN; SELECT unlearn.refresh('t'); }
step retrain { BEGIN; SELECT unlearn.refresh('t', 'retrain'); }
step publish { COMMIT; }

session reader
step look { TABLE status; }

permutation early_write late_write look early_commit look
permutation early_write late_write wait look early_commit look wait look
permutation early_write late_write wait early_rollback wait look
permutation early_write late_write refresh early_commit look publish look wait look
permutation early_write retrain late_write early_commit publish look wait look
