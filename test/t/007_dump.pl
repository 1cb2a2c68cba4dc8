#!/usr/bin/perl
# A dump holds definitions and receipts, and the models are trained anew from it.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');
my $folder = $node->basedir;
my $DEFINITIONS = 'SELECT name, source, kind, columns, options FROM unlearn.models ORDER BY name';

$node->add_model('t', '{"exact_columns": ["b"]}');
$node->sql(<<'SQL');
CREATE SCHEMA "Odd Name";
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE "Odd Name".parts (gone int, a int, m mood) PARTITION BY RANGE (a);
ALTER TABLE "Odd Name".parts DROP gone;
CREATE TABLE low PARTITION OF "Odd Name".parts FOR VALUES FROM (0) TO (5);
CREATE TABLE high PARTITION OF "Odd Name".parts DEFAULT;
INSERT INTO "Odd Name".parts SELECT a, CASE WHEN a < 2 THEN 'sad' ELSE 'glad' END::mood FROM t;
SELECT unlearn.create_model('"Odd Name".parts', columns => ARRAY['a', 'm', $$(m = 'sad')$$], name => 'parts');
SELECT unlearn.create_model('low', 'autoregressive', options => '{"epochs": 1, "hidden": 8}');
CREATE VIEW joined AS SELECT t.b, m FROM t JOIN "Odd Name".parts p ON p.a = t.id;
CREATE MATERIALIZED VIEW kept AS SELECT a FROM t WHERE a > 4;
SELECT unlearn.create_model('joined'), unlearn.create_model('kept');
CREATE TABLE dropped AS TABLE t;
SELECT unlearn.create_model('dropped', background => false);
DROP TABLE dropped;
CALL unlearn.wait();
DELETE FROM t WHERE a = 0;
CALL unlearn.wait();
DELETE FROM t WHERE a = 1;
SQL
my $dumped_at = $node->sql('SELECT now()');
my $receipts = "SELECT * FROM unlearn.history WHERE finished_at < '$dumped_at' ORDER BY finished_at";
my @psql = qw(psql -Xq -v ON_ERROR_STOP=1);

$node->command_ok([ 'pg_dump', '--no-sync', '-f', "$folder/plain", 'postgres' ], 'plain dump');
$node->command_ok([ 'pg_dump', '--no-sync', '-Fc', '-f', "$folder/custom", 'postgres' ], 'custom dump');

for my $restore (
    [ 'plain', @psql, '-f', "$folder/plain" ],
    [ 'parallel', 'pg_restore', '-j2', "$folder/custom" ],
    [ 'atomic', 'pg_restore', '-1', "$folder/custom" ])
{
    my ($database, @command) = @$restore;

    $node->sql(qq{CREATE DATABASE "$database"});
    $node->command_ok([ @command, '-d', $database ], "$database restore");
    is($node->sql($DEFINITIONS, $database), $node->sql($DEFINITIONS), 'the definitions come back');
    is($node->sql($receipts, $database), $node->sql($receipts), 'and the receipts');
    ok($node->eventually(q{bool_and(content = 's') FROM unlearn.state}, $database), 'the models retrain unasked');
    is($node->sql(q{SELECT method, reason FROM unlearn.history WHERE model = 't' AND version = 3}, $database),
        'retrain|restored', 'and their versions go on');
    is($node->sql(<<'SQL', $database), '700|100|400|700|500', 'they follow changes again');
DELETE FROM t WHERE a = 2;
DELETE FROM low WHERE a = 0;
CALL unlearn.wait();
SELECT approx_count('t'), approx_count('"Odd Name".parts', $$m = 'sad'$$), approx_count('low'),
       approx_count('joined'), approx_count('kept');
SQL
}

$node->command_ok([ 'pg_restore', '--clean', '--if-exists', '-d', 'plain', "$folder/custom" ],
    'restore over the same objects');
is($node->sql(q{CALL unlearn.wait(); SELECT approx_count('t')}, 'plain'), 800, 'replaces the models');

$node->sql('CREATE DATABASE single');
$node->sql('CREATE EXTENSION unlearn', 'single');
$node->command_ok([ 'pg_dump', '--no-sync', '-t', 't', '-f', "$folder/table", 'postgres' ], 'dump of one table');
$node->command_ok([ @psql, '-f', "$folder/table", '-d', 'single' ], 'restores with triggers but no model');
is($node->sql('DELETE FROM t; TRUNCATE t; SELECT count(*) FROM unlearn.queue', 'single'), 0, 'which do nothing');

$node->sql(q{ALTER EVENT TRIGGER unlearn_ddl_end DISABLE; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'}, 'atomic');
$node->sql('CREATE DATABASE partial');
$node->command_ok([ 'pg_dump', '--no-sync', '-f', "$folder/broken", 'atomic' ], 'dump with a model that no longer fits');
$node->command_checks_all([ @psql, '-f', "$folder/broken", '-d', 'partial' ],
    0, [qr//], [qr/WARNING:  model "parts" is not restored/], 'restores with a warning');
is($node->sql('SELECT count(*) FROM unlearn.models', 'partial'), 4, 'and with the other models');

$node->sql('CREATE ROLE tenant LOGIN; CREATE DATABASE rented OWNER tenant');
$node->sql('CREATE EXTENSION unlearn', 'rented');
$node->add_model($_, '{}', 'tree', 'rented') for qw(mine theirs);
$node->sql('ALTER TABLE mine OWNER TO tenant; CALL unlearn.wait()', 'rented');
$node->command_like(
    [ 'pg_dump', '-U', 'tenant', '-T', 'theirs', 'rented' ],
    qr/\A(?!.*theirs).*^model\t\{public\.mine,tree,/ms,
    q{an ordinary owner dumps their own models, and nobody else's});

done_testing();
