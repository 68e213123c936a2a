# Loads the extension, and leaves no mark in the program. Every Ruby reads this, however old.
here = File.dirname(__FILE__)
$LOAD_PATH.reject! { |entry| File.identical?(entry, here) }

# `jitbeacon record` puts this there for a Ruby without RubyGems. A child may be unable to read it.
switch = %r{\A-r\S+/jitbeacon[^/ ]*/ruby/preload\.rb(?: |\z)}
if ENV["RUBYOPT"] =~ switch
  rest = $'
  ENV["RUBYOPT"] = rest.empty? ? nil : rest
end

if defined?(RubyVM::YJIT.enable) || defined?(RubyVM::ZJIT)
  begin
    $LOADED_FEATURES.pop if require "#{here}/jitbeacon.so"
  rescue LoadError
    # A Ruby with another C library or processor runs without names.
  end
end
