# Installs libjitbeacon, and the files by which CMake and pkg-config find it. None holds the prefix.
include(CMakePackageConfigHelpers)

set_target_properties(jitbeacon_shared PROPERTIES EXPORT_NAME jitbeacon)
set_target_properties(jitbeacon_static PROPERTIES EXPORT_NAME static)
install(TARGETS jitbeacon_shared jitbeacon_static EXPORT jitbeacon
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/jitbeacon TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/jitbeacon)

# As with the soname, the major version says what is compatible.
set(version_file ${PROJECT_BINARY_DIR}/cmake/jitbeacon-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(EXPORT jitbeacon NAMESPACE jitbeacon:: FILE jitbeacon-targets.cmake
    DESTINATION ${installed_cmake_files})
install(FILES cmake/jitbeacon-config.cmake ${version_file} DESTINATION ${installed_cmake_files})

file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/jitbeacon.pc.in cmake/jitbeacon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cmake/jitbeacon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
