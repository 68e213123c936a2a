# libjitbeacon-object, and the shim's source, serve any LLVM and need none to build.
file(GLOB reader_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/formats/object/*.c
    ${PROJECT_SOURCE_DIR}/src/formats/dwarf/*.c)
add_library(object_reader OBJECT ${reader_sources})
add_library(jitbeacon-object SHARED linked_object.c)
foreach(target object_reader jitbeacon-object)
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
    target_link_libraries(${target} PUBLIC jitbeacon_shared)
    jitbeacon_sanitize(${target})
endforeach()
# The linter has these files from the command's build.
set_target_properties(object_reader PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

find_package(PkgConfig REQUIRED)
pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libelf)
# The archive supplies only the helpers that the shared library hides.
target_link_libraries(jitbeacon-object PRIVATE object_reader jitbeacon_static PkgConfig::ELFUTILS)
target_link_libraries(object_reader PRIVATE PkgConfig::ELFUTILS)
target_link_options(jitbeacon-object PRIVATE LINKER:--exclude-libs,ALL)

# install_library(TARGET CMAKE_NAME EXPORT_SET [INSTALL_OPTION...])
function(install_library target name export)
    set_target_properties(${target} PROPERTIES
        VERSION ${PROJECT_VERSION}
        SOVERSION ${PROJECT_VERSION_MAJOR}
        EXPORT_NAME ${name}
        INSTALL_RPATH $ORIGIN
        INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} EXPORT ${export} LIBRARY ${ARGN})
endfunction()

install_library(jitbeacon-object object jitbeacon)
install(FILES shim.cpp instrument.cpp linked_object.h
    DESTINATION ${CMAKE_INSTALL_DATADIR}/jitbeacon/llvm)

# An LLVM that the shim is not known to compile with must not break the build unasked.
set(known_versions 14 15 16 17 18 19 20 21 22)
set(JITBEACON_LLVM_CONFIGS "" CACHE STRING
    "The llvm-config of each LLVM to build the adapter for, or OFF. Empty: those on PATH")
set(configs ${JITBEACON_LLVM_CONFIGS})
if(JITBEACON_LLVM_CONFIGS STREQUAL "")
    list(TRANSFORM known_versions PREPEND llvm-config- OUTPUT_VARIABLE configs)
    list(APPEND configs llvm-config)
elseif(NOT JITBEACON_LLVM_CONFIGS)
    return()
endif()

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
    message(STATUS "There is no C++ compiler, so the LLVM adapter is installed as source only")
    return()
endif()
enable_language(CXX)

function(ask_llvm variable)
    execute_process(COMMAND ${config} ${ARGN}
        OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

# llvm_user(TARGET VERSION) compiles and links a target with that LLVM.
function(llvm_user target version)
    target_link_libraries(${target} PRIVATE llvm-${version})
    # The linter sees each file once, with the first LLVM.
    get_property(versions GLOBAL PROPERTY LLVM_VERSIONS)
    list(GET versions 0 first)
    if(NOT version EQUAL first)
        set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
endfunction()

foreach(config ${configs})
    ask_llvm(version --version)
    string(REGEX MATCH "^[0-9]+" version "${version}")
    ask_llvm(headers --includedir)
    ask_llvm(library --link-shared --libfiles)
    if(NOT library OR NOT EXISTS ${headers}/llvm/Config/llvm-config.h)
        if(JITBEACON_LLVM_CONFIGS)
            message(FATAL_ERROR "${config} gives no LLVM with headers and a shared library. "
                "Install those, or compile the shim with your JIT: see docs/llvm.md.")
        endif()
        continue()
    elseif(TARGET llvm-${version} OR NOT (JITBEACON_LLVM_CONFIGS OR version IN_LIST known_versions))
        continue()
    endif()
    message(STATUS "Building the LLVM adapter for LLVM ${version}")
    set_property(GLOBAL APPEND PROPERTY LLVM_VERSIONS ${version})

    # Without RTTI and exceptions, code links with an LLVM that was built either way. Under ASan,
    # LLVM's headers would poison memory that its library goes on to use.
    set(cxx_options -fno-rtti -fno-exceptions -fno-sanitize=all -g1)
    add_library(llvm-${version} INTERFACE)
    target_include_directories(llvm-${version} SYSTEM INTERFACE ${headers})
    target_link_libraries(llvm-${version} INTERFACE ${library})
    target_compile_options(llvm-${version} INTERFACE
        "$<$<COMPILE_LANGUAGE:CXX>:-std=c++17;${cxx_options}>")

    set(shim jitbeacon-llvm-${version})
    add_library(${shim} SHARED shim.cpp instrument.cpp)
    set_target_properties(${shim} PROPERTIES
        CXX_VISIBILITY_PRESET hidden
        VISIBILITY_INLINES_HIDDEN ON)
    target_compile_options(${shim} PRIVATE -O1)
    target_link_libraries(${shim} PUBLIC jitbeacon-object)
    llvm_user(${shim} ${version})
    # A component of its own keeps it out of the Debian package, which must not need an LLVM.
    install_library(${shim} llvm-${version} ${shim} COMPONENT llvm)
    install(EXPORT ${shim} NAMESPACE jitbeacon:: FILE ${shim}-targets.cmake
        DESTINATION ${installed_cmake_files} COMPONENT llvm)
endforeach()
