# Planning a part of a modelled view neither waits for its other tables, nor keeps them locked.

setup
{
    CREATE TABLE users AS SELECT generate_series(1, 20) id;
    CREATE TABLE posts AS SELECT id AS owner FROM users;
    CREATE TABLE badges AS SELECT id AS holder, 1 AS class FROM users;
    CREATE VIEW forum AS SELECT class FROM users, posts, badges WHERE owner = id AND holder = id;
    SET client_min_messages = warning;
    SELECT FROM unlearn.create_model('forum', background => false);
}

teardown
{
    DROP TABLE users, posts, badges CASCADE;
}

session planner
setup { BEGIN; }
step plan { SELECT model, reason FROM unlearn.explain('SELECT FROM users, posts WHERE owner = id') WHERE relation = 'forum'::regclass; }
teardown { COMMIT; }

session migrator
setup { BEGIN; SET lock_timeout = '10s'; }
step lock { LOCK badges; }
step commit { COMMIT; }

permutation lock plan commit plan
permutation plan lock commit
