# Creating, dropping and truncating wait for writers, and leave no row behind.

setup
{
    CREATE TABLE t AS SELECT n % 10 AS a, n AS id FROM generate_series(0, 999) n;
    SELECT unlearn.create_model('t', 'tree', ARRAY['a'], jsonb_build_object('max_delay', '1 day'), 't', false);
    CREATE VIEW status AS
    SELECT version, pending_deletes, (SELECT count(*) FROM t) AS exact, approx_count('t') AS answer
    FROM unlearn.models WHERE name = 't';
}
teardown { DROP TABLE IF EXISTS t CASCADE; }

session application
step write { BEGIN; DELETE FROM t WHERE id < 10; }
step commit { COMMIT; }
step insert { INSERT INTO t VALUES (1, 1); }

session owner
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step create { SELECT unlearn.create_model('t', name => 'new', background => false); }
step drop { SELECT unlearn.drop_model('t'); }
step drop_table { DROP TABLE t CASCADE; }
step drop_extension { DROP EXTENSION unlearn CASCADE; }
step truncate { TRUNCATE t; }
step end { COMMIT; }
step undo { ROLLBACK; }

session other
setup { SET client_min_messages = warning; }
step refresh { SELECT unlearn.refresh('t'); }
step drop_too { SELECT unlearn.drop_model('t', if_exists => true); }
step wait { CALL unlearn.wait(source => 't'); }
step ask { SELECT approx_count('t'); }
step ask_new { SELECT approx_count('t', model => 'new'); }
step orphans
{
    SELECT count(*) FROM (SELECT model FROM unlearn.queue UNION SELECT model FROM unlearn.part) stored
    WHERE model NOT IN (SELECT id FROM unlearn.definition);
}

permutation write create commit ask_new
permutation begin create insert end ask_new

permutation write drop commit orphans
permutation write drop_table commit orphans
permutation write begin drop_extension commit undo ask
permutation begin drop insert end orphans
permutation begin drop insert undo ask
permutation begin drop refresh end
permutation begin drop drop_too end
permutation begin drop_table refresh end
permutation begin drop_table drop_too end
permutation ask begin drop ask end

permutation write truncate commit ask wait ask
permutation ask begin truncate insert end ask wait ask
permutation insert begin truncate refresh undo ask
