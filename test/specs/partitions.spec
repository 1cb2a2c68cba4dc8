# Partitions can come and go under weak locks, while others write, ask and publish.

setup
{
    CREATE TABLE t (a int) PARTITION BY LIST (a);
    CREATE TABLE ones PARTITION OF t FOR VALUES IN (1);
    CREATE TABLE twos PARTITION OF t FOR VALUES IN (2);
    CREATE TABLE threes AS SELECT 3 AS a FROM generate_series(1, 10);
    INSERT INTO t SELECT 1 + n % 2 FROM generate_series(1, 200) n;
    SELECT unlearn.create_model('t', name => 't', background => false);
}
teardown { DROP TABLE t; DROP TABLE IF EXISTS twos, threes; }

session owner
step attach { ALTER TABLE t ATTACH PARTITION threes FOR VALUES IN (3); }
step detach { ALTER TABLE t DETACH PARTITION twos CONCURRENTLY; }

session other
setup { SET client_min_messages = warning; }
step read { BEGIN; SELECT count(*) FROM t; }
step retrain { BEGIN; SELECT unlearn.refresh('t', 'retrain'); }
step commit { COMMIT; }

session application
setup { SET client_min_messages = warning; }
step write { INSERT INTO threes VALUES (3); }
step ask { SELECT approx_count('t'), count(*) FROM t; }
step wait { CALL unlearn.wait('t'); }

permutation write retrain attach write commit wait ask
permutation ask read detach ask wait commit wait ask
