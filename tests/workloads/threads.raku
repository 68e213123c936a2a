# Threads that allocate enough to be collected, for MoarVM's own profiler.
use nqp;

class Leaf { has $.value }

sub it's-a-list($size) { my @leaves = (^$size).map({ Leaf.new(value => $_) }); @leaves.elems }

sub größe($rounds) { my $sum = 0; $sum += it's-a-list(50) for ^$rounds; $sum }

# The main thread has a collection of its own, and is idle while the others start theirs.
größe(100);
nqp::force_gc();
for ^2 { Thread.start({ größe(100); nqp::force_gc() }).finish }
