# Two who publish one model take turns, and no change is taken in twice.

setup
{
    CREATE TABLE t AS SELECT n % 10 AS a, n AS id FROM generate_series(0, 999) n;
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
    CREATE VIEW status AS
    SELECT version, pending_deletes, (SELECT count(*) FROM t) AS exact, approx_count('t') AS answer
    FROM unlearn.models WHERE name = 't';
}
teardown { DROP TABLE IF EXISTS t CASCADE; }

session first
setup { SET client_min_messages = warning; DELETE FROM t WHERE id < 10; }
step first_refresh { BEGIN; SELECT unlearn.refresh('t'); }
step first_commit { COMMIT; }
step first_rollback { ROLLBACK; }

session second
setup { SET client_min_messages = warning; }
step second_refresh { SELECT unlearn.refresh('t'); }
step second_alter { SELECT unlearn.alter_model('t', jsonb_build_object('max_delay', '2 days')); }
step wait_briefly { CALL unlearn.wait('t', '300 ms'); }
step wait { CALL unlearn.wait('t'); }

session application
step write { DELETE FROM t WHERE id >= 995; }
step look { TABLE status; }

permutation first_refresh second_refresh look first_commit look
permutation first_refresh second_refresh write first_commit look
permutation first_refresh second_refresh first_rollback look
permutation first_refresh second_alter first_commit look

# The worker is the second.
permutation first_refresh wait_briefly first_commit wait look
permutation first_refresh write wait_briefly first_rollback wait look
