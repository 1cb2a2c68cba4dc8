#!/usr/bin/perl
# A view's model under concurrent writers to all its tables, and what is left of a deleted user.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'log_statement = none');

$node->sql(<<'SQL');
CREATE TABLE users AS SELECT n AS id, n % 10 AS a, md5('name' || n) AS name FROM generate_series(1, 200) n;
ALTER TABLE users ADD PRIMARY KEY (id);
CREATE TABLE posts AS SELECT 1 + n % 200 AS user_id, n % 7 AS b, md5('title' || n) AS title FROM generate_series(1, 2000) n;
ALTER TABLE posts ADD FOREIGN KEY (user_id) REFERENCES users ON DELETE CASCADE;
CREATE TABLE badges AS SELECT 1 + n % 200 AS user_id, md5('badge' || n) AS badge FROM generate_series(1, 400) n;
CREATE VIEW v AS SELECT a, name, b, title, badge FROM users JOIN posts ON posts.user_id = id JOIN badges ON badges.user_id = id;
SELECT unlearn.create_model('v', options => '{"batch_rows": 20}', name => 'tree');
SELECT unlearn.create_model('v', 'autoregressive', options => '{"epochs": 1, "hidden": 8}', name => 'network');
CALL unlearn.wait();
SQL

# User 7's name, one of their posts, and one of their badges, which no cascade deletes.
my $TRACES = <<'SQL';
SELECT string_agg(seed, ' ') FROM unnest('{name7, title6, badge6}'::text[]) seed
WHERE EXISTS (SELECT FROM (SELECT string_agg(content, '' ORDER BY model, key) FROM unlearn.part
                           UNION ALL SELECT data FROM unlearn.queue) stored (bytes)
              WHERE position(md5(seed)::bytea IN bytes) > 0)
SQL

is($node->sql($TRACES), 'name7 title6 badge6', q{the models hold a user's values});
$node->sql(q{DELETE FROM users WHERE id = 7; CALL unlearn.wait(source => 'users')});
unlike($node->sql($TRACES), qr/name|title/, 'and no deleted one afterwards');
is($node->last_receipt('tree'), 'subtract (wait) -11 +0', 'which takes no retraining');
is($node->sql(q{SELECT approx_count('v', format('badge = %L', md5('badge6')))}), 0, 'a row that joins nothing counts 0');
$node->sql(q{DELETE FROM badges WHERE user_id = 7; CALL unlearn.wait(source => 'badges')});
is($node->sql($TRACES), '', 'and leaves no trace once it is deleted');

$node->sql(q{SELECT unlearn.drop_model('network')});
$node->pgbench(
    '--no-vacuum --client=3 --transactions=60 --random-seed=1 --max-tries=10', 0, [], [qr/^(?!.*error)/s], 'writers',
    {   '016_views' => <<'SQL' });
\set user random(8, 200)
\set digit random(0, 9)
BEGIN;
UPDATE users SET a = :digit WHERE id = :user;
INSERT INTO posts VALUES (:user, :digit, 'new');
DELETE FROM badges WHERE user_id = :user AND :digit = 0;
SELECT approx_count('v', 'a = 1 AND b = 1');
\if :digit % 4 = 1
ROLLBACK;
\else
COMMIT;
\endif
SQL
$node->sql('CALL unlearn.wait()');
is($node->sql('SELECT ' . $node->is_exact('v')), 't', 'every committed change is taken in once');
is($node->sql(q{SELECT count(*) FROM unlearn.history WHERE reason LIKE '%not captured%'}), 0, 'and no subtraction went wrong');

done_testing();
