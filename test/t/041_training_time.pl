#!/usr/bin/perl
# One owner's model cannot keep the database's worker from the others.
use strict;
use warnings;

use Test::More;
use Unlearn;

my $node = Unlearn->launch('main', 'unlearn.training_time = 1s');

$node->add_model('endless', '{"epochs": 100000}', 'autoregressive');
$node->add_model('brief', '{}');
ok($node->reaches_version('brief', 1), 'the next model gets its turn');
like($node->error_of(q{CALL unlearn.wait('endless')}),
    qr/54000: .*more than 1 s of CPU time.*unlearn.training_time/s, 'and the error names the setting');

done_testing();
