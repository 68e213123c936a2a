# Man pages and shell completions, written from the command's tables and the public headers.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    message(STATUS "Man pages and completions are left out: set CMAKE_CROSSCOMPILING_EMULATOR")
    return()
endif()

add_executable(write_manual
    bash.c command_pages.c completion.c fish.c library_page.c main.c roff.c zsh.c)
target_link_libraries(write_manual PRIVATE jitbeacon_core)
target_link_options(write_manual PRIVATE LINKER:--as-needed)
jitbeacon_sanitize(write_manual)

set(share ${PROJECT_BINARY_DIR}/share)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/jitbeacon/*.h)
add_custom_command(OUTPUT ${share}/man/man1/jitbeacon.1
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${share}/man/man1 ${share}/man/man3 ${share}/shells
    COMMAND write_manual ${PROJECT_SOURCE_DIR} ${share}
    DEPENDS write_manual ${headers} engine.bash engine.fish jitbeacon.1.in libjitbeacon.3.in
    COMMENT "Writing man pages and completions" VERBATIM)
add_custom_target(manual DEPENDS ${share}/man/man1/jitbeacon.1)
add_dependencies(jitbeacon manual)

set(data ${CMAKE_INSTALL_DATADIR})
install(DIRECTORY ${share}/man/ TYPE MAN)
install(FILES ${share}/shells/jitbeacon.bash DESTINATION ${data}/bash-completion/completions
    RENAME jitbeacon)
install(FILES ${share}/shells/jitbeacon.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES ${share}/shells/_jitbeacon DESTINATION ${data}/zsh/site-functions)
