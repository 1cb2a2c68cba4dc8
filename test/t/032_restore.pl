#!/usr/bin/perl
# Models of every kind come back from every form of dump, also for an ordinary owner.
use strict;
use warnings;

use EveryKind;
use Test::More;
use Unlearn;

my $node = Unlearn->launch('main');
my $dump = $node->basedir . '/dump';
my $RECORDS = q{SELECT name, source, kind, columns, options FROM unlearn.models ORDER BY name;
                TABLE unlearn.ledger;
                SELECT model, source, method, snapshot, finished_at FROM unlearn.history WHERE version = 1 ORDER BY 1};

$node->sql(EveryKind::setup() . 'CREATE ROLE tenant LOGIN; CREATE ROLE stranger LOGIN');
my ($answers, $records) = map { $node->sql($_) } EveryKind::answers(), $RECORDS;
my ($kinds) = $node->error_of(q{SELECT unlearn.create_model('shop.orders', '?')}) =~ /are: (.*)\.$/m;

is_deeply([ sort 'joined', split /, /, $kinds ], [ EveryKind::names() ], 'EveryKind.pm has every kind');
$node->command_ok([ qw(pg_dump --no-sync -Fc -f), $dump, 'postgres' ], 'dump');

sub restore {
    my ($database, @flags) = @_;
    return $node->command_checks_all([ 'pg_restore', @flags, '-d', $database, $dump ], 0, [qr/\A\z/], [qr/\A\z/], "pg_restore @flags");
}

sub is_restored {
    my ($database) = @_;

    is($node->sql('CALL unlearn.wait();' . EveryKind::answers(), $database), $answers, 'each model answers as it did');
    return is($node->sql($RECORDS, $database), $records, 'with its definition, receipts and ledger');
}

$node->sql("CREATE DATABASE $_ OWNER tenant") for qw(parallel staged rented single);
restore('parallel', '-j3');
is_restored('parallel');
restore('parallel', qw(--data-only -n unlearn));
is($node->sql($RECORDS, 'parallel'), $records, 'a second restore adds nothing');

restore('staged', '--schema-only');
restore('staged', qw(--data-only --disable-triggers));
is_restored('staged');

$node->sql('CREATE EXTENSION unlearn', $_) for qw(rented single);
restore('rented', qw(-U tenant --no-owner --no-comments));
is_restored('rented');
is($node->sql('SELECT DISTINCT version > 1, restored_by FROM unlearn.history ORDER BY 1', 'rented'), "f|tenant\nt|",
    'receipts that an ordinary role brought say so');
is($node->sql('SELECT count(restored_by) FROM unlearn.history', 'parallel'), 0, q{and a superuser's do not});

# What a role gets by restoring the dump's rows, changed in some way, beside the real ones.
sub replay {
    my ($role, $entry, $change) = @_;
    my $condition = $node->sql(q{SELECT extcondition[1] FROM pg_extension WHERE extname = 'unlearn'});

    return ($node->psql('rented', <<"SQL"))[2];
SET search_path = '';
CREATE TEMP TABLE copied AS SELECT * FROM unlearn.dumped $condition;
DELETE FROM copied WHERE entry <> '$entry';
$change;
GRANT SELECT ON copied TO PUBLIC;
SET ROLE $role;
INSERT INTO unlearn.dumped TABLE copied;
SQL
}

my $SIZES = 'SELECT (SELECT count(*) FROM unlearn.models), (SELECT count(*) FROM unlearn.history), sum(epsilon) FROM unlearn.ledger';
my $sizes = $node->sql($SIZES, 'rented');

$node->sql('GRANT USAGE ON SCHEMA shop TO PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA shop TO PUBLIC', 'rented');
like(replay('stranger', 'model', q{UPDATE copied SET fields[5] = 'other'}), qr/not restored: must be owner/, q{nobody restores a model of another's table});
like(replay('stranger', 'spend', q{UPDATE copied SET fields[1] = '7'}), qr/you do not own it/, 'or a spend');
like(replay('stranger', 'receipt', q{UPDATE copied SET fields[7] = '7'}), qr/you do not own it/, 'or a receipt');
like(replay('stranger', 'receipt', q{UPDATE copied SET fields[4] = NULL}), qr/you do not own it/, q{even under the table's name alone});
like(replay('stranger', 'model', <<'SQL'), qr/not restored: permission denied for table/, 'a view needs TRIGGER on its tables');
CREATE VIEW shop.own AS SELECT a, label AS town FROM shop.orders;
ALTER VIEW shop.own OWNER TO stranger;
DELETE FROM copied WHERE fields[5] <> 'joined';
UPDATE copied SET fields[1] = 'shop.own', fields[5] = 'own'
SQL
like(replay('tenant', 'model', q{UPDATE copied SET fields[4] = '{}', fields[5] = 'bare ' || fields[5] WHERE fields[2] <> ALL ('{tree, autoregressive, mdn, vae}')}),
    qr/"bare completion" is not restored/, 'options are checked');
like(replay('tenant', 'model', q{UPDATE copied SET fields[3] = NULL}), qr/only the rows that pg_dump wrote/, 'and fields');
like(replay('tenant', 'spend', "UPDATE copied SET fields[1] = '7', fields[4] = '$_'"), qr/must be a positive number/, "no spend of $_") for qw(-1 NaN);
is(replay('tenant', 'spend', q{UPDATE copied SET fields[4] = '0.001'}), '', 'a cheaper copy of a spend is passed over');
is($node->sql($SIZES, 'rented'), $sizes, 'none of that left anything');

$node->sql(<<'SQL', 'rented');
SET ROLE tenant;
CREATE TABLE early (x int, y int);
CREATE TABLE whole (x int, y int) PARTITION BY RANGE (x);
SELECT unlearn.create_model('whole', 'spatial', '{x, y}', '{"epsilon": 1, "budget": 1.5, "bounds": [0, 0, 9, 9], "cell_width": 1, "epochs": 0.1}', 'whole');
CALL unlearn.wait('whole');
ALTER TABLE whole ATTACH PARTITION early DEFAULT;
INSERT INTO unlearn.dumped SELECT 'spend', ARRAY[collection::text, 'public.early', model, '0.001', spent_at::text]
FROM unlearn.ledger WHERE model = 'whole';
SQL
like(($node->psql('rented', q{CALL unlearn.wait('whole', method => 'retrain')}))[2], qr/has spent 1 of 1.5/,
    'nor does a cheaper copy on a partition refund anything');

$node->command_ok([ qw(pg_dump --no-sync -Fc --inserts -t shop.orders -t unlearn.dumped -f), $dump, 'postgres' ], 'dump of one table and its models');
$node->sql('CREATE SCHEMA shop; CREATE TABLE shop.buyers AS SELECT generate_series(0, 19) AS id; ALTER TABLE shop.buyers ADD PRIMARY KEY (id)', 'single');
$node->command_checks_all([ qw(pg_restore -v -d single), $dump ], 0, [qr//], [qr/model "joined" is not restored/], 'restores with a warning for the others');
is($node->sql(q{DELETE FROM shop.orders WHERE a = 0; CALL unlearn.wait('tree'); SELECT approx_count('shop.orders')}, 'single'), 270,
    'and its models follow it');

done_testing();
