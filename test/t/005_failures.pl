#!/usr/bin/perl
# A model that fails says why, backs off, holds up no other, and recovers.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'log_statement = none');
my $POISON = q{INSERT INTO notes VALUES (1, reverse('terces'))};

$node->sql(<<"SQL");
CREATE TABLE notes AS SELECT n % 10 AS a, n::text AS note FROM generate_series(1, 100) n;
$POISON;
SELECT unlearn.create_model('notes', 'tree', '{a, (note::int)}', '{"max_delay": "1 day"}', 'notes');
SQL
$node->await($node->state_field('notes', 'error IS NOT NULL'));
like($node->sql('SELECT state, last_error FROM unlearn.models'), qr/^failed\|column .* cannot be computed/,
    'the view shows the failure');
like($node->error_of(q{SELECT approx_count('notes')}), qr/55000: model "notes" failed to train/,
    'and so do answers');

my ($attempts, $attempted_at) =
    split /\|/, $node->sql('SELECT ' . $node->state_field('notes', q{attempts || '|' || attempted_at}));
$node->add_model('healthy', '{}');
is($node->error_of(q{CALL unlearn.wait('healthy')}), '', 'another model trains meanwhile');
$node->await($node->state_field('notes', "attempts > $attempts"));
is($node->sql('SELECT ' . $node->state_field('notes', "attempted_at >= '$attempted_at'::timestamptz + '5 s'")),
    't', 'the worker tries again, after a pause');

like($node->error_of(q{CALL unlearn.wait()}), qr/22P02: model "notes" failed: .*HINT:  Select the expression/s,
    'wait raises the error, with its SQLSTATE and hint');
$node->sql(q{DELETE FROM notes WHERE note !~ '^\d'; CALL unlearn.wait()});
is($node->sql(q{SELECT state, last_error, row_count FROM unlearn.models WHERE name = 'notes'}),
    'ready||100', 'once the row has gone, wait does not sit out the pause');

is($node->error_of($POISON), '', 'a row that the model cannot read is written all the same');
like($node->error_of(q{CALL unlearn.wait('notes')}), qr/22P02/, 'but fails the update');
is($node->error_of(q{DELETE FROM notes WHERE note !~ '^\d'; SELECT unlearn.refresh('notes')}),
    '', 'refresh gets past such a row in the queue');
is($node->error_of("$POISON; DELETE FROM notes WHERE note !~ '^\\d'; CALL unlearn.wait('notes')"),
    '', 'and so does wait, at the first call');
is($node->last_receipt('notes'), 'retrain (the last update failed) -1 +1', 'by retraining');
ok(!$node->log_contains('secret'), 'no log line quotes the row');

$node->sql(qq{$POISON; SELECT unlearn.alter_model('notes', '{"seed": 1}')});
$node->await($node->state_field('notes', 'error IS NOT NULL'));
$node->sql(q{SET unlearn.queue_limit = 32;
    DO $$ BEGIN FOR i IN 1..300 LOOP INSERT INTO notes VALUES (1, '1'); COMMIT; END LOOP; END $$});

# Writers do not wait for the model's lock, so while the worker holds it the emptying is left to the worker.
ok($node->eventually('count(*) < 100 FROM unlearn.queue'), 'the queue of a failing model is emptied past its limit');
is($node->sql(q{DELETE FROM notes WHERE note !~ '^\d'; CALL unlearn.wait(); SELECT approx_count('notes')}),
    400, 'and no row is lost by that');

$node->add_model('odd', '{}');
$node->sql('CALL unlearn.wait()');
$node->tamper(q{UPDATE unlearn.definition SET options = '{"unheard_of": 1}' WHERE name = 'odd'});
$node->sql('DELETE FROM odd WHERE id = 1');
ok($node->eventually($node->state_field('odd', q{error ~ 'unheard_of'})), 'options that no longer parse fail their model');
is($node->error_of(q{CALL unlearn.wait('healthy', '3 min', method => 'retrain'); DROP TABLE odd}), '', 'and no other');

# The state that a request would leave if it crashed the server again and again.
my $holder = $node->background_psql('postgres');
$holder->query_safe('BEGIN; LOCK notes');
$node->psql('postgres', q{CALL unlearn.wait('notes', '1 ms', method => 'retrain')});
$node->tamper(<<'SQL');
UPDATE unlearn.state SET attempts = 20, attempted_at = clock_timestamp()
WHERE model = (SELECT id FROM unlearn.definition WHERE name = 'notes')
SQL
$node->sql(q{CALL unlearn.wait('healthy', method => 'retrain')});
$holder->query_safe('COMMIT');
$holder->quit;
$node->sql(q{CALL unlearn.wait('healthy', method => 'retrain')});
is($node->sql('SELECT ' . $node->state_field('notes', 'attempts')), 20, 'such a request backs off');
is($node->error_of(q{CALL unlearn.wait('notes', '3 min')}), '', 'but a new one is served');

$node->tamper(q{UPDATE unlearn.part SET content = set_byte(content, 0, get_byte(content, 0) # 1)});
like($node->error_of(q{SELECT approx_count('healthy')}), qr/XX001: model "healthy" is damaged/,
    'a damaged model does not answer');
$node->sql(q{DELETE FROM healthy WHERE id = 1; CALL unlearn.wait('healthy')});
is($node->last_receipt('healthy'), 'retrain (the stored model was damaged) -1 +0', 'and is replaced');

done_testing();
