#!/usr/bin/perl
# A model on a subscriber follows what logical replication applies.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'wal_level = logical');
my $origin = $node->connstr('origin') =~ s/'/''/gr;

$node->sql('CREATE DATABASE origin');
$node->sql(<<'SQL', 'origin');
CREATE TABLE t AS SELECT n AS id, n % 10 AS a FROM generate_series(1, 1000) n;
ALTER TABLE t ADD PRIMARY KEY (id);
CREATE PUBLICATION changes FOR TABLE t;
SELECT pg_create_logical_replication_slot('changes', 'pgoutput');
SQL
$node->sql(<<"SQL");
CREATE TABLE t (id int PRIMARY KEY, a int);
SELECT unlearn.create_model('t', name => 't', background => false);
CREATE SUBSCRIPTION changes CONNECTION '$origin' PUBLICATION changes WITH (create_slot = false);
SQL

for my $step (
    [ 'SELECT', 1000, 'the first copy' ],
    [ 'UPDATE t SET a = 0 WHERE a = 1; DELETE FROM t WHERE a = 2', 900, 'updates and deletes' ],
    [ 'TRUNCATE t; INSERT INTO t VALUES (1, 1)', 1, 'TRUNCATE' ])
{
    my ($change, $rows, $name) = @$step;

    $node->sql($change, 'origin');
    $node->await("count(*) = $rows FROM t");
    is($node->sql('SELECT ' . $node->is_exact('t')), 't', "answers follow $name");
    is($node->sql('CALL unlearn.wait(); SELECT row_count FROM unlearn.models'), $rows, 'and so does the model');
}

done_testing();
