find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET jansson libelf liblzma libxxhash libzstd zlib)
# Only its header: the library is loaded when there is AArch64 code to list.
find_path(CAPSTONE_INCLUDE_DIRECTORY capstone/capstone.h REQUIRED)
# Likewise: it is loaded for `record --serve`.
find_path(MICROHTTPD_INCLUDE_DIRECTORY microhttpd.h REQUIRED)
# Only its constants, which come with libdw.
find_path(DWARF_INCLUDE_DIRECTORY dwarf.h REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Each serves one command, and as shared libraries they would slow the start of all.
foreach(name sqlite3 protobuf-c ncursesw tinfo)
    find_library(${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
    list(APPEND seldom_used_libraries ${${name}_LIBRARY})
endforeach()

find_program(PROTOC_C protoc-c REQUIRED)
set(pprof_messages ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c)
add_custom_command(OUTPUT ${pprof_messages}.c ${pprof_messages}.h
    COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} pprof.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/report/export
    DEPENDS report/export/pprof.proto VERBATIM)

set(web ${PROJECT_SOURCE_DIR}/web)
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS ${web}/*.css ${web}/*.js)
add_custom_command(OUTPUT web_files.c DEPENDS ${web_files} ${web}/embed.cmake
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=web_files.c -P ${web}/embed.cmake)

# Everything but main(), so that the tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli/main|manual/[^/]*)\\.c$")
add_library(jitbeacon_core STATIC ${sources} ${pprof_messages}.c web_files.c)
set_source_files_properties(report/export/pprof.c ${pprof_messages}.c
    PROPERTIES COMPILE_OPTIONS -isystem${CMAKE_CURRENT_BINARY_DIR})

set_target_properties(jitbeacon_core PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(jitbeacon_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR})
target_include_directories(jitbeacon_core SYSTEM
    PRIVATE ${CAPSTONE_INCLUDE_DIRECTORY} ${DWARF_INCLUDE_DIRECTORY} ${MICROHTTPD_INCLUDE_DIRECTORY})
target_link_libraries(jitbeacon_core
    PUBLIC jitbeacon_static PkgConfig::DEPENDENCIES ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY}
    ${seldom_used_libraries} Threads::Threads m)
jitbeacon_sanitize(jitbeacon_core)

add_executable(jitbeacon cli/main.c)
set_target_properties(jitbeacon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(jitbeacon PRIVATE jitbeacon_core)
# Loading libraries is most of what a short command costs.
target_link_options(jitbeacon PRIVATE LINKER:--as-needed)
jitbeacon_sanitize(jitbeacon)
install(TARGETS jitbeacon)
# So that the target jitbeacon is all that `cmake --install` needs.
add_dependencies(jitbeacon jitbeacon_shared python_library)

# A folder to put first on PATH, so that perf and others run `jitbeacon symbolize` as addr2line.
set(installed_drop_in ${CMAKE_INSTALL_LIBDIR}/jitbeacon/drop-in)
file(RELATIVE_PATH installed_command ${CMAKE_INSTALL_FULL_LIBDIR}/jitbeacon/drop-in
    ${CMAKE_INSTALL_FULL_BINDIR}/jitbeacon)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/drop-in)
file(CREATE_LINK ../jitbeacon ${PROJECT_BINARY_DIR}/drop-in/addr2line SYMBOLIC)
file(CREATE_LINK ${installed_command} ${CMAKE_CURRENT_BINARY_DIR}/addr2line SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/addr2line DESTINATION ${installed_drop_in})
