# Installed as rubygems/defaults/ruby.rb, in a directory that `jitbeacon record` adds to RUBYLIB.
load File.expand_path("../../../preload.rb", __FILE__)

# Now the program's own, if it has one. If not, this is the LoadError that RubyGems expects.
require "rubygems/defaults/ruby"
