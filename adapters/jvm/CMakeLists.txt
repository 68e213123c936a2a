# The agent needs a JDK's headers and nothing else of it. One build serves every JVM from Java 8 on.
file(GLOB jdk_headers /usr/lib/jvm/*/include /usr/lib64/jvm/*/include)
find_program(JITBEACON_JAVAC javac)
if(JITBEACON_JAVAC)
    get_filename_component(javac ${JITBEACON_JAVAC} REALPATH)
    get_filename_component(jdk_programs ${javac} DIRECTORY)
    list(PREPEND jdk_headers ${jdk_programs}/../include)
endif()
find_path(JITBEACON_JDK_HEADERS jvmticmlr.h HINTS $ENV{JAVA_HOME}/include ${jdk_headers}
    DOC "A JDK's include directory, for the JVM's agent; or OFF")
if(NOT JITBEACON_JDK_HEADERS)
    message(STATUS "No JDK found, so Java code will not be named. Install one, or set JAVA_HOME.")
    return()
endif()

adapter_module(jvm_agent jitbeacon-jvm.so agent.c compiled.c deoptimized.c frames_x86_64.c internals.c
    loops_x86_64.c names.c)
target_include_directories(jvm_agent SYSTEM PRIVATE
    ${JITBEACON_JDK_HEADERS} ${JITBEACON_JDK_HEADERS}/linux)
target_link_libraries(jvm_agent PRIVATE ${CMAKE_DL_LIBS})
# With another C library, a missing function has to fail the load and not a later call.
target_link_options(jvm_agent PRIVATE LINKER:-z,now)

adapter_module(jvm_loader loader.so loader.c)
set_target_properties(jvm_loader PROPERTIES LINK_LIBRARIES "")
target_include_directories(jvm_loader PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(jvm_loader PRIVATE -fno-stack-protector -U_FORTIFY_SOURCE)
target_link_options(jvm_loader PRIVATE -nostdlib)
