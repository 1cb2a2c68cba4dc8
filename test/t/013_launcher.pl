#!/usr/bin/perl
# Preloaded, the server resumes queued work in every database with nobody using a model.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('primary', 'max_worker_processes = 0', 'max_logical_replication_workers = 0');
$node->sql('CREATE DATABASE other');
$node->sql('CREATE EXTENSION unlearn', 'other');
$node->add_model('t', '{}', 'tree', $_) for qw(postgres other);
$node->backup('backup');

my $trained = $node->state_field('t', 'version') . ' = 1';
my @preloaded = ('postgresql.conf', "shared_preload_libraries = unlearn\nmax_worker_processes = 2");

$node->append_conf(@preloaded);
$node->restart;
ok($node->eventually($trained, $_), "after a restart, with one slot to share: $_") for qw(postgres other);
is($node->error_of('DROP DATABASE other'), q{}, 'the launcher keeps no database from being dropped');
$node->stop;

my $standby = Unlearn->new('standby');
$standby->init_from_backup($node, 'backup');
$standby->set_standby_mode;
$standby->append_conf(@preloaded);
$standby->start;
is($standby->sql("SELECT $trained"), 'f', 'a standby trains nothing');
$standby->promote;
ok($standby->eventually($trained), 'until it is promoted');

done_testing();
