# What find_package(jitbeacon) reads. A component is a target's name without "jitbeacon::".
include("${CMAKE_CURRENT_LIST_DIR}/jitbeacon-targets.cmake")

# There is one file for each LLVM that the adapter was built for.
file(GLOB _jitbeacon_files "${CMAKE_CURRENT_LIST_DIR}/jitbeacon-llvm-*-targets.cmake")
foreach(_jitbeacon_file IN LISTS _jitbeacon_files)
    include("${_jitbeacon_file}")
endforeach()
unset(_jitbeacon_files)

foreach(_jitbeacon_component IN LISTS jitbeacon_FIND_COMPONENTS)
    if(TARGET jitbeacon::${_jitbeacon_component})
        set(jitbeacon_${_jitbeacon_component}_FOUND TRUE)
    elseif(jitbeacon_FIND_REQUIRED_${_jitbeacon_component})
        set(jitbeacon_FOUND FALSE)
        set(jitbeacon_NOT_FOUND_MESSAGE "This jitbeacon was built without ${_jitbeacon_component}.")
    endif()
endforeach()
