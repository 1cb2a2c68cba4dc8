# Answers follow the caller's snapshot, across versions too.

setup
{
    CREATE TABLE t AS SELECT n % 10 AS a, n AS id FROM generate_series(0, 999) n;
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
    CREATE VIEW status AS
    SELECT version, pending_deletes, (SELECT count(*) FROM t) AS exact, approx_count('t') AS answer
    FROM unlearn.models WHERE name = 't';
}
teardown { DROP TABLE IF EXISTS t CASCADE; }

session reader
setup { SET client_min_messages = warning; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step look { TABLE status; }
step own_write { DELETE FROM t WHERE id = 500; }
step own_refresh { SELECT unlearn.refresh('t'); }
step ask_new { SELECT approx_count('t', model => 'new'); }
step end { COMMIT; }

session writer
setup { SET client_min_messages = warning; }
step write { DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY id LIMIT 10); }
step wait { CALL unlearn.wait(source => 't'); }
step vacuum { VACUUM unlearn.queue, unlearn.part, unlearn.state; }
step create { SELECT unlearn.create_model('t', name => 'new', background => false); }
step ask_both { SELECT approx_count('t', model => 't') AS old, approx_count('t', model => 'new') AS new; }

# With the model already loaded, and loading it only once it is outdated.
permutation write begin look write wait vacuum look own_write look end look
permutation write begin write wait vacuum look end look

# Changing a model starts from its latest version, and loses nothing that the snapshot missed.
permutation begin write wait write own_write own_refresh end look

# A model that is younger than the snapshot gives it no answer, but captures its writes.
permutation begin create ask_new end
permutation begin create own_write end wait ask_both
