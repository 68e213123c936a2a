# `cmake --build DIR --target package` makes a .deb of everything but the compiled LLVM adapters.
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};jitbeacon;jitbeacon;/")
set(CPACK_PACKAGE_CONTACT "The jitbeacon authors" CACHE STRING
    "The Maintainer of the Debian package, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for code that is generated at run time")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION [[
jitbeacon names and unwinds the generated code of Node, the JVM, .NET, PyPy,
LuaJIT and other runtimes, with no flags and as an ordinary user.

The package also holds libjitbeacon, with which a JIT announces its code to
profilers, debuggers and unwinders.]])
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded only to list AArch64 code and for --serve, so dpkg-shlibdeps does not see them.
file(STRINGS ${CAPSTONE_INCLUDE_DIRECTORY}/capstone/capstone.h capstone REGEX "define CS_API_MAJOR")
string(REGEX MATCH "[0-9]+" capstone "${capstone}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcapstone${capstone}, libmicrohttpd12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, xdg-utils")

set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)
# CPack would take the adapters for public libraries too.
configure_file(${debian}/shlibs.in cmake/shlibs @ONLY)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${debian}/prerm ${debian}/triggers ${PROJECT_BINARY_DIR}/cmake/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/prepare.cmake)
set(CPACK_JITBEACON_STRIP ${CMAKE_STRIP})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
