# CPack runs this on the installed files, to make them as Debian's policy wants them.
function(run)
    execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Without it, CPack would write a package with no dependencies.
find_program(shlibdeps dpkg-shlibdeps)
if(NOT shlibdeps)
    message(FATAL_ERROR "dpkg-shlibdeps is missing: run 'scripts/install-packages package'.")
endif()

set(usr ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

file(GLOB_RECURSE binaries ${usr}/bin/* ${usr}/*.so ${usr}/*.so.* ${usr}/*.node)
foreach(binary ${binaries})
    if(NOT IS_SYMLINK ${binary})
        run(${CPACK_JITBEACON_STRIP} --strip-unneeded --remove-section=.comment ${binary})
    endif()
endforeach()
file(GLOB_RECURSE archives ${usr}/*.a)
run(${CPACK_JITBEACON_STRIP} --strip-debug --enable-deterministic-archives ${archives})

file(GLOB pages ${usr}/share/man/*/*)
run(gzip -9n ${pages})

# Under /usr, Debian's zsh looks only here.
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)

set(doc ${usr}/share/doc/jitbeacon)
file(RENAME ${doc}/LICENSE ${doc}/copyright)
if(EXISTS ${doc}/CHANGELOG.md)
    file(RENAME ${doc}/CHANGELOG.md ${doc}/changelog)
    run(gzip -9n ${doc}/changelog)
endif()
run(chmod -R go-w,a+rX ${usr})
