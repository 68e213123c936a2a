adapter_module(ruby_adapter jitbeacon.so blocks.c extension.c units.c)
adapter_scripts(preload.rb)
# RubyGems asks for this file as Ruby starts, and goes on if there is none.
configure_file(rubygems_hook.rb ${built_adapters}/ruby/rubygems/defaults/ruby.rb COPYONLY)
install(FILES rubygems_hook.rb DESTINATION ${installed_adapters}/ruby/rubygems/defaults RENAME ruby.rb)
