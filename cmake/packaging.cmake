# What cmake --install and cpack put in place.
include(GNUInstallDirs)
install(TARGETS launch)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# install_printed(PATH ARG...): installs what `launch ARG...` prints, as PATH under the data directory.
function(install_printed path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET path PARENT_PATH directory)
  add_custom_command(
    OUTPUT ${file}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/share/${directory}
    COMMAND launch ${ARGN} > ${file}
    DEPENDS launch)
  target_sources(printed_files PRIVATE ${file})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${directory})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_target(printed_files ALL)
  install_printed(man/man1/launch.1 help man)
  install_printed(bash-completion/completions/launch completion bash)
  install_printed(zsh/vendor-completions/_launch completion zsh)
  install_printed(fish/vendor_completions.d/launch.fish completion fish)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The launch maintainers")
set(CPACK_PACKAGE_FILE_NAME launch-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
if(NOT LAUNCH_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
