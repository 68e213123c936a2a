# Threads that allocate enough to be collected, for MoarVM's own profiler.
# That often crashes on such programs, so tests read tests/data/moarvm-threads.sql.zst instead.

class Leaf { has $.value }

sub it's-a-list($size) { my @leaves = (^$size).map({ Leaf.new(value => $_) }); @leaves.elems }

sub größe($rounds) { my $sum = 0; $sum += it's-a-list(50) for ^$rounds; $sum }

my @threads = (^2).map: { Thread.start({ größe(400) }) };
.finish for @threads;
await start { größe(100) };
say größe(300);
