#!/usr/bin/perl
# After wait, a deleted value is gone: for every kind that promises it, and each of its methods.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'log_statement = none', 'log_min_messages = debug1');

# Given to each kind that has them.  A kind that requires another option needs it listed here.
my %OPTIONS = (
    max_delay => '"1 day"', epochs => 1, hidden => 8, max_passes => 1, shards => 2, slices => 2,
    target => '"label"', measure => '"score"', aggregate => '"sum"', total_rows => 20000,
    queries => 1000, complete => '{"towns": "false"}');

# The values of rows 1 and 2 are trained on (2 six times), those of 3 are learnt later, and 4 is only ever queued.
# `amount` and `token` have so many values that they are binned.  No statement spells a value out.
$node->sql(<<'SQL');
CREATE VIEW planted AS
SELECT -n AS id, md5('label' || n) AS label, 7391846205 * (1013 + n) AS score,
       pi() * 1e9 * (n + 6) AS amount, md5('token' || n) AS token
FROM generate_series(1, 4) n;
CREATE TABLE people AS
SELECT n AS id, 'common ' || n % 5 AS label, (n % 50)::bigint AS score, n / 7::float8 AS amount, 't' || n AS token
FROM generate_series(1, 10100) n
UNION ALL SELECT planted.* FROM planted, generate_series(1, 6) copy WHERE id = -2 OR (id = -1 AND copy = 1);
CREATE TABLE towns (id int PRIMARY KEY);
INSERT INTO towns VALUES (1);
ALTER TABLE people ADD town int DEFAULT 1 REFERENCES towns;
SQL

sub listed_in_hint {
    my ($arguments) = @_;
    my ($list) = $node->error_of("SELECT unlearn.create_model('people', $arguments)") =~ /^HINT: .* are: (.*)\.$/m
        or BAIL_OUT("no list in the hint for $arguments");
    return split /, /, $list;
}

sub varint {
    my ($number) = @_;
    return $number < 128 ? chr $number : chr($number & 127 | 128) . varint($number >> 7);
}

# Each planted value, and the forms in which it could be stored.
my %forms;
for my $row (split /\n/, $node->sql('SELECT -id, label, score, amount, token FROM planted')) {
    my ($n, $label, $score, $amount, $token) = split /\|/, $row;

    $forms{"label $n"} = [$label];
    $forms{"token $n"} = [$token];
    $forms{"score $n"} = [ $score, varint($score), varint(2 * $score), map { pack $_, $score } qw(q< q> d< d>) ];
    $forms{"amount $n"} = [ $amount, map { pack $_, $amount } qw(d< d>) ];
}

sub found_in {
    my ($bytes) = @_;
    my @found = sort grep { grep { index($bytes, $_) >= 0 || index($bytes, unpack 'H*', $_) >= 0 } @{ $forms{$_} } } keys %forms;
    return join ', ', @found;
}

sub bytes_of {
    my ($query) = @_;
    return pack 'H*', $node->sql("SELECT encode(string_agg(bytes, ''), 'hex') FROM ($query) found (bytes)");
}

sub model_bytes {
    my ($name) = @_;
    return bytes_of("SELECT content FROM unlearn.part JOIN unlearn.definition ON id = model WHERE name = '$name' ORDER BY key");
}

# Every table of the extension, whichever there are, and PostgreSQL's statistics of them.
sub live_bytes {
    my @tables = split /\n/, $node->sql(
        q{SELECT oid::regclass FROM pg_class WHERE relnamespace = 'unlearn'::regnamespace AND relkind IN ('r', 'm')});

    return join '', (map { bytes_of("SELECT record_send(t) FROM $_ t") } @tables),
        $node->sql(q{SELECT s FROM pg_stats s WHERE schemaname = 'unlearn'});
}

sub dump_bytes {
    my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
    return $dump;
}

my @models;
for my $kind (listed_in_hint(q{'?'})) {
    my %has = map { $_ => 1 } listed_in_hint(qq{'$kind', '{score, amount}', '{"?": 1}'});
    my $options = join ', ', map { qq{"$_": $OPTIONS{$_}} } grep { $has{$_} } sort keys %OPTIONS;

    # A differentially private kind protects rows by noise instead.
    next if $has{epsilon};
    for my $method (listed_in_hint(qq{'$kind', options => '{$options, "method": "?"}'})) {
        push @models, "$kind $method";
        $node->sql(<<"SQL");
SELECT unlearn.create_model('people', '$kind', '{label, score, amount, token}', '{$options, "method": "$method"}', '$kind $method')
SQL
    }
}
cmp_ok(scalar @models, '>=', 5, 'the hints name the kinds and their methods');

$node->sql('CALL unlearn.wait(); INSERT INTO people SELECT * FROM planted WHERE id = -3; CALL unlearn.wait()');
like(found_in(model_bytes($_)), qr/label 1, label 2, label 3, score 1, score 2, score 3/, "before: the search finds them in $_")
    for @models;

# Unfiltered rows of every model that makes any, and those that ask for the planted labels and scores.
my @generators = grep { $node->error_of("SELECT unlearn.synthesize(NULL::people, 1, model => '$_')") !~ /makes no/ } @models;

sub synthetic_bytes {
    my ($name) = @_;
    return $node->sql(<<"SQL");
SELECT s FROM unnest(ARRAY['true', 'length(label) > 8 OR score > 50 OR (score = 0 AND label = ''common 0'')']) filter,
     unlearn.synthesize(NULL::people, 1000, filter, '$name', seed => 1) s
SQL
}

cmp_ok(scalar @generators, '>=', 5, 'several models make synthetic rows');
is(found_in(synthetic_bytes('tree subtract')), 'amount 2, label 2, score 2', 'before: synthetic rows have the common ones only');

my $everything = join ', ', sort keys %forms;
$node->sql('INSERT INTO people SELECT * FROM planted WHERE id = -4');
is(found_in(dump_bytes()), $everything, 'before: it finds all in a dump');

$node->sql(<<'SQL');
UPDATE people SET label = NULL, score = 0, amount = 0, token = NULL WHERE id = -2;
DELETE FROM people WHERE id IN (-1, -3, -4);
ANALYZE;
SQL
is(found_in(live_bytes()), $everything, 'before wait: it finds all in the live rows');
is(found_in(synthetic_bytes($_)), '', "but none in the synthetic rows of $_") for @generators;

$node->sql(q{CALL unlearn.wait(source => 'people')});
for my $model (@models) {
    my ($method) = $model =~ / (.*)/;

    like($node->last_receipt($model), qr/^$method \(wait\) -9 \+7/, "after: $model used its method");
    is(found_in(model_bytes($model)), '', 'and holds none');
}
is(found_in(live_bytes()), '', 'after: none is in a live row');
is(found_in(synthetic_bytes($_)), '', "or in a synthetic row of $_") for @generators;
is(found_in(dump_bytes()), '', 'or in a dump');
is(found_in(slurp_file($node->logfile)), '', 'or in the log');

$node->sql(q{DO $$ BEGIN RAISE LOG '%', (SELECT array_agg(p) FROM planted p); END $$});
is(found_in(slurp_file($node->logfile)), $everything, 'where the search would have found them');

$node->sql("INSERT INTO people TABLE planted; CALL unlearn.wait('$models[0]')");
isnt(found_in(live_bytes()), '', 'planted again');
$node->sql('TRUNCATE people; CALL unlearn.wait()');
is(found_in(live_bytes()), '', 'they go with TRUNCATE too');

done_testing();
