# The package as pip installs it, for PYTHONPATH=BUILD/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/jitbeacon)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS jitbeacon/*.py jitbeacon/py.typed)
foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(JITBEACON_SANITIZE)
    set(objects_from jitbeacon_unsanitized)
else()
    set(objects_from jitbeacon_objects)
endif()
add_library(python_library MODULE $<TARGET_OBJECTS:${objects_from}>)
set_target_properties(python_library PROPERTIES
    OUTPUT_NAME jitbeacon
    LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_options(python_library PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/lib/jitbeacon.map)

# Under /usr, Debian's PyPy looks here by itself.
set(JITBEACON_INSTALL_PYTHONDIR lib/python3/dist-packages CACHE STRING
    "Where the Python package is installed, relative to the prefix")
install(FILES ${modules} DESTINATION ${JITBEACON_INSTALL_PYTHONDIR}/jitbeacon)
install(TARGETS python_library DESTINATION ${JITBEACON_INSTALL_PYTHONDIR}/jitbeacon)
