#!/usr/bin/perl
# A wide table's tree keeps to unlearn.training_memory, counting what the allocator holds back.
use strict;
use warnings;

use Test::More;
use Unlearn;

plan skip_all => 'memory is read from /proc' if !-r '/proc/self/status';

my $node = Unlearn->launch('main', 'shared_buffers = 1MB', 'unlearn.training_memory = 40MB');

plan skip_all => 'a sanitizer holds freed memory back'
  if $node->sql(q{LOAD 'unlearn'; SELECT pg_read_file('/proc/self/maps') ~ 'asan'}) eq 't';

my $columns = join ', ', map { "abs(hashint4(n * 100 + $_)) % (20 + 9 * $_) + n % 50 AS c$_" } 0 .. 99;
my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')};

$node->sql("CREATE TABLE wide AS SELECT $columns FROM generate_series(1, 50000) n");

my ($before, undef, $after) = split /\n/, $node->sql(
    qq{LOAD 'unlearn'; $peak; SELECT unlearn.create_model('wide', background => false); $peak});

# The peak also has the code and the shared buffers that were touched.
cmp_ok(($after - $before) / 1024, '<', 40 + 6, 'the peak grows by no more than the setting');
note 'grew by ', $after - $before, ' kB';

done_testing();
