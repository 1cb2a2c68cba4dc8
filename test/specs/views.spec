# A view's model has several tables, whose users must not come to wait for each other through it.

setup
{
    CREATE TABLE users AS SELECT n AS id, n % 2 AS a FROM generate_series(1, 10) n;
    CREATE TABLE posts AS SELECT 1 + n % 10 AS user_id, n % 3 AS b FROM generate_series(1, 100) n;
    CREATE VIEW v AS SELECT a, b FROM users JOIN posts ON user_id = id;
    SELECT unlearn.create_model('v', options => jsonb_build_object('max_delay', '1 day'),
                                name => 'v', background => false);
}
teardown { DROP TABLE users, posts CASCADE; }

session first
setup { SET client_min_messages = warning; }
step first_deletes { BEGIN; DELETE FROM users WHERE id = 1; }
step first_truncates { BEGIN; TRUNCATE users; }
step first_commits { COMMIT; }

session second
setup { SET client_min_messages = warning; }
step second_inserts { BEGIN; INSERT INTO posts VALUES (1, 7), (2, 7); }
step second_truncates { BEGIN; TRUNCATE posts; }
step second_commits { COMMIT; }

session owner
setup { SET client_min_messages = warning; }
step refresh { SELECT unlearn.refresh('v'); }
step wait { CALL unlearn.wait(); }
step ask { SELECT approx_count('v'), approx_count('v', 'b = 7') AS sevens, count(*) FROM v; }
step drop { DROP VIEW v; }
step other_model { SELECT unlearn.create_model('posts'); }
step queued { SELECT count(*) FROM unlearn.queue; }

# A user goes while a post of theirs comes, and the commits fall either side of a version.
permutation first_deletes second_inserts first_commits refresh ask second_commits refresh ask
permutation first_deletes second_inserts second_commits refresh ask first_commits refresh ask
permutation first_deletes second_inserts second_commits first_commits refresh ask

permutation first_truncates second_truncates first_commits second_commits wait ask

# Dropping the view does not wait for a writer to finish, and the worker removes what that queues.
permutation first_deletes drop(*) queued first_commits other_model wait queued
