# This machine's processor with musl, from Debian's musl-tools.
set(CMAKE_C_COMPILER musl-gcc)
# Unlike other drivers, musl-gcc leaves out the index by which a module's unwind table is found.
foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,--eh-frame-hdr)
endforeach()
